"""Which pairs of nodes will be linked, without tuning. With dated links, which come next.

python -m ncgt_jax.train --config=configs/links.py --config.data.edges=edges.csv
"""


def get_config() -> dict:
    return {
        "task": {"kind": "links"},
        "data": {"link_kind": "auto", "val_fraction": 0.05, "test_fraction": 0.1},
        "context": {"k": 13},
        "model": {
            "architecture": "context_transformer",
            "hidden_size": 32,
            "mlp_size": 64,
            "heads": 4,
            "layers": 2,
            "dropout": 0.1,
            "input_dropout": 0.1,
            "context_dropout": 0.05,
            "token_noise": 0.1,
        },
        "train": {
            "learner": "blend",
            "budget": 6,
            "batch_size": 128,
            "min_epoch_steps": 40,
            "epochs": 20,
            "patience": 6,
            "optimizer": "adamw",
            "learning_rate": 0.004,
            "schedule": "linear",
            "weight_decay": 0.1,
            "averaging": 0.99,
            "select_by": "loss",
            "alternatives": [
                "transformer: It reads the measures of a pair, and the context of its ends. |",
                "no layers: The measures go straight to the head. | model.layers=0",
            ],
        },
    }
