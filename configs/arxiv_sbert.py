"""ogbn-arxiv on OGB's split, with Sentence-BERT features. Needs the `text` extra."""


def get_config() -> dict:
    return {
        # The paper's vectors are 768 wide; it does not say which model made them.
        "data": {"source": "ogbn-arxiv", "text_model": "sentence-transformers/all-mpnet-base-v2"},
        "context": {"method": "hybrid", "metric": "cosine", "k": 30, "m": 2},
        "train": {"epochs": 200, "learning_rate": 0.01},
    }
