"""A database once it has been read: typed columns, times, and references as row numbers."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from jaxtyping import Int, Int32, Int64, UInt64

from ncgt_jax.database import hashing, keys
from ncgt_jax.database.schema import DatabaseSchema
from ncgt_jax.errors import NcgtError, did_you_mean
from ncgt_jax.schema.record import LEFT_OUT, Column
from ncgt_jax.showing import Summarised
from ncgt_jax.storage import fingerprint
from ncgt_jax.tables.table import Table
from ncgt_jax.wording import counted, examples

# Times are microseconds since 1970 in UTC. These two lie beyond every date, and cannot overflow.
ALWAYS, NEVER = -(2**61), 2**61
NO_ROW = -1
_YEAR = 366 * 86_400_000_000


def at(values: np.ndarray, rows: Int[np.ndarray, "*shape"], missing: float) -> np.ndarray:
    """`values[rows]`, with `missing` for NO_ROW."""
    if not len(values):
        return np.full((*rows.shape, *values.shape[1:]), missing, values.dtype)
    taken = values[rows]
    taken[rows == NO_ROW] = missing
    return taken


class Appended:
    """Two arrays that are indexed as one, without being copied. `moved` may reorder its rows."""

    def __init__(self, old: np.ndarray, new: np.ndarray, moved: Callable = np.asarray) -> None:
        self._old, self._new, self._moved = old, new, moved
        self.shape, self.dtype = (len(old) + len(new), *old.shape[1:]), old.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Int[np.ndarray, "*shape"]) -> np.ndarray:
        rows = self._moved(rows)
        is_new = rows >= len(self._old)
        taken = at(self._old, np.where(is_new, NO_ROW, rows), 0)
        taken[is_new] = self._new[rows[is_new] - len(self._old)]
        return taken


def main_span(times: Int64[np.ndarray, " rows"], gap: int | None = None) -> tuple[int, int]:
    """The first and last time, without the few that stray, as 1900-01-01 or a mistyped year does.

    Those lie beyond a `gap` without rows: by default as long as all the others cover, and a year.
    """
    if not len(times := times[(times > ALWAYS) & (times < NEVER)]):
        return ALWAYS, ALWAYS
    few = min(len(times) // 200 + 1, len(times) // 20)
    times = np.partition(times, [few, -few - 1])
    early, late = np.sort(times[: few + 1]), np.sort(times[-few - 1 :])
    gap = gap or max(late[0] - early[-1], _YEAR)
    firsts, lasts = early[1:][np.diff(early) > gap], late[:-1][np.diff(late) > gap]
    return int(firsts.max(initial=early[0])), int(lasts.min(initial=late[-1]))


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
    empty: int = 0
    dangling: int = 0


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


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Database(Summarised):
    """Tables with keys, references and times. Get one from `from_database`.

    Attributes:
        tables: Each table's rows, by name and in the order of the names.
        schema: The key, time, references and column types of each table.
        notes: What the reader did that you should know, such as leaving a column out.

    Example:
        >>> shop = ncgt_jax.from_database("online_retail")
        >>> shop.schema.tables["invoices"].time
        'time'
    """

    tables: Mapping[str, Rows]
    schema: DatabaseSchema
    notes: tuple[str, ...] = ()

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash of the content. It depends neither on the files' form nor on the rows' order."""
        return fingerprint(*map(self._content, self.tables))

    @functools.cached_property
    def last_time(self) -> int:
        """The latest time of a row, in microseconds since 1970.

        Stray times, such as a mistyped year, do not count. If nothing is dated it is `ALWAYS`.
        """
        return main_span(np.concatenate([rows.times for rows in self.tables.values()]))[1]

    @property
    def is_dated(self) -> bool:
        """Whether any table has times."""
        return any(rows.is_dated for rows in self.tables.values())

    @property
    def has_zone(self) -> bool:
        """Whether its times are written with zones. Unix times do not count: see `schema.zones`."""
        return "given" in self.schema.zones()

    def rows_of(self, table: str, ids: pa.ChunkedArray) -> Int32[np.ndarray, " ids"]:
        """Find rows by their key, spelt in any way that a reference may be.

        Args:
            table: The name of a table that has a key.
            ids: The keys. Those of several columns are joined by a tab.

        Returns:
            The row of each, or NO_ROW.

        Raises:
            NcgtError: If there is no such table, or it has no key.

        Example:
            >>> import pyarrow as pa
            >>> shop.rows_of("customers", pa.chunked_array([["12347", "nobody"]])) >= 0
            array([ True, False])
        """
        if table not in self.tables:
            hint = did_you_mean(table, self.tables) or f" It has {examples(self.tables, 20)}."
            raise NcgtError(f"The database has no table {table!r}.{hint}")
        if (known := self.tables[table].ids) is None:
            raise NcgtError(f"Table {table!r} has no key. Give it one in schema.toml.")
        return keys.rows_among(keys.encode(Table(f"The ids for {table!r}", {"id": ids})), known)

    def find(self, table: str, ids: pa.Array) -> Int[np.ndarray, " ids"]:
        """Find rows by their key's exact spelling. Only the first call goes over the table.

        Args:
            table: The name of a table that has a key.
            ids: The keys, as text.

        Returns:
            The row of each, or NO_ROW.

        Raises:
            KeyError: If there is no such table.

        Example:
            >>> import pyarrow as pa
            >>> shop.find("customers", pa.array(["12347", "nobody"])) >= 0
            array([ True, False])
        """
        import pandas as pd

        if table not in self._indexes:
            self._indexes[table] = pd.Index(self.tables[table].ids.to_pylist(), object)  # type: ignore[union-attr]
        return self._indexes[table].get_indexer(pd.Index(ids.to_pylist(), object))

    @functools.cached_property
    def _indexes(self) -> dict[str, Any]:
        return {}

    def without(self, table: str, causes: Mapping[str, str]) -> "Database":
        """Leave some columns of a table out of the features.

        Args:
            table: The table's name.
            causes: For each column, why it is left out. The schema records this.

        Returns:
            A copy of the database without those columns.

        Raises:
            KeyError: If there is no such table or column.

        Example:
            >>> fewer = shop.without("lines", {"quantity": "corrected after the sale"})
            >>> "quantity" in fewer.tables["lines"].columns
            False
        """
        rows, spec = self.tables[table], self.schema.tables[table]
        hashes = rows.hashes - sum(hashing.of_values(name, *rows.columns[name]) for name in causes)
        kept = {name: values for name, values in rows.columns.items() if name not in causes}
        left_out = {name: Column(LEFT_OUT, why=cause) for name, cause in causes.items()}
        specs = {**self.schema.tables, table: spec.changed(columns={**spec.columns, **left_out})}
        tables = {**self.tables, table: rows._replace(hashes=hashes, columns=kept)}
        return Database(tables, DatabaseSchema(specs), self.notes)

    def lines(self) -> list[str]:
        """Describe the database for people.

        Returns:
            Lines on each table's key, times, references and columns, and then the notes.

        Example:
            >>> print(shop.lines()[0])
            customers: ... rows, key 'customer_id'
        """
        from ncgt_jax.database.summary import table_lines

        return [line for name in self.tables for line in table_lines(self, name)] + [*self.notes]

    def _summary(self) -> list[str]:
        return [f"A database of {counted(len(self.tables), 'table')}", *self.lines()]

    def _content(self, name: str) -> list[object]:
        rows, spec = self.tables[name], self.schema.tables.get(name)
        hashes = rows.hashes + hashing.mixed(rows.times.view(np.uint64))
        if spec and spec.split:
            hashes += hashing.of_values(spec.split, *rows.columns[spec.split])
        links = {each: [r.table, r.empty, r.dangling] for each, r in rows.references.items()}
        types = {each: values.type for each, values in rows.columns.items()}
        return [name, rows.size, int(hashing.mixed(hashes).sum()), links, types]
