"""The .npz files of gnn-benchmark and of heterophilous-graphs. Object arrays are never read."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from ncgt_jax.datasets.formats.parts import published_graph
from ncgt_jax.graph.matrices import build_adjacency, canonical_csr
from ncgt_jax.graph.record import SPLITS, Graph
from ncgt_jax.graph.splits import choose_split, require_first_split
from ncgt_jax.wording import examples


def read_npz(path: Path, split_index: int) -> Graph:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
        if "node_features" in arrays:
            return _heterophilous(path, arrays, split_index)
        if (adjacency := _sparse(arrays, "adj")) is None:
            raise ValueError(f"it has no node_features or adjacency, only {examples(arrays, 8)}")
        require_first_split(split_index, path)
        features = _sparse(arrays, "attr")
        return published_graph(
            adjacency,
            arrays.get("attr_matrix") if features is None else features,
            arrays["labels"],
            ids=_names(arrays, "node_names"),
            class_names=_names(arrays, "class_names"),
        )


def _heterophilous(path: Path, arrays: Any, split_index: int) -> Graph:
    edges, labels = arrays["edges"], arrays["node_labels"]
    masks = [np.atleast_2d(arrays[f"{name}_masks"]) for name in SPLITS]
    split = [np.flatnonzero(choose_split(list(mask), split_index, path)) for mask in masks]
    adjacency = build_adjacency(edges[:, 0], edges[:, 1], len(labels))
    return published_graph(adjacency, arrays["node_features"], labels, split)


def _sparse(arrays: Any, name: str) -> sp.csr_array | None:
    for prefix in f"{name}_matrix.", f"{name}_":
        if f"{prefix}data" in arrays:
            parts = tuple(arrays[prefix + part] for part in ("data", "indices", "indptr"))
            matrix = sp.csr_array(parts, shape=tuple(arrays[f"{prefix}shape"]))
            matrix.check_format()
            return canonical_csr(matrix)
    return None


def _names(arrays: Any, key: str) -> list[str]:
    try:
        return [name.strip() for name in arrays[key].astype(str).tolist()]
    except (KeyError, ValueError):  # Absent, or pickled: numbers will do instead.
        return []
