"""The node-context paper's Table VI: baselines on ogbn-arxiv. Its hybrid row is in Table V."""

# The paper's vectors are 768 wide; it does not say which Sentence-BERT model made them.
FEATURES = {"data.text_model": ["", "sentence-transformers/all-mpnet-base-v2"]}
PUBLISHED = {"mlp": (0.5021, 0.6134), "gcn": (0.6863, 0.7098), "graphsage": (0.6806, 0.7073)}


def get_config() -> dict:
    return {"data": {"source": "ogbn-arxiv"}, "train": {"num_seeds": 5}}


def get_sweep() -> dict:
    return {
        "grid": FEATURES | {"model.architecture": list(PUBLISHED)},
        "published": lambda config: {
            "test_accuracy": PUBLISHED[config.model.architecture][bool(config.data.text_model)]
        },
    }
