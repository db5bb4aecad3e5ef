"""Graph-Bert's Figure 3: 1 to 50 layers, on Cora."""


def get_config() -> dict:
    return {
        "data": {"source": "cora"},
        "context": {"method": "topological", "k": 7},
        "train": {"epochs": 150, "num_seeds": 3},
    }


def get_sweep() -> dict:
    return {"grid": {"model.layers": [1, 2, 3, 4, 5, 10, 20, 30, 40, 50]}}
