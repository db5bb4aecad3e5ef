"""Geom-GCN's out1_*.txt files, with the splits in NAME_split_*_N.npz beside them."""

from pathlib import Path
from typing import Any

import numpy as np

from ncgt_jax.datasets.formats.parts import published_graph
from ncgt_jax.graph.matrices import build_adjacency, indicators
from ncgt_jax.graph.record import SPLITS, Graph
from ncgt_jax.graph.splits import choose_split
from ncgt_jax.storage import read_arrays

NODES_FILE = "out1_node_feature_label.txt"


def read_geom_gcn(folder: Path, split_index: int) -> Graph:
    header, *lines = (folder / NODES_FILE).read_text("utf-8-sig").strip().splitlines()
    rows = sorted((line.split("\t") for line in lines), key=lambda row: int(row[0]))
    ids, features, labels = zip(*rows, strict=True)
    if list(map(int, ids)) != list(range(len(ids))):
        raise ValueError(f"the ids in {NODES_FILE} are not 0 to {len(ids) - 1}, once each")
    edges = np.loadtxt(folder / "out1_graph_edges.txt", np.int64, skiprows=1, ndmin=2)
    return published_graph(
        build_adjacency(edges[:, 0], edges[:, 1], len(ids)),
        _features(header, features),
        np.array(labels, np.int64),
        _split(folder, split_index),
    )


def _features(header: str, cells: tuple[str, ...]) -> Any:
    if "feature_amount" not in header:
        return np.loadtxt(cells, np.float32, delimiter=",", ndmin=2)
    # The actor graph lists feature numbers, not values.
    numbers = [np.array(cell.split(","), np.int64) for cell in cells]
    rows = np.repeat(np.arange(len(cells)), list(map(len, numbers)))
    columns = np.concatenate(numbers)
    return indicators(rows, columns, (len(cells), int(columns.max()) + 1))


def _split(folder: Path, index: int) -> list[np.ndarray]:
    files = sorted(folder.glob("*_split_*.npz"), key=lambda path: (len(path.name), path.name))
    if not files and not index:
        return []
    masks = read_arrays(choose_split(files, index, folder))
    return [np.flatnonzero(masks[f"{name}_mask"]) for name in SPLITS]
