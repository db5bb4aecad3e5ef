"""A database with a few new rows, made in a time that does not depend on its size."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from jaxtyping import Int32

from ncgt_jax.config.data import DataConfig
from ncgt_jax.database import keys, reading
from ncgt_jax.database.dating import with_inherited_times
from ncgt_jax.database.record import NO_ROW, Appended, Database, Rows, Values
from ncgt_jax.database.settling import as_stored
from ncgt_jax.database.sources import open_tables
from ncgt_jax.errors import NcgtError, did_you_mean
from ncgt_jax.tables.table import Table
from ncgt_jax.wording import examples, listed

MOST_ROWS = 100_000
_WHOLE = "Give the whole later database to predict."


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class GrownDatabase(Database):
    """Its tables' arrays can only be indexed. The new rows are numbered after the old."""

    base: Database = None  # type: ignore[assignment]
    added: Database = None  # type: ignore[assignment]

    @functools.cached_property
    def fingerprint(self) -> str:
        return self.base.fingerprint + self.added.fingerprint

    @functools.cached_property
    def last_time(self) -> int:
        return max(self.base.last_time, self.added.last_time)

    def new_rows(self, table: str) -> Int32[np.ndarray, " new"]:
        return np.arange(self.base.tables[table].size, self.tables[table].size, dtype=np.int32)

    def rows_of(self, table: str, ids: pa.ChunkedArray) -> Int32[np.ndarray, " ids"]:
        wanted = keys.encode(Table(f"The ids for {table!r}", {"id": ids}))
        return _located(self.base, self.added.tables, table, wanted)


def with_additions(base: Database, given: Any, config: DataConfig) -> GrownDatabase:
    """`given` maps some of the tables' names to their new rows, as frames or paths."""
    if not isinstance(given, Mapping):
        raise NcgtError('Give the new rows by table, as in {"orders": frame}.')
    for name in sorted(given.keys() - base.tables.keys()):
        hint = did_you_mean(name, base.tables) or f" It has {listed(base.tables)}."
        raise NcgtError(f"The database has no table {name!r}.{hint}")
    added = Database(_read(base, given, config), base.schema)
    tables = {name: _appended(rows, added.tables[name]) for name, rows in base.tables.items()}
    return GrownDatabase(tables, base.schema, (), base, added)


def _read(base: Database, given: Mapping[str, Any], config: DataConfig) -> dict[str, Rows]:
    stated = {name: base.schema.tables[name] for name in given}
    tables = open_tables(given, config, stated, True, [])[0] if given else {}
    tables, specs = as_stored(tables, base.schema, config, [])
    if (count := sum(map(len, tables.values()))) > MOST_ROWS:
        raise NcgtError(f"{count:,} new rows are past the limit of {MOST_ROWS:,}. {_WHOLE}")
    found = {
        name: _none_of(rows, bool(base.schema.tables[name].time_columns))
        for name, rows in base.tables.items()
    }
    found |= reading.with_keys(tables, specs, config, [])
    empties = {(name, each): np.zeros(0, bool) for name in found for each in found[name].references}
    for name, spec in specs.items():
        if spec.matches:
            raise NcgtError(f"{name!r} refers to a column that is no key. {_WHOLE}")
        if (ids := found[name].ids) is not None and (is_old := base.find(name, ids) >= 0).any():
            raise NcgtError(f"{name!r} already has {examples(ids.filter(is_old))}. {_WHOLE}")

    def locate(_: str, parent: str, ids: keys.Ids) -> Int32[np.ndarray, " rows"]:
        return _located(base, found, parent, ids)

    for name, spec in specs.items():
        rows = reading.with_references(name, tables[name], spec, found[name], locate, empties)
        found[name], _ = reading.with_values(tables[name], spec, rows, config, base.tables[name])
    return with_inherited_times(found, empties, base.tables)


def _located(
    base: Database, added: Mapping[str, Rows], table: str, ids: keys.Ids
) -> Int32[np.ndarray, " rows"]:
    rows, old = base.find(table, ids.text), base.tables[table]
    new = keys.places(ids.text, added[table].ids)
    rows = np.where((rows == NO_ROW) & (new != NO_ROW), old.size + new, rows).astype(np.int32)
    if len(lost := np.flatnonzero(rows == NO_ROW)):  # Another spelling takes a pass over the ids.
        rows[lost] = keys.places(ids.text.take(lost), old.ids)
    return ids.spread(rows, NO_ROW)


def _none_of(rows: Rows, is_dated: bool) -> Rows:
    return Rows(
        rows.times[:0],
        rows.hashes[:0],
        None if rows.ids is None else rows.ids[:0],
        {name: link._replace(rows=link.rows[:0]) for name, link in rows.references.items()},
        {name: Values(kind, cells[:0]) for name, (kind, cells) in rows.columns.items()},
        is_dated,
    )


def _appended(old: Rows, new: Rows) -> Rows:
    """Of the columns, only dates are read row by row. The others are read once they are encoded."""
    both: Any = Appended
    references = {
        name: link._replace(rows=both(link.rows, new.references[name].rows))
        for name, link in old.references.items()
    }
    dates = {
        name: Values(kind, both(cells, new.columns[name].cells))
        for name, (kind, cells) in old.columns.items()
        if kind == "date"
    }
    return old._replace(
        times=both(old.times, new.times),
        hashes=both(old.hashes, new.hashes),
        references=references,
        columns={**old.columns, **dates},
    )
