"""Keys and references as text in one spelling, and the rows at which they meet."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Int32

from ncgt_jax.tables.ids import ABSENT, positions, read_ids
from ncgt_jax.tables.table import TEXT, Table, are_gaps, as_text, matches

# How exports write a missing value. NA and None may be real, so they are not among them.
NULLS = pa.array(["", "\\N", "NULL", "null", "NaN", "nan", "<NA>"], TEXT)
_RESPELT = (  # Each applies only if its first character occurs.
    (":", r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(?:\.0+)?(?:Z|\+00:?0*)?(\t|$)", r"\1 \2\3"),
    (":", r"(-\d\d) 00:00:00(\t|$)", r"\1\2"),
    (",", r"^(-?\d+),00?$", r"\1"),
    (".", r"(^|\t)(-?\d+)\.0+(\t|$)", r"\1\2\3"),
    (".", r"(^|\t)(-?\d+)\.0+(\t|$)", r"\1\2\3"),  # Neighbours share a tab, so it takes two turns.
)


class Ids(NamedTuple):
    """A column by its distinct values, so that each is spelt and looked up once."""

    codes: Int32[np.ndarray, " rows"]  # Places in `text`, or ABSENT where a cell is empty.
    text: pa.Array

    def cells(self) -> pa.Array:
        return self.text.take(pa.array(self.codes, mask=self.codes == ABSENT))

    def spread(self, values: np.ndarray, missing: object) -> np.ndarray:
        """From a value for each text to one for each row."""
        return np.append(values, np.array(missing, values.dtype))[self.codes]


def encoded(cells: pa.Array | pa.ChunkedArray) -> tuple[Int32[np.ndarray, " rows"], pa.Array]:
    """Each cell's place among the distinct values, or ABSENT, and those values."""
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    if pa.types.is_null(cells.type):
        cells = cells.cast(TEXT)
    if pa.types.is_signed_integer(cells.type) and len(cells) > cells.null_count:
        least, most = (each.as_py() for each in pc.min_max(cells).values())
        if most - least < 4 * len(cells):
            return _counted(cells.cast(pa.int64()), least, most)
    found = cells.dictionary_encode()
    return found.indices.cast(pa.int32()).fill_null(ABSENT).to_numpy(), found.dictionary


def respelt(codes: Int32[np.ndarray, " rows"], text: pa.Array) -> Ids:
    """With the texts that have become equal merged, and those that mean nothing removed."""
    merged, text = encoded(pc.if_else(pc.is_in(text, NULLS), None, text))
    return Ids(Ids(codes, text).spread(merged, ABSENT), text)


def plainly(text: pa.Array) -> pa.Array:
    """7.0 as 7, and midnight as its date. No cell's spelling depends on another's."""
    text = pc.utf8_trim_whitespace(text)
    for mark, pattern, replacement in _RESPELT:
        if pc.any(pc.match_substring(text, mark)).as_py():
            text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def encode(table: Table, names: Sequence[str] = ("id",), is_sure: bool = True) -> Ids:
    """Several columns are joined by a tab, and are empty where any of them is.

    If they are sure to be ids, rounded ones are refused.
    """
    if len(names) > 1:
        parts = (encode(table, [name], is_sure).cells() for name in names)
        return Ids(*encoded(pc.binary_join_element_wise(*parts, pa.scalar("\t", TEXT))))
    codes, values = encoded(table.columns[names[0]])
    if pa.types.is_integer(values.type):
        return Ids(codes, values.cast(TEXT))
    distinct = Table(table.name, {names[0]: pa.chunked_array([values])})
    text = read_ids(distinct, names[0], is_sure=is_sure) if len(values) else distinct.text(names[0])
    return respelt(codes, plainly(_without_exponents(text.combine_chunks())))


def rows_among(wanted: Ids, known: pa.Array) -> Int32[np.ndarray, " rows"]:
    """ABSENT where a cell is empty or is not known."""
    return wanted.spread(places(wanted.text, known), ABSENT)


def places(text: pa.Array, known: pa.Array) -> Int32[np.ndarray, " text"]:
    wanted, among = pa.chunked_array([text]), pa.chunked_array([known])
    found = positions(wanted, among).astype(np.int32)
    if len(lost := np.flatnonzero(found == ABSENT)) and len(known):
        # Perhaps a spreadsheet has dropped their zeros.
        cells = wanted.take(lost)
        again = read_ids(Table("", {"": cells}), "", among, is_sure=False)
        if not again.equals(cells):
            found[lost] = positions(again, among)
    return found


def are_empty(ids: Ids) -> Bool[np.ndarray, " rows"]:
    """Also true for words such as NA, which mean no row unless one has that key."""
    return ids.spread(are_gaps(ids.text), True)


def _counted(cells: pa.Array, least: int, most: int) -> tuple[Int32[np.ndarray, " rows"], pa.Array]:
    """Ids that count rows index a table, which takes a fraction of hashing's time and memory."""
    offsets = pc.subtract(cells, least).fill_null(ABSENT).to_numpy()
    is_used = np.zeros(most - least + 2, bool)
    is_used[offsets] = True
    codes = is_used.cumsum(dtype=np.int32) - 1
    codes[ABSENT] = ABSENT
    return codes[offsets], pa.array(np.flatnonzero(is_used[:-1]) + least)


def _without_exponents(text: pa.Array) -> pa.Array:
    """R writes 100000 as 1e+05."""
    if not pc.any(pc.match_substring(text, "+")).as_py():
        return text
    is_float = matches(text, r"^-?\d(\.\d+)?[eE]\+(0?\d|1[0-4])$")
    numbers = pc.if_else(is_float, text, None).cast(pa.float64())
    return pc.if_else(is_float, as_text(pa.chunked_array([numbers])).combine_chunks(), text)
