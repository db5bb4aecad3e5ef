"""What a column's values show: whether it could be a key, and whether it lies within another."""

import functools
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Int64

from ncgt_jax.database import keys
from ncgt_jax.tables.ids import ABSENT, INTEGER, as_integers
from ncgt_jax.tables.table import Table, are_gaps, matches

_COMPARED = 5000  # Distinct values of a column.
_LONGEST = 200  # Bytes an id, on average.
_FRACTION = r"^[+-]?\d*[.,]\d*[1-9]\d*$"


class Overlap(NamedTuple):
    rows: float  # The share of the filled rows whose value is a key.
    values: float  # The same, of the distinct values.
    is_spread: bool = False  # As a draw from the keys would be. Counts bunch at the lowest.
    is_telling: bool = False  # Chance would not give it, whatever the columns are called.


class Profile:
    """The sorted distinct values of a column, as integers if all are, and their counts."""

    def __init__(self, table: Table, name: str) -> None:
        cells = table.columns[name]
        self.numbers: Int64[np.ndarray, " distinct"] | None = None
        if pa.types.is_integer(cells.type) and cells.type != pa.uint64():
            self.numbers, self.counts = np.unique(cells.drop_null().to_numpy(), return_counts=True)
        else:
            self._count(keys.encode(table, [name], is_sure=False))
        self.distinct_share = len(self.counts) / max(len(table), 1) if len(table) else 1.0
        self.is_unique = len(self.counts) == len(table)

    def _count(self, ids: keys.Ids) -> None:
        counts = np.bincount(ids.codes + 1, minlength=len(ids.text) + 1)[1:]
        is_filled = ~are_gaps(ids.text)
        text = ids.text.filter(is_filled)
        if len(text) and (numbers := as_integers(pa.chunked_array([text]))) is not None:
            order = numbers.argsort()
            self.numbers, self.counts = numbers[order], counts[is_filled][order]
            return
        if len(ids.text) < len(ids.codes):  # In a key, NA is Namibia.
            counts = counts[is_filled]
        else:
            text = ids.text
        order = pc.sort_indices(text).to_numpy()
        self.text, self.counts = text.take(order), counts[order]

    @functools.cached_property
    def text(self) -> pa.Array:
        return pa.array(self.numbers).cast(pa.large_string())

    def within(self, key: "Profile") -> Overlap:
        if not len(self.counts) or not len(key.counts):
            share = float(not len(self.counts))  # An empty column contradicts no name.
            return Overlap(share, share)
        step = len(self.counts) // _COMPARED + 1
        counts = self.counts[::step]
        if self.numbers is not None and key.numbers is not None:
            return _of_numbers(self.numbers[::step], counts, key.numbers)
        text = self.text[::step]
        if key.numbers is not None and not matches(text, INTEGER).any():
            return Overlap(0, 0)
        is_found = keys.places(text, key.text) != ABSENT
        # Grades and small counts are also among the keys of other things.
        is_telling = bool(matches(text.filter(is_found), r"^\D.|.\D|.{5}").any())
        shares = counts[is_found].sum() / counts.sum(), is_found.mean()
        return Overlap(*shares, is_telling, is_telling and self.numbers is None)


def could_be_ids(table: Table, name: str) -> bool:
    cells = table.columns[name]
    if not table.is_plain(name) or pa.types.is_boolean(cells.type):
        return False
    if cells.nbytes > _LONGEST * max(len(table), 100):
        return False
    sample = table.sample(name)
    return 4 * matches(sample, _FRACTION).sum() <= (~are_gaps(sample)).sum()


def _of_numbers(
    values: Int64[np.ndarray, " distinct"],
    counts: Int64[np.ndarray, " distinct"],
    key: Int64[np.ndarray, " keys"],
) -> Overlap:
    places = np.searchsorted(key, values).clip(max=len(key) - 1)
    is_found = key[places] == values
    if not (found := int(is_found.sum())):
        return Overlap(0, 0)
    (low, high), (least, most) = places[is_found][[0, -1]], values[is_found][[0, -1]]
    # So many draws would stay lower once in a hundred times. The very first keys are no draw.
    reach = 0.8 if high + 1 == found else min(0.8, 0.01 ** (1 / found))
    is_spread = found > 1 and (high + 1) / len(key) >= reach
    density = (high - low + 1) / (float(most) - float(least) + 1)
    is_round = np.gcd.reduce(np.diff(values)) > 1  # Prices of 10, 20 and 50 are as sparse.
    is_telling = density < 0.5 and density**found < 1e-9 and is_found.mean() >= 0.9 and not is_round
    return Overlap(counts[is_found].sum() / counts.sum(), is_found.mean(), is_spread, is_telling)
