"""Reads a table of examples, or takes them from a column of the entity's own table."""

import dataclasses
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Int64

from ncgt_jax.config import DataConfig
from ncgt_jax.database import keys
from ncgt_jax.database.examples import ExampleTable, encoding_for, unlabelled
from ncgt_jax.database.record import ALWAYS, NEVER, NO_ROW, Database
from ncgt_jax.database.splits import NO_HORIZON
from ncgt_jax.database.times import date_type, parse_duration, read_time_column, shown_time
from ncgt_jax.errors import NcgtError, did_you_mean
from ncgt_jax.graph.build import labelling_of
from ncgt_jax.graph.given_types import type_name
from ncgt_jax.graph.memory import with_warnings
from ncgt_jax.schema.dates import MICROSECONDS_A_DAY
from ncgt_jax.schema.nodes import infer_nodes, later_nodes, open_nodes
from ncgt_jax.schema.record import (
    FEATURE,
    KEY,
    LEFT_OUT,
    SPLIT,
    TARGET,
    Column,
    Schema,
    TableSchema,
)
from ncgt_jax.schema.record import filled as filled_fields
from ncgt_jax.schema.splits import read_split
from ncgt_jax.storage import file_digests
from ncgt_jax.tables.names import name_key
from ncgt_jax.tables.table import Table, text_column
from ncgt_jax.wording import counted, examples, listed

NO_TIME = "none"  # As data.time_column.
THE_TARGET = "the target or its split"
_TIME_HEADINGS = "time", "as_of", "asof", "as_of_date", "timestamp", "datetime", "date", "cutoff"
_OF_EXAMPLES = (
    *("id_column", "time_column", "label_column", "label_columns", "label_separator"),
    *("split_column", "unlabelled", "classes", "encoding", "decimal_mark", "date_order"),
    *("split_seed", "val_fraction", "test_fraction", "text_model"),
)


def from_examples(
    database: Database,
    entity: str,
    examples: Any = None,
    *,
    horizon: Any = None,
    like: ExampleTable | None = None,
    **settings: Any,
) -> ExampleTable:
    """State a question about a database by its examples, for `fit`.

    Args:
        database: From `from_database`.
        entity: The table whose rows are asked about.
        examples: A data frame or a path, with the entity's id, a `time` unless nothing is dated,
            the target, and perhaps a split. Without it, `label_column` is a column of `entity`.
        horizon: How long after its time a target is known, such as "30d".
        like: The examples of a model, as `model.graph`. These are then read as those were.
        **settings: Data settings such as `id_column`, `time_column`, `label_column` and
            `split_column`. See docs/settings.md.

    Returns:
        The examples, split by time unless they bring a split.

    Raises:
        NcgtError: If a column is missing or faulty, or no id is one of the entity's.

    Example:
        >>> shop = ncgt_jax.from_database("online_retail")
        >>> # The file has the columns customer_id, time and complained.
        >>> examples = ncgt_jax.from_examples(
        ...     shop, "customers", "complaints.csv", label_column="complained", horizon="30d"
        ... )
        >>> examples.class_names
        ('no', 'yes')
    """
    require_database(database)
    for name in sorted(settings.keys() - set(_OF_EXAMPLES)):
        raise NcgtError(f"from_examples has no setting {name!r}.{did_you_mean(name, _OF_EXAMPLES)}")
    found = read_examples(database, entity, examples, DataConfig(**settings), like)
    return found if like else with_warnings(found.with_horizon(horizon_of(horizon)))


def require_database(given: Any) -> None:
    if not isinstance(given, Database):
        raise NcgtError(f"Give a database from from_database, not a {type(given).__name__}.")


def horizon_of(given: Any) -> int:
    return NO_HORIZON if given in (None, "") else parse_duration(given, "task.horizon")


def label_time_column(table: Table, config: DataConfig) -> str:
    """The one that is named, or else one headed like `time` that holds dates."""
    if config.time_column:
        is_none = config.time_column.lower() == NO_TIME
        return "" if is_none else table.require(config.time_column, "data.time_column")
    taken = {name_key(name) for name in (*config.exclude_columns, *config.include_columns)}
    taken |= {name_key(config.label_column), name_key(config.id_column)}
    found = (table.find(name) for name in _TIME_HEADINGS)
    return next((n for n in found if n and name_key(n) not in taken and date_type(table, n)), "")


def read_examples(
    database: Database,
    entity: str,
    source: Any,
    config: DataConfig,
    like: ExampleTable | None,
    stated: TableSchema | None = None,
) -> ExampleTable:
    """Without a split yet. Those to train on are sorted, so that a file's order changes nothing."""
    if not entity:
        raise NcgtError(
            f"Set data.entity to the table that is asked about: {listed(database.tables)}."
        )
    database.rows_of(entity, text_column([]))  # It must be there, and have a key.
    if source is None:
        source, database, config = _from_entity(database, entity, config)
    stored = like.schema.nodes if like else TableSchema()
    table, notes = open_nodes(source, config, stored, "example"), list[str]()
    if not len(table):
        raise NcgtError(f"{table.name} has no rows.")
    id_columns = _id_columns(table, database, entity, config, like)
    time, times, spelling = _times(table, database, config, like)
    if not time and ((like and not like.is_timed) or config.time_column.lower() == NO_TIME):
        database = without_time(database)
    if time and database.is_dated and not like:
        _require_overlap(table, time, times, database)
    ids = _ids(table, id_columns, database, entity, must_match=not like)
    order = np.arange(len(ids)) if like else np.lexsort((np.array(ids, str), times))
    id_type = type_name(table, id_columns[0]) if len(id_columns) == 1 else ""
    rest = {n: cells for n, cells in table.columns.items() if n not in (*id_columns, time)}
    table = table.changed(columns={id_columns[0]: text_column(ids)} | rest).take(order)
    table, schema = _with_schema(table, id_columns[0], config, like, stated, notes)
    splits = {name: schema.columns[name] for name in schema.named(SPLIT)}
    types = {"id_type": id_type, "label_type": type_name(table, schema.first(TARGET))}
    labelling = unlabelled(like, len(table)) if like and not schema.first(TARGET) else None
    return ExampleTable.of(
        database,
        entity,
        [ids[place] for place in order],
        times[order],
        labelling or labelling_of(table, id_columns[0], schema, like, notes),
        encoding_for(config, files=file_digests(source), **types),
        schema=Schema(schema),
        notes=notes,
        given_parts=read_split(table, id_columns[0], splits) if splits else np.zeros(0, np.int8),
        columns={"id": id_columns, "time": time, "spelling": spelling},
        horizon=like.horizon if like else NO_HORIZON,
    )


def _require_overlap(
    table: Table, name: str, times: Int64[np.ndarray, " rows"], database: Database
) -> None:
    first = min(
        rows.times.min(where=rows.times > ALWAYS, initial=NEVER)
        for rows in database.tables.values()
    )
    if ALWAYS < (last := times.max(where=times < NEVER, initial=ALWAYS)) < first < NEVER:
        raise NcgtError(
            f"{table.name}: the times in {name!r} end at {shown_time(last)}, before the database "
            f"begins at {shown_time(first)}. Write them as 2024-01-31 is, or name another column."
        )


def without_time(database: Database) -> Database:
    tables = {
        name: rows._replace(times=np.full(rows.size, ALWAYS), is_dated=False)
        for name, rows in database.tables.items()
    }
    return dataclasses.replace(database, tables=tables) if database.is_dated else database


def require_same_clock(has_zone: bool, what: str, database: Database) -> None:
    if other := database.schema.zones().get("none" if has_zone else "given"):
        first, second = (what, other) if has_zone else (other, what)
        raise NcgtError(
            f"{first} has a time zone, and {second} has none. Give both one, or neither."
        )


def _id_columns(
    table: Table, database: Database, entity: str, config: DataConfig, like: ExampleTable | None
) -> list[str]:
    if config.id_column:
        names = [config.id_column] if table.find(config.id_column) else config.id_column.split(",")
        return [table.require(name.strip(), "data.id_column") for name in names]
    key, trained = database.schema.tables[entity].key, like and like.of_task["columns"]["id"]
    usual = ["id"], [f"{entity.removesuffix('s')}_id"], [f"{entity}_id"]
    for tried in trained or key, key, *usual:
        if all(found := [table.find(name) for name in tried]):
            return found
    raise NcgtError(
        f"{table.name} has no column {','.join(trained or key)!r} for the ids of {entity!r}. "
        f"It has {examples(table.columns, 10)}. Rename the one with them, or set data.id_column."
    )


def _ids(
    table: Table, names: list[str], database: Database, entity: str, must_match: bool
) -> list[str]:
    """As the database spells them, where it has them."""
    given, known = keys.encode(table, names), database.tables[entity].ids
    assert known is not None
    if len(empty := np.flatnonzero(given.codes == NO_ROW)):
        raise NcgtError(
            f"{table.name} has {counted(len(empty), 'row')} without an id in {names[0]!r}: rows "
            f"{examples(empty + 1)}. Fill them in, or remove them."
        )
    rows = keys.places(given.text, known)
    if must_match and (rows == NO_ROW).all():
        raise NcgtError(
            f"{table.name}: no id in {names[0]!r} ({examples(given.text)}) is one of {entity!r} "
            f"({examples(known)}). Check data.id_column and data.entity."
        )
    text = np.array(given.text.to_pylist(), object)
    text[rows != NO_ROW] = known.take(rows[rows != NO_ROW]).to_pylist()
    return text[given.codes].tolist()


def _times(
    table: Table, database: Database, config: DataConfig, like: ExampleTable | None
) -> tuple[str, Int64[np.ndarray, " rows"], dict[str, Any]]:
    """The column, its times and its spelling. Later examples without one are asked about now."""
    trained: dict[str, Any] = like.of_task["columns"] if like else {"time": "", "spelling": {}}
    name = not config.time_column and trained["time"] and table.find(trained["time"])
    name = (
        name
        or label_time_column(table, config)
        or (table.find("time") if not config.time_column else "")
    )
    if like and not like.is_timed:
        name = ""
    if not name:
        if like and like.is_timed and (dates := [n for n in table.columns if date_type(table, n)]):
            raise NcgtError(
                f"{table.name}: if {dates[0]!r} says when each is asked, call it 'time'."
            )
        return "", np.full(len(table), database.last_time if like and like.is_timed else ALWAYS), {}
    kept = {f: each for f, each in trained["spelling"].items() if f in ("order", "first_year")}
    kept = kept if not config.date_order and table.is_plain(name) else {}
    times, column = read_time_column(table, name, Column("time", **kept), config)
    if column.zone:
        require_same_clock(column.zone != "none", f"Column {name!r} of {table.name}", database)
    return name, times, filled_fields(column)


def _with_schema(
    table: Table,
    key: str,
    config: DataConfig,
    like: ExampleTable | None,
    stated: TableSchema | None,
    notes: list[str],
) -> tuple[Table, TableSchema]:
    if like:
        return later_nodes(table, key, config, labelling_columns(like.schema.nodes), notes)
    if stated:
        return table, stated
    own: dict[str, Any] = {name: getattr(config, name) for name in _OF_EXAMPLES} | {"id_column": ""}
    if not (config.label_column or config.label_columns or table.find("label")):
        own["label_column"] = table.find("target")
    schema = infer_nodes(table, key, DataConfig(**own), TableSchema(), notes)
    if others := [
        name for name, each in schema.columns.items() if each.role in (FEATURE, LEFT_OUT)
    ]:
        notes.append(f"{table.name}: {listed(others)} is not read. Inputs belong in the database.")
    return table, labelling_columns(schema)


def labelling_columns(schema: TableSchema) -> TableSchema:
    kept = {
        name: each for name, each in schema.columns.items() if each.role in (KEY, TARGET, SPLIT)
    }
    return TableSchema(kept, schema.has_header)


def _from_entity(
    database: Database, entity: str, config: DataConfig
) -> tuple[Table, Database, DataConfig]:
    """A table of the entity's targets, and the database without them."""
    rows, spec = database.tables[entity], database.schema.tables[entity]
    assert rows.ids is not None
    if not (config.label_column or config.label_columns):
        raise NcgtError(
            "Give data.examples, or forecast.events to have them made, or name the column of "
            f"{entity!r} that is the target in data.label_column."
        )
    cells = {
        name: _as_column(*values)
        for name, values in rows.columns.items()
        if values.type != "vector"
    }
    if spec.time:
        zone = "UTC" if database.has_zone else None
        cells[spec.time] = pa.array(rows.times, pa.timestamp("us", zone), mask=rows.times == NEVER)
    whole = Table(f"Table {entity!r}", {n: pa.chunked_array([each]) for n, each in cells.items()})
    labels = [
        whole.require(name, "data.label_column")
        for name in config.label_columns or [config.label_column]
    ]
    split = (
        whole.require(config.split_column, "data.split_column")
        if config.split_column
        else spec.split
    )
    used = dict.fromkeys(filter(None, [*labels, split, label_time_column(whole, config)]))
    table = whole.changed(
        columns={"id": pa.chunked_array([rows.ids])} | {n: whole.columns[n] for n in used},
        is_typed=False,
    )
    hidden = [name for name in (*labels, split) if name and name != spec.split]
    blind = database.without(entity, dict.fromkeys(hidden, THE_TARGET))
    return table, blind, dataclasses.replace(config, id_column="id")


def _as_column(kind: str, cells: Any) -> pa.Array:
    if not isinstance(cells, np.ndarray):
        joined = cells.cast(cells.type.value_type)
        return pc.split_pattern(joined, "\n") if kind == "categories" else joined
    if kind == "date":
        ticks = np.rint(np.nan_to_num(cells) * MICROSECONDS_A_DAY / 1000).astype(np.int64)
        return pa.array(ticks, pa.timestamp("ms"), mask=np.isnan(cells))
    is_whole = (np.nan_to_num(cells) % 1 == 0).all()
    return pa.array(
        np.nan_to_num(cells).astype(np.int64 if is_whole else float), mask=np.isnan(cells)
    )
