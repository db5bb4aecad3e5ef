"""Finds the columns that were filled in from later rows, such as a customer's last order.

A table holds them as they stood when it was exported, so at any earlier time they tell the future.
"""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float

from ncgt_jax.database import headings
from ncgt_jax.database.record import ALWAYS, NEVER, Database
from ncgt_jax.database.ways import followed, steps_to
from ncgt_jax.schema.dates import MICROSECONDS_A_DAY

_LEAST_ROWS, _MATCHING = 10, 0.8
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
        name: "a date that is written over"
        for name, values in open_columns.items()
        if values.type == "date" and headings.is_written_over(name, table, is_event)
    }
    for kind, what, totals in _totals_of_children(database, table) if open_columns else ():
        is_telling = ~np.isnan(totals) & (totals != 0)
        for name, (own_kind, cells) in open_columns.items():
            if own_kind == kind and is_telling.sum() >= _LEAST_ROWS:
                slack = 1.0 if kind == "date" else 0.006 + 1e-4 * abs(totals[is_telling])
                is_equal = abs(cells[is_telling] - totals[is_telling]) < slack
                if is_equal.mean() >= _MATCHING and np.ptp(totals[is_telling]):
                    found[name] = f"{what}, later ones too"
    return found


def _totals_of_children(
    database: Database, table: str
) -> Iterator[tuple[str, str, Float[np.ndarray, " rows"]]]:
    """NaN for a row whose children all come within a day, as an order's lines do."""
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
        counts = np.where(is_spread, np.bincount(owners, minlength=size), np.nan)
        yield "date", f"the time of the last of its {child}", np.where(is_spread, last, np.nan)
        yield "number", f"the count of its {child}", counts
        numbers = [
            each for each in database.tables[child].columns.items() if each[1].type == "number"
        ]
        for name, (_, cells) in numbers[:_MOST_COLUMNS]:
            sums = np.bincount(owners, np.nan_to_num(cells[kept]), size)
            yield "number", f"the sum of {name!r} in its {child}", np.where(is_spread, sums, np.nan)
