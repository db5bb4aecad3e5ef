"""CiteSeer on the papers' split, with semantic contexts."""


def get_config() -> dict:
    return {
        "data": {"source": "citeseer"},
        "context": {"method": "semantic", "metric": "cosine", "k": 10},
        "train": {"epochs": 2000, "learning_rate": 0.001},
    }
