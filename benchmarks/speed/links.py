"""links.py's `train` and `predict` on the edges of Facebook and of ogbn-arxiv."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.parts import Options, caps, chosen, print_table
from benchmarks.sets import arxiv_table, facebook_links
from benchmarks.speed.measure import COST, Measured, predict, scratch, train

_PAIRS = 100_000


def run(options: Options) -> None:
    rows = []
    for name in chosen(options.sets, ["facebook", "arxiv"]):
        edges = (
            facebook_links()[0]
            if name == "facebook"
            else pd.DataFrame(arxiv_table("raw/edge"), columns=["source", "target"])
        )
        edges = edges[:2000] if options.tiny else edges
        with scratch() as folder:
            edges.to_csv(path := folder / "edges.csv", index=False)
            trained, results = train("links", {"data.edges": path} | caps(options), folder)
            title, asked = _suggestions(folder) if name == "facebook" else _pairs(folder, edges)
        scores = (
            f"{results[f'test_{metric}']['mean']:.3f}" for metric in ("ndcg_at_10", "roc_auc")
        )
        rows += [[name, "`train`", *trained.cost, *scores], ["", title, *asked.cost, "", ""]]
    header = ["graph", "whole command", *COST, "test NDCG", "test ROC AUC"]
    print_table("Links, one seed, empty caches", header, rows)


def _suggestions(folder: Path) -> tuple[str, Measured]:
    return "`predict --top=10` for all nodes", predict(folder, "--top=10")


def _pairs(folder: Path, edges: pd.DataFrame) -> tuple[str, Measured]:
    pairs = edges.sample(min(_PAIRS, len(edges)), random_state=0)
    pairs.assign(target=np.roll(pairs.target, 1)).to_csv(path := folder / "pairs.csv", index=False)
    return f"`predict --pairs`, for {len(pairs):,}", predict(folder, f"--pairs={path}")
