"""GCN on Planetoid's public Cora split, with Kipf and Welling's settings."""


def get_config() -> dict:
    return {
        "data": {"source": "planetoid/cora", "transform": "row_normalized"},
        "model": {"architecture": "gcn", "hidden_size": 16, "input_dropout": 0.5},
        "train": {"num_seeds": 10, "select_by": "loss"},
    }


def get_sweep() -> dict:
    return {
        "grid": {"model.architecture": ["gcn"]},
        "published": lambda config: {"test_accuracy": 0.815},
    }
