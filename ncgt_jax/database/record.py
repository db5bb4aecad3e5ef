"""A database once it has been read: typed columns, times, and references as row numbers."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from jaxtyping import Int32, Int64, UInt64

# Times are microseconds since 1970 in UTC. These two lie beyond every date, and cannot overflow.
ALWAYS, NEVER = -(2**61), 2**61
NO_ROW = -1


class Values(NamedTuple):
    """A column that is a feature.

    | type                   | cells                                                      |
    | number, date, duration | float64, NaN where missing; dates and durations are days   |
    | vector                 | float32 of shape (rows, width), NaN where missing          |
    | category               | an Arrow dictionary array of text, null where missing      |
    | categories, text       | the same; a cell's categories are joined by a line break   |
    """

    type: str
    cells: np.ndarray | pa.DictionaryArray


class Reference(NamedTuple):
    table: str
    rows: Int32[np.ndarray, " rows"]  # Of that table; NO_ROW where it is empty or dangles.


class Rows(NamedTuple):
    """One table, in the order in which it was given."""

    # From when each row was known. NEVER where that is missing. A table without a time of its own
    # takes the latest of its dated parents', and without any such parent it has ALWAYS.
    times: Int64[np.ndarray, " rows"]
    # A hash of each row's key, references and features. It orders rows of one time, so it depends
    # on no other row, nor on the form of file that the table came in.
    hashes: UInt64[np.ndarray, " rows"]
    ids: pa.Array | None  # The key as text; of several columns, joined by a tab.
    references: Mapping[str, Reference]  # By column, or by columns joined with a comma.
    columns: Mapping[str, Values]  # Sorted by name, as `references` are.
    is_dated: bool  # By a time of its own or by its parents'.

    @property
    def size(self) -> int:
        return len(self.times)


@dataclasses.dataclass(frozen=True, eq=False)
class Database:
    tables: Mapping[str, Rows]  # Sorted by name.
    schema: Any
    notes: tuple[str, ...] = ()  # What the reader did that the user should know.
