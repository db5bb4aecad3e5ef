"""Reads a column of dates, times of day or durations as a number of days."""

import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Float

from ncgt_jax.errors import NcgtError
from ncgt_jax.tables.table import Table
from ncgt_jax.wording import GAPS, examples

DAY_FIRST, MONTH_FIRST = "day first", "month first"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M)?"
_THEN = rf"(?:,?[ T]{_CLOCK} ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?)?)?$"
_MONTH = "(?:JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[A-Z]*"
_ISO = rf"^\d{{4}}[-/.]\d\d?[-/.]\d\d?{_THEN}"
_MONTHS = r"^(?:19|20)\d\d-(?:0[1-9]|1[0-2])$"
_SPELT = rf"^(?:\d\d?[ -]{_MONTH}[ -]\d\d(?:\d\d)?|{_MONTH} \d\d?,? \d{{4}}){_THEN}"
_NUMBERED = rf"^(?:\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d){_THEN}"
_TIME = rf"^{_CLOCK}$"
_DATED = "|".join((_ISO, _SPELT, _NUMBERED))


class Dates(NamedTuple):
    days: Float[np.ndarray, " rows"]  # Since 1970, in UTC; NaN in gaps and in place of words.
    is_word: Bool[np.ndarray, " rows"]
    kind: str  # "date", or "duration" for what has no place in the calendar
    order: str = ""  # Of dates such as 01/02/2024.


def read_dates(table: Table, name: str, order: str = "") -> Dates | None:
    """None unless most of the column's values are dates. `order` is that of training."""
    cells = table.columns[name]
    if pa.types.is_temporal(cells.type) and not pa.types.is_interval(cells.type):
        return _typed(cells)
    if not table.is_plain(name):
        return None
    encoded = table.text(name).combine_chunks().dictionary_encode()
    text = pc.utf8_upper(pc.utf8_trim_whitespace(encoded.dictionary))
    is_filled = ~pc.is_in(pc.utf8_lower(text), pa.array(GAPS)).to_numpy(zero_copy_only=False)
    filled, days = int(is_filled.sum()), np.full(len(text), np.nan)
    if filled and _matches(text, _TIME).sum() == filled:
        kind, days[is_filled] = "duration", _parsed(_prefixed(text.filter(is_filled)), "mixed")
    elif filled and _matches(text, _MONTHS).sum() == filled:
        kind, days[is_filled] = "date", _parsed(text.filter(is_filled), "%Y-%m")
    elif 2 * _matches(text, _DATED).sum() > filled:
        kind, is_iso, is_spelt = "date", _matches(text, _ISO), _matches(text, _SPELT)
        iso = pc.replace_substring_regex(text.filter(is_iso), " ?UTC$", "Z")
        days[is_iso] = _parsed(iso, "ISO8601")
        is_left = is_spelt | (is_iso & np.isnan(days))
        days[is_left] = _parsed(text.filter(is_left), "mixed")
        if (is_numbered := _matches(text, _NUMBERED)).any():
            days[is_numbered], order = _numbered(table, name, text.filter(is_numbered), order)
    else:
        return None
    if 2 * np.isnan(days[is_filled]).sum() > filled:  # Such as codes of the form 1234-56-78.
        return None
    codes = encoded.indices.to_numpy()
    return Dates(days[codes], (is_filled & np.isnan(days))[codes], kind, order)


def _typed(cells: pa.ChunkedArray) -> Dates:
    is_date = pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)
    unit: Any = getattr(cells.type, "unit", "D" if cells.type == pa.date32() else "ms")
    ticks = cells.cast(pa.int32() if cells.type.bit_width == 32 else pa.int64())
    days = ticks.cast(pa.float64(), safe=False).to_numpy() / (
        np.timedelta64(1, "D") / np.timedelta64(1, unit)
    )
    return Dates(days, np.zeros(len(days), bool), "date" if is_date else "duration")


def _matches(text: pa.Array, pattern: str) -> Bool[np.ndarray, " texts"]:
    return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)


def _prefixed(times: pa.Array) -> pa.Array:
    return pc.utf8_replace_slice(times, 0, 0, "1970-01-01 ")


def _parsed(text: pa.Array, form: str) -> Float[np.ndarray, " texts"]:
    import pandas as pd

    moments = pd.to_datetime(text.to_pandas(), format=form, utc=True, errors="coerce")
    return _typed(pa.chunked_array([pa.array(moments)])).days


def _numbered(
    table: Table, name: str, text: pa.Array, order: str
) -> tuple[Float[np.ndarray, " texts"], str]:
    """The order is that under which more are dates. Points always follow the day."""
    parts = r"^(\d+)[-/.](\d+)[-/.](\d+),?"
    # Two digits of a year are 1969 to 2068, as in POSIX.
    text = pc.replace_substring_regex(text, r"^(\d+[-/.]\d+[-/.])(69|[7-9]\d)\b", r"\119\2")
    text = pc.replace_substring_regex(text, r"^(\d+[-/.]\d+[-/.])(\d\d)\b", r"\120\2")
    readings = {}
    for each, iso in (DAY_FIRST, r"\3-\2-\1"), (MONTH_FIRST, r"\3-\1-\2"):
        spelt = pc.replace_substring_regex(text, parts, iso)
        is_date = _matches(spelt, r"^\d+-(0?[1-9]|1[0-2])-")
        readings[each] = days = np.where(is_date, _parsed(spelt, "ISO8601"), np.nan)
        is_left = is_date & np.isnan(days)
        days[is_left] = _parsed(spelt.filter(is_left), "mixed")
    faults = {each: int(np.isnan(days).sum()) for each, days in readings.items()}
    if len(set(faults.values())) > 1:
        order = min(faults, key=faults.__getitem__)
    elif not order and re.match(r"\d+\.", text[0].as_py()):
        order = DAY_FIRST
    elif not order and not np.array_equal(
        readings[DAY_FIRST], readings[MONTH_FIRST], equal_nan=True
    ):
        raise NcgtError(
            f"{table.name}: the dates in column {name!r}, such as {examples(text, 2)}, could have "
            "the day or the month first. Write them as 2024-01-31, or list the column in "
            "data.exclude_columns."
        )
    return readings[order or DAY_FIRST], order
