"""The node-context paper's Table V: every kind of context on ogbn-arxiv."""

from ncgt_jax.analysis.published import node_context_grid, node_context_value

# The paper's vectors are 768 wide; it does not say which Sentence-BERT model made them.
FEATURES = {"data.text_model": ["", "sentence-transformers/all-mpnet-base-v2"]}


def get_config() -> dict:
    return {"data": {"source": "ogbn-arxiv"}, "train": {"num_seeds": 5}}


def get_sweep() -> dict:
    return {
        "grid": [
            FEATURES | block
            for block in node_context_grid([5, 7, 10, 20, 30], [2, 7, 10], ["cosine"])
        ],
        "published": node_context_value,
    }
