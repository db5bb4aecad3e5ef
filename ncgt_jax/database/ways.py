"""Ways from a table to its parents and theirs, and following them row by row."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Int32, Int64

from ncgt_jax.database.record import NEVER, NO_ROW, Database, at

_MOST_STEPS = 3


class Step(NamedTuple):
    """A reference, from a column of a table to a parent."""

    table: str
    column: str
    parent: str


def steps_from(database: Database, table: str) -> list[Step]:
    links = database.tables[table].references.items()
    return [Step(table, column, link.table) for column, link in links]


def steps_to(database: Database, table: str) -> list[Step]:
    steps = (step for name in database.tables for step in steps_from(database, name))
    return [step for step in steps if step.parent == table]


def shortest_ways(database: Database, start: str, end: str, by: str = "") -> list[tuple[Step, ...]]:
    """Of those that go through the column `by`, if that is given."""

    def ways(table: str, steps: int) -> Iterator[tuple[Step, ...]]:
        for step in steps_from(database, table):
            onward = ways(step.parent, steps - 1) if steps > 1 else [()] * (step.parent == end)
            yield from ((step, *rest) for rest in onward)

    for steps in range(1, _MOST_STEPS + 1):
        if found := [way for way in ways(start, steps) if by in ("", *(s.column for s in way))]:
            return found
    return []


def shown_way(way: tuple[Step, ...]) -> str:
    return " → ".join(step.column for step in way)


def followed(
    database: Database,
    steps: tuple[Step, ...],
    must_be_known: bool = False,
    rows: Int32[np.ndarray, " rows"] | None = None,
) -> tuple[Int32[np.ndarray, " rows"], Int64[np.ndarray, " rows"]]:
    """For the first table's rows: where the steps end, and from when the way there is known.

    That is NEVER where it breaks off. The last row's own time counts only if it `must_be_known`.
    """
    times = database.tables[steps[0].table].times
    times, rows = (times, np.arange(len(times))) if rows is None else (times[rows], rows)
    for number, step in enumerate(steps, 1):
        rows = at(database.tables[step.table].references[step.column].rows, rows, NO_ROW)
        if must_be_known or number < len(steps):
            times = np.maximum(times, at(database.tables[step.parent].times, rows, NEVER))
    return rows, np.where(rows == NO_ROW, NEVER, times)
