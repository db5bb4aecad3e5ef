"""Arrays with a row for each context, kept from the epoch that first needed them."""

from collections.abc import Callable

import numpy as np

from ncgt_jax.graph.record import Rows

_MOST_BYTES = 2**27  # A graph that needs more is trained for few epochs.


class Memo:
    def __init__(self, rows: int) -> None:
        self._is_kept = np.zeros(rows, bool)
        self._tables: list[np.ndarray] = []

    def of(self, rows: Rows, compute: Callable[[], list[np.ndarray]]) -> list[np.ndarray]:
        """What `compute` gives for these rows, each of which must depend on no other."""
        if not self._is_kept[rows].all():
            found = compute()
            if len(self._is_kept) * sum(each[0].nbytes for each in found) <= _MOST_BYTES:
                self._keep(rows, found)
            return found
        return [table[rows] for table in self._tables]

    def _keep(self, rows: Rows, found: list[np.ndarray]) -> None:
        self._tables = self._tables or [
            np.empty((len(self._is_kept), *each.shape[1:]), each.dtype) for each in found
        ]
        for table, each in zip(self._tables, found, strict=True):
            table[rows] = each
        self._is_kept[rows] = True
