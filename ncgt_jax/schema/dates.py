"""Dates and durations: how a column writes them, and their values in microseconds."""

import contextlib
import datetime
import functools
import zoneinfo
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Float, Int64

from ncgt_jax.errors import NcgtError
from ncgt_jax.schema.record import DAY_FIRST, MONTH_FIRST, Column
from ncgt_jax.tables.table import Table, are_gaps, matches
from ncgt_jax.wording import examples

MICROSECONDS_A_DAY = 86_400_000_000
_HOUR, _LAST_DAY = datetime.timedelta(hours=1), np.datetime64("9999-12-31")
_MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split()  # noqa: SIM905
_HOURS_FROM_UTC = {"": 0.0, "Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1}
_HOURS_FROM_UTC |= {"CEST": 2, "EET": 2, "EEST": 3, "MSK": 3, "IST": 5.5, "HKT": 8, "SGT": 8}
_HOURS_FROM_UTC |= {"JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "EDT": -4}
_HOURS_FROM_UTC |= {"EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}
_CLOCK = r"(?P<hour>\d+):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[AP]M\b)?"
_PLACE = r"[A-Z]+/[A-Z][A-Z\d_/+-]*"  # Such as Europe/Paris.
_OFFSET = r"(?P<ahead>[+-]\d\d?):?(?P<ahead_minutes>\d\d)?(?: [A-Z]{1,5})?"
_ZONE = rf" ?(?P<zone>{_PLACE}|[A-Z]{{1,5}})? ?(?:{_OFFSET})?(?: {_PLACE})?"
_DAY, _MONTH, _YEAR = r"(?P<day>\d\d?)", r"(?P<month>\d\d?)", r"(?P<year>\d\d(?:\d\d)?)"
_NAME, _NTH = rf"(?P<month>{'|'.join(_MONTHS)})[A-Z]*\.?", "(?:ST|ND|RD|TH)?"
_CLEAR_DATES = (
    rf"(?P<year>\d{{4}})[-/.]{_MONTH}[-/.]{_DAY}",
    r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)(?P<day>)",
    rf"{_DAY}{_NTH}\.?[ /-]{_NAME},?[ /-]{_YEAR}",
    rf"{_NAME} +{_DAY}{_NTH},? {_YEAR}",
)
_BY_ORDER = {
    DAY_FIRST: rf"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}",
    MONTH_FIRST: rf"{_MONTH}[-/.]{_DAY}[-/.]{_YEAR}",
}
_NUMBERED = r"^(\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d)\b"
_SPANS = (
    rf"^(?:(?P<days>-?\d+) DAYS?,? ?\+?)?(?:{_CLOCK})?$",
    r"^P(?:(?P<days>\d+)D)?T?(?:(?P<hour>\d+)H)?(?:(?P<minute>\d+)M)?(?:(?P<second>\d+(?:\.\d+)?)S)?"
    r"(?P<half>)$",
)


class Times(NamedTuple):
    ticks: Int64[np.ndarray, " rows"]  # Microseconds; of dates, since 1970 in UTC.
    is_known: Bool[np.ndarray, " rows"]
    is_word: Bool[np.ndarray, " rows"]  # True where a cell holds something else.
    has_zone: Bool[np.ndarray, " rows"]


def time_type(table: Table, name: str) -> str:
    """`date` or `duration` if most of the column's values are one, and otherwise nothing."""
    kind = table.columns[name].type
    if pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
        return "date" if pa.types.is_timestamp(kind) or pa.types.is_date(kind) else "duration"
    if not table.is_plain(name):
        return ""
    text = _tidied(table.text(name).unique()[:1000])
    text = text.filter(~are_gaps(text))
    if len(text) and 2 * _durations(text).is_known.sum() > len(text):
        return "duration"
    is_date = _dates(text, DAY_FIRST).is_known | _dates(text, MONTH_FIRST).is_known
    # Seasons, such as 2019-20, can look like months.
    least = len(text) if matches(text, r"^\d{4}-\d\d$").any() else len(text) // 2 + 1
    return "date" if len(text) and is_date.sum() >= least else ""


def infer_order(table: Table, name: str, stated: str = "") -> str:
    """That under which more are dates. Empty if none depends on it. Asks if nothing shows it."""
    if not table.is_plain(name) or stated:
        return stated
    text = _tidied(table.text(name).unique())
    text = text.filter(matches(text, _NUMBERED))
    first, last = _outer_numbers(text)
    if len(last) > 2 * len(first) and last.max() <= 31 and first.min() > 12:
        raise NcgtError(
            f"{table.name}: the dates in column {name!r}, such as {examples(text, 2)}, may have "
            "the year first. If so, write them as 2024-01-31, and if not, set data.date_order."
        )
    by_day, by_month = _dates(text, DAY_FIRST), _dates(text, MONTH_FIRST)
    if lead := by_day.is_known.sum() - by_month.is_known.sum():
        return DAY_FIRST if lead > 0 else MONTH_FIRST
    if matches(text, r"^\d+\.").any():  # Points always follow the day.
        return DAY_FIRST
    if len(unclear := text.filter(by_day.ticks != by_month.ticks)):
        raise NcgtError(
            f"{table.name}: the dates in column {name!r}, such as {examples(unclear, 2)}, could "
            "have the day or the month first. Set data.date_order, or write them as 2024-01-31."
        )
    return ""


def infer_first_year(table: Table, name: str) -> int:
    """Where years of two digits begin, if the usual 1969 would cut through them, as of births."""
    if not table.is_plain(name):
        return 0
    years = _outer_numbers(_tidied(table.text(name).unique()))[1]
    if not ((years >= 40) & (years < 69)).any() or years.max() < 69:
        return 0
    gaps = np.diff(years, append=years[0] + 100)
    return 1900 + int(years[gaps.argmax()] + gaps.max() // 2 + 1) % 100


def _outer_numbers(text: pa.Array) -> list[Int64[np.ndarray, " distinct"]]:
    """The first and the last of dates that have no year of four digits."""
    found = pc.extract_regex(text, r"^(?P<a>\d\d?)[-/. ]\w+[-/. ](?P<z>\d\d)(?:[ T,]|$)")
    return [np.unique(part.cast(pa.int64())) for part in found.drop_null().flatten()]


def read_times(table: Table, name: str, column: Column) -> Times:
    cells = table.columns[name]
    if not table.is_plain(name) and time_type(table, name) == column.type:
        return _typed(cells)
    text = table.text(name)
    for zone in (None, "UTC") if column.type == "date" else ():
        with contextlib.suppress(pa.ArrowInvalid):  # The usual column, read far faster.
            text[:100].cast(pa.timestamp("us", zone))
            return _typed(text.cast(pa.timestamp("us", zone)))
    encoded = text.combine_chunks().dictionary_encode()
    text = _tidied(encoded.dictionary)
    if column.type == "date":
        _require_known_zones(table, name, text)
        order = column.order or infer_order(table, name) or DAY_FIRST
        times = _dates(text, order, column.first_year)
    else:
        times = _durations(text)
    return Times(*(field[encoded.indices] for field in times))


def _typed(cells: pa.ChunkedArray) -> Times:
    has_zone, is_known = bool(getattr(cells.type, "tz", None)), np.asarray(cells.is_valid())
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("ms"))
    counts = cells.cast(pa.int32() if cells.type.bit_width == 32 else pa.int64()).fill_null(0)
    spans = counts.to_numpy().astype(f"timedelta64[{cells.type.unit}]").astype("timedelta64[us]")
    return Times(spans.astype(np.int64), is_known, np.zeros_like(is_known), is_known & has_zone)


def _tidied(text: pa.Array) -> pa.Array:
    """In upper case, without a weekday or a zone's long name, and with the year before the time."""
    text = pc.utf8_upper(pc.utf8_trim_whitespace(text))
    for pattern, replacement in (
        (rf"(:\d\d.*?) ?[\[(]({_PLACE})[\])]$", r"\1 \2"),
        (r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? | ?[\[(][A-Z][A-Z_/ ]+[\])]$|^NAT$", ""),
        (r"^([A-Z]+ +\d+) (\d+:\d\d.*) (\d{4})$", r"\1 \3 \2"),
        (r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)", r"\1-\2-\3T\4:\5:\6"),
        (r"(:\d\d:\d\d),(\d)", r"\1.\2"),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def _dates(text: pa.Array, order: str, first_year: int = 0) -> Times:
    ticks, is_known, has_zone = np.zeros(len(text), np.int64), *np.zeros((2, len(text)), bool)
    for pattern in *_CLEAR_DATES, _BY_ORDER[order]:
        parts = pc.extract_regex(text, rf"^{pattern}(?:,?[ T:](?:AT )?{_CLOCK}{_ZONE})?$")
        fits = np.asarray(parts.is_valid())
        rows = np.flatnonzero(fits if pattern in _CLEAR_DATES else fits & matches(text, _NUMBERED))
        ticks[rows], is_known[rows], has_zone[rows] = _moments(parts.take(rows), first_year or 1969)
    return Times(ticks * is_known, is_known, ~is_known & ~are_gaps(text), has_zone)


def _moments(parts: pa.StructArray, first_year: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Their ticks, whether the calendar has them, and whether they have a zone."""
    year, month = _field(parts, "year"), parts.field("month")
    year = np.where(year < 100, first_year + (year - first_year) % 100, year)
    for number, name in enumerate(_MONTHS, 1):
        month = pc.replace_substring(month, name, str(number))
    month, day = np.asarray(month.cast(pa.int64())), _field(parts, "day", "1").astype(np.int64)
    first = ((year.astype(np.int64) - 1970) * 12 + month - 1).astype("datetime64[M]")
    date = first.astype("datetime64[D]") + day - 1
    clock = _clock(parts)
    is_real = (date.astype("datetime64[M]") == first) & (month >= 1) & (month <= 12)
    is_real &= clock <= MICROSECONDS_A_DAY
    local = (date.astype(np.int64) * MICROSECONDS_A_DAY + clock) * is_real
    ticks = local - np.rint(_hours_ahead(parts, local) * 3.6e9).astype(np.int64)
    return ticks, is_real, matches(parts.field("zone"), ".") | matches(parts.field("ahead"), ".")


def _hours_ahead(
    parts: pa.StructArray, local: Int64[np.ndarray, " cells"]
) -> Float[np.ndarray, " cells"]:
    """Of UTC. An offset wins over a zone's name. An hour that a place repeats is its first."""
    hours = _field(parts, "ahead")
    hours = hours + np.copysign(_field(parts, "ahead_minutes") / 60, hours)
    zones = _zones_without_offset(parts)
    for zone in zones.unique().drop_null().to_pylist():
        rows = np.flatnonzero(pc.equal(zones, zone).fill_null(False))
        if zone in _HOURS_FROM_UTC:
            hours[rows] = _HOURS_FROM_UTC[zone]
        elif zone in _places():
            place = zoneinfo.ZoneInfo(_places()[zone])
            moments = np.minimum(local[rows].astype("datetime64[us]"), _LAST_DAY).tolist()
            hours[rows] = [each.replace(tzinfo=place).utcoffset() / _HOUR for each in moments]
    return hours


def _zones_without_offset(parts: pa.StructArray) -> pa.Array:
    return pc.if_else(pc.equal(parts.field("ahead"), ""), parts.field("zone"), None)


@functools.cache
def _places() -> dict[str, str]:
    return {name.upper(): name for name in zoneinfo.available_timezones()}


def _require_known_zones(table: Table, name: str, text: pa.Array) -> None:
    parts = pc.extract_regex(text, f"{_CLOCK}{_ZONE}$").drop_null()
    zones = _zones_without_offset(parts).unique().drop_null().to_pylist()
    if unknown := [each for each in zones if each not in _HOURS_FROM_UTC and each not in _places()]:
        raise NcgtError(
            f"{table.name}: the dates in column {name!r} have the unknown time zone "
            f"{examples(unknown)}. Write an offset such as -03:00 or a name such as "
            "America/Sao_Paulo, or list the column in data.exclude_columns."
        )


def _durations(text: pa.Array) -> Times:
    """Times of day count from midnight."""
    ticks, is_known = np.zeros(len(text), np.int64), np.zeros(len(text), bool)
    for pattern in _SPANS:
        parts = pc.extract_regex(text, pattern)
        rows = np.flatnonzero(np.asarray(parts.is_valid()) & matches(text, r"\d"))
        days = _field(parts := parts.take(rows), "days").astype(np.int64)
        ticks[rows], is_known[rows] = days * MICROSECONDS_A_DAY + _clock(parts), True
    return Times(ticks, is_known, ~is_known & ~are_gaps(text), np.zeros_like(is_known))


def _clock(parts: pa.StructArray) -> Int64[np.ndarray, " cells"]:
    hour, half = _field(parts, "hour"), parts.field("half")
    hour = np.where(matches(half, "M"), hour % 12 + 12 * matches(half, "P"), hour)
    seconds = 3600 * hour + 60 * _field(parts, "minute") + _field(parts, "second")
    return np.rint(1e6 * seconds).astype(np.int64)


def _field(parts: pa.StructArray, name: str, absent: str = "0") -> Float[np.ndarray, " cells"]:
    text = parts.field(name)
    return np.asarray(pc.if_else(pc.equal(text, ""), absent, text).cast(pa.float64()))
