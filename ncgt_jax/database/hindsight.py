"""Finds the columns that were filled in from later rows, such as a customer's last order.

A table holds them as they stood when it was exported, so at any earlier time they tell the future.
"""

import itertools
from collections.abc import Iterator

import numpy as np
from jaxtyping import Float

from ncgt_jax.database import headings
from ncgt_jax.database.record import ALWAYS, NEVER, Database, Values
from ncgt_jax.database.ways import followed, steps_to
from ncgt_jax.schema.dates import MICROSECONDS_A_DAY

_LAST = "the time of the last of"
_LEAST_ROWS, _MOST_ROWS, _MATCHING, _CORRELATED = 10, 5000, 0.8, 0.99
_MOST_COLUMNS = 16  # Of a child table, whose totals are tried.


def columns_of_hindsight(database: Database, table: str) -> dict[str, str]:
    """Each such column of a dated database, and why it is one. Those included by name are not."""
    rows, spec = database.tables[table], database.schema.tables[table]
    open_columns = {
        name: values
        for name, values in rows.columns.items()
        if values.type in ("date", "number") and not spec.columns[name].included
    }
    is_event = bool(spec.time and spec.references)
    found = {
        name: "later events, as it is written over"
        for name, values in open_columns.items()
        if values.type == "date" and headings.is_written_over(name, table, is_event)
    }
    for child, first, totals in _totals_of_children(database, table) if open_columns else ():
        for (name, values), (what, total) in itertools.product(
            open_columns.items(), totals.items()
        ):
            if _follows(values, total, first, is_time=what == _LAST):
                found.setdefault(name, f"{what} its {child}, later ones too")
    return found


def _follows(
    values: Values,
    total: Float[np.ndarray, " rows"],
    first: Float[np.ndarray, " rows"],
    is_time: bool,
) -> bool:
    """A date is the last child's day. A number goes with the total, in any unit or direction."""
    rows = np.flatnonzero(~np.isnan(total) & (total != 0))
    rows = rows[:: len(rows) // _MOST_ROWS + 1]
    cells, total, first = values.cells[rows], total[rows], first[rows]
    if len(rows) < _LEAST_ROWS or not np.ptp(total):
        return False
    if values.type == "date":
        return is_time and bool((abs(cells - total) < 1).mean() >= _MATCHING)
    if np.isclose(cells, total, rtol=1e-4, atol=0.006).mean() >= _MATCHING:
        return True
    if (is_known := ~np.isnan(cells)).sum() < 3 * _LEAST_ROWS:
        return False
    with np.errstate(invalid="ignore"):  # A constant has no correlation.
        ranks = [_ranks(each[is_known]) for each in (cells, total, first)]
        with_total, with_first = abs(np.corrcoef(ranks)[0, 1:])
    # A time of joining can also go with the last child's, but goes better with the first's.
    return bool(with_total > _CORRELATED and not with_first >= with_total)


def _ranks(values: Float[np.ndarray, " rows"]) -> Float[np.ndarray, " rows"]:
    rising = np.sort(values)
    return (rising.searchsorted(values) + rising.searchsorted(values, "right")) / 2


def _totals_of_children(
    database: Database, table: str
) -> Iterator[tuple[str, Float[np.ndarray, " rows"], dict[str, Float[np.ndarray, " rows"]]]]:
    """Each child table, the time of each row's first child there, and totals over its children.

    These are NaN for a row whose children all come within two days, as an order's lines do.
    """
    size, direct = database.tables[table].size, steps_to(database, table)
    further = [(below, step) for step in direct for below in steps_to(database, step.table)]
    for way in (*((step,) for step in direct), *further):
        owners, times = followed(database, way)
        kept, child = np.flatnonzero((times > ALWAYS) & (times < NEVER)), way[0].table
        owners, days = owners[kept], times[kept] / MICROSECONDS_A_DAY
        first, last = np.full(size, np.inf), np.full(size, -np.inf)
        np.minimum.at(first, owners, days)
        np.maximum.at(last, owners, days)
        if not (is_spread := last - first > 2).any():
            continue
        totals = {_LAST: last, "the count of": np.bincount(owners, minlength=size)}
        columns = database.tables[child].columns.items()
        numbers = [(name, cells) for name, (kind, cells) in columns if kind == "number"]
        for name, cells in numbers[:_MOST_COLUMNS]:
            totals[f"the sum of {name!r} in"] = np.bincount(
                owners, np.nan_to_num(cells[kept]), size
            )
        yield (
            child,
            first,
            {what: np.where(is_spread, each, np.nan) for what, each in totals.items()},
        )
