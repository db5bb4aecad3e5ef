"""Your own graph.

python -m ncgt_jax.train --config=configs/custom.py --config.data.nodes=nodes.csv \
    --config.data.edges=edges.csv --config.data.label_column=topic
"""


def get_config() -> dict:
    return {
        "context": {"method": "hybrid", "metric": "cosine", "k": 10, "m": 2},
        "model": {"dropout": 0.3, "attention_dropout": 0.1},
        "train": {"epochs": 200, "batch_size": 512, "max_steps": 400, "learning_rate": 0.003},
    }
