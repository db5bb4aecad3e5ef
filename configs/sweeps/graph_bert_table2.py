"""Graph-Bert's Table 2: the size of a context, on Cora."""

PUBLISHED = {1: 0.804, 2: 0.806, 3: 0.819, 4: 0.818, 5: 0.824, 6: 0.834, 7: 0.843, 8: 0.828}
PUBLISHED |= {9: 0.814, 10: 0.819, 20: 0.819, 30: 0.801, 40: 0.768, 50: 0.759}


def get_config() -> dict:
    return {
        "data": {"source": "cora"},
        "context": {"method": "topological", "k": 7},
        "train": {"epochs": 150, "num_seeds": 3},
    }


def get_sweep() -> dict:
    return {
        "grid": {"context.k": list(PUBLISHED)},
        "published": lambda config: {"test_accuracy": PUBLISHED[config.context.k]},
    }
