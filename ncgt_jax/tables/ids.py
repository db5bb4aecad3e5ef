"""Node ids: looking them up, checking them and putting them in order."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Int

from ncgt_jax.errors import NcgtError
from ncgt_jax.tables.table import Table, are_gaps, as_text, matches, text_column
from ncgt_jax.wording import counted, drop_hint, examples

ABSENT = -1
INTEGER = r"^(0|-?[1-9]\d{0,17})$"  # As Python writes one, so that text and number are one to one.
_NUMERIC = r"(?i)^-?\d[\d.,e+]*$"
_FLOAT = r"(?i)^-?\d+(\.\d+|(\.\d+)?e\+\d+)$"
# Beyond what a float holds exactly, or with fewer digits than its exponent, as Excel writes.
_ROUNDED = r"^-?(\d([.,]\d+)?[eE]\+(1[5-9]|[2-9]\d)|\d{17,}\.0+|\d([.,]\d{1,9})?[eE]\+1\d)$"
_HASHED, _BLOCK = 10_000, 1 << 20


def positions(wanted: pa.ChunkedArray, among: pa.ChunkedArray) -> Int[np.ndarray, " wanted"]:
    """Where each wanted id first occurs, or ABSENT."""
    if min(len(wanted), len(among)) > _HASHED and (rows := _by_number(wanted, among)) is not None:
        return rows
    return pc.index_in(wanted, among.combine_chunks()).fill_null(ABSENT).to_numpy()


def _by_number(
    wanted: pa.ChunkedArray, among: pa.ChunkedArray
) -> Int[np.ndarray, " wanted"] | None:
    """Ids that count the nodes index a table, which is several times as fast as hashing them."""
    if (numbers := _plain_numbers(among)) is None or numbers.max() > 8 * len(among):
        return None
    table = np.full(numbers.max() + 2, ABSENT, np.int32)
    table[numbers[::-1]] = np.arange(len(among), dtype=np.int32)[::-1]  # The first is written last.
    rows = np.empty(len(wanted), np.int32)
    for start in range(0, len(wanted), _BLOCK):
        if (numbers := _plain_numbers(wanted[start : start + _BLOCK])) is None:
            return None
        rows[start : start + _BLOCK] = table.take(numbers, mode="clip")
    return rows


def _plain_numbers(ids: pa.ChunkedArray) -> Int[np.ndarray, " ids"] | None:
    """None unless all are digits with no leading zero. A pattern would take five times as long."""
    if not all(
        pc.all(pc.ascii_is_decimal(part), skip_nulls=False).as_py() for part in (ids[:10], ids)
    ):
        return None
    lengths = pc.binary_length(ids)
    is_padded = pc.and_(pc.starts_with(ids, "0"), pc.greater(lengths, 1))
    if pc.max(lengths).as_py() > 18 or pc.any(is_padded).as_py():
        return None
    return ids.cast(pa.int64()).to_numpy()


def share_found(wanted: pa.ChunkedArray, among: pa.ChunkedArray) -> float:
    """Of the distinct ids that are wanted, which should be the fewer."""
    distinct = wanted.unique()
    return len(among.filter(pc.is_in(among, distinct)).unique()) / max(len(distinct), 1)


def as_integers(ids: pa.ChunkedArray) -> Int[np.ndarray, " ids"] | None:
    """None unless all are written as integers."""
    if (numbers := _plain_numbers(ids)) is not None:
        return numbers
    parts = (pc.match_substring_regex(part, INTEGER) for part in (ids[:10], ids))
    return ids.cast(pa.int64()).to_numpy() if all(pc.all(p).as_py() for p in parts) else None


def read_ids(
    table: Table, name: str, known: pa.ChunkedArray | None = None, is_sure: bool = True
) -> pa.ChunkedArray:
    """A column's ids as text, with numbers spelt as the `known` ids are.

    If it `is_sure` to hold ids, rounded ones are refused.
    """
    cells, typed = table.text(name), table.columns[name]
    rounded = cells[:0]
    if pa.types.is_floating(typed.type):
        exact = 2.0 ** (np.finfo(typed.type.to_pandas_dtype()).nmant + 1)
        rounded = cells.filter(np.abs(typed.to_numpy()) >= exact)
    elif _plain_numbers(cells) is None and matches(table.sample(name), _NUMERIC).any():
        rounded = cells.filter(matches(cells, _ROUNDED))
        cells = cells if known is None else _without_fractions(cells, known)
    if len(rounded) and is_sure:
        raise NcgtError(
            f"{table.name}: column {name!r} has {counted(len(rounded), 'id')} rounded as floats, "
            f"or by a spreadsheet: {examples(rounded)}. Export the ids again as text or integers."
        )
    return cells if known is None else _with_zeros(unescaped(cells, known), known)


def unescaped(cells: pa.ChunkedArray, known: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without the apostrophe that our CSV files put before an id that looks like a formula."""
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    bare = pc.replace_substring_regex(cells, "^'", "")
    return pc.if_else((positions(cells, known) < 0) & (positions(bare, known) >= 0), bare, cells)


def _without_fractions(cells: pa.ChunkedArray, known: pa.ChunkedArray) -> pa.ChunkedArray:
    """numpy.savetxt writes 7 as 7.0e+00, pandas as 7.0 after a gap, and R writes 1e+05.

    They stay in a column of words or of fractions, and if the known ids are spelt so too.
    """
    is_float = matches(cells, _FLOAT)
    is_numeric = 2 * (matches(cells[:100], _NUMERIC) | are_gaps(cells[:100])).mean() > 1
    if not is_numeric or not is_float.any() or share_found(cells.filter(is_float), known):
        return cells
    whole = as_text(pc.if_else(is_float, cells, None).cast(pa.float64()))
    is_whole = as_integers(whole.filter(is_float)) is not None
    return pc.if_else(is_float, whole, cells) if is_whole else cells


def _with_zeros(cells: pa.ChunkedArray, known: pa.ChunkedArray) -> pa.ChunkedArray:
    """Codes of a fixed width, such as 01001, lose their zeros in pandas and in spreadsheets."""
    if not len(known) or not pc.any(pc.starts_with(known, "0")).as_py():
        return cells
    width = len(known[0].as_py())
    if width < 2 or not matches(known, rf"^\d{{{width}}}$").all():
        return cells
    return pc.if_else(pc.ascii_is_decimal(cells), pc.utf8_lpad(cells, width, "0"), cells)


def numbering(ids: pa.ChunkedArray) -> Int[np.ndarray, " ids"] | None:
    """Each id's place, if they are the integers from 0 or from 1 in some order."""
    if (numbers := as_integers(ids)) is None or numbers.min() not in (0, 1):
        return None
    places = numbers - numbers.min()
    is_complete = places.max() == len(places) - 1 and np.bincount(places).all()
    return places if is_complete else None


def distinct_rows(
    nodes: Table, id_column: str, drop: Sequence[str], notes: list[str]
) -> Int[np.ndarray, " rows"]:
    """The first row of each id."""
    ids = nodes.text(id_column)
    is_first = positions(ids, ids) == np.arange(len(ids))
    if not is_first.all():
        repeats = ids.filter(~is_first)
        fault = f"{counted(len(repeats), 'row')} repeating an id ({examples(repeats.unique())})"
        if "duplicate_nodes" not in drop:
            raise NcgtError(
                f"{nodes.name} has {fault} in column {id_column!r}. If the ids are in another "
                f"column, set data.id_column. {drop_hint('duplicate_nodes')}"
            )
        notes.append(f"Dropped {fault}, keeping the first of each.")
    return np.flatnonzero(is_first)


def canonical_order(ids: pa.ChunkedArray, first: Sequence[str] = ()) -> Int[np.ndarray, " ids"]:
    """Shorter ids, then by text, so that integers rise. Those in `first` lead, in its order."""
    if not first and (numbers := _plain_numbers(ids)) is not None:
        return numbers.argsort()
    rank = positions(ids, text_column(first))
    keys = {
        "rank": np.where(rank == ABSENT, len(first), rank),
        "length": pc.utf8_length(ids),
        "text": ids,
    }
    order = pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys])
    return order.to_numpy().astype(np.int64)
