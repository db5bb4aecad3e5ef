"""The node-context paper's Table IV: every kind of context on PubMed."""

from ncgt_jax.analysis.published import node_context_grid, node_context_value


def get_config() -> dict:
    return {
        "data": {"source": "pubmed"},
        "train": {"epochs": 500, "learning_rate": 0.0005, "num_seeds": 5},
    }


def get_sweep() -> dict:
    return {
        "grid": node_context_grid([5, 7, 10, 20, 30, 50], [2, 5, 7, 10, 20], ["cosine", "jaccard"]),
        "published": node_context_value,
    }
