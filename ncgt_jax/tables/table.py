"""The table that every form of file or frame becomes."""

import collections
import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Int

from ncgt_jax.errors import NcgtError, did_you_mean
from ncgt_jax.tables.files import reading
from ncgt_jax.tables.limits import require_columns
from ncgt_jax.tables.names import bare, name_key
from ncgt_jax.wording import GAPS, examples

TEXT = pa.large_string()


@dataclasses.dataclass(frozen=True)
class Table:
    name: str  # what messages call it
    columns: dict[str, pa.ChunkedArray]
    has_header: bool = True  # Otherwise the columns are called 1, 2 and so on.
    is_typed: bool = True  # Otherwise it was saved as text, whatever its values were.
    separator: str = ""  # of a text file
    marks: str = ""  # How its text writes numbers, if that is known.
    above: tuple[str, ...] = ()  # Lines of a text file that come before its rows.
    key: str = ""  # The column that was a data frame's index.
    index: pa.ChunkedArray | None = None  # An index of unnamed integers, which is no column.
    has_order: bool = True  # Whether the user listed these rows, so that a matrix can follow them.
    has_ids: bool = True  # Otherwise they were made up, by counting the rows.
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def find(self, name: str) -> str:
        """The column so named, whatever its letter case and spacing; empty if there is none."""
        if name in self.columns:
            return name
        by_key, by_bare_key = self._by_key
        matches = by_key.get(name_key(name)) or by_bare_key.get(name_key(bare(name)), [""])
        if len(matches) > 1:
            raise NcgtError(f"{self.name}: {name!r} could be any of {examples(matches)}.")
        return matches[0]

    def require(self, name: str, needed_by: str) -> str:
        if found := self.find(name):
            return found
        has = "Its header has" if self.has_header else "It has no header, so its columns are"
        raise NcgtError(
            f"{self.name} has no column {name!r} ({needed_by}). {has} "
            f"{examples(self.columns, 10)}.{did_you_mean(name, self.columns)}"
        )

    def text(self, name: str) -> pa.ChunkedArray:
        with reading(f"Column {name!r} of {self.name}", "text"):
            return as_text(self.columns[name])

    def sample(self, name: str, count: int = 1000) -> pa.ChunkedArray:
        """The text of cells from all over a column."""
        return as_text(self.columns[name][:: len(self) // count + 1])

    def is_plain(self, name: str) -> bool:
        """Whether a column holds numbers or text, as opposed to dates, lists or bytes."""
        kind, types = self.columns[name].type, pa.types
        others = types.is_nested, types.is_temporal, types.is_binary, types.is_large_binary
        return not any(is_other(kind) for is_other in (*others, types.is_fixed_size_binary))

    def is_blank(self, name: str) -> bool:
        if not self.is_plain(name):
            return False
        parts = (as_text(cells) for cells in (self.columns[name][:10], self.columns[name]))
        return all(pc.all(are_blank(part), min_count=0).as_py() for part in parts)

    def row(self, number: int) -> list[str]:
        """Of a table of text."""
        return [cells[number].as_py() for cells in self.columns.values()]

    def take(self, rows: Int[np.ndarray, " rows"]) -> "Table":
        columns = {name: cells.take(rows) for name, cells in self.columns.items()}
        index = None if self.index is None else self.index.take(rows)
        return self.changed(columns=columns, index=index)

    def where(self, keep: Bool[np.ndarray, " rows"]) -> "Table":
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def head(self, rows: int) -> "Table":
        return self.changed(columns={name: cells[:rows] for name, cells in self.columns.items()})

    def after(self, rows: int) -> "Table":
        return self.changed(columns={name: cells[rows:] for name, cells in self.columns.items()})

    def headed(self, names: Sequence[str]) -> "Table":
        columns = named(self.name, names, list(self.columns.values())).columns
        return self.changed(columns=columns, has_header=True)

    def changed(self, **fields: Any) -> "Table":
        return dataclasses.replace(self, **fields)

    def noting(self, note: str) -> "Table":
        return self.changed(notes=(*self.notes, note))

    @functools.cached_property
    def _by_key(self) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        by_key, by_bare_key = collections.defaultdict(list), collections.defaultdict(list)
        for name in self.columns:
            by_key[name_key(name)].append(name)
            by_bare_key[name_key(bare(name))].append(name)
        return by_key, by_bare_key


def named(name: str, names: Sequence[str], columns: Sequence[pa.ChunkedArray]) -> Table:
    require_columns(name, len(names))
    if repeated := [each for each, count in collections.Counter(names).items() if count > 1]:
        raise NcgtError(f"{name} has more than one column called {examples(repeated)}. Rename one.")
    if len({len(cells) for cells in columns}) > 1:
        raise NcgtError(f"{name} has columns of different lengths.")
    return Table(name, dict(zip(names, columns, strict=True)))


def numbered(name: str, columns: Sequence[pa.ChunkedArray]) -> Table:
    """Cells of text, among which a header may still be."""
    table = named(name, [str(number + 1) for number in range(len(columns))], columns)
    return table.changed(has_header=False, is_typed=False)


def text_column(values: Sequence[str]) -> pa.ChunkedArray:
    return pa.chunked_array([pa.array(values, TEXT)])


def joined(*parts: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = parts[0].type if parts else TEXT
    return pa.chunked_array([chunk for part in parts for chunk in part.chunks], kind)


def distinct(*parts: pa.ChunkedArray) -> pa.ChunkedArray:
    return pa.chunked_array([joined(*parts).unique()])


def are_blank(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.or_(pc.equal(text, ""), pc.utf8_is_space(text))


def are_gaps(text: pa.Array | pa.ChunkedArray) -> Bool[np.ndarray, " cells"]:
    """True where the text is a usual word for a missing value."""
    return np.asarray(pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(text)), pa.array(GAPS)))


def matches(text: pa.Array | pa.ChunkedArray, pattern: str) -> Bool[np.ndarray, " cells"]:
    return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False), bool)


def as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Typed cells as a CSV file would spell them, and missing ones as empty text."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if pa.types.is_boolean(cells.type):
        cells = pc.if_else(cells, "True", "False")
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
        # A gap turns a data frame's whole numbers into floats.
        if pc.all(
            pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 2.0**53))
        ).as_py():
            cells = cells.cast(pa.int64())
    text = cells.cast(TEXT)
    return text.fill_null("") if text.null_count else text
