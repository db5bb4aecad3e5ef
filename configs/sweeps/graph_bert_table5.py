"""Graph-Bert's Table 5: k-means on raw features."""

from ncgt_jax.analysis.published import of_data_set

PUBLISHED = {
    "adjusted_rand": (0.080, 0.249, 0.281),
    "adjusted_mutual_information": (0.130, 0.287, 0.313),
    "normalized_mutual_information": (0.133, 0.289, 0.313),
    "homogeneity": (0.133, 0.287, 0.280),
    "completeness": (0.132, 0.291, 0.355),
}


def get_config() -> dict:
    return {"train": {"num_seeds": 3}}


def get_sweep() -> dict:
    return {
        "grid": {"data.source": ["cora", "citeseer", "pubmed"]},
        "steps": ["cluster"],
        "published": lambda config: {
            name: of_data_set(config, row) for name, row in PUBLISHED.items()
        },
    }
