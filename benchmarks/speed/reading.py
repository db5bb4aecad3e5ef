"""Reading two million nodes and twelve million edges from CSV files."""

from pathlib import Path

import numpy as np

import ncgt_jax
from benchmarks.parts import Options, print_table
from benchmarks.speed.measure import COST, call, scratch


def write(folder: Path, count: int) -> None:
    from pyarrow import csv, table

    random = np.random.default_rng(0)
    nodes = {
        "id": random.permutation(count),
        "label": random.choice(list("abcde"), count),
        "split": random.choice(["train", "val", "test"], count),
        "city": random.choice(["Oslo", "Paris", "Rome"], count),
        "age": random.integers(18, 90, count),
        "x": random.normal(size=count).round(4),
        "y": random.normal(size=count).round(4),
    }
    source, target = random.integers(0, count, (2, 6 * count))
    for name, columns in ("nodes", nodes), ("edges", {"source": source, "target": target}):
        csv.write_csv(
            table(columns), folder / f"{name}.csv", csv.WriteOptions(quoting_style="none")
        )


def read(folder: str) -> dict[str, int]:
    graph = ncgt_jax.from_frames(f"{folder}/nodes.csv", f"{folder}/edges.csv")
    return {"nodes": graph.num_nodes, "edges": graph.adjacency.nnz, "features": graph.num_features}


def run(options: Options) -> None:
    with scratch() as folder:
        write(folder, 2000 if options.tiny else 2_000_000)
        found = call(read, folder)
    row = [*(f"{size:,}" for size in found.report.values()), *found.cost]
    print_table("Reading CSV files", [*found.report, *COST], [row])
