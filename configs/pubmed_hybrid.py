"""PubMed on the papers' split, with hybrid contexts."""


def get_config() -> dict:
    return {
        "data": {"source": "pubmed", "transform": "binary"},
        "context": {"method": "hybrid", "metric": "jaccard", "k": 30, "m": 5},
        "train": {"epochs": 500, "learning_rate": 0.0005},
    }
