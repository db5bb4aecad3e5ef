"""The node table's columns: choosing those to use, fitting their encoding and applying it."""

import collections
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Float

from ncgt_jax.config.data import DataConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.encoding import Encoding
from ncgt_jax.graph.features.categories import ID_LIKE_SHARE, fit_categories, one_hot
from ncgt_jax.graph.features.matrix import finite_features
from ncgt_jax.graph.features.scaling import fit_scale, scaled
from ncgt_jax.graph.matrices import LARGEST_VALUE
from ncgt_jax.graph.record import Features
from ncgt_jax.schema.dates import Dates, read_dates
from ncgt_jax.schema.id_column import are_row_numbers
from ncgt_jax.schema.numbers import Numbers, read_numbers
from ncgt_jax.schema.roles import Roles
from ncgt_jax.schema.vectors import Vectors, read_vectors, vector_matrix
from ncgt_jax.tables.names import UNNAMED, bare, name_key, neo4j_type
from ncgt_jax.tables.table import TEXT, Table
from ncgt_jax.wording import counted, drop_hint, examples, listed

ID_LIKE_ROWS = 50  # In fewer rows, ages or counts are often all distinct by chance.
COUNTER_ROWS = 20  # From here on, they do not also count up from 0 or 1.
ID_NAME = re.compile(rf"(^|_)(id|idx|index|key|{UNNAMED})($|[_:\d])")
# Such as userId or order_no. These suggest ids only where nearly every value is distinct.
ID_ENDING = re.compile(r"[a-z](Id|ID)$|(?i:(^|[\s_.-])(no|nr|number|code|uid|hash|phone)\.?$)")
# Such as 1,5 or 1 200 or $3 or 40%.
DECORATED_NUMBER = (
    r"^[\s(+\-−$€£¥']*[.,]?\d[\d.,'’\s\x{a0}\x{202f}]*([eE][+-]?\d+)?[\s\x{a0}%)$€£-]*$"
)
LONG_TEXT = 100  # Bytes a cell, on average. No number or date is as long.
CONSTANT = "empty or always the same"
_OR_LIST = "or list the column in data.categorical_columns or data.exclude_columns."

# JSON: a name, and `categories`, or a vector's `width`, or what `fit_scale` gives. Dates have that
# and `dates`, their kind, with the `origin` from which days count and the `order` of 01/02/2024.
Column = dict[str, Any]


def fit_columns(nodes: Table, roles: Roles, config: DataConfig, notes: list[str]) -> list[Column]:
    """The columns to use, in order of name. The notes say what became of each."""
    categorical, included, excluded = _listed(nodes, roles, config)
    columns, left_out, remarks = [], collections.defaultdict(list), list[str]()
    for name in sorted(nodes.columns.keys() - set(roles.reserved), key=lambda n: (name_key(n), n)):
        fitted: Column | str = "in data.exclude_columns"
        if name in categorical:
            fitted = fit_categories(nodes, name, remarks, is_forced=True, is_exact=True)
        elif name in roles.idle:
            fitted = "a label or a split that another replaces"
        elif name not in excluded:
            fitted = _fit(nodes, roles.ids, name, name in included, remarks)
        if isinstance(fitted, dict):
            columns.append(fitted)
        elif name in categorical | included:
            raise NcgtError(
                f"{nodes.name}: column {name!r} cannot be a feature ({fitted}). Take it out of "
                f"data.{'include' if name in included else 'categorical'}_columns."
            )
        else:
            left_out[fitted].append(name)
    for kind in "Numeric", "Date", "Categorical", "Vector":
        if names := [column["name"] for column in columns if _kind(column) == kind]:
            notes.append(f"{kind} columns ({len(names):,}): {listed(names)}.")
    notes.extend(f"Left out {listed(names)}: {why}." for why, names in left_out.items())
    notes.extend(remarks)
    return columns


def _kind(column: Column) -> str:
    kinds = {"categories": "Categorical", "width": "Vector", "dates": "Date"}
    return next((kind for key, kind in kinds.items() if key in column), "Numeric")


def _listed(nodes: Table, roles: Roles, config: DataConfig) -> list[set[str]]:
    fields = "categorical_columns", "include_columns", "exclude_columns"
    categorical, included, excluded = (
        {nodes.require(name, f"data.{field}") for name in getattr(config, field)}
        for field in fields
    )
    if clash := (categorical | included) & (excluded | set(roles.reserved)):
        raise NcgtError(
            f"{examples(sorted(clash))} cannot be in data.include_columns or "
            "data.categorical_columns and also be excluded, or be the id, label, split or text."
        )
    return [categorical, included, excluded]


def _fit(
    nodes: Table, id_column: str, name: str, is_forced: bool, notes: list[str]
) -> Column | str:
    """The column's encoding, or the reason to leave it out."""
    kind = nodes.columns[name].type
    if not is_forced and neo4j_type(name) == "ignore":
        return "marked to be ignored"
    if not is_forced and are_row_numbers(nodes, name, 0.5):
        return "saved row numbers (data.include_columns overrides this)"
    if pa.types.is_dictionary(kind):
        return fit_categories(nodes, name, notes, is_forced=is_forced)
    if kind == TEXT and nodes.columns[name].nbytes > LONG_TEXT * len(nodes):
        vectors = read_vectors(nodes, name)  # Each other reading would copy all the text, in vain.
        return (
            _fit_vectors(name, vectors)
            if vectors
            else fit_categories(nodes, name, notes, is_forced=is_forced)
        )
    numbers = read_numbers(nodes, name) if nodes.is_plain(name) else None
    if numbers and not numbers.is_word.any() and not name.endswith("[]"):
        return _fit_numbers(name, numbers, is_forced, notes)
    if dates := read_dates(nodes, name):
        return _fit_dates(name, dates, notes)
    if vectors := read_vectors(nodes, name):
        return _fit_vectors(name, vectors)
    if not numbers:
        return f"values of type {kind} are not read"
    words = nodes.text(name).filter(numbers.is_word)
    decorated = pc.sum(pc.match_substring_regex(words, DECORATED_NUMBER), min_count=0).as_py()
    is_numeric = (
        len(words) and (~np.isnan(numbers.values)).sum() + decorated > len(words) - decorated
    )
    if is_numeric and (is_forced or not ID_NAME.search(name_key(name))):
        raise NcgtError(f"{_not_numbers(nodes, id_column, name, numbers)} Correct them, {_OR_LIST}")
    return fit_categories(nodes, name, notes, is_forced=is_forced)


def _fit_numbers(name: str, numbers: Numbers, is_forced: bool, notes: list[str]) -> Column | str:
    values = numbers.values[np.abs(numbers.values) <= LARGEST_VALUE]
    distinct = np.unique(values)
    has_infinity = bool((np.abs(numbers.values) > LARGEST_VALUE).any())
    if len(distinct) < 2 and not has_infinity and not is_forced:
        return CONSTANT
    if numbers.is_whole and not is_forced and _looks_like_ids(bare(name), distinct, len(values)):
        return "whole numbers that look like ids (data.include_columns overrides this)"
    if numbers.spelling:
        notes.append(f"Read {name!r} as numbers with {numbers.spelling}.")
    return {"name": name, **fit_scale(name, values, notes)}


def _looks_like_ids(name: str, distinct: Float[np.ndarray, " distinct"], count: int) -> bool:
    if ID_NAME.search(name_key(name)):
        return len(distinct) > count / 2
    if len(distinct) < ID_LIKE_SHARE * count or count < COUNTER_ROWS:
        return False
    if count < ID_LIKE_ROWS:
        return bool(distinct[0] in (0, 1) and np.ptp(distinct) == count - 1)
    # Amounts are distinct too, but scattered. A counter fills most of the steps in its range.
    step = np.diff(distinct).min()
    slack = 2 if step % 10 else 1  # Round amounts, such as salaries, fill many of theirs too.
    is_counter = np.ptp(distinct) / step < slack * len(distinct)
    return bool(is_counter or ID_ENDING.search(name.strip()))


def _fit_dates(name: str, dates: Dates, notes: list[str]) -> Column | str:
    days = dates.days[~np.isnan(dates.days)]
    if not len(days) or not np.ptp(days):
        return CONSTANT
    if dates.order:
        notes.append(f"Read the dates of {name!r} with the {dates.order}.")
    # From the middle, or float32 could not tell the minutes of a day apart.
    origin = float(np.median(days)) if dates.kind == "date" else 0.0
    form = {"dates": dates.kind, "origin": origin, "order": dates.order}
    return {"name": name, **form, **fit_scale(name, days - origin, notes)}


def _fit_vectors(name: str, vectors: Vectors) -> Column | str:
    filled = vectors.lengths[vectors.lengths != 0]
    if not vectors.width:
        return CONSTANT
    if (filled == vectors.width).mean() < 0.75:  # A few of another length are refused as faults.
        return "lists of different lengths"
    return {"name": name, "width": vectors.width}


def encode_column(
    nodes: Table,
    id_column: str,
    column: Column,
    encoding: Encoding,
    notes: list[str],
    raw: dict[str, np.ndarray],
) -> Features:
    name = nodes.require(column["name"], "a feature that the model was trained with")
    if "categories" in column:
        return one_hot(nodes, name, column["categories"], encoding.version < 2, notes)
    if "width" in column:
        return _vectors(nodes, id_column, name, column["width"], encoding.drop, notes)
    if "dates" in column:
        values = _days(nodes, id_column, name, column["order"]) - column["origin"]
    else:
        values = _finite_values(nodes, id_column, name, encoding.drop, notes)
    raw[column["name"]] = values.astype(np.float32)
    if gaps := int(np.isnan(values).sum()):
        notes.append(f"{counted(gaps, 'gap')} in {name!r}: flagged, or filled with the mean.")
    return scaled(values, column)[:, None]


def _vectors(
    nodes: Table, id_column: str, name: str, width: int, drop: list[str], notes: list[str]
) -> Features:
    if not (vectors := read_vectors(nodes, name, is_expected=True)):
        raise NcgtError(
            f"{nodes.name}: column {name!r} must hold {width:,} numbers a cell, as in training."
        )
    if gaps := int((vectors.lengths == 0).sum()):
        notes.append(f"{counted(gaps, 'gap')} in {name!r}: filled with zeros.")
    ids = nodes.text(id_column)
    matrix = vector_matrix(nodes, name, vectors, width, gap=0, ids=ids)
    return finite_features(f"Column {name!r} of {nodes.name}", matrix, ids, drop, notes)


def _days(nodes: Table, id_column: str, name: str, order: str) -> Float[np.ndarray, " nodes"]:
    dates = read_dates(nodes, name, order)
    if dates and not dates.is_word.any():
        return dates.days
    gaps = read_numbers(nodes, name)
    is_faulty = dates.is_word if dates else gaps.is_word | ~np.isnan(gaps.values)
    if not is_faulty.any():
        return gaps.values
    words, ids = (nodes.text(column).filter(is_faulty) for column in (name, id_column))
    raise NcgtError(
        f"{nodes.name}: the date column {name!r} has {counted(len(words), 'value')} not written as "
        f"a date like 2024-01-31: {examples(words)}, at ids {examples(ids)}. Correct "
        f"them, {_OR_LIST}"
    )


def _finite_values(
    nodes: Table, id_column: str, name: str, drop: list[str], notes: list[str]
) -> Float[np.ndarray, " nodes"]:
    numbers = read_numbers(nodes, name)
    if numbers.is_word.any():
        raise NcgtError(f"{_not_numbers(nodes, id_column, name, numbers)} Correct them.")
    is_infinite = np.abs(numbers.values) > LARGEST_VALUE
    if is_infinite.any():
        fault = f"{counted(int(is_infinite.sum()), 'infinite value')} in column {name!r}"
        if "infinite_values" not in drop:
            ids = examples(nodes.text(id_column).filter(is_infinite))
            raise NcgtError(
                f"{nodes.name} has {fault}, at ids {ids}. {drop_hint('infinite_values')}"
            )
        notes.append(f"Dropped {fault}.")
    return np.where(is_infinite, np.nan, numbers.values)


def _not_numbers(nodes: Table, id_column: str, name: str, numbers: Numbers) -> str:
    words, ids = (nodes.text(column).filter(numbers.is_word) for column in (name, id_column))
    return (
        f"{nodes.name}: the numeric column {name!r} has {counted(len(words), 'value')} not written "
        f"as a plain number like 1234.5: {examples(words)}, at ids {examples(ids)}."
    )
