"""Cora on the public split, with the settings that did best on validation.

The alternative is for the papers' split, whose training nodes are far from balanced.
"""


def get_config() -> dict:
    return {
        "data": {"source": "planetoid/cora"},
        "context": {"method": "topological", "k": 7},
        "model": {
            "hidden_size": 16,
            "layers": 1,
            "readout": "target",
            "residual": "propagated",
            "residual_size": 32,
            "use_role": False,
            "dropout": 0.7,
            "attention_dropout": 0.0,
            "encoder_weight": 0.01,
            "feature_norm": 1.0,
            "normalize": ["rows"],
            "input_dropout": 0.65,
            "context_dropout": 0.35,
        },
        "train": {
            "min_epoch_steps": 10,
            "epochs": 45,
            "learning_rate": 0.04,
            "schedule": "linear",
            "weight_decay": 0.001,
            "alternatives": ["consistency.balance=0.35"],
        },
        "consistency": {"weight": 3.0, "nodes": 256, "balance": 0.1, "ramp_steps": 135},
    }
