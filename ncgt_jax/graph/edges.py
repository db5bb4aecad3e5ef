"""Edges as lists of row numbers, before they become a matrix."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.matrices import LARGEST_VALUE, build_adjacency
from ncgt_jax.wording import counted, drop_hint, examples

_LEAST_WEIGHT = 1e-30


class Links(NamedTuple):
    name: str  # what messages call them
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None = None

    def where(self, keep: np.ndarray) -> "Links":
        if keep.all():
            return self
        weights = None if self.weights is None else self.weights[keep]
        return Links(self.name, self.sources[keep], self.targets[keep], weights)

    def renumbered(self, new_rows: np.ndarray) -> "Links":
        """Edges lose their place if an end's new row is negative."""
        moved = self._replace(sources=new_rows[self.sources], targets=new_rows[self.targets])
        return moved.where((moved.sources >= 0) & (moved.targets >= 0))


def to_adjacency(
    links: Links, ids: Sequence[str], drop: Sequence[str], notes: list[str]
) -> sp.csr_array:
    links = _usable_weights(links, ids, drop, notes)
    adjacency = build_adjacency(links.sources, links.targets, len(ids), links.weights)
    if not np.isfinite(adjacency.data).all():
        raise NcgtError(f"{links.name} has repeated edges whose weights add up to infinity.")
    if repeats := len(links.sources) - adjacency.nnz:
        rule = "count once" if links.weights is None else "add up"
        notes.append(f"{counted(repeats, 'repeated edge')}: repeats {rule}.")
    return adjacency


def _usable_weights(
    links: Links, ids: Sequence[str], drop: Sequence[str], notes: list[str]
) -> Links:
    if (weights := links.weights) is None:
        return links
    is_good = (weights >= 0) & (weights <= LARGEST_VALUE)
    if len(bad := np.flatnonzero(~is_good)):
        shown = (f"{ids[links.sources[i]]} -> {ids[links.targets[i]]}: {weights[i]:g}" for i in bad)
        fault = f"{counted(len(bad), 'edge')} with a negative, missing or infinite weight"
        if "bad_weights" not in drop:
            raise NcgtError(
                f"{links.name} has {fault}: {examples(shown)}. {drop_hint('bad_weights')}"
            )
        notes.append(f"Dropped {fault}.")
    if zeros := int((weights == 0).sum()):
        notes.append(f"Dropped {counted(zeros, 'edge')} of weight 0.")
    # A weight such as 1e-50 would be 0 as float32, and its edge would vanish.
    return links._replace(weights=weights.clip(min=_LEAST_WEIGHT)).where(is_good & (weights > 0))
