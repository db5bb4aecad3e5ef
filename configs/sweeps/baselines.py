"""MLP, GCN and GraphSAGE on the papers' splits: 2 layers, 32 hidden, 200 epochs."""


def get_config() -> dict:
    return {"train": {"num_seeds": 5}}


def get_sweep() -> dict:
    return {
        "grid": {
            "data.source": ["cora", "citeseer", "pubmed"],
            "model.architecture": ["mlp", "gcn", "graphsage"],
        }
    }
