"""Infers the type of a column that may be a feature, or why it is to be left out."""

import numpy as np
import pyarrow as pa
from jaxtyping import Float

from ncgt_jax.schema.categories import common, read_items, sizes_of
from ncgt_jax.schema.dates import infer_first_year, infer_order, read_times, time_type
from ncgt_jax.schema.headings import AMOUNT, NODE, TIME, suggests
from ncgt_jax.schema.keys import are_row_numbers
from ncgt_jax.schema.lists import are_lists, are_vectors, infer_separator
from ncgt_jax.schema.numbers import are_money, are_whole, infer_marks, plain_numbers, read_numbers
from ncgt_jax.schema.record import FEATURE, LEFT_OUT, Column
from ncgt_jax.tables.names import is_code_name, neo4j_type, words
from ncgt_jax.tables.table import TEXT, Table, are_gaps, matches

_ID_LIKE_SHARE = 0.95  # Of a column's values that are distinct.
_ID_LIKE_ROWS = 50  # In fewer rows, ages or counts are often all distinct by chance.
_COUNTER_ROWS = 20  # From here on, they do not also count up from 0 or 1.
_SERIAL_WORDS = {"no", "nr", "number", "hash", "idx"}  # Ids only where nearly all are distinct.
_LEAST_COVERED = 0.1  # Of the rows, by the categories that are not rare.
_LONG_TEXT = 100  # Bytes a cell, on average. No number or date is as long.
# Such as 1,5 or 1 200 or $3 or 40%.
_DECORATED = r"^[\s(+\-−$€£¥']*[.,]?\d[\d.,'’\s\x{a0}\x{202f}]*([eE][+-]?\d+)?[\s\x{a0}%)$€£-]*$"
_DOTTED = r"\.\d\d?\.\d|\.\d+\.\d\d?$"  # Versions and network addresses.
_CONSTANT, _IDS = "empty or always the same", "whole numbers that look like ids"


def infer_feature(table: Table, name: str, stated: Column, date_order: str) -> Column:
    """Fills in what the user has not stated. A column that is stated to be a feature stays one."""
    if not stated.role and neo4j_type(name) == "ignore":
        return Column(LEFT_OUT, why="marked to be ignored")
    if not stated.role and are_row_numbers(table, name):
        return Column(LEFT_OUT, why="saved row numbers")
    column = stated._replace(role=FEATURE, why="")
    if not (column := column if column.type else _with_type(table, name, column)).type:
        return Column(LEFT_OUT, why=f"values of type {table.columns[name].type} are not read")
    if column.type == "category" and stated.separator:
        column = column._replace(type="categories")
    if column.type == "number":
        column = column._replace(marks=column.marks or infer_marks(table, name))
    if column.type == "date":
        column = column._replace(
            order=column.order or infer_order(table, name, date_order),
            first_year=column.first_year or infer_first_year(table, name),
        )
        zone = "given" if read_times(table, name, column).has_zone.any() else "none"
        column = column._replace(zone=column.zone or zone)
    why = "" if stated.role or stated.type else _why_useless(table, name, column)
    return Column(LEFT_OUT, why=why) if why else column


def _with_type(table: Table, name: str, column: Column) -> Column:
    cells = table.columns[name]
    is_long = cells.type == TEXT and cells.nbytes > _LONG_TEXT * len(table)
    if pa.types.is_dictionary(cells.type):
        return column._replace(type="category")
    if table.is_plain(name) and not is_long and not name.endswith("[]"):
        values, is_word = plain_numbers(table, name)
        if not is_word.any():
            return column._replace(type="category" if _are_codes(table, name, values) else "number")
    if not is_long and (kind := time_type(table, name)):
        return column._replace(type=kind)
    if are_vectors(table, name):
        return column._replace(type="vector")
    if are_lists(table, name):
        return column._replace(type="categories")
    if not table.is_plain(name):
        return column
    sample = table.sample(name)
    sample = sample.filter(~are_gaps(sample))
    is_amount = (matches(sample, _DECORATED) | are_money(sample)) & ~matches(sample, _DOTTED)
    if 2 * is_amount.sum() > len(sample) and not is_code_name(name):
        return column._replace(type="number")  # Reading names the cells that are none.
    separator = "" if is_long else infer_separator(sample.unique().to_pylist())
    return column._replace(type="categories" if separator else "category", separator=separator)


def _are_codes(table: Table, name: str, values: Float[np.ndarray, " rows"]) -> bool:
    """Whole numbers that name things, by their leading zeros or else by their heading."""
    if not are_whole(values) or np.isin(np.nan_to_num(values), (0, 1)).all():
        return False
    return is_code_name(name) or bool(matches(table.sample(name), r"^0\d{2,}$").any())


def _why_useless(table: Table, name: str, column: Column) -> str:
    if column.type in ("category", "categories"):
        return _why_no_categories(table, name, column)
    if column.type == "number":
        values, is_word = read_numbers(table, name, column.marks)
        distinct = np.unique(values[~np.isnan(values)])
        if is_word.any():
            return ""
        if len(distinct) + np.isnan(values).any() < 2:
            return _CONSTANT
        return _IDS * _are_ids(table, name, distinct, int((~np.isnan(values)).sum()))
    if column.type == "vector":
        return ""
    ticks, is_known, _, _ = read_times(table, name, column)
    return _CONSTANT * bool(len(np.unique(ticks[is_known])) + (~is_known).any() < 2)


def _why_no_categories(table: Table, name: str, column: Column) -> str:
    rows, items = read_items(table, name, column)
    count = len(items.unique())
    if is_code_name(name) and count > max(2, len(items) / 2):
        return "ids that few rows share"
    if count >= max(3, _ID_LIKE_SHARE * len(items)):
        return "text that differs on almost every row (see data.text_columns)"
    sizes = sizes_of(items, name, column.exact, [])
    if len(sizes) + (len(np.unique(rows)) < len(table)) < 2:
        return _CONSTANT
    if sum(sizes[each] for each in common(sizes)) < _LEAST_COVERED * len(items):
        return f"{len(sizes):,} categories that few nodes share"
    return ""


def _are_ids(table: Table, name: str, distinct: Float[np.ndarray, " distinct"], count: int) -> bool:
    if len(distinct) < _ID_LIKE_SHARE * count or count < _COUNTER_ROWS or not are_whole(distinct):
        return False
    is_float = pa.types.is_floating(table.columns[name].type)
    if is_float or matches(table.sample(name), r"[.,\pL\p{Sc}]").any():
        return False
    is_measure = suggests(name, AMOUNT, TIME) or "index" in words(name)[1:]
    if count < _ID_LIKE_ROWS or (is_measure and not suggests(name, NODE)):
        return bool(distinct[0] in (0, 1) and np.ptp(distinct) == count - 1)
    # Amounts are distinct too, but scattered. A counter fills most of the steps in its range.
    step = np.diff(distinct).min()
    slack = 2 if step % 10 else 1  # Round amounts, such as salaries, fill many of theirs too.
    is_counter = np.ptp(distinct) / step < slack * len(distinct)
    return bool(is_counter or _SERIAL_WORDS.intersection(words(name)[-1:]))
