"""PubMed on the papers' split, with topological contexts."""


def get_config() -> dict:
    return {
        "data": {"source": "pubmed", "transform": "binary"},
        "context": {"method": "topological", "k": 30},
        "train": {"epochs": 500, "learning_rate": 0.0005},
    }
