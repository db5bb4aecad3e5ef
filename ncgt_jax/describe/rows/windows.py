"""Counts, ages, means and sums over the latest rows of a history, and over spans of time."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from jaxtyping import Float, Int, Int64

from ncgt_jax.database.record import ALWAYS, NO_ROW, at
from ncgt_jax.describe.rows.encoding import NUMBER, WIDE, Encoded, Feature
from ncgt_jax.describe.rows.history import History, RunningSums
from ncgt_jax.schema.dates import MICROSECONDS_A_DAY

LATEST = "the latest"
_COUNTS = 1, 4, 16, 64
# Some columns of a summary: what each is, how it was taken, and their values.
Block: TypeAlias = tuple[Sequence[Feature], str, Float[np.ndarray, "asked columns"]]


class Windows(NamedTuple):
    """Where each starts in a history, for each owner that was asked about. All end together."""

    history: History
    times: Int64[np.ndarray, " asked"]
    first: Int64[np.ndarray, " asked"]
    end: Int64[np.ndarray, " asked"]
    by_count: dict[str, Int64[np.ndarray, " asked"]]
    by_time: dict[str, Int64[np.ndarray, " asked"]]

    @classmethod
    def of(
        cls,
        history: History,
        owners: Int[np.ndarray, " asked"],
        times: Int64[np.ndarray, " asked"],
        spans: Sequence[int],
    ) -> "Windows":
        """Without `spans` the rows have no order, and the one window holds them all."""
        first, end = history.first(owners), history.end(owners, times)
        by_count = {
            f"the latest {count}" if count > 1 else LATEST: np.maximum(first, end - count)
            for count in (_COUNTS if len(spans) else ())
        }
        by_time = {
            f"{span / MICROSECONDS_A_DAY:.3g} days": history.end(owners, times - span)
            for span in spans
        }
        return cls(history, times, first, end, by_count | {"all": first}, by_time)

    def counts(self, table: str) -> Iterator[Block]:
        rows = [Feature(table, "")]
        for title, start in ({"all": self.first} | self.by_time).items():
            yield rows, f"count of {title}", (self.end - start)[:, None].astype(np.float32)
        for title, start in self.by_count.items() if self.by_time else ():
            times = at(self.history.times, np.where(self.end > start, start, NO_ROW), ALWAYS)
            ages = np.where(times > ALWAYS, (self.times - times) / MICROSECONDS_A_DAY, np.nan)
            yield rows, f"days back to {title}", ages[:, None]

    def totals(self, sums: RunningSums, table: Encoded, is_brief: bool) -> Iterator[Block]:
        """Means, and in spans of time also sums. Wide columns and brief streams get few."""
        windows = self.by_count | self.by_time
        found = sums.between(self.first, list(windows.values()), self.end)
        main = list(self.by_count)[2 * bool(self.by_time)]
        for number, title in enumerate(windows):
            total, count = found[:, number, 0], found[:, number, 1]
            if title in self.by_count or title in list(self.by_time)[::2]:
                is_kept = (title == main) | (table.kinds != WIDE) & (not is_brief or title == "all")
                means = total[:, is_kept] / np.where(count > 0, count, np.nan)[:, is_kept]
                yield _some(table, is_kept), title if title == LATEST else f"mean of {title}", means
            if title not in self.by_count and not is_brief:
                is_kept = (table.kinds == NUMBER) | (title in list(self.by_time)[1::2])
                is_kept &= table.kinds != WIDE
                yield _some(table, is_kept), f"sum of {title}", total[:, is_kept]


def _some(table: Encoded, is_kept: np.ndarray) -> list[Feature]:
    return [table.features[place] for place in np.flatnonzero(is_kept)]
