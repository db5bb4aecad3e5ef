"""CiteSeer on the papers' split, with topological contexts."""


def get_config() -> dict:
    return {
        "data": {"source": "citeseer"},
        "context": {"method": "topological", "k": 5},
        "train": {"epochs": 2000, "learning_rate": 0.001},
    }
