"""Times as microseconds since 1970: those of a column, and those that a user types."""

import contextlib
import datetime
import re
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Int64

from ncgt_jax.config.data import DataConfig
from ncgt_jax.database import headings
from ncgt_jax.database.keys import plainly
from ncgt_jax.database.record import ALWAYS, NEVER, Database
from ncgt_jax.errors import NcgtError
from ncgt_jax.schema import dates
from ncgt_jax.schema.dates import MICROSECONDS_A_DAY, Times
from ncgt_jax.schema.numbers import plain_numbers
from ncgt_jax.schema.record import NUMBERED_TIMES, TIME, UNIX_TYPES, UTC, Column
from ncgt_jax.tables.names import words
from ncgt_jax.tables.table import TEXT, Table, are_gaps, text_column
from ncgt_jax.wording import counted, examples

if TYPE_CHECKING:
    import pandas as pd

_YEAR_1, _YEAR_10000 = -719_162 * MICROSECONDS_A_DAY, 2_932_897 * MICROSECONDS_A_DAY
_NANOSECONDS = dict(zip(UNIX_TYPES, (10**9, 10**6, 10**3, 1), strict=True))
_EXCEL_1970 = 25_569
_SECONDS = {"s|secs?|seconds?": 1, "mins?|minutes?": 60, "h|hrs?|hours?": 3600}
_SECONDS |= {"d|days?": 86_400, "w|wks?|weeks?": 604_800}


def read_time_column(
    table: Table, name: str, column: Column | None, config: DataConfig
) -> tuple[Int64[np.ndarray, " rows"], Column]:
    """Read a column of dates or Unix times.

    Args:
        table: The table that has the column.
        name: The column.
        column: Its spelling. Whatever is not stated is inferred.
        config: Gives the order of day and month, where the column does not.

    Returns:
        Microseconds since 1970 in UTC, with NEVER for an empty cell, and the whole spelling.

    Raises:
        NcgtError: If a cell is no time, or only some have a zone. It names their rows.
    """
    column = _spelling(table, name, column or Column(TIME), config)
    if column.type in NUMBERED_TIMES and table.is_plain(name):
        times = _numbered(table, name, column.type)
    elif table.is_plain(name) or dates.time_type(table, name) == "date":
        times = dates.read_times(table, name, column._replace(type="date"))
    else:
        kind = table.columns[name].type
        raise NcgtError(f"{table.name}: column {name!r} holds {kind}, where dates are needed.")
    is_far = times.is_known & ((times.ticks < _YEAR_1) | (times.ticks >= _YEAR_10000))
    refuse_cells(table, name, times.is_word | is_far, "no date or time", "Correct or empty them.")
    if column.type == "date":
        column = _with_zone(table, name, column, times)
    return np.where(times.is_known, times.ticks, NEVER), column


def refuse_cells(
    table: Table, name: str, is_bad: Bool[np.ndarray, " rows"], fault: str, remedy: str
) -> None:
    if len(rows := np.flatnonzero(is_bad)):
        raise NcgtError(
            f"{table.name}: column {name!r} has {counted(len(rows), 'cell')} with {fault}, such as "
            f"{examples(table.take(rows[:4]).text(name))} in rows {examples(rows + 1)}. {remedy}"
        )


def date_type(table: Table, name: str) -> str:
    """`date`, or how its numbers are times if its name says that they are, or nothing."""
    if not table.is_plain(name):
        return "date" * (dates.time_type(table, name) == "date")
    if headings.is_time_name(name) and (kind := _numbered_type(table, name, is_sure=False)):
        return kind
    if getattr(table.columns[name].type, "value_type", table.columns[name].type) != TEXT:
        return ""
    return "date" * (dates.time_type(table, name) == "date")


def time_column_of(table: Table, config: DataConfig) -> str:
    """The column that dates a table of events or edges; empty if none does.

    Raises NcgtError if several could.
    """
    from ncgt_jax.database.dating import infer_time

    name, doubt = infer_time(table, "", list(table.columns), config, is_event=True)
    if doubt:
        raise NcgtError(f"{table.name}: {doubt} Call the rows' time 'timestamp', and no other.")
    return name


def parse_time(value: Any, name: str) -> tuple[int, bool]:
    """A date or time as text, or as Python, NumPy or pandas hold one. `name` is for errors.

    Returns microseconds since 1970 in UTC, and whether it had a zone.
    """
    text = str(value.astype("datetime64[us]") if isinstance(value, np.datetime64) else value)
    with contextlib.suppress(NcgtError):
        times = dates.read_times(
            Table(name, {name: text_column([text])}), name, Column(type="date")
        )
        if times.is_known[0]:
            return int(times.ticks[0]), bool(times.has_zone[0])
    raise NcgtError(
        f"{name} must be a date such as 2024-01-31, or a time such as 2024-01-31T09:30+01:00, "
        f"not {value!r}."
    )


def parse_duration(value: Any, name: str) -> int:
    """The microseconds of a timedelta, or of text such as 30d, 12h, 2w or 90 days."""
    if isinstance(value, np.timedelta64) and np.datetime_data(value.dtype)[0] not in "YMgeneric":
        value = value.astype("timedelta64[us]").item()
    if isinstance(value, datetime.timedelta) and value >= datetime.timedelta(0):
        value = f"{value.total_seconds():f}s"
    found = re.fullmatch(r"(\d{1,12}(?:\.\d+)?) *([a-z]*)", str(value).strip().lower())
    amount, unit = (float(found[1]), found[2]) if found else (0, "")
    if re.fullmatch("m|mo|months?|q|quarters?|y|yrs?|years?", unit):
        raise NcgtError(
            f"{name} cannot be {value!r}, as months and years vary in length. Use days, such as "
            "30d or 365d. Minutes are written min."
        )
    for pattern, seconds in _SECONDS.items():
        if re.fullmatch(pattern, unit) and (span := round(amount * seconds * 1e6)) < _YEAR_10000:
            return span
    raise NcgtError(
        f"{name} must be a length of time with its unit, such as 30d, 12h or 2w, not {value!r}."
    )


def duration_text(value: Any, name: str) -> str:
    """As a setting holds it."""
    microseconds = parse_duration(value, name)
    return value if isinstance(value, str) else f"{microseconds / 1e6:f}s"


def as_times(times: Int64[np.ndarray, " rows"], database: Database) -> "pd.DatetimeIndex":
    """For users: in UTC if the database has zones, and NaT where there is no time."""
    import pandas as pd

    ticks = np.where((times > ALWAYS) & (times < NEVER), times, np.iinfo(np.int64).min)
    return pd.DatetimeIndex(ticks.astype("datetime64[us]"), tz="UTC" if database.has_zone else None)


def shown_time(time: int) -> str:
    """As 2024-01-31, with the time of day unless it is midnight."""
    if not ALWAYS < time < NEVER:
        return "always" if time < 0 else "never"
    text = str(np.datetime64(int(time), "us")).replace("T", " ")
    return text.removesuffix(".000000").removesuffix(" 00:00:00")


def _spelling(table: Table, name: str, column: Column, config: DataConfig) -> Column:
    kind = column.type if column.type in ("date", *NUMBERED_TIMES) else ""
    kind = kind or (table.is_plain(name) and _numbered_type(table, name, is_sure=True)) or "date"
    if kind != "date":
        return column._replace(type=kind, zone="")
    if column.role and column.zone in ("given", "none"):  # It was decided before.
        return column._replace(type=kind, order=column.order or config.date_order)
    return column._replace(
        type=kind,
        order=column.order or dates.infer_order(table, name, config.date_order),
        first_year=column.first_year or dates.infer_first_year(table, name),
    )


def _with_zone(table: Table, name: str, column: Column, times: Times) -> Column:
    zone = column.zone or ("given" if times.has_zone.any() else "none" * bool(times.is_known.any()))
    if zone != UTC:
        fault = "a time zone" if zone == "none" else "no time zone"
        unlike = "the schema" if column.zone else "the others"
        remedy = f'Write them alike, or take those without one as UTC with zone = "{UTC}".'
        is_odd = times.is_known & (times.has_zone != (zone == "given"))
        refuse_cells(table, name, is_odd, f"{fault}, unlike {unlike}", remedy)
    return column._replace(zone=zone)


def _numbered_type(table: Table, name: str, is_sure: bool) -> str:
    """By their size. Unless they are sure to be times, they must lie from 1973 to 2286."""
    if plain_numbers(table.head(100), name).is_word.sum() > min(len(table), 100) / 2:
        return ""
    values, is_word = plain_numbers(table, name)
    if len(values := np.abs(values[np.isfinite(values)])) <= is_word.sum():
        return ""
    usual = float(np.median(values))
    if values.min() >= 19_000_101 and values.max() <= 21_001_231 and (values % 100 <= 31).all():
        return "yyyymmdd"
    is_day = {"date", "at", "as", "asof"} & set(words(name)) or (
        is_sure and "timestamp" not in name.lower()
    )
    if is_day and values.min() >= 20_000 and values.max() < 80_000:
        return "excel"
    if is_sure and "year" in words(name) and values.max() < 10_000:
        return "year"
    power = int(np.searchsorted([1e11, 1e14, 1e17], usual))
    is_plausible = 1e8 <= usual / 1000**power < 1e10
    if is_plausible and power and ((values >= 1e9) & (values < 2e9 * 1000 ** (power - 1))).any():
        raise NcgtError(
            f"{table.name}: column {name!r} seems to mix Unix times of different units, from "
            f"{values[values >= 1e9].min():.0f} to {values.max():.0f}. Write them in one unit."
        )
    return UNIX_TYPES[power] * (is_sure or is_plausible)


def _numbered(table: Table, name: str, kind: str) -> Times:
    cells = table.columns[name]
    if kind in ("year", "yyyymmdd"):
        pattern = r"^(\d{4})$" if kind == "year" else r"^(\d{4})(\d\d)(\d\d)$"
        text = plainly(table.text(name))
        text = pc.replace_substring_regex(
            text, pattern, r"\1-12-31" if kind == "year" else r"\1-\2-\3"
        )
        return dates.read_times(Table(table.name, {name: text}), name, Column(type="date"))
    values, is_word = plain_numbers(table, name)
    if kind == "excel":  # Its days have about a millisecond's precision.
        ticks = np.rint((values - _EXCEL_1970) * 86_400_000) * 1000
    else:
        ticks = values * (_NANOSECONDS[kind] / 1000)
    is_known = ~np.isnan(values)
    ticks = np.rint(np.nan_to_num(ticks).clip(ALWAYS, NEVER)).astype(np.int64)
    if kind == "unix_ns" and not pa.types.is_floating(cells.type):
        with contextlib.suppress(pa.ArrowInvalid):  # A float holds too few of their digits.
            whole = pc.if_else(are_gaps(cells), None, cells) if cells.type == TEXT else cells
            ticks = whole.cast(pa.int64()).fill_null(0).to_numpy() // 1000
    return Times(ticks, is_known, is_word, np.zeros_like(is_known))
