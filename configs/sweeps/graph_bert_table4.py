"""Graph-Bert's Table 4: each input term alone, and all four, with no residual."""

from ncgt_jax.analysis.published import graph_bert_grid, of_data_set
from ncgt_jax.config import Config

TERMS = ("hop", "position", "role", "features")
PUBLISHED = {
    ("hop",): (0.307, 0.348, 0.445),
    ("position",): (0.323, 0.331, 0.395),
    ("role",): (0.457, 0.345, 0.443),
    ("features",): (0.795, 0.611, 0.780),
    TERMS: (0.804, 0.616, 0.786),
}


def published(config: Config) -> dict:
    used = tuple(term for term in TERMS if getattr(config.model, f"use_{term}"))
    return {"test_accuracy": of_data_set(config, PUBLISHED[used])}


def get_config() -> dict:
    return {
        "context": {"method": "topological"},
        "model": {"residual": "none"},
        "train": {"num_seeds": 3},
    }


def get_sweep() -> dict:
    return {
        "grid": graph_bert_grid(
            [{f"model.use_{term}": [term in used] for term in TERMS} for used in PUBLISHED]
        ),
        "published": published,
    }
