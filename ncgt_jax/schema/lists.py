"""Cells that hold several values: a vector of numbers, or a list of categories."""

import itertools
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Float, Int

from ncgt_jax.errors import NcgtError
from ncgt_jax.tables.limits import require_room
from ncgt_jax.tables.names import words
from ncgt_jax.tables.table import Table, are_gaps, as_text, matches
from ncgt_jax.wording import counted, examples

_NUMBER = r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf)"
_VECTOR = rf"^{_NUMBER}((\s*[,;|]\s*|\s+){_NUMBER})*$"
_BRACKETS = r"^(array\(|tensor\()?[\[({]\s*|,?\s*[\])}]+$"
_NUMPY_SCALAR = r"np\.\w+\(([^)]*)\)"  # As NumPy 2 prints the items of a list.
_LIST = r"^(\[.*\]|\{.*\}|\(\s*['\"].*\)|(set)?\(\))$"
_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,'"][^,]*)""")
_NAMES = {"feat", "feats", "feature", "features", "embedding", "embeddings", "emb", "vector", "vec"}
_BLOCK_BYTES = 1 << 22


class Vectors(NamedTuple):
    values: Float[np.ndarray, " values"]  # One row after another.
    lengths: Int[np.ndarray, " rows"]  # 0 where missing, and -1 for what is no vector.

    @property
    def width(self) -> int:
        """The usual length."""
        return int(np.bincount(self.lengths[self.lengths > 0], minlength=1).argmax())

    def share_of_width(self) -> float:
        return float((self.lengths == self.width).sum() / max(1, (self.lengths != 0).sum()))


def are_vectors(table: Table, name: str) -> bool:
    """Not so 3,5 or 1,234,567 or 555 1234, which are single numbers, nor a list of codes."""
    if item := _item_type(table, name):
        checks = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean
        return any(check(item) for check in checks) and _typed(table, name).share_of_width() >= 0.75
    if not table.is_plain(name):
        return False
    text = table.text(name)
    text = text.filter(pc.not_equal(text, ""))[:200]

    def mostly(pattern: str) -> bool:
        return 2 * matches(text, pattern).sum() > len(text)

    if not mostly(r"\d.*[,;|\s].*\d|^\s*\[.*\d") or not (found := _parse(text)).width:
        return False
    if mostly(r"^\s*(\w+\()?[\[({]"):  # A few of another length are refused as faults.
        return found.share_of_width() >= 0.75
    is_one_number = mostly(r"^\s*[+-]?\d+([ ,.]\d{3})*([.,]\d+)?([eE][+-]?\d+)?\s*$")
    is_parted = (found.width > 4 or mostly(r"[;|]|, |\.|,.*,")) and not is_one_number
    return found.share_of_width() >= 0.9 and (is_parted or bool(_NAMES & set(words(name))))


def read_vectors(
    table: Table, name: str, width: int = 0, ids: pa.ChunkedArray | None = None
) -> tuple[Float[np.ndarray, "rows width"], Int[np.ndarray, " missing"]]:
    """With the rows that have none, which are zeros. `width` is by default the usual one."""
    vectors = _typed(table, name) if _item_type(table, name) else _spelt(table, name)
    width = width or vectors.width
    if len(odd := np.flatnonzero((vectors.lengths != width) & (vectors.lengths != 0))):
        where = f"rows {examples(odd + 1)}" if ids is None else f"ids {examples(ids.take(odd))}"
        raise NcgtError(
            f"{table.name}: column {name!r} has {counted(len(odd), 'cell')} without the "
            f"{counted(width, 'number')} of the others, at {where}. Correct or empty them."
        )
    matrix = np.zeros((len(table), width), np.float32)
    matrix[vectors.lengths != 0] = vectors.values.reshape(-1, width or 1)
    return matrix, np.flatnonzero(vectors.lengths == 0)


def are_lists(table: Table, name: str) -> bool:
    """Whether they are typed as lists, or written as Python, JSON or PostgreSQL write one."""
    if item := _item_type(table, name):
        return not (pa.types.is_nested(item) or pa.types.is_floating(item))
    if not table.is_plain(name):
        return False
    text = pc.utf8_trim_whitespace(table.sample(name))
    is_list = matches(text, _LIST) & ~matches(text, r"""['"]\s*:|\d\.\d""")
    return bool(is_list.sum() > 0.9 * (~are_gaps(text)).sum())


def infer_separator(cells: Iterable[str]) -> str:
    """One whose later parts elsewhere come first: `a;b` beside `b`, but not `Rome, Italy`."""
    cells = list(cells)
    for separator in "|;,":
        lists = [[part.strip().casefold() for part in cell.split(separator)] for cell in cells]
        firsts = {first for first, *_ in lists}
        later = {part for first, *rest in lists for part in rest if part not in ("", first)}
        if later and 2 * len(later & firsts) >= len(later):
            return separator
    return ""


def read_lists(
    table: Table, name: str, separator: str
) -> tuple[Int[np.ndarray, " items"], pa.ChunkedArray]:
    """The row of each item, and its text."""
    if _item_type(table, name):
        lists = table.columns[name].combine_chunks()
    else:
        encoded = pc.utf8_trim_whitespace(table.text(name)).combine_chunks().dictionary_encode()
        distinct = [_items(cell, separator) for cell in encoded.dictionary.to_pylist()]
        lists = pa.array(distinct, pa.large_list(pa.string())).take(encoded.indices)
    items = pc.utf8_trim_whitespace(as_text(pa.chunked_array([lists.flatten()])))
    is_filled = matches(items, ".")
    return np.asarray(pc.list_parent_indices(lists))[is_filled], items.filter(is_filled)


def _items(cell: str, separator: str) -> list[str]:
    if re.match(_LIST, cell):
        found = _ITEM.findall(re.sub(_NUMPY_SCALAR, r"\1", cell.removeprefix("set")[1:-1]))
        return list(itertools.chain(*found))
    return cell.split(separator) if separator else [cell]


def _item_type(table: Table, name: str) -> pa.DataType | None:
    field = getattr(table.columns[name].type, "value_field", None)
    return field and field.type


def _typed(table: Table, name: str) -> Vectors:
    cells = table.columns[name]
    values = pc.list_flatten(cells).cast(pa.float32(), safe=False).to_numpy()
    return Vectors(values, pc.list_value_length(cells).fill_null(0).to_numpy())


def _spelt(table: Table, name: str) -> Vectors:
    # Counted first, as a number takes several times the memory of its text.
    counts = pc.count_substring_regex(table.sample(name), r"[\d.]+([eE][+-]?\d+)?")
    require_room(table.name, int(pc.mean(counts).as_py() * len(table)), "cells")
    text = table.text(name)
    step = max(1, _BLOCK_BYTES * len(text) // max(text.nbytes, 1))
    blocks = [_parse(text[at : at + step]) for at in range(0, len(text), step)]
    return Vectors(*map(np.concatenate, zip(*blocks, strict=True)))


def _parse(cells: pa.ChunkedArray) -> Vectors:
    text = pc.utf8_lower(pc.utf8_trim_whitespace(cells.combine_chunks()))
    text = pc.replace_substring_regex(text, _NUMPY_SCALAR, r"\1")
    text = pc.replace_substring_regex(text, _BRACKETS, "")
    is_gap = are_gaps(text)
    text = pc.if_else(matches(text, _VECTOR) & ~is_gap, text, None)
    for mark in ",;|":
        text = pc.replace_substring(text, mark, " ")
    lists = pc.ascii_split_whitespace(text)
    lengths = pc.coalesce(pc.list_value_length(lists), pc.if_else(is_gap, 0, -1))
    return Vectors(lists.flatten().cast(pa.float32()).to_numpy(), lengths.to_numpy())
