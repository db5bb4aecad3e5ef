"""Weisfeiler-Lehman roles. A colour is a hash, so it means the same in every graph."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from jaxtyping import Int32, UInt64

UNSEEN_ROLE = 0


def colours(undirected: sp.csr_array, rounds: int, beyond: Any = 0) -> UInt64[np.ndarray, " nodes"]:
    """Each round hashes a node's colour with the multiset of its neighbours' colours.

    For one round on an excerpt, `beyond` counts each node's neighbours outside it.
    """
    colour = np.zeros(undirected.shape[0], np.uint64)
    for _ in range(rounds):
        running = np.zeros(undirected.nnz + 1, np.uint64)
        np.cumsum(_scramble(colour)[undirected.indices], out=running[1:])
        sums = np.diff(running[undirected.indptr]) + np.uint64(beyond) * _scramble(colour * 0)
        colour = _scramble(_scramble(~colour) + sums)
    return colour


def role_numbers(
    colour: UInt64[np.ndarray, " nodes"], vocabulary: UInt64[np.ndarray, " colours"]
) -> Int32[np.ndarray, " nodes"]:
    """One plus each colour's place in the sorted vocabulary, or UNSEEN_ROLE."""
    places = np.searchsorted(vocabulary, colour).clip(max=len(vocabulary) - 1)
    return np.where(vocabulary[places] == colour, places + 1, UNSEEN_ROLE).astype(np.int32)


def _scramble(values: UInt64[np.ndarray, " nodes"]) -> UInt64[np.ndarray, " nodes"]:
    """SplitMix64. Runs store these hashes, so the constants can never change."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> 27)) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> 31)
