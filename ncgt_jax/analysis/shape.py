"""The graph's shape, as `check` prints it: components, degrees, and targets by split."""

import numpy as np
import scipy.sparse as sp
from jaxtyping import Bool, Float, Int
from scipy.sparse.csgraph import connected_components

from ncgt_jax.graph.record import SPLITS, UNLABELLED, Graph
from ncgt_jax.wording import counted

MOST_ROWS = 50
MOST_COMPARED = 20_000_000  # Pairs times labels. An even sample of the edges stands for more.
HEADINGS = "train", "validation", "test"


def structure_lines(graph: Graph) -> list[str]:
    count, components = connected_components(graph.undirected, directed=False)
    largest = int(np.bincount(components).max())
    degrees = np.diff(graph.undirected.indptr) - (graph.undirected.diagonal() > 0)
    median, high = np.quantile(degrees, (0.5, 0.99), method="lower")
    return [
        f"{counted(count, 'component')}; the largest has {counted(largest, 'node')} "
        f"({largest / graph.num_nodes:.1%}).",
        f"Degrees: least {degrees.min():,}, median {median:,}, mean {degrees.mean():,.1f}, 99th "
        f"percentile {high:,}, most {degrees.max():,} (node {graph.ids[degrees.argmax()]!r}).",
    ]


def target_lines(graph: Graph) -> list[str]:
    """How alike neighbours' targets are, and then a table of the targets in each split."""
    splits = [getattr(graph, split) for split in SPLITS]
    if graph.targets and graph.targets.kind == "numbers":
        return _numbers(graph, graph.targets.values[:, 0], splits)
    if graph.targets:
        is_given = graph.targets.values == 1
        ends = _linked(graph, ~np.isnan(graph.targets.values).all(1), is_given.shape[1])
        shuffled = np.random.default_rng(0).permutation(ends[1])
        alike, chance = ((is_given[ends[0]] & is_given[e]).any(1) for e in (ends[1], shuffled))
        lines = [_sharing(alike, chance.mean())] if len(alike) else []
        return lines + _table("label", graph.targets.names, [is_given[r].sum(0) for r in splits])
    if not graph.class_names:
        return []
    ends = graph.labels[_linked(graph, graph.labels != UNLABELLED)]
    shares = np.bincount(ends.ravel()) / max(ends.size, 1)
    lines = [_sharing(ends[0] == ends[1], float(shares @ shares))] if ends.size else []
    sizes = [np.bincount(graph.labels[rows], minlength=len(graph.class_names)) for rows in splits]
    return lines + _table("class", graph.class_names, sizes)


def _linked(
    graph: Graph, is_known: Bool[np.ndarray, " nodes"], width: int = 1
) -> Int[np.ndarray, "2 edges"]:
    ends = np.stack(sp.triu(graph.undirected, 1).coords)
    ends = ends[:, is_known[ends].all(0)]
    return ends[:, :: ends.shape[1] * width // MOST_COMPARED + 1]


def _sharing(is_alike: Bool[np.ndarray, " edges"], chance: float) -> str:
    return (
        f"Neighbours share a label on {is_alike.mean():.1%} of the edges between labelled nodes; "
        f"by chance it would be {chance:.1%}."
    )


def _numbers(
    graph: Graph, values: Float[np.ndarray, " nodes"], splits: list[Int[np.ndarray, " _"]]
) -> list[str]:
    ends, lines = values[_linked(graph, ~np.isnan(values))], []
    if ends.size and np.ptp(ends):
        correlation = np.corrcoef(ends.ravel(), ends[::-1].ravel())[0, 1]
        lines.append(f"Neighbours' targets have a correlation of {correlation:.2f}.")
    for heading, rows in zip(HEADINGS, splits, strict=True):
        if len(rows):
            least, median, most = np.quantile(values[rows], (0, 0.5, 1))
            lines.append(f"Targets in {heading}: {least:g} to {most:g}, median {median:g}.")
    return lines


def _table(what: str, names: tuple[str, ...], sizes: list[Int[np.ndarray, " names"]]) -> list[str]:
    shown = np.sort(np.argsort(-np.sum(sizes, 0), kind="stable")[:MOST_ROWS])
    rows: list[tuple[str, ...]] = [(what, *HEADINGS)]
    rows += [(repr(names[at][:40]), *(f"{size[at]:,}" for size in sizes)) for at in shown]
    width = max(len(row[0]) for row in rows)
    lines = [row[0].ljust(width) + "".join(cell.rjust(12) for cell in row[1:]) for row in rows]
    rest = len(names) - len(shown)
    return [*lines, f"And {rest:,} more, none of them larger."] if rest else lines
