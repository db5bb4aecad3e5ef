"""The data summary that is shown before training."""

import numpy as np
import scipy.sparse as sp

from ncgt_jax.graph.record import Graph
from ncgt_jax.wording import counted, examples


def describe(graph: Graph) -> list[str]:
    """Lines on the nodes and edges, features, classes and splits, then the reader's notes."""
    lines = graph.overview() or [_structure(graph)]
    lines += [] if graph.encoding.structural else [_features(graph)]
    if graph.task in ("auto", "rows"):
        train, val, test = map(len, (graph.train, graph.val, graph.test))
        lines += [_classes(graph), f"Split: {train:,} train, {val:,} validation, {test:,} test."]
    return [*lines, *graph.notes]


def _structure(graph: Graph) -> str:
    has_loop = graph.undirected.diagonal() > 0
    neighbours = np.diff(graph.undirected.indptr) - has_loop
    parts = [
        counted(graph.num_nodes, "node"),
        counted(int(neighbours.sum()) // 2, "edge") + " ignoring direction",
        counted(int(has_loop.sum()), "self-loop"),
        counted(int((neighbours == 0).sum()), "isolated node"),
    ]
    return ", ".join(parts) + "."


def _features(graph: Graph) -> str:
    parts = [counted(graph.num_features, "feature")]
    if isinstance(graph.features, sp.csr_array):
        parts.append(f"{graph.features.nnz / (graph.num_nodes * graph.num_features):.1%} non-zero")
    if (transform := graph.encoding.transform) != "none":
        parts.append(transform)
    return ", ".join(parts) + "."


def _classes(graph: Graph) -> str:
    nodes = counted(int(graph.is_labelled.sum()), f"labelled {graph.unit[:-1]}")
    if graph.targets:
        kind, names, values = graph.targets
        if kind == "numbers":
            return f"Numbers from {np.nanmin(values):g} to {np.nanmax(values):g} on {nodes}."
        return f"Sets of {counted(len(names), 'label')} ({examples(names, 7)}) on {nodes}."
    if not graph.is_labelled.any():
        return "No labels."
    classes = counted(len(graph.class_names), "class")
    return f"{classes} ({examples(graph.class_names, 7)}) on {nodes}."
