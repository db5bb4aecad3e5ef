"""A first answer in seconds: boosted trees alone, which give no embeddings.

python -m ncgt_jax.train --config=configs/quick.py --config.data.nodes=nodes.csv \
    --config.data.edges=edges.csv --config.data.label_column=topic
"""


def get_config() -> dict:
    return {
        "context": {"method": "topological", "k": 23},  # For the neighbours that `explain` lists.
        "model": {"use_labels": True},
        "train": {"learner": "trees"},
    }
