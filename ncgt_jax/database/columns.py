"""The columns that are features: their types, and their values."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ncgt_jax.config.data import DataConfig
from ncgt_jax.database import keys
from ncgt_jax.database.record import NEVER, Values
from ncgt_jax.database.times import date_type, read_time_column, refuse_cells
from ncgt_jax.errors import NcgtError
from ncgt_jax.schema.categories import ALWAYS_KEPT, read_items
from ncgt_jax.schema.dates import MICROSECONDS_A_DAY, read_times
from ncgt_jax.schema.features import infer_feature
from ncgt_jax.schema.lists import read_vectors
from ncgt_jax.schema.numbers import read_numbers
from ncgt_jax.schema.record import FEATURE, LEFT_OUT, NUMBERED_TIMES, Column
from ncgt_jax.schema.splits import split_columns
from ncgt_jax.tables.ids import ABSENT
from ncgt_jax.tables.names import name_key
from ncgt_jax.tables.table import TEXT, Table, as_text, matches
from ncgt_jax.wording import drop_hint

_SENTENCE = 4  # Words. Shorter values that recur, such as United Kingdom, are categories.
_REMEDY = "Correct or empty them, state the column's type, or list it in data.exclude_columns."


def infer_column(table: Table, name: str, stated: Column, config: DataConfig) -> Column:
    """As for a node table, but words are text, and a constant column stays."""
    cells = table.columns[name]
    is_empty = cells.null_count == len(table) or (cells.type == TEXT and table.is_blank(name))
    if is_empty and not stated.type:
        return Column(LEFT_OUT, why="empty")
    if (kind := stated.type or date_type(table, name)) in ("date", *NUMBERED_TIMES):
        return stated._replace(role=FEATURE, type=kind)  # Reading it completes its spelling.
    if cells.type == TEXT and not stated.role and _recurs(cells):
        stated = stated._replace(role=FEATURE)  # This spares the slow test for ids.
    column = infer_feature(table, name, stated, config.date_order)
    if stated.type or column.type not in ("", "category", "categories"):
        return column
    forced = (
        column if column.type else infer_feature(table, name, Column(FEATURE), config.date_order)
    )
    if forced.type in ("category", "categories") and _is_text(table, name, forced):
        return stated._replace(role=FEATURE, type="text")
    if stated.role and not column.type:
        raise NcgtError(f"{table.name}: column {name!r} cannot be a feature: {column.why}.")
    return forced if "always the same" in column.why else column


def split_names(table: Table, names: list[str]) -> tuple[list[str], list[str]]:
    """The columns of words such as train and test, the likeliest first, and those of flags."""
    found = {n: c for each in split_columns(table, names) for n, c in each.items()}
    headed = [n for n in names if name_key(n) in ("split", "part") and table.is_plain(n)]
    parts = r"(?i)^\s*(train(ing)?|val(id(ation)?)?|test(ing)?|dev)\s*$"
    worded = [n for n in headed if n in found or matches(table.text(n).unique(), parts).all()]
    worded += [name for name, column in found.items() if not column.part and name not in worded]
    return worded, [name for name, column in found.items() if column.part]


def read_values(
    table: Table, name: str, column: Column, config: DataConfig, width: int = 0
) -> tuple[Values, Column]:
    """With the column's whole spelling. A vector must have this `width`, unless it is 0."""
    if column.type in ("date", *NUMBERED_TIMES):
        times, column = read_time_column(table, name, column, config)
        return Values("date", np.where(times == NEVER, np.nan, times / MICROSECONDS_A_DAY)), column
    if column.type == "duration":
        ticks, is_known, is_word, _ = read_times(table, name, column)
        refuse_cells(table, name, is_word, "no duration", _REMEDY)
        cells = np.where(is_known, ticks / MICROSECONDS_A_DAY, np.nan)
    elif column.type == "number":
        cells = _numbers(table, name, column, config)
    elif column.type == "vector":
        cells, missing = np.zeros((0, width), np.float32), np.zeros(0, int)
        if len(table):
            cells, missing = read_vectors(table, name, width)
        cells[missing] = cells[np.isinf(cells)] = np.nan
    else:
        cells = _dictionary(table, name, column)
    return Values(column.type, cells), column


def _numbers(table: Table, name: str, column: Column, config: DataConfig) -> np.ndarray:
    values, is_word = read_numbers(table, name, column.marks)
    refuse_cells(table, name, is_word, "no number", _REMEDY)
    is_infinite = np.isinf(values)
    if "infinite_values" not in config.drop:
        refuse_cells(table, name, is_infinite, "an infinite value", drop_hint("infinite_values"))
    return np.where(is_infinite, np.nan, values) if is_infinite.any() else values


def _dictionary(table: Table, name: str, column: Column) -> pa.DictionaryArray:
    """Its values are sorted, so that it does not depend on the order of the rows."""
    if column.type == "categories":
        rows, items = read_items(table, name, column)
        bounds = np.searchsorted(rows, np.arange(len(table) + 1))
        lists = pa.LargeListArray.from_arrays(bounds, keys.plainly(items.combine_chunks()))
        codes, text = keys.encoded(pc.binary_join(lists, pa.scalar("\n", TEXT)))
    else:
        is_nested = pa.types.is_nested(table.columns[name].type)
        codes, values = keys.encoded(table.text(name) if is_nested else table.columns[name])
        text = keys.plainly(as_text(pa.chunked_array([values])).combine_chunks())
    ids = keys.respelt(codes, text)
    used = np.flatnonzero(np.bincount(ids.codes + 1, minlength=len(ids.text) + 1)[1:])
    order = used[pc.sort_indices(ids.text.take(used)).to_numpy()]
    ranks = np.zeros(len(ids.text), np.int32)
    ranks[order] = np.arange(len(order))
    indices = pa.array(ids.spread(ranks, 0), mask=ids.codes == ABSENT)
    return pa.DictionaryArray.from_arrays(indices, ids.text.take(order))


def _recurs(text: pa.ChunkedArray) -> bool:
    return bool(10 * len(text.unique()) <= pc.sum(pc.not_equal(text, ""), min_count=0).as_py())


def _is_text(table: Table, name: str, column: Column) -> bool:
    if table.columns[name].type != TEXT:
        return False
    distinct = Table(table.name, {name: pa.chunked_array([table.columns[name].unique()])})
    items = read_items(distinct, name, column)[1].unique()
    lengths = pc.list_value_length(pc.utf8_split_whitespace(items)).to_numpy()
    if 2 * (lengths > 1).sum() <= len(lengths):
        return False
    is_varied = len(items) > min(ALWAYS_KEPT, len(table) / 2) and column.type == "category"
    return bool(is_varied or lengths.mean() >= _SENTENCE)
