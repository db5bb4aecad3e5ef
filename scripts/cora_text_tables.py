"""Writes Cora as two tables, with titles and abstracts in place of its word features.

python scripts/cora_text_tables.py TEXTS.csv, whose columns are paper_id, title and abstract.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from ncgt_jax import load_graph
from ncgt_jax.config import DataConfig

FOLDER = Path("sweeps/cora_text_tables")


def write_tables(texts: str) -> None:
    cora = load_graph(DataConfig(source="cora"))
    ids = np.asarray(cora.ids)
    papers = pd.read_csv(texts, dtype=str, keep_default_na=False, index_col="paper_id")
    split = np.full(len(ids), "", object)
    for name in "train", "val", "test":
        split[getattr(cora, name)] = name
    labels = np.where(split == "", "", np.asarray(cora.class_names)[cora.labels])
    nodes = papers.loc[ids, ["title", "abstract"]].assign(label=labels, split=split)
    sources, targets = cora.adjacency.nonzero()
    edges = pd.DataFrame({"source": ids[sources], "target": ids[targets]})
    FOLDER.mkdir(parents=True, exist_ok=True)
    nodes.to_csv(FOLDER / "nodes.csv", index_label="id")
    edges.to_csv(FOLDER / "edges.csv", index=False)


if __name__ == "__main__":
    write_tables(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
