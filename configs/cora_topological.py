"""Cora on the papers' split, with topological contexts."""


def get_config() -> dict:
    return {
        "data": {"source": "cora"},
        "context": {"method": "topological", "k": 7},
        "train": {"epochs": 200, "learning_rate": 0.01},
    }
