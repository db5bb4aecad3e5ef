"""Rows sorted by owner and time, with running sums, so that a hub costs no more to look up."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float32, Float64, Int, Int32, Int64, UInt64

from ncgt_jax.database.record import NEVER, NO_ROW
from ncgt_jax.selector.kernels import kernel

_BLOCK = 32  # A running sum is kept at every so many rows, which spares most of their memory.


class History:
    """Rows of one time are ordered by their content, so the order of a file changes nothing."""

    def __init__(
        self,
        owners: Int[np.ndarray, " rows"],
        times: Int64[np.ndarray, " rows"],
        hashes: UInt64[np.ndarray, " rows"],
        count: int,
    ) -> None:
        """`count` is the number of possible owners."""
        kept = np.flatnonzero((owners != NO_ROW) & (times < NEVER)).astype(np.int32)
        self.starts = np.zeros(count + 2, np.int64)  # The last owner, NO_ROW, has no rows.
        self.starts[1:-1] = np.bincount(owners[kept], minlength=count).cumsum()
        self.starts[-1] = len(kept)
        by_time = kept[np.argsort(times[kept])]
        self.rows = _grouped(by_time, owners.astype(np.int32, copy=False), self.starts)
        self.times, self.hashes = times[self.rows], hashes
        _order_ties(self.rows, self.times, self.starts, hashes)

    def first(self, owners: Int[np.ndarray, " asked"]) -> Int64[np.ndarray, " asked"]:
        """Where each owner's rows start."""
        return self.starts[:-1][owners]

    def end(
        self, owners: Int[np.ndarray, " asked"], times: Int64[np.ndarray, " asked"]
    ) -> Int64[np.ndarray, " asked"]:
        """Where they end, if only those dated `times` or earlier count."""
        return search(self.times, self.first(owners), self.starts[1:][owners], times)

    def latest(
        self, owners: Int[np.ndarray, " asked"], times: Int64[np.ndarray, " asked"], count: int
    ) -> Int64[np.ndarray, "asked count"]:
        """Places, the latest first, and NO_ROW where there are no more."""
        places = self.end(owners, times)[:, None] - 1 - np.arange(count)
        return np.where(places >= self.first(owners)[:, None], places, NO_ROW)


class RunningSums:
    """Of some columns along a history. Each owner's start afresh, so no other row rounds them."""

    def __init__(
        self,
        history: History,
        values: Float32[np.ndarray, "table columns"],
        rows: Int32[np.ndarray, " places"] | None = None,
    ) -> None:
        """`rows` are each place's row of `values`, if that is not the history's own."""
        self._values, self._rows = values, history.rows if rows is None else rows
        self._blocks = _block_sums(values, self._rows, history.starts)

    def values_at(self, places: Int[np.ndarray, " some"]) -> Float32[np.ndarray, "some columns"]:
        return self._values[self._rows[places]]

    def between(
        self,
        first: Int64[np.ndarray, " asked"],
        starts: Sequence[Int64[np.ndarray, " asked"]],
        end: Int64[np.ndarray, " asked"],
    ) -> Float32[np.ndarray, "asked windows 2 columns"]:
        """From each window's start to the end: the sums, and how many values were not missing."""
        return _window_sums(self._values, self._rows, self._blocks, first, np.stack(starts, 1), end)


@kernel
def _grouped(
    rows: Int32[np.ndarray, " kept"],
    owners: Int32[np.ndarray, " rows"],
    starts: Int64[np.ndarray, " owners"],
) -> Int32[np.ndarray, " kept"]:
    """A stable counting sort by owner."""
    free, grouped = starts.copy(), np.empty_like(rows)
    for row in rows:
        grouped[free[owners[row]]] = row
        free[owners[row]] += 1
    return grouped


@kernel
def _order_ties(
    rows: Int32[np.ndarray, " kept"],
    times: Int64[np.ndarray, " kept"],
    starts: Int64[np.ndarray, " owners"],
    hashes: UInt64[np.ndarray, " rows"],
) -> None:
    for owner in range(len(starts) - 1):
        first = starts[owner]
        for place in range(first + 1, starts[owner + 1] + 1):
            if place == starts[owner + 1] or times[place] != times[first]:
                if place - first > 1:
                    tied = rows[first:place].copy()
                    for rank, old in enumerate(np.argsort(hashes[tied], kind="mergesort")):
                        rows[first + rank] = tied[old]
                first = place


@kernel
def search(
    times: Int64[np.ndarray, " kept"],
    low: Int64[np.ndarray, " asked"],
    high: Int64[np.ndarray, " asked"],
    wanted: Int64[np.ndarray, " asked"],
) -> Int64[np.ndarray, " asked"]:
    found = np.empty_like(low)
    for asked in range(len(low)):
        left, right = low[asked], high[asked]
        while left < right:
            middle = (left + right) // 2
            if times[middle] <= wanted[asked]:
                left = middle + 1
            else:
                right = middle
        found[asked] = left
    return found


@kernel
def _block_sums(
    values: Float32[np.ndarray, "table columns"],
    rows: Int32[np.ndarray, " places"],
    starts: Int64[np.ndarray, " owners"],
) -> Float64[np.ndarray, "blocks 2 columns"]:
    """At the start of each block, the totals so far of the owner whose row comes before it."""
    width = values.shape[1]
    blocks, running = np.zeros((len(rows) // _BLOCK + 1, 2, width)), np.zeros((2, width))
    for owner in range(len(starts) - 1):
        for place in range(starts[owner], starts[owner + 1]):
            is_carried = place > starts[owner]
            for column in range(width):
                value = values[rows[place], column]
                is_known = value == value
                running[0, column] = running[0, column] * is_carried + (value if is_known else 0)
                running[1, column] = running[1, column] * is_carried + is_known
                if (place + 1) % _BLOCK == 0:
                    blocks[(place + 1) // _BLOCK, 0, column] = running[0, column]
                    blocks[(place + 1) // _BLOCK, 1, column] = running[1, column]
    return blocks


@kernel
def _window_sums(
    values: Float32[np.ndarray, "table columns"],
    rows: Int32[np.ndarray, " places"],
    blocks: Float64[np.ndarray, "blocks 2 columns"],
    first: Int64[np.ndarray, " asked"],
    starts: Int64[np.ndarray, "asked windows"],
    end: Int64[np.ndarray, " asked"],
) -> Float32[np.ndarray, "asked windows 2 columns"]:
    """A total is always added up from the owner's first row on, wherever the blocks lie."""
    width, windows = values.shape[1], starts.shape[1]
    found = np.zeros((len(first), windows, 2, width), np.float32)
    totals = np.zeros((windows + 1, 2, width))
    for asked in range(len(first)):
        for window in range(windows + 1):
            stop = starts[asked, window] if window < windows else end[asked]
            block = stop // _BLOCK
            is_carried = block * _BLOCK > first[asked]
            for column in range(width):
                totals[window, 0, column] = blocks[block, 0, column] * is_carried
                totals[window, 1, column] = blocks[block, 1, column] * is_carried
            for place in range(max(block * _BLOCK, first[asked]), stop):
                row = rows[place]
                for column in range(width):
                    value = values[row, column]
                    is_known = value == value
                    totals[window, 0, column] += value if is_known else 0
                    totals[window, 1, column] += is_known
        for window in range(windows):
            for part in range(2):
                for column in range(width):
                    total = totals[windows, part, column] - totals[window, part, column]
                    found[asked, window, part, column] = total
    return found
