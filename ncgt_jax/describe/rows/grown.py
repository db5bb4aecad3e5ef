"""The pasts of a database with a few new rows. They are merged in as they are looked up."""

import bisect
import copy
import dataclasses
from typing import Any

import numpy as np
from jaxtyping import Float, Int, Int64, UInt64

from ncgt_jax.database.additions import GrownDatabase
from ncgt_jax.database.examples import ExampleTable
from ncgt_jax.database.record import NEVER, NO_ROW, Appended, at
from ncgt_jax.database.ways import Step, followed
from ncgt_jax.describe.rows.encoding import Encoded
from ncgt_jax.describe.rows.history import History, RunningSums, search
from ncgt_jax.describe.rows.pasts import Pasts, Sums
from ncgt_jax.describe.rows.targets import TargetStream, first_links


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class FurtherExamples(ExampleTable):
    """A few examples about a grown database. What they read was made ready for all of them."""

    pasts: "GrownPasts" = None  # type: ignore[assignment]
    encoded_targets: Encoded | None = None
    earlier: tuple[TargetStream, ...] = ()


class MergedHistory(History):
    """A place in it is the sum of one among the old rows and one among the new."""

    def __init__(
        self,
        old: History,
        owners: Int[np.ndarray, " new"],
        times: Int64[np.ndarray, " new"],
        hashes: UInt64[np.ndarray, " new"],
    ) -> None:
        self._old, order = old, np.lexsort((hashes, times, owners))
        self.order = order = order[((owners != NO_ROW) & (times < NEVER))[order]]
        self._owners, self._times = owners[order], times[order]
        before, places = (old.end(self._among_old(self._owners), self._times - n) for n in (1, 0))
        for new in np.flatnonzero(before < places):  # Rows of one time go by their content.
            tied, own = old.rows[before[new] : places[new]], hashes[order[new]]
            places[new] = before[new] + bisect.bisect(tied, own, key=old.hashes.__getitem__)
        self._places = places + np.arange(len(order))
        self.times = self._merged(old.times, self._times)
        self.rows = self._merged(old.rows, (len(old.hashes) + order).astype(np.int32))

    def first(self, owners: Int[np.ndarray, " asked"]) -> Int64[np.ndarray, " asked"]:
        return self._old.first(self._among_old(owners)) + self._new_places(owners, "left")

    def end(
        self, owners: Int[np.ndarray, " asked"], times: Int64[np.ndarray, " asked"]
    ) -> Int64[np.ndarray, " asked"]:
        bounds = self._new_places(owners, "left"), self._new_places(owners, "right")
        return self._old.end(self._among_old(owners), times) + search(self._times, *bounds, times)

    def split(self, places: Int[np.ndarray, "*shape"]) -> tuple[np.ndarray, np.ndarray]:
        """How many old rows, and how many new, come before each place."""
        new = self._places.searchsorted(places)
        return places - new, new

    def _among_old(self, owners: Int[np.ndarray, " asked"]) -> Int[np.ndarray, " asked"]:
        return np.where(owners < len(self._old.starts) - 2, owners, NO_ROW)

    def _new_places(self, owners: Int[np.ndarray, " asked"], side: Any) -> np.ndarray:
        found = self._owners.searchsorted(owners, side)
        return np.where(owners == NO_ROW, len(self._owners), found)

    def _merged(self, old: np.ndarray, new: np.ndarray) -> Any:
        def moved(places: np.ndarray) -> np.ndarray:
            among_old, among_new = self.split(places)
            is_new = np.append(self._places, NEVER)[among_new] == places
            return np.where(is_new, len(old) + among_new, among_old)

        return Appended(old, new, moved)


class MergedSums(RunningSums):
    def __init__(
        self, history: MergedHistory, old: RunningSums, values: Float[np.ndarray, "new columns"]
    ) -> None:
        self._history, self._old, values = history, old, values[history.order].astype(float)
        totals = np.stack([np.nan_to_num(values), ~np.isnan(values)], 1).cumsum(0)
        self._totals = np.concatenate([np.zeros((1, *totals.shape[1:])), totals])

    def between(self, first: np.ndarray, starts: Any, end: np.ndarray) -> np.ndarray:
        (first, _), (starts, since), (end, until) = map(
            self._history.split, (first, np.stack(starts), end)
        )
        new = self._totals[until][:, None] - self._totals[since.T]
        return self._old.between(first, [*starts], end) + new.astype(np.float32)


class GrownPasts(Pasts):
    def __init__(self, old: Pasts, database: GrownDatabase) -> None:
        super().__init__(database, old.settings, old.fitted)
        self._old, self._grown = old, database

    def table(self, name: str) -> Encoded:
        if name not in self._tables:
            self._tables[name] = table = copy.copy(self._old.table(name))
            if self._grown.added.tables[name].size:
                new = self._old.encoded(self._grown.added, name).values
                table.values = Appended(table.values, new)  # type: ignore[assignment]
        return self._tables[name]

    def history(self, steps: tuple[Step, ...]) -> History:
        if steps not in self._histories:
            self._histories[steps] = self._merged(self._old.history(steps), steps, ())[0]
        return self._histories[steps]

    def sums(self, steps: tuple[Step, ...], lookup: tuple[Step, ...] = ()) -> Sums:
        if (steps, lookup) not in self._sums:
            old = self._old.sums(steps, lookup)
            history, rows = self._merged(old.history, steps, lookup)
            values = self.table(lookup[-1].parent if lookup else steps[0].table).values
            sums = MergedSums(history, old.sums, at(values, rows, np.nan))
            self._sums[steps, lookup] = Sums(history, sums)
        return self._sums[steps, lookup]

    def target_stream(self, old: TargetStream, own: TargetStream) -> TargetStream:
        """A new link brings its far end's targets, from the stream of each entity's `own`."""
        near, far, since = self._new_links(*old.link) if old.link else np.zeros((3, 0), np.int64)
        starts, ends = own.history.first(far), own.history.end(far, np.full(len(far), NEVER))
        places = np.concatenate([starts[:0], *map(np.arange, starts, ends)])
        links = np.repeat(np.arange(len(far)), ends - starts)
        times = np.maximum(since[links], own.history.times[places])
        hashes = own.history.hashes[own.history.rows[places]]
        history = MergedHistory(old.history, near[links], times, hashes)
        sums = MergedSums(history, old.sums, own.sums.values_at(places))
        return old._replace(history=history, sums=sums)

    def _new_links(self, near: Step, far: Step) -> tuple[np.ndarray, ...]:
        """Those to an old entity, between two that were not linked before."""
        rows, old = self._grown.new_rows(near.table), self._grown.base.tables
        links = first_links(*(followed(self._grown, (step,), True, rows) for step in (near, far)))
        history, partners = self._old.history((near,)), old[far.table].references[far.column].rows

        def is_new(one: int, other: int) -> bool:
            own = history.rows[slice(*history.starts[[one, one + 1]])] if one < size else []
            return other < size and other not in partners[own]

        size = old[near.parent].size
        is_kept = np.array([*map(is_new, *links[:2])], bool)
        return tuple(each[is_kept] for each in links)

    def _merged(
        self, old: History, steps: tuple[Step, ...], lookup: tuple[Step, ...]
    ) -> tuple[MergedHistory, Int[np.ndarray, " new"]]:
        """With the new rows, or those that `lookup` leads to from them."""
        rows = new = self._grown.new_rows(steps[0].table)
        owners, times = followed(self._grown, steps, False, new)
        if lookup:
            rows, later = followed(self._grown, lookup, True, new)
            times = np.maximum(times, later)
        hashes = self._grown.added.tables[steps[0].table].hashes
        return MergedHistory(old, owners, times, hashes), rows
