"""From a source to a Database: the schema is settled first, and the tables are then read by it."""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from jaxtyping import Bool, Int32

from ncgt_jax.config.data import DataConfig
from ncgt_jax.database import hashing, keys
from ncgt_jax.database.columns import read_values
from ncgt_jax.database.dating import with_inherited_times
from ncgt_jax.database.hindsight import columns_of_hindsight
from ncgt_jax.database.record import ALWAYS, NO_ROW, Database, Reference, Rows
from ncgt_jax.database.schema import DatabaseSchema, TableSpec, parts, read_schema
from ncgt_jax.database.settling import COLUMN_SETTINGS, as_stored, settle, with_columns
from ncgt_jax.database.sources import open_tables, schema_file
from ncgt_jax.database.times import read_time_column
from ncgt_jax.errors import NcgtError, did_you_mean
from ncgt_jax.schema.record import FEATURE, SPLIT, UTC
from ncgt_jax.tables.table import Table
from ncgt_jax.wording import counted, drop_hint, examples

_SHIPPED = {"online_retail": Path(__file__).parents[1] / "datasets/bundled/online_retail"}
SETTINGS = ("schema", "encoding", "decimal_mark", "date_order", "drop", *COLUMN_SETTINGS)


def from_database(source: Any, *, like: Database | None = None, **settings: Any) -> Database:
    """Read several tables, with their keys, references and times.

    Args:
        source: A folder of tables, a workbook, a SQLite file, a SQLAlchemy URL of SQLite or
            PostgreSQL, or a dict from names to data frames or paths. "online_retail" is included.
        like: A database that was read before. Its schema is obeyed, and nothing is inferred.
        **settings: The data settings `schema`, `encoding`, `decimal_mark`, `date_order`, `drop`,
            `exclude_columns`, `include_columns`, `text_columns` and `categorical_columns`. A
            column is named as `table.column`, or alone for every table that has it.

    Returns:
        The database. Its `lines()` say what was found.

    Raises:
        NcgtError: If the input is faulty or too large, or leaves a key, reference or time in doubt.

    Example:
        >>> list(ncgt_jax.from_database("online_retail").tables)
        ['customers', 'invoices', 'lines', 'products']
    """
    for name in sorted(settings.keys() - set(SETTINGS)):
        hint = did_you_mean(name, SETTINGS) or f" It has {examples(SETTINGS, 10)}."
        raise NcgtError(f"from_database has no setting {name!r}.{hint}")
    if not isinstance(like, Database | None):
        raise NcgtError(f"like must be a database from from_database, not a {type(like).__name__}.")
    return read_database(source, DataConfig(**settings), like)


def read_database(
    source: Any,
    config: DataConfig,
    like: Database | None = None,
    stated: DatabaseSchema | None = None,
) -> Database:
    """As `from_database`. A `stated` schema takes the place of any schema file."""
    notes: list[str] = []
    if isinstance(source, str) and source in _SHIPPED and not Path(source).exists():
        source = _SHIPPED[source]
    stated = (
        like.schema if like else stated or read_schema(config.schema or schema_file(source) or "")
    )
    tables, declared = open_tables(source, config, stated.tables, bool(like), notes)
    if like:
        tables, specs = as_stored(tables, stated, config, notes)
    else:
        specs = settle(tables, stated, declared, config, notes)
    found = with_keys(tables, specs, config, notes)
    empties: dict[tuple[str, str], Bool[np.ndarray, " rows"]] = {}

    def locate(matched: str, parent: str, ids: keys.Ids) -> Int32[np.ndarray, " rows"]:
        known = _unique_cells(tables[parent], matched) if matched else found[parent].ids
        return keys.rows_among(ids, known)

    for name, spec in specs.items():
        found[name] = with_references(name, tables[name], spec, found[name], locate, empties)
    for name in specs:
        table = tables.pop(name)  # Its memory is needed for the next.
        spec = specs[name] if like else with_columns(table, specs[name], config)
        found[name], specs[name] = with_values(
            table, spec, found[name], config, like.tables[name] if like else None
        )
    schema = DatabaseSchema(specs)
    _require_one_clock(schema)
    database = Database(with_inherited_times(found, empties), schema, tuple(notes))
    return database if like or not database.is_dated else _without_hindsight(database)


def _without_hindsight(database: Database) -> Database:
    for name in database.tables:
        if found := columns_of_hindsight(database, name):
            database = database.without(name, found)
            causes = "; ".join(f"{column!r} follows {cause}" for column, cause in found.items())
            note = (
                f"{name}: {causes}. That would show the future, so it is left out unless it is "
                "listed in data.include_columns."
            )
            database = dataclasses.replace(database, notes=(*database.notes, note))
    return database


def with_keys(
    tables: dict[str, Table], specs: Mapping[str, TableSpec], config: DataConfig, notes: list[str]
) -> dict[str, Rows]:
    """Rows that have only their key so far. Those that repeat one may be dropped from `tables`."""
    found = {}
    for name, spec in specs.items():
        table, text = tables[name], None
        hashes = np.zeros(len(table), np.uint64)
        if spec.key:
            tables[name], ids = _distinct(table, spec.key, config, notes)
            text, hashes = ids.cells(), hashing.of_ids("", ids)
        found[name] = Rows(np.full(len(hashes), ALWAYS), hashes, text, {}, {}, False)
    return found


def _distinct(
    table: Table, key: tuple[str, ...], config: DataConfig, notes: list[str]
) -> tuple[Table, keys.Ids]:
    ids, shown = keys.encode(table, key), ",".join(key)
    if len(empty := np.flatnonzero(ids.codes == NO_ROW)):
        raise NcgtError(
            f"{table.name}: the key {shown!r} is empty in {counted(len(empty), 'row')}: "
            f"{examples(empty + 1)}. Fill it in, or state another key in schema.toml."
        )
    if not _repeats(ids):
        return table, ids
    firsts = np.sort(np.unique(ids.codes, return_index=True)[1])
    repeats = ids.text.take(np.unique(np.delete(ids.codes, firsts))[:4])
    fault = f"{counted(len(table) - len(firsts), 'row')} repeating a key ({examples(repeats)})"
    if "duplicate_nodes" not in config.drop:
        raise NcgtError(
            f"{table.name} has {fault} in {shown!r}. If the key is another, or there is none, say "
            f"so in schema.toml. {drop_hint('duplicate_nodes')}"
        )
    notes.append(f"{table.name}: dropped {fault}, keeping the first of each.")
    return table.take(firsts), keys.Ids(ids.codes[firsts], ids.text)


def _repeats(ids: keys.Ids) -> bool:
    return bool(np.bincount(ids.codes + 1, minlength=2)[1:].max() > 1)


def with_references(
    name: str,
    table: Table,
    spec: TableSpec,
    own: Rows,
    locate: Callable[[str, str, keys.Ids], Int32[np.ndarray, " rows"]],
    empties: dict[tuple[str, str], Bool[np.ndarray, " rows"]],
) -> Rows:
    """`locate` takes the parent's columns, if they are not its key, the parent and the ids."""
    references, hashes = {}, own.hashes
    for column, parent in sorted(spec.references.items()):
        ids = keys.encode(table, parts(column, table.columns))
        rows, is_gap = locate(spec.matches.get(column, ""), parent, ids), keys.are_empty(ids)
        empties[name, column] = is_empty = is_gap & (rows == NO_ROW)
        dangling = int((rows == NO_ROW).sum() - is_empty.sum())
        references[column] = Reference(parent, rows, int(is_empty.sum()), dangling)
        hashes = hashes + hashing.of_ids(column, ids) * ~is_gap
    return own._replace(references=references, hashes=hashes)


def _unique_cells(table: Table, columns: str) -> pa.Array:
    if _repeats(ids := keys.encode(table, parts(columns, table.columns))):
        raise NcgtError(f"{table.name}: a reference goes to {columns!r}, whose values repeat.")
    return ids.cells().fill_null("")


def with_values(
    table: Table, spec: TableSpec, rows: Rows, config: DataConfig, like: Rows | None
) -> tuple[Rows, TableSpec]:
    """With the times and features, and with the spellings that reading them has shown."""
    columns, values, times, hashes = dict(spec.columns), {}, rows.times, rows.hashes
    for name in spec.time_columns:
        own, columns[name] = read_time_column(table, name, columns[name], config)
        times = np.maximum(times, own)
    for name, column in sorted(spec.columns.items()):
        if column.role in (FEATURE, SPLIT):
            width = like.columns[name].cells.shape[1] if like and column.type == "vector" else 0
            values[name], columns[name] = read_values(table, name, column, config, width)
        if column.role == FEATURE:
            hashes = hashes + hashing.of_values(name, *values[name])
    is_dated = bool(spec.time_columns)
    rows = rows._replace(times=times, hashes=hashes, columns=values, is_dated=is_dated)
    return rows, spec.changed(columns=columns)


def _require_one_clock(schema: DatabaseSchema) -> None:
    if len(zones := schema.zones()) > 1:
        table, _, name = zones["none"].rpartition(".")
        raise NcgtError(
            f"The times in {zones['given']} have a time zone, and those in {zones['none']} have "
            f"none, so they cannot be compared. Write them alike or, if the latter are in UTC, "
            f'put zone = "{UTC}" under [{table}.columns.{name}] in schema.toml.'
        )
