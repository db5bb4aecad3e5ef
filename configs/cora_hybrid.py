"""Cora on the papers' split, with hybrid contexts."""


def get_config() -> dict:
    return {
        "data": {"source": "cora"},
        "context": {"method": "hybrid", "metric": "jaccard", "k": 10, "m": 5},
        "train": {"epochs": 200, "learning_rate": 0.01},
    }
