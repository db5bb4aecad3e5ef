"""CiteSeer on the papers' split, with hybrid contexts."""


def get_config() -> dict:
    return {
        "data": {"source": "citeseer"},
        "context": {"method": "hybrid", "metric": "jaccard", "k": 10, "m": 5},
        "train": {"epochs": 2000, "learning_rate": 0.001},
    }
