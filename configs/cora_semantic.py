"""Cora on the papers' split, with semantic contexts."""


def get_config() -> dict:
    return {
        "data": {"source": "cora"},
        "context": {"method": "semantic", "metric": "cosine", "k": 10},
        "train": {"epochs": 200, "learning_rate": 0.01},
    }
