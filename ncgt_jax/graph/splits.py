"""Draws a stratified split."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Int

from ncgt_jax.config.data import DataConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import SPLITS, UNLABELLED, Graph
from ncgt_jax.wording import counted

TRAIN, VAL, TEST = range(3)
NO_SPLIT = -1
_DRAWN = "The split was drawn"


def choose_split(splits: Sequence[Any], index: int, source: object) -> Any:
    """One of those that a data set comes with."""
    if index >= len(splits):
        raise NcgtError(
            f"data.split_index is {index}, but {source} has {counted(len(splits), 'split')}, "
            "counted from 0."
        )
    return splits[index]


def require_first_split(index: int, source: object) -> None:
    if index:
        raise NcgtError(f"data.split_index is {index}, but {source} has no splits to choose among.")


def draw_split(
    labels: Int[np.ndarray, " nodes"], config: DataConfig, notes: list[str]
) -> Int[np.ndarray, " nodes"]:
    """TRAIN, VAL or TEST for each labelled node. Every class keeps a node to train on."""
    parts = np.full(len(labels), NO_SPLIT, np.int8)
    labelled = np.flatnonzero(labels != UNLABELLED)
    if not len(labelled):
        return parts
    # RandomState's stream is frozen, so a NumPy upgrade cannot change a run's split.
    shuffled = np.random.RandomState(config.split_seed % 2**32).permutation(labelled)
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    sizes = np.bincount(labels[labelled])
    counts = _allot(sizes[sizes > 0].tolist(), config.val_fraction, config.test_fraction)
    parts[by_class] = np.concatenate([np.repeat([TRAIN, VAL, TEST], count) for count in counts])
    within = " within each class" if len(counts) > 1 else ""
    notes.append(f"{_DRAWN}{within}, with seed {config.split_seed}.")
    return parts


def strata(graph: Graph) -> Int[np.ndarray, " nodes"]:
    """Groups to draw a split within. In a set it is the rarest label, so training gets each."""
    if not graph.targets:
        return graph.labels
    groups = np.zeros(graph.num_nodes, np.int32)
    if graph.targets.kind == "label_sets":
        is_given = graph.targets.values == 1
        rarest_first = np.argsort(is_given.sum(0), kind="stable")
        groups += is_given.any(1) * (1 + is_given[:, rarest_first].argmax(1))
    return np.where(graph.is_labelled, groups, UNLABELLED)


def _allot(sizes: list[int], val_share: float, test_share: float) -> list[tuple[int, int, int]]:
    """Rounding is carried from class to class, so that tiny classes add up to their share."""
    counts, val_owed, test_owed = [], 0.0, 0.0
    for size in sizes:
        val_owed, test_owed = val_owed + size * val_share, test_owed + size * test_share
        val = min(max(round(val_owed), 0), size - 1)
        test = min(max(round(test_owed), 0), size - 1 - val)
        val_owed, test_owed = min(val_owed - val, 1.0), min(test_owed - test, 1.0)
        counts.append((size - val - test, val, test))
    return counts


def with_split(graph: Graph, parts: Int[np.ndarray, " nodes"] | None = None) -> Graph:
    """Without `parts`, one is drawn by the settings that the graph was read with."""
    notes, encoding = list(graph.notes), graph.encoding._replace(is_split_drawn=parts is None)
    if parts is None:
        notes = [note for note in notes if not note.startswith(_DRAWN)]
        parts = draw_split(strata(graph), encoding.config, notes)
    if idle := int((~graph.is_labelled & (parts != NO_SPLIT)).sum()):
        notes.append(f"Left {counted(idle, 'unlabelled node')} out of the split.")
    rows = (np.flatnonzero((parts == part) & graph.is_labelled) for part in range(len(SPLITS)))
    splits: dict[str, Any] = {name: next(rows).astype(np.int32) for name in SPLITS}
    return graph.changed(**splits, notes=tuple(notes), encoding=encoding)


def with_validation(graph: Graph) -> Graph:
    """A split of only training and test nodes gives some of the former to validation."""
    if len(graph.val) or graph.encoding.is_split_drawn:
        return graph
    config = dataclasses.replace(graph.encoding.config, test_fraction=0)
    drawn = draw_split(np.where(graph.parts == TRAIN, strata(graph), UNLABELLED), config, [])
    return with_split(graph, np.where(graph.parts == TRAIN, drawn, graph.parts))
