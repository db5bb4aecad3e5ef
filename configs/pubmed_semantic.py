"""PubMed on the papers' split, with semantic contexts."""


def get_config() -> dict:
    return {
        "data": {"source": "pubmed", "transform": "binary"},
        "context": {"method": "semantic", "metric": "jaccard", "k": 30},
        "train": {"epochs": 500, "learning_rate": 0.0005},
    }
