"""Graph-Bert's Table 6: pre-training, then a fifth of the usual epochs, and clustering."""

from ncgt_jax.analysis.published import graph_bert_grid, of_data_set

ACCURACY = {
    ("attributes",): (0.827, 0.649, 0.780),
    ("structure",): (0.823, 0.662, 0.788),
    ("attributes", "structure"): (0.836, 0.672, 0.791),
    (): (0.805, 0.654, 0.786),
}
RAND = {
    ("attributes",): (0.400, 0.312, 0.027),
    ("structure",): (0.123, 0.090, 0.132),
    ("attributes", "structure"): (0.177, 0.203, 0.159),
    (): (0.080, 0.249, 0.281),
}


def get_config() -> dict:
    return {"context": {"method": "topological"}, "train": {"num_seeds": 3}}


def get_sweep() -> dict:
    return {
        "grid": graph_bert_grid([{"pretrain.tasks": list(ACCURACY)}], epochs_divided_by=5),
        "steps": ["pretrain", "train", "cluster"],
        "published": lambda config: {
            "test_accuracy": of_data_set(config, ACCURACY[config.pretrain.tasks]),
            "adjusted_rand": of_data_set(config, RAND[config.pretrain.tasks]),
        },
    }
