"""ogbn-arxiv on OGB's split, with its skip-gram features and hybrid contexts."""


def get_config() -> dict:
    return {
        "data": {"source": "ogbn-arxiv"},
        "context": {"method": "hybrid", "metric": "cosine", "k": 30, "m": 2},
        "train": {"epochs": 200, "learning_rate": 0.01},
    }
