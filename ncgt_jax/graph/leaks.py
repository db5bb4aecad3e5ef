"""Finds a column that gives away the target by itself. It reads no test target."""

import logging
from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
from jaxtyping import Float

from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.encoding import Source
from ncgt_jax.graph.record import Features, Graph, Rows
from ncgt_jax.tables.names import name_key
from ncgt_jax.wording import examples

_log = logging.getLogger(__name__)
# How much the targets of nodes that are alike in the column differ, as a share of any two nodes'.
_MOST_LEFT_OF_LABELS, _MOST_LEFT_OF_NUMBERS = 0.12, 0.02
_LEAST_EXPLAINED = 0.95  # Of a copy's variance, by the target.
_FEWEST_ALIKE, _FEWEST_NODES, _MOST_NODES = 6, 16, 50_000  # The first, for an exact copy.
_LEAST_EXPECTED = 8  # Differences, by chance. With fewer, a column could have none by luck.
_MOST_COMPARED = 20_000_000  # Nodes times columns times labels.
_MOST_TAKEN_APART = 100  # Features of one matrix or vector.
_MOST_CLASSES = 20  # The commonest, each compared on its own.


def refuse_leaks(graph: Graph) -> None:
    """A copy of the target must be excluded or included by name.

    An amount with a threshold that parts the classes may be an honest cause, and gets a warning.
    """
    copies, separating = given_away_by(graph)
    if copies:
        raise NcgtError(
            f"The target is given away by {examples(copies, 10)} alone. If that will not be known "
            "when predicting, remove it or list it in data.exclude_columns. If it will, list it in "
            "data.include_columns. In Python these go to the function that reads the graph."
        )
    if separating:
        _log.warning("Warning: %s alone all but decides the target.", examples(separating, 10))


def given_away_by(graph: Graph) -> tuple[list[str], list[str]]:
    """The columns that are copies of the target, and those that part its classes."""
    rows, targets = np.union1d(graph.train, graph.val), graph.targets
    if graph.encoding.structural or graph.encoding.config.source or len(rows) < _FEWEST_ALIKE:
        return [], []
    width = sum(min(source.width, _MOST_TAKEN_APART) for source, _ in graph.sources)
    most = _MOST_COMPARED // (width * (len(targets.names) if targets else 1))
    # In a random order, or nodes that tie in a column would be compared in the order of their ids.
    rows = np.random.default_rng(0).permutation(rows)[: np.clip(most, 200, _MOST_NODES)]
    truth = np.nan_to_num(targets.values[rows]) if targets else graph.labels[rows, None]
    if is_numbers := bool(targets and targets.kind == "numbers"):
        truth = np.searchsorted(np.sort(truth[:, 0]), truth) / len(truth)  # No outlier decides.
    copies, separating = list[str](), list[str]()
    for name, source, values in _columns(graph, rows):
        has_class_names = source.type == "category" and source.categories == graph.class_names
        if has_class_names and (values == graph.labels[rows] + 1).all():
            copies.append(name)
        elif len(rows) < _FEWEST_NODES:
            continue
        elif values.ndim == 2:
            copies += [name] * _spells_out(values, truth, bool(graph.class_names))
        elif _is_partial_copy(values, source, truth, bool(graph.class_names), is_numbers):
            copies.append(name)
        elif len(told := _given_away(values, truth, is_numbers)):
            is_copy = is_numbers or source.categories or _is_copy(values, truth[:, told[0]])
            (copies if is_copy else separating).append(name)
    return copies, separating


def _columns(graph: Graph, rows: Rows) -> Iterator[tuple[str, Source, Features]]:
    """Those not included by name: as one number a node, and as a matrix where they are many."""
    included = {name for name, each in graph.schema.nodes.columns.items() if each.included}
    included = set(map(name_key, included | set(graph.encoding.config.include_columns)))
    features = graph.features[rows]
    for source, places in graph.sources:
        name, block = source.name, features[:, places.start : places.stop]
        if included & set(map(name_key, source.text.get("columns", [name]))):
            continue
        if name in graph.columns:
            yield name, source, np.nan_to_num(graph.columns[name][rows], nan=np.inf)
        elif source.type == "category":
            yield name, source, block @ np.arange(1.0, len(places) + 1)
        else:
            is_narrow = source.type in ("matrix", "vector") and source.width <= _MOST_TAKEN_APART
            names = graph.encoding.matrix_names(source.width) if source.type == "matrix" else ()
            for place, values in enumerate(sp.csr_array(block).toarray().T if is_narrow else ()):
                if name_key(own := names[place] if names else name) not in included:
                    yield own, source, values
            if not (is_narrow and included):
                yield name, source, block != 0 if "words" in source.text else block


def _given_away(
    values: Float[np.ndarray, " rows"], truth: Float[np.ndarray, "rows targets"], is_numbers: bool
) -> Rows:
    """Compares each node with the next in the column's order: its equal, if most have one."""

    def differences(ordered: np.ndarray) -> np.ndarray:
        steps = np.diff(ordered, axis=0)
        return np.square(steps) if is_numbers else steps != 0

    order = np.argsort(values, kind="stable")
    is_tied = values[order][1:] == values[order][:-1]
    left, chance = differences(truth[order]), differences(truth)
    is_telling = (chance > 0).sum(0) >= _LEAST_EXPECTED
    if is_tied.mean() > 0.5:
        left = left[is_tied]
    most = _MOST_LEFT_OF_NUMBERS if is_numbers else _MOST_LEFT_OF_LABELS
    return np.flatnonzero(is_telling & (left.mean(0) <= most * chance.mean(0)))


def _is_partial_copy(
    values: Float[np.ndarray, " rows"],
    source: Source,
    truth: Float[np.ndarray, "rows targets"],
    is_classes: bool,
    is_numbers: bool,
) -> bool:
    """Whether it flags one of the classes, or is a copy wherever it is filled."""
    if is_classes and len(distinct := np.unique(values)) == 2:
        flags = truth == np.argsort(-np.bincount(truth[:, 0]))[None, :_MOST_CLASSES]
        return _spells_out((values == distinct[0])[:, None], flags, is_classes=False)
    is_filled = values != (0 if source.categories else np.inf)
    if is_filled.all() or is_filled.sum() < max(_FEWEST_NODES, len(values) / 2):
        return False
    values, truth = values[is_filled], truth[is_filled]
    told = _given_away(values, truth, is_numbers)
    return any(is_numbers or source.categories or _is_copy(values, truth[:, each]) for each in told)


def _is_copy(values: Float[np.ndarray, " rows"], truth: Float[np.ndarray, " rows"]) -> bool:
    """Whether the classes also tell its value, or one class has a value to itself, such as 0."""
    groups, counts = np.unique_inverse(truth)[1], np.unique_counts(values)[1]
    if counts.max() >= 0.9 * np.bincount(groups).min() and counts.max() > 0.2 * len(values):
        return True
    values = np.nan_to_num(values, posinf=0)
    means = np.bincount(groups, values) / np.bincount(groups)
    return bool((values - means[groups]).var() <= (1 - _LEAST_EXPLAINED) * values.var())


def _spells_out(
    block: Features, truth: Float[np.ndarray, "rows targets"], is_classes: bool
) -> bool:
    """Whether each class, or else any label, has a word or a feature that goes with it alone."""
    if is_classes:
        commonest = np.argsort(-np.bincount(truth[:, 0]))[:_MOST_CLASSES]
        truth = truth == commonest[None]
    truth = truth[:, np.minimum((truth != 0).sum(0), (truth != 1).sum(0)) >= _LEAST_EXPECTED]
    if not truth.size or block.shape[1] * truth.shape[1] > _MOST_COMPARED:
        return False
    block, truth = block.astype(np.float64), (truth - truth.mean(0)) / truth.std(0).clip(min=1e-9)
    variances = ((block * block).mean(axis=0) - block.mean(axis=0) ** 2).clip(min=1e-12)
    explained = (block.T @ truth / len(truth)) ** 2 / variances[:, None]
    is_told = explained.max(0) >= _LEAST_EXPLAINED
    return bool(is_told.sum() >= max(1, len(is_told) - 1) if is_classes else is_told.any())
