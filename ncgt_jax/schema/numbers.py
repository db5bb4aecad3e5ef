"""Reads a column as numbers."""

import contextlib
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Float

from ncgt_jax.tables.spelling import plainly, possible_marks, tidied
from ncgt_jax.tables.table import Table
from ncgt_jax.wording import GAPS, NUMBER

WHOLE_NUMBER = r"^[+-]?\d+$"
SPELLINGS = {",": "a decimal comma", ".": "marks between thousands"}


class Numbers(NamedTuple):
    values: Float[np.ndarray, " rows"]  # float64, NaN in gaps and in place of words
    is_word: Bool[np.ndarray, " rows"]  # True where a cell holds something that is no number
    is_whole: bool  # whether the column is of integers, not of floats that happen to be whole
    spelling: str = ""  # one of SPELLINGS' values, unless the numbers are plain


def read_numbers(table: Table, name: str, *, only_plain: bool = False) -> Numbers:
    """True and False count as 1 and 0."""
    cells = table.columns[name]
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        values = cells.cast(pa.float64(), safe=False).to_numpy()
        return Numbers(values, np.zeros(len(values), bool), pa.types.is_integer(cells.type))
    text = table.text(name)
    if (only_plain or "," not in table.decimal_marks) and (numbers := _cast(text)):
        return numbers
    # Columns repeat their values, so each spelling is examined once.
    encoded = text.combine_chunks().dictionary_encode()
    given = tidied(encoded.dictionary)
    mark = "" if only_plain else _decimal_mark(given, table)
    plain = plainly(given, mark) if mark else given
    values, is_word, is_whole, _ = _parse(plain)
    codes = encoded.indices.to_numpy()
    return Numbers(
        values[codes], is_word[codes], is_whole, "" if plain == given else SPELLINGS[mark]
    )


def _cast(text: pa.ChunkedArray) -> Numbers | None:
    """The usual column, of plain numbers and empty cells, read ten times as fast."""
    with contextlib.suppress(pa.ArrowInvalid):
        for part in text[:100], text:  # Arrow is slow to fail on many words.
            filled = pc.if_else(pc.equal(part, ""), None, part)
            values = filled.cast(pa.float64()).to_numpy()
        is_whole = all(
            pc.all(pc.match_substring_regex(part, r"(?i)^([+-]?\d+|nan)$"), min_count=0).as_py()
            for part in (filled[:100], filled)
        )
        return Numbers(values, np.zeros(len(values), bool), is_whole)
    return None


def _decimal_mark(text: pa.Array, table: Table) -> str:
    """By the column's own values or, for such as 1,234, by the table's. Empty if neither tells."""
    own, others = possible_marks(text), set(table.decimal_marks)
    if own == "," and "." in others:  # Beside decimal points, 3,5 may be a list.
        return ""
    if len(own) == 2 and not pc.any(pc.match_substring_regex(text, "[.,]")).as_py():
        return "."
    return own if len(own) < 2 else others.pop() if len(others) == 1 else ""


def _parse(text: pa.Array) -> Numbers:
    for word, digit in ("true", "1"), ("false", "0"):
        text = pc.if_else(pc.equal(text, word), digit, text)
    is_number = pc.match_substring_regex(text, NUMBER)
    numbers = pc.if_else(is_number, text, None)
    is_word = pc.invert(pc.or_(is_number, pc.is_in(text, pa.array(GAPS))))
    return Numbers(
        numbers.cast(pa.float64()).to_numpy(zero_copy_only=False),
        is_word.to_numpy(zero_copy_only=False),
        bool(pc.all(pc.match_substring_regex(numbers, WHOLE_NUMBER)).as_py()),
    )
