"""Examples made from a question, such as who will buy nothing in 30 days, at many past times."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int, Int64

from ncgt_jax.config import DataConfig, ForecastConfig
from ncgt_jax.database import hashing
from ncgt_jax.database.conditions import meeting
from ncgt_jax.database.example_files import require_same_clock
from ncgt_jax.database.examples import ExampleTable, encoding_for
from ncgt_jax.database.record import ALWAYS, NEVER, NO_ROW, Database, main_span
from ncgt_jax.database.times import parse_duration, parse_time, shown_time
from ncgt_jax.database.ways import followed, shortest_ways, shown_way
from ncgt_jax.errors import NcgtError, did_you_mean
from ncgt_jax.graph.record import UNLABELLED, Targets
from ncgt_jax.schema.dates import MICROSECONDS_A_DAY
from ncgt_jax.schema.record import KEY, TARGET, Column, Schema, TableSchema
from ncgt_jax.tables.table import text_column
from ncgt_jax.wording import counted, examples, listed

_MOST_TIMES, _MOST_EXAMPLES = 100, 1_000_000


def forecast_examples(
    database: Database,
    entity: str,
    question: ForecastConfig,
    horizon: int,
    config: DataConfig,
    after: int = ALWAYS,
) -> ExampleTable:
    """At times later than `after` whose window the database covers."""
    if horizon <= 0:
        raise NcgtError("A forecast needs task.horizon: the length of its window, such as 30d.")
    events = Events(database, entity, question)
    times = [each for each in _times(events, horizon, question) if each > after]
    if not times:
        raise NcgtError(
            f"{question.events!r} ends too soon after {shown_time(after)}, the last time of "
            "training, to hold a whole further window. Give a newer database."
        )
    found = [(time, *events.targets(time, horizon)) for time in times]
    if not sum(len(rows) for _, rows, _ in found):
        raise NcgtError(
            f"No row of {entity!r} is active at any time that can be asked about. Check "
            "forecast.where and forecast.active, and that the database covers a further horizon."
        )
    at, rows, values = map(
        np.concatenate, zip(*((np.full(len(r), t), r, v) for t, r, v in found), strict=True)
    )
    table, notes = database.tables[entity], [f"Question: {described(entity, question, horizon)}"]
    first, last = events.span
    if strays := int(((events.times < first) | (events.times > last)).sum()):
        notes.append(
            f"The windows lie between {shown_time(first)} and {shown_time(last)}. "
            f"{question.events!r} has {counted(strays, 'stray row')} dated far outside that."
        )
    if len(rows) > _MOST_EXAMPLES:
        drawn = hashing.mixed(table.hashes[rows] + at.view(np.uint64)) / 2.0**64
        notes.append(f"Of {len(rows):,} examples, a sample of about {_MOST_EXAMPLES:,} is used.")
        at, rows, values = (each[drawn < _MOST_EXAMPLES / len(rows)] for each in (at, rows, values))
    assert table.ids is not None
    ids = np.array(table.ids.take(rows).to_pylist(), object)
    order = np.lexsort((ids.astype(str), at))
    key = list(database.schema.tables[entity].key)
    is_flag = question.measure in ("any", "none")
    target = Column(TARGET, "category" if is_flag else "number")
    return ExampleTable.of(
        database,
        entity,
        ids[order].tolist(),
        at[order],
        _labelling(values[order], is_flag),
        encoding_for(config),
        schema=Schema(TableSchema({key[0]: Column(KEY), "target": target})),
        notes=notes,
        columns={"id": key, "time": "time", "spelling": {}},
    ).with_horizon(horizon)


def described(entity: str, question: ForecastConfig, horizon: int) -> str:
    kind, _, column = question.measure.partition(":")
    start = {
        "any": "whether it has a row",
        "none": "whether it has no row",
        "count": "its count of rows",
    }
    what = start.get(kind, f"the {kind} of {column!r} over its rows")
    where = f" where {question.where}" if question.where else ""
    who = f" that was active in the last {question.active}" if question.active else ""
    days = f"{horizon / MICROSECONDS_A_DAY:g} days"
    asked = f"{what} in {question.events!r}{where}"
    return f"for each row of {entity!r}{who}, {asked}, in the next {days}."


class Events:
    """The rows of the events' table, each with its entity's row."""

    def __init__(self, database: Database, entity: str, question: ForecastConfig) -> None:
        database.rows_of(entity, text_column([]))  # It must be there, and have a key.
        if (name := question.events) not in database.tables:
            hint = did_you_mean(name, database.tables) or f" It has {listed(database.tables)}."
            raise NcgtError(f"forecast.events: the database has no table {name!r}.{hint}")
        if not database.tables[name].is_dated:
            raise NcgtError(f"forecast.events: {name!r} has no time. Give it one in schema.toml.")
        self.database, self._entity, self._question = database, database.tables[entity], question
        owners, times = _owners(database, name, entity, question.by)
        order = np.flatnonzero((owners != NO_ROW) & (times != NEVER))
        # Amounts are then added up in one order, whatever the file's.
        order = order[np.lexsort((database.tables[name].hashes[order], times[order]))]
        self.times, self._owners = times[order], owners[order]
        first, last = main_span(self.times)
        self.span = main_span(self.times, max((last - first) // 10, 14 * MICROSECONDS_A_DAY))
        self._counts = meeting(database, name, question.where, "forecast.where")[order]
        if question.where and not self._counts.any():
            raise NcgtError(f"forecast.where: no row of {name!r} meets {question.where}.")
        condition = question.active_where or question.where
        self._is_activity = meeting(database, name, condition, "forecast.active_where")[order]
        self._values = _measured(database, name, question.measure)[order]
        self._active = question.active and parse_duration(question.active, "forecast.active")

    def active(self, time: int) -> Bool[np.ndarray, " entities"]:
        """An undated table may list rows that have yet to appear, so those need a first event."""
        is_known = self._entity.times <= time
        if not self._active and self._entity.is_dated:
            return is_known
        window = self._between(time - self._active if self._active else ALWAYS - 1, time)
        is_counted = self._is_activity[window] if self._active else slice(None)
        return is_known & (self._totals(self._owners[window][is_counted]) > 0)

    def targets(
        self, time: int, horizon: int
    ) -> tuple[Int[np.ndarray, " examples"], Float[np.ndarray, " examples"]]:
        """The entities' rows, and their targets. A mean is asked only of those that have one."""
        window, kind = self._between(time, time + horizon), self._question.measure.split(":")[0]
        is_counted = self._counts[window] & ~np.isnan(self._values[window])
        owners, values = self._owners[window][is_counted], self._values[window][is_counted]
        counts, sums = self._totals(owners), self._totals(owners, values)
        found = {"any": counts > 0, "none": counts == 0, "mean": sums / counts.clip(min=1)}
        rows = np.flatnonzero(self.active(time) & ((counts > 0) | (kind != "mean")))
        return rows, found.get(kind, sums)[rows].astype(float)

    def _between(self, start: int, end: int) -> slice:
        return slice(*self.times.searchsorted([start, end], "right"))

    def _totals(self, owners: Int[np.ndarray, " events"], values: Any = None) -> np.ndarray:
        return np.bincount(owners, values, self._entity.size)


def _times(events: Events, horizon: int, question: ForecastConfig) -> list[int]:
    """By default a horizon apart, back from the last whose window is closed."""
    if not len(events.times):
        raise NcgtError(f"No dated row of {question.events!r} refers to the entity.")
    first, last = events.span
    if question.times:
        parsed = [parse_time(each, "forecast.times") for each in question.times]
        for has_zone in {has_zone for _, has_zone in parsed if has_zone}:
            require_same_clock(has_zone, "forecast.times", events.database)
        if (latest := max(time for time, _ in parsed)) + horizon > last:
            raise NcgtError(
                f"forecast.times: the window of {shown_time(latest)} ends after the last row of "
                f"{question.events!r}, at {shown_time(last)}, so its targets are not known yet."
            )
        return sorted({time for time, _ in parsed})
    latest = last - horizon
    latest -= latest % MICROSECONDS_A_DAY if horizon >= MICROSECONDS_A_DAY else 0
    # Past the most times, they spread out, so that a short horizon still meets every season.
    stride = horizon * max(1, -(-(latest - first) // (horizon * _MOST_TIMES)))
    stride += horizon * (stride > horizon and stride % (7 * horizon) == 0)  # And every weekday.
    times = list(range(latest, first + horizon // 2, -stride))[::-1]
    if len(times) < 2:
        raise NcgtError(
            f"{question.events!r} runs from {shown_time(first)} to {shown_time(last)}, which holds "
            f"{counted(len(times), 'window')} of this horizon after some history. Training and a "
            "test need two. Shorten task.horizon."
        )
    return times


def _owners(
    database: Database, table: str, entity: str, by: str
) -> tuple[Int[np.ndarray, " events"], Int64[np.ndarray, " events"]]:
    """By the one shortest way to the entity, or the one that starts with the column `by`."""

    if not (found := shortest_ways(database, table, entity, by)):
        raise NcgtError(f"{table!r} does not refer to {entity!r}{f' by {by!r}' * bool(by)}.")
    if len(found) > 1:
        raise NcgtError(
            f"{table!r} refers to {entity!r} by {examples(map(shown_way, found), 5)}. Name the "
            "column that counts in forecast.by."
        )
    return followed(database, found[0])


def _measured(database: Database, table: str, measure: str) -> Float[np.ndarray, " rows"]:
    rows, column = database.tables[table], measure.partition(":")[2]
    numbers = [name for name, each in rows.columns.items() if each.type in ("number", "duration")]
    if column and column not in numbers:
        hint = did_you_mean(column, numbers) or f" It has {listed(numbers) or 'none'}."
        raise NcgtError(f"forecast.measure: {table!r} has no column of numbers {column!r}.{hint}")
    return np.asarray(rows.columns[column].cells) if column else np.ones(rows.size)


def _labelling(values: Float[np.ndarray, " examples"], is_flag: bool) -> dict[str, Any]:
    if is_flag:
        return {"labels": values.astype(np.int32), "class_names": ("0", "1")}
    targets = Targets("numbers", ("target",), values[:, None])
    return {
        "labels": np.full(len(values), UNLABELLED, np.int32),
        "class_names": (),
        "targets": targets,
    }
