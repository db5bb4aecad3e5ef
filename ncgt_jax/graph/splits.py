"""Draws a stratified split."""

import numpy as np
from jaxtyping import Int

from ncgt_jax.config.data import DataConfig
from ncgt_jax.graph.record import SPLITS, UNLABELLED

TRAIN, VAL, TEST = range(3)
NO_SPLIT = -1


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
    notes.append(f"The split was drawn{within}, with seed {config.split_seed}.")
    return parts


def drawing_of(config: DataConfig) -> list[float]:
    return [config.split_seed, config.val_fraction, config.test_fraction]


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


def split_rows(parts: Int[np.ndarray, " nodes"]) -> list[np.ndarray]:
    """The train, val and test rows, as a Graph holds them."""
    return [np.flatnonzero(parts == part).astype(np.int32) for part in range(len(SPLITS))]
