"""Graph-Bert's Table 3: the residuals."""

from ncgt_jax.analysis.published import graph_bert_grid, of_data_set

PUBLISHED = {
    "none": (0.804, 0.616, 0.786),
    "raw": (0.817, 0.653, 0.786),
    "graph_raw": (0.843, 0.712, 0.793),
}


def get_config() -> dict:
    return {"context": {"method": "topological"}, "train": {"num_seeds": 3}}


def get_sweep() -> dict:
    return {
        "grid": graph_bert_grid([{"model.residual": list(PUBLISHED)}]),
        "published": lambda config: {
            "test_accuracy": of_data_set(config, PUBLISHED[config.model.residual])
        },
    }
