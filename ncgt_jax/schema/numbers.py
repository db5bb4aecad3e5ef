"""Numbers: which marks a column is written with, and its values under those marks."""

import contextlib
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Float

from ncgt_jax.config.data import DataConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.schema.record import COMMA, GROUPED, PLAIN, TableSchema
from ncgt_jax.tables.table import TEXT, Table, are_gaps, matches
from ncgt_jax.wording import NUMBER, examples

_BY_DECIMAL_MARK = {".": GROUPED, ",": COMMA}
_SPACES = r" '’\x{a0}\x{202f}"
_BETWEEN_THOUSANDS = {PLAIN: _SPACES, GROUPED: f",{_SPACES}", COMMA: f".{_SPACES}"}
_PATTERNS = {
    marks: rf"^[+-]?(\d+|[1-9]\d{{0,2}}([{between}]\d{{3}})+)([{marks[-2]}]\d+)?(e[+-]?\d+)?$"
    + ("|^[+-]?inf$" if marks == COMMA else f"|{NUMBER}")
    for marks, between in _BETWEEN_THOUSANDS.items()
}
_CURRENCY = r"[a-z]{0,2}\p{Sc}|\b(?:usd|eur|gbp|chf|jpy|cny|inr|cad|aud|brl|sek|nok|dkk|kr)\b"
_GAP = r"[\s\x{a0}\x{202f}]*"
_AMOUNT = r"[+\-−]?\.?\d[\d.,'’\s\x{a0}\x{202f}]*"
_MONEY = rf"(?i)^\s*\(?([+\-−]?({_CURRENCY}){_GAP}{_AMOUNT}|{_AMOUNT}({_CURRENCY}))\)?\s*$"
_SAMPLED = 500  # Rows and columns.


class Numbers(NamedTuple):
    values: Float[np.ndarray, " rows"]  # float64, NaN where missing and in place of words
    is_word: Bool[np.ndarray, " rows"]  # True where a cell holds something that is no number


def with_marks(table: Table, decimal_mark: str = "") -> Table:
    """With the marks that the user states, or else those on which its numeric columns agree."""
    if decimal_mark or not (table.separator or table.is_typed):  # A workbook's numbers are plain.
        return table.changed(marks=_BY_DECIMAL_MARK.get(decimal_mark, ""))
    texts = [cells for cells in table.columns.values() if cells.type == TEXT][:_SAMPLED]
    samples = (_tidied(cells.drop_null()[:_SAMPLED].combine_chunks()) for cells in texts)
    shown = {_shown(text) for text in samples if _are_all_numbers(text)} - {""}
    if COMMA in shown:
        return table.changed(marks=COMMA if len(shown) == 1 else "")
    return table.changed(marks=min(shown, default=""))


def respelt(stored: TableSchema, config: DataConfig) -> TableSchema:
    """For a later table, whose marks or order of dates the settings may say are other ones."""
    marks, order = _BY_DECIMAL_MARK.get(config.decimal_mark), config.date_order
    columns = {
        name: column._replace(marks=marks or column.marks, order=order or column.order)
        for name, column in stored.columns.items()
    }
    return TableSchema(columns, stored.has_header)


def infer_marks(table: Table, name: str) -> str:
    """Empty if nothing shows them and nothing depends on them. Asks if the values do."""
    if table.columns[name].type != TEXT:
        return ""
    cells = table.text(name)
    has_comma, has_point = (pc.any(pc.match_substring(cells, mark)).as_py() for mark in ",.")
    if not has_comma and not has_point:
        return table.marks
    own = "" if has_comma else _shown(_tidied(cells[:_SAMPLED].combine_chunks()))
    own = own or _shown(text := _tidied(cells.unique()))
    if own == COMMA:  # Beside decimal points, 3,5 may be a list.
        return table.marks or COMMA
    if own:
        return GROUPED if table.marks == GROUPED else own
    unclear = text.filter(matches(text, r"^[+-]?\d+[.,]\d{3}$"))
    # No program writes 12.750 beside 950, unless the point parts thousands.
    is_uneven = matches(unclear, "0$").any() and matches(text, r"^\d+$").any()
    if table.marks == PLAIN and len(unclear) and has_comma and table.separator != ";":
        return GROUPED
    if not table.marks and len(unclear) and (has_comma or is_uneven or table.separator == ";"):
        raise NcgtError(
            f"{table.name}: column {name!r} has numbers such as {examples(unclear, 2)}, whose mark "
            "could come before decimals or between thousands. Set data.decimal_mark to . or ,"
        )
    return table.marks or PLAIN


def later_marks(table: Table, name: str) -> str:
    """Where training's showed none. No row may be read otherwise than it would be alone."""
    marks = infer_marks(table, name)
    if marks == COMMA and matches(table.text(name), r"^\W*\d{1,3}\.\d{3}$").any():
        raise NcgtError(
            f"{table.name}: column {name!r} seems to have points between thousands, which "
            "training's did not. If so, set decimal_mark to a comma."
        )
    return marks


def read_numbers(table: Table, name: str, marks: str = "") -> Numbers:
    """True and False count as 1 and 0. Without `marks`, the table must show them."""
    cells = table.columns[name]
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        values = cells.cast(pa.float64(), safe=False).to_numpy()
        return Numbers(values, np.zeros(len(values), bool))
    text, marks = table.text(name), marks or infer_marks(table, name) or PLAIN
    if marks != COMMA:
        with contextlib.suppress(pa.ArrowInvalid):  # The usual column, read ten times as fast.
            for part in text[:100], text:  # Arrow is slow to fail on many words.
                values = pc.if_else(pc.equal(part, ""), None, part).cast(pa.float64()).to_numpy()
            return Numbers(values, np.zeros(len(values), bool))
    encoded = text.combine_chunks().dictionary_encode()  # Each spelling is examined once.
    values, is_word = _parse(_tidied(encoded.dictionary), marks)
    return Numbers(values[encoded.indices], is_word[encoded.indices])


def plain_numbers(table: Table, name: str) -> Numbers:
    """For a look at a column whose role is not known yet. It never asks."""
    return read_numbers(table, name, table.marks or PLAIN)


def are_whole(values: Float[np.ndarray, " values"]) -> bool:
    return bool(((values == np.floor(values)) | np.isnan(values)).all())


def are_money(text: pa.Array | pa.ChunkedArray) -> Bool[np.ndarray, " cells"]:
    """True for one amount with a currency before or after it, and not for a range of them."""
    return matches(text, _MONEY)


def _tidied(text: pa.Array) -> pa.Array:
    """Without the first currency. Amounts in any other are then words, and so are refused."""
    text = pc.replace_substring(pc.utf8_lower(pc.utf8_trim_whitespace(text)), "−", "-")
    text = pc.replace_substring_regex(text, rf"^({_AMOUNT}?){_GAP}%$", r"\1e-2")
    if not (is_money := are_money(text)).any():
        return text
    found = pc.extract_regex(text.filter(is_money)[:1], f"(?P<currency>{_CURRENCY})")
    currency = re.escape(found[0]["currency"].as_py())
    bare = pc.replace_substring_regex(text, f"{_GAP}{currency}{_GAP}", "")
    return pc.if_else(is_money, bare, text)


def _are_all_numbers(text: pa.Array) -> bool:
    return bool((matches(text, "|".join(_PATTERNS.values())) | are_gaps(text)).all())


def _shown(text: pa.Array) -> str:
    """The marks, if some of the numbers can be read with only one decimal mark."""
    plain, grouped, comma = (matches(text, _PATTERNS[marks]) for marks in (PLAIN, GROUPED, COMMA))
    if (grouped & ~comma).any():
        return GROUPED if (grouped & ~plain).any() else PLAIN
    return COMMA if (comma & ~grouped).any() else ""


def _parse(text: pa.Array, marks: str) -> Numbers:
    for word, digit in ("true", "1"), ("false", "0"):
        text = pc.if_else(pc.equal(text, word), digit, text)
    is_number = matches(text, _PATTERNS[marks])
    ungrouped = pc.replace_substring_regex(text, f"[{_BETWEEN_THOUSANDS[marks]}]", "")
    numbers = pc.if_else(is_number, pc.replace_substring(ungrouped, ",", "."), None)
    values = numbers.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return Numbers(values, ~(is_number | are_gaps(text)))
