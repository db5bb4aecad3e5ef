"""Finds a column that all but gives away the target by itself."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
from jaxtyping import Float

from ncgt_jax.graph.encoding import MATRIX, Encoding
from ncgt_jax.graph.record import UNLABELLED, Graph, Rows
from ncgt_jax.wording import WARNING, examples

# How much the targets of nodes that are alike in the column differ, as a share of any two nodes'.
MOST_LEFT_OF_LABELS, MOST_LEFT_OF_NUMBERS = 0.12, 0.02
FEWEST_NODES, MOST_NODES = 30, 50_000
LEAST_EXPECTED = 8  # Differences, by chance. With fewer, a column could have none by luck.
MOST_COMPARED = 20_000_000  # Nodes times columns times labels.
MOST_OF_MATRIX = 100


def leak_notes(graph: Graph) -> list[str]:
    targets, encoding = graph.targets, Encoding.of(graph)
    is_known = ~np.isnan(targets.values).all(1) if targets else graph.labels != UNLABELLED
    if encoding.structural or is_known.sum() < FEWEST_NODES:
        return []
    width = len(encoding.columns) + min(encoding.matrix_width, MOST_OF_MATRIX) + 1
    most = np.clip(
        MOST_COMPARED // (width * len(targets.names if targets else "y")), 200, MOST_NODES
    )
    # In a random order, or nodes that tie in a column would be compared in the order of their ids.
    rows = np.random.default_rng(0).choice(
        np.flatnonzero(is_known), min(most, is_known.sum()), False
    )
    truth = np.nan_to_num(targets.values[rows]) if targets else graph.labels[rows, None]
    is_numbers = bool(targets and targets.kind == "numbers")
    if is_numbers:  # By rank, so that one huge value does not decide.
        truth = np.searchsorted(np.sort(truth[:, 0]), truth) / len(truth)
    found = [
        name for name, values in _columns(graph, rows) if _gives_away(values, truth, is_numbers)
    ]
    if not found:
        return []
    return [
        f"{WARNING}the target is all but given away by {examples(found, 10)} alone. If that will "
        "not be known when predicting, remove it or list it in data.exclude_columns."
    ]


def _columns(graph: Graph, rows: Rows) -> Iterator[tuple[str, Float[np.ndarray, " rows"]]]:
    """Each as one number a node, which for categories is a code."""
    encoding = Encoding.of(graph)
    categorical = {column["name"] for column in encoding.columns if "categories" in column}
    for name, places in encoding.sources(graph.num_features):
        if name in graph.columns:
            yield name, np.nan_to_num(graph.columns[name][rows], nan=np.inf)
        elif name in categorical or (name == MATRIX and len(places) <= MOST_OF_MATRIX):
            block = sp.csr_array(graph.features[:, places.start : places.stop][rows])
            if name in categorical:
                yield name, block @ np.arange(1.0, len(places) + 1)
            else:
                names = encoding.matrix_columns or [f"feature {place}" for place in places]
                yield from zip(names, block.toarray().T, strict=True)


def _gives_away(
    values: Float[np.ndarray, " rows"], truth: Float[np.ndarray, "rows targets"], is_numbers: bool
) -> bool:
    """Compares each node with the next in the column's order: its equal, if most have one."""

    def differences(ordered: np.ndarray) -> np.ndarray:
        steps = np.diff(ordered, axis=0)
        return np.square(steps) if is_numbers else steps != 0

    order = np.argsort(values, kind="stable")
    is_tied = values[order][1:] == values[order][:-1]
    left, chance = differences(truth[order]), differences(truth)
    is_telling = (chance > 0).sum(0) >= LEAST_EXPECTED
    if is_tied.mean() > 0.5:
        left = left[is_tied]
    most = MOST_LEFT_OF_NUMBERS if is_numbers else MOST_LEFT_OF_LABELS
    return bool((is_telling & (left.mean(0) <= most * chance.mean(0))).any())
