"""Reads a column with a vector in each cell: a list, or numbers written as one text."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Float, Int

from ncgt_jax.errors import NcgtError
from ncgt_jax.tables.limits import require_room
from ncgt_jax.tables.names import words
from ncgt_jax.tables.table import Table
from ncgt_jax.wording import GAPS, counted, examples

_NUMBER = r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf)"
_PARTING = r"\s*[,;|]\s*|\s+"
_BRACKETS = r"^(array\(|tensor\()?[\[({]\s*|,?\s*[\])}]+$"
_NUMPY_SCALAR = r"np\.\w+\(([^)]*)\)"  # As NumPy 2 prints the items of a list.
_VECTOR = rf"^{_NUMBER}(({_PARTING}){_NUMBER})*$"
_NAMES = {"feat", "feats", "feature", "features", "embedding", "embeddings", "emb", "vector", "vec"}
_BLOCK_BYTES = 1 << 22


class Vectors(NamedTuple):
    values: Float[np.ndarray, " values"]  # One row after another.
    lengths: Int[np.ndarray, " rows"]  # 0 in a gap, and -1 for what is no vector.

    @property
    def width(self) -> int:
        """The usual length."""
        return int(np.bincount(self.lengths[self.lengths > 0], minlength=1).argmax())


def read_vectors(table: Table, name: str, is_expected: bool = False) -> Vectors | None:
    """None unless the cells are lists of numbers, or most of them read as such."""
    cells = table.columns[name]
    if kind := getattr(cells.type, "value_field", None):
        checks = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_null
        if not any(check(kind.type) for check in checks):
            return None
        values = pc.list_flatten(cells).cast(pa.float32(), safe=False).to_numpy()
        return Vectors(values, pc.list_value_length(cells).fill_null(0).to_numpy())
    if not table.is_plain(name):
        return None
    text = table.text(name)
    if not is_expected and not _look_like_vectors(name, text.filter(pc.not_equal(text, ""))[:200]):
        return None
    # Counted first, as a number takes several times the memory of its text.
    count = pc.sum(
        pc.count_substring_regex(text[:: len(text) // 1000 + 1], r"[\d.]+([eE][+-]?\d+)?")
    ).as_py()
    require_room(table.name, count * (len(text) // 1000 + 1), "cells")
    step = max(1, _BLOCK_BYTES * len(text) // max(text.nbytes, 1))
    blocks = [_parse(text[at : at + step]) for at in range(0, len(text), step)]
    return Vectors(*map(np.concatenate, zip(*blocks, strict=True)))


def vector_matrix(
    table: Table,
    name: str,
    vectors: Vectors,
    width: int,
    gap: float,
    ids: pa.ChunkedArray | None = None,
) -> Float[np.ndarray, "rows width"]:
    if len(odd := np.flatnonzero((vectors.lengths != width) & (vectors.lengths != 0))):
        where = f"rows {examples(odd + 1)}" if ids is None else f"ids {examples(ids.take(odd))}"
        raise NcgtError(
            f"{table.name}: column {name!r} has {counted(len(odd), 'cell')} without the "
            f"{counted(width, 'number')} of the others, at {where}. Correct or empty them."
        )
    matrix = np.full((len(table), width), gap, np.float32)
    matrix[vectors.lengths == width] = vectors.values.reshape(-1, width)
    return matrix


def _look_like_vectors(name: str, text: pa.ChunkedArray) -> bool:
    """Not so 3,5 or 1,234,567 or 555 1234, which are single numbers, nor a list of codes."""

    def mostly(pattern: str) -> bool:
        return 2 * (pc.sum(pc.match_substring_regex(text, pattern)).as_py() or 0) > len(text)

    if not mostly(r"\d.*[,;|\s].*\d|^\s*\[.*\d") or not (width := (found := _parse(text)).width):
        return False
    if 2 * (found.lengths > 0).sum() <= (found.lengths != 0).sum():
        return False
    if mostly(r"^\s*(\w+\()?[\[({]"):
        return True
    is_even = (found.lengths == width).sum() >= 0.9 * (found.lengths != 0).sum()
    is_named = bool(_NAMES.intersection(words(name))) or name.endswith("[]")
    is_one_number = mostly(r"^\s*[+-]?\d+([ ,.]\d{3})*([.,]\d+)?([eE][+-]?\d+)?\s*$")
    is_parted = width > 4 or mostly(r"[;|]|, |\.|,.*,")
    return is_even and (is_named or (is_parted and not is_one_number))


def _parse(text: pa.ChunkedArray) -> Vectors:
    text = pc.utf8_lower(pc.utf8_trim_whitespace(text.combine_chunks()))
    is_gap = pc.is_in(text, pa.array((*GAPS, "[]")))
    text = pc.replace_substring_regex(text, _NUMPY_SCALAR, r"\1")
    text = pc.replace_substring_regex(text, _BRACKETS, "")
    is_vector = pc.and_not(pc.match_substring_regex(text, _VECTOR), is_gap)
    text = pc.if_else(is_vector, text, None)
    for mark in ",;|":
        text = pc.replace_substring(text, mark, " ")
    lists = pc.ascii_split_whitespace(text)
    lengths = pc.coalesce(pc.list_value_length(lists), pc.if_else(is_gap, 0, -1))
    return Vectors(lists.flatten().cast(pa.float32()).to_numpy(), lengths.to_numpy())
