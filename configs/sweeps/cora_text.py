"""The node-context paper's Table V, on Cora: word features against Sentence-BERT's.

Its tables come from scripts/cora_text_tables.py.
"""

from ncgt_jax.analysis.published import node_context_grid

FEATURES = {"data.text_model": ["", "sentence-transformers/all-MiniLM-L6-v2"]}


def get_config() -> dict:
    return {
        "data": {
            "nodes": "sweeps/cora_text_tables/nodes.csv",
            "edges": "sweeps/cora_text_tables/edges.csv",
            "label_column": "label",
            "split_column": "split",
            "text_columns": ("title", "abstract"),
        },
        "train": {"epochs": 200, "learning_rate": 0.01, "num_seeds": 10},
    }


def get_sweep() -> dict:
    return {"grid": [FEATURES | block for block in node_context_grid([10], [7], ["cosine"])]}
