"""auto.py's transformer on synthetic graphs of ogbn-arxiv's size, and of ten times that."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.parts import Options, print_table
from benchmarks.speed.arxiv import CLASSES, EDGES, NODES, write_features
from benchmarks.speed.measure import predict, scratch, train

_ONE_EPOCH = {
    "model.architecture": "context_transformer",
    "train.alternatives": "",
    "train.budget": 0,
    "task.kind": "classification",
    "train.epochs": 1,
}


def write_power_law_graph(folder: Path, nodes: int) -> dict[str, Path]:
    """Chung and Lu's model with degree exponent 2.5. Returns the settings that read it."""
    random = np.random.default_rng(0)
    chances = random.permutation(np.arange(1, nodes + 1) ** (-2 / 3))
    source, target = random.choice(nodes, (2, nodes * EDGES // NODES), p=chances / chances.sum())
    split = random.choice(["train", "val", "test"], nodes, p=[0.54, 0.18, 0.28])  # As arxiv's.
    table = {"id": np.arange(nodes), "label": random.integers(CLASSES, size=nodes), "split": split}
    pd.DataFrame(table).to_parquet(folder / "nodes.parquet")
    pd.DataFrame({"source": source, "target": target}).to_parquet(folder / "edges.parquet")
    write_features(folder / "features.npy", nodes)
    paths = "nodes.parquet", "edges.parquet", "features.npy"
    return {f"data.{Path(path).stem}": folder / path for path in paths}


def figures_at(nodes: int) -> list[float]:
    with scratch() as folder:
        trained, _ = train("auto", write_power_law_graph(folder, nodes) | _ONE_EPOCH, folder)
        asked = predict(folder)
    seconds = trained.phases["select"], trained.phases["train"], asked.seconds
    return [*seconds, max(trained.peak_gb, asked.peak_gb)]


def run(options: Options) -> None:
    nodes = 300 if options.tiny else NODES
    if not options.tiny:  # A first run may compile the selector, which would flatter the ratios.
        figures_at(nodes // 10)
    small, large = figures_at(nodes), figures_at(10 * nodes)
    lines = {f"{nodes:,}": small, f"{10 * nodes:,}": large, "ratio": np.divide(large, small)}
    print_table(
        "auto.py's transformer on a synthetic power-law graph",
        ["nodes", "selection, s", "an epoch, s", "`predict` for all nodes, s", "peak GB"],
        [[title, *(f"{value:.1f}" for value in line)] for title, line in lines.items()],
    )
