"""The target's columns: whether they hold classes, numbers or sets of labels, and their values."""

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Float, Int

from ncgt_jax.errors import NcgtError
from ncgt_jax.schema.categories import codes_of, in_order, read_items, sizes_of
from ncgt_jax.schema.lists import are_lists, are_vectors, infer_separator, read_vectors
from ncgt_jax.schema.numbers import are_money, are_whole, infer_marks, read_numbers
from ncgt_jax.schema.record import COMMA, GROUPED, Column
from ncgt_jax.tables.ids import ABSENT
from ncgt_jax.tables.limits import most
from ncgt_jax.tables.names import is_code_name, words
from ncgt_jax.tables.table import TEXT, Table, are_gaps, matches
from ncgt_jax.wording import GAPS, NUMBER, WARNING, counted, examples

MAX_CLASSES, MAX_LABELS = 10_000, 2_000
PLAUSIBLE_CLASSES = 100  # However few nodes share them.
_PLAUSIBLE_CODES = 20  # More whole numbers than this could as well be amounts.
_CLASS_WORDS = {"class", "classes", "category", "cluster", "community", "type", "group", "topic"}
_AMOUNT_WORDS = {"count", "counts", "n", "num", "total", "amount", "quantity", "qty", "age"}
_AMOUNT_WORDS |= {"price", "days", "years", "visits", "orders", "purchases", "clicks", "sales"}
_NO_LABEL = re.compile(
    r"\?+|-+|unk|un(known|labell?ed|defined|assigned|classified|specified|set)|missing"
    r"|tbd|n\.a|nil|no[ _-]?(label|data)|not[ _-](available|known|labell?ed|set)"
)
_NO_VALUE = re.compile(r"-(1|9{2,}(\.9+)?)(\.0)?")


class Read(NamedTuple):
    """A target. Classes have `codes`, and numbers and label sets have `values`."""

    names: tuple[str, ...]
    codes: Int[np.ndarray, " nodes"] | None = None  # -1 where unknown.
    values: Float[np.ndarray, "nodes names"] | None = None  # NaN where unknown.


def infer_target(table: Table, name: str, stated: Column, notes: list[str]) -> Column:
    table = _without(table, name, stated.unlabelled)
    column = stated if stated.type else _with_type(table, name, stated)
    if column.type == "number":
        column = column._replace(marks=column.marks or infer_marks(table, name))
        _doubt_lowest(table, name, column)
    if column.type in ("number", "flag", "vector"):
        return column
    parts = [pc.utf8_trim_whitespace(table.text(name))] if table.is_plain(name) else []
    parts += [read_items(table, name, column)[1]] if column.type == "categories" else []
    labels = {label for part in parts for label in part.unique()[:MAX_CLASSES].to_pylist()}
    if found := _no_labels(table, name, sorted(filter(None, labels)), column.classes):
        notes.append(
            f"{WARNING}read {examples(found, 10)} in {name!r} as no label, as if it were in "
            "data.unlabelled. If it is a real label, list it in data.classes."
        )
    return column._replace(unlabelled=(*column.unlabelled, *found))


def read_target(
    table: Table, key: str, columns: Mapping[str, Column], names: Sequence[str], notes: list[str]
) -> Read:
    """`names` are the classes or labels of training, if this is a later table."""
    for name, column in columns.items():
        table = _without(table, name, column.unlabelled)
    if column.type == "flag":
        _require_room(table, len(columns))
        flags = [_numbers(table, key, each, column) for each in columns]
        return Read(tuple(columns), values=np.column_stack(flags).astype(np.float32))
    if column.type == "number":
        return Read((name,), values=_numbers(table, key, name, column)[:, None])
    if column.type == "vector":
        values, missing = read_vectors(table, name, len(names), table.text(key))
        values[missing] = np.nan
        return Read(tuple(names or map(str, range(values.shape[1]))), values=values)
    rows, items = read_items(table, name, column)
    is_label = ~_are_among(items, column.unlabelled)
    names = tuple(names) or _vocabulary(table, name, column, items.filter(is_label), notes)
    codes = np.where(is_label, codes_of(items, names, column.exact), ABSENT)
    if len(unseen := items.filter(is_label & (codes < 0))):
        notes.append(f"Ignored labels that the model does not know: {examples(unseen.unique())}.")
    if column.type != "categories":
        by_row = np.full(len(table), -1, np.int32)
        by_row[rows] = codes
        return Read(names, by_row)
    values = np.zeros((len(table), len(names)), np.float32)
    values[rows[codes >= 0], codes[codes >= 0]] = 1
    cells = table.columns[name]
    is_empty = ~matches(table.text(name), r"\S") if table.is_plain(name) else cells.is_null()
    values[np.asarray(is_empty)] = values[np.setdiff1d(rows, rows[codes >= 0])] = np.nan
    return Read(names, values=values)


def _with_type(table: Table, name: str, column: Column) -> Column:
    if are_vectors(table, name) and np.isin(read_vectors(table, name)[0], (0, 1)).all():
        return column._replace(type="vector")
    if are_lists(table, name):
        return column._replace(type="categories")
    if not table.is_plain(name) or pa.types.is_dictionary(table.columns[name].type):
        return column._replace(type="category")
    marks, text = column.marks or infer_marks(table, name), table.text(name).unique()
    if 2 * (are_money(text) | matches(text, r"^[\d.,\s-]+%$")).sum() > (~are_gaps(text)).sum():
        return column._replace(type="number", marks=marks)
    values, is_word = read_numbers(table, name, marks)
    distinct, count = np.unique(values[~np.isnan(values)]), int((~np.isnan(values)).sum())
    is_few = len(distinct) <= PLAUSIBLE_CLASSES
    # 1,2 could also be two labels, unless the file is of a kind that has decimal commas.
    could_be_joined = (
        marks == COMMA and table.separator != ";" and infer_separator(text.to_pylist())
    )
    # No class is called 5,706, and as a name it would lose its marks.
    is_amount = marks in (GROUPED, COMMA) and matches(text, r"^\W*\d{1,3}[.,]\d{3}\b").any()
    least = max(0 if is_amount else 2, 0.8 * (~are_gaps(text)).sum())
    if len(distinct) <= least or (is_few and could_be_joined):
        # A separator here is only a doubt, which the choice of a task settles.
        return column._replace(type="category", separator=infer_separator(text[:2000].to_pylist()))
    is_many = len(distinct) > min(MAX_CLASSES, max(PLAUSIBLE_CLASSES, count // 2))
    if is_many or is_amount or not are_whole(distinct):
        return column._replace(type="number", marks=marks)
    heading = set(words(name))
    if is_code_name(name) or heading & _CLASS_WORDS or matches(text, r"^0\d").any():
        return column._replace(type="category")
    if not is_few and (distinct[0] not in (-1, 0, 1) or (np.diff(distinct) != 1).any()):
        return column._replace(type="number", marks=marks)
    is_unclear = len(distinct) > _PLAUSIBLE_CODES or heading & _AMOUNT_WORDS
    if is_unclear and not is_word.any():
        return column._replace(type="integer", marks=marks)
    return column._replace(type="category")


def _no_labels(table: Table, name: str, labels: list[str], classes: Sequence[str]) -> list[str]:
    """Those that surely mean no label. Asks about any that may."""
    real = {each.casefold() for each in classes}
    folded = {label: label.casefold().strip("()<>[]") for label in labels}
    folded = {label: each for label, each in folded.items() if each and each not in real}
    found = [label for label, each in folded.items() if each in GAPS or _NO_LABEL.fullmatch(each)]
    others = set(labels) - set(found)
    codes = [label for label in others if _NO_VALUE.fullmatch(label)]
    is_marker = len(codes) == 1 and not any(each.startswith("-") for each in others - set(codes))
    unclear = codes if is_marker and len(others) > 2 and codes[0].split(".")[0] not in real else []
    unclear += [label for label in found if folded[label] in ("none", "missing")]
    unclear += ["NA"] * ("NA" in found and any(re.fullmatch("[A-Z]{2}", each) for each in others))
    if unclear:
        raise _question(table, name, unclear)
    return [label for label in found if label != "-" or "+" not in others]


def _doubt_lowest(table: Table, name: str, column: Column) -> None:
    """Asks about a code such as -999 that is the only negative amount, or far below the others."""
    values = read_numbers(table, name, column.marks).values
    if len(values := np.unique(_without_codes(values, column.unlabelled + column.classes))) < 3:
        return
    is_apart = values[0] < min(10 * values[1], -1)  # Among amounts, -1 is an ordinary value.
    if is_apart and _NO_VALUE.fullmatch(code := f"{values[0]:.15g}"):
        raise _question(table, name, [code])


def _question(table: Table, name: str, unclear: list[str]) -> NcgtError:
    listed = shlex.quote(",".join(unclear))
    return NcgtError(
        f"{table.name}: does {examples(unclear)} in column {name!r} mean no label? If so, set "
        f"data.unlabelled={listed}, and if it is a real value, data.classes={listed}."
    )


def _without(table: Table, name: str, values: Sequence[str]) -> Table:
    """Empties the cells that hold these values."""
    if not values or not table.is_plain(name):
        return table
    emptied = pc.if_else(_are_among(table.text(name), values), None, table.columns[name])
    return table.changed(columns=table.columns | {name: emptied})


def _are_among(cells: pa.ChunkedArray, values: Sequence[str]) -> Bool[np.ndarray, " cells"]:
    """Whatever their letter case."""
    wanted = [value.strip().lower() for value in values]
    wanted += [f"{value}.0" for value in wanted]  # As pandas saves whole numbers beside gaps.
    lower = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
    return np.asarray(pc.is_in(lower, pa.array(wanted, TEXT)), bool)


def _without_codes(
    values: Float[np.ndarray, " nodes"], codes: Sequence[str]
) -> Float[np.ndarray, " nodes"]:
    """Amounts match by value, so that -999 is also -999.00."""
    numbers = [float(code) for code in codes if re.match(NUMBER, code)]
    return np.where(np.isin(values, numbers), np.nan, values)


def _numbers(table: Table, key: str, name: str, column: Column) -> Float[np.ndarray, " nodes"]:
    values, is_word = read_numbers(table, name, column.marks)
    is_flag = column.type == "flag"
    is_faulty = is_word | (~np.isin(np.nan_to_num(values), (0, 1)) if is_flag else np.isinf(values))
    if is_faulty.any():
        cells, ids = (examples(table.text(each).filter(is_faulty)) for each in (name, key))
        wanted = "0, 1, True, False" if is_flag else f"finite numbers like {column.marks or 1234.5}"
        raise NcgtError(
            f"{table.name}: the target column {name!r} has {cells}, at ids {ids}. Its cells must "
            f"be {wanted}, or empty for unknown. data.unlabelled lists other words for unknown."
        )
    return _without_codes(values, column.unlabelled)


def _vocabulary(
    table: Table, name: str, column: Column, items: pa.ChunkedArray, notes: list[str]
) -> tuple[str, ...]:
    distinct = items.unique()
    if column.type == "categories":
        _require_room(table, len(distinct))
        if column.separator and (other := infer_separator(distinct.to_pylist())):
            notes.append(f"{WARNING}labels in {name!r} hold {other!r}: see data.label_separator.")
    elif len(distinct) > min(MAX_CLASSES, max(PLAUSIBLE_CLASSES, len(items) // 2)):
        separator = infer_separator(distinct[:MAX_CLASSES].to_pylist())
        advice = f"If they are joined labels, set data.label_separator={separator!r}."
        raise NcgtError(
            f"{table.name}: the label column {name!r} has {len(distinct):,} different values on "
            f"{counted(len(items), 'node')}. Labels must be classes that nodes share, "
            f"{MAX_CLASSES:,} at most. {advice if separator else 'See data.label_column.'}"
        )
    sizes = sizes_of(items, name, column.exact, notes)
    if 0 < len(single := sorted(each for each in sizes if sizes[each] == 1)) <= len(sizes) / 2:
        notes.append(f"Only one node each has the label {examples(single)}.")
    return in_order(list(sizes))


def _require_room(table: Table, labels: int) -> None:
    cells = most("labels times nodes")
    if not 0 < labels <= MAX_LABELS or labels * len(table) > cells:
        raise NcgtError(
            f"{table.name} has {counted(labels, 'label')} on {counted(len(table), 'node')}. Sets "
            f"may have 1 to {MAX_LABELS:,} labels, and in this memory {cells:,} labels times nodes."
            f"{' Leave out the rarest.' if labels else ''}"
        )
