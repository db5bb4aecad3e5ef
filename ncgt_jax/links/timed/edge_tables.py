"""Reads dated links from an edge table, with any node tables."""

import dataclasses
from typing import Any

import numpy as np
import pyarrow as pa

from ncgt_jax.config import DataConfig
from ncgt_jax.database import headings, keys
from ncgt_jax.database.example_files import NO_TIME
from ncgt_jax.database.examples import encoding_for
from ncgt_jax.database.graph_schema import edge_time, saved, stated_columns, unless_left_out
from ncgt_jax.database.growing import with_rows
from ncgt_jax.database.reading import read_database
from ncgt_jax.database.record import NO_ROW
from ncgt_jax.database.schema import DatabaseSchema, TableSpec
from ncgt_jax.database.times import date_type
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.given_types import type_name
from ncgt_jax.links.timed.joins import on_database
from ncgt_jax.links.timed.log import LinkLog
from ncgt_jax.schema.ends import Ends, open_edges, read_flags
from ncgt_jax.schema.nodes import open_nodes
from ncgt_jax.schema.numbers import read_numbers
from ncgt_jax.schema.record import (
    DESTINATION,
    DIRECTED,
    KEY,
    LEFT_OUT,
    LINKED,
    SOURCE,
    TIME,
    TWO_SIDED,
    UNDIRECTED,
    WEIGHT,
    Column,
    Schema,
    TableSchema,
)
from ncgt_jax.tables.table import Table, joined, text_column

EDGES = "edges"
_SIDES = {True: ("nodes", "nodes"), False: ("sources", "targets")}  # By being one-sided.


def dated_edges(
    source: Any, ends: Ends, stated: TableSchema, config: DataConfig
) -> tuple[Table, str] | None:
    """The edge table and its column of times, if it has one that is to be used."""
    others = ends.schema.named(LEFT_OUT) + ends.schema.named(WEIGHT)
    is_likely = ends.schema.named(LEFT_OUT) or any(map(headings.is_time_name, others))
    if config.time_column.lower() == NO_TIME or not (is_likely or config.time_column):
        return None
    table = open_edges(source, ends.mentioned(), config.edge_columns, ends.schema, config)
    if config.time_column:
        return table, table.require(config.time_column, "data.time_column")
    if table.has_header or stated.first(TIME):
        time = edge_time(table, others, stated, config)
    else:  # As in SNAP's logs, whose third column is a Unix time.
        alone = {name: Table(table.name, {"time": table.columns[name]}) for name in others}
        dated = [name for name, each in alone.items() if date_type(each, "time")]
        time = unless_left_out(table, dated[0] if len(dated) == 1 else "", stated)
    return (table, time) if time else None


def log_of_edges(
    edges: Table,
    time: str,
    roles: TableSchema,
    nodes: list[tuple[Table, str] | None],
    kind: str,
    stated: Schema,
    config: DataConfig,
) -> LinkLog:
    """`nodes` are each side's table and its key. Links run one way unless they are said not to."""
    kind = kind if kind in (TWO_SIDED, UNDIRECTED) else DIRECTED
    sides, names = _SIDES[kind != TWO_SIDED], (roles.first(SOURCE), roles.first(DESTINATION))
    columns = _by_side(stated_columns(stated.nodes), nodes)
    specs = {
        side: TableSpec((each[1] if each else "id",), columns=own)
        for side, each, own in zip(sides[::-1], nodes[::-1], columns[::-1], strict=True)
    }
    split = config.split_column and edges.require(config.split_column, "data.split_column")
    specs[EDGES] = TableSpec(
        time=time,
        references=dict(zip(names, sides, strict=True)),
        split=split,
        columns=stated_columns(stated.edges),
    )
    given = {side: each[0] for side, each in zip(sides, nodes, strict=True) if each}
    tables = _tables(edges, roles, given, specs)
    database = read_database(
        tables, dataclasses.replace(config, schema=""), stated=DatabaseSchema(specs)
    )
    ways = [[[EDGES, name, side]] for name, side in zip(names, sides, strict=True)]
    types = [type_name(edges, name) for name in names]
    log = LinkLog.of(
        database,
        encoding_for(config),
        (),
        ways=ways,
        where="",
        kind=kind,
        types=types,
    )
    ends = {name: each for name, each in roles.columns.items() if each.role != LEFT_OUT}
    settled = database.schema.tables
    of_nodes = _stacked([settled[side] for side in dict.fromkeys(sides)], nodes)
    schema = Schema(of_nodes, saved(ends, settled[EDGES], edges.has_header), kind)
    return log.changed(schema=schema)  # type: ignore[return-value]


def _stacked(specs: list[TableSpec], nodes: list[tuple[Table, str] | None]) -> TableSchema:
    """Both sides' columns in one schema, named as for links without time."""
    columns = dict(specs[0].columns)
    for name, column in specs[1].columns.items() if specs[1:] else ():
        columns[f"target {name}" if name in specs[0].columns else name] = column
    key = {nodes[0][1]: Column(KEY)} if nodes[0] and not specs[1:] else {}
    has_header = all(each[0].has_header for each in nodes if each)
    return saved(key, TableSpec(columns=columns), has_header)


def _by_side(
    stated: dict[str, Column], nodes: list[tuple[Table, str] | None]
) -> list[dict[str, Column]]:
    """Undoes `_stacked`. A column that neither side has is the sources', and is missed there."""
    found: list[dict[str, Column]] = [{}, {}]
    sources, targets = (each[0].find if each else lambda name: "" for each in nodes)
    for name, column in stated.items():
        own = targets(name) or targets(name.removeprefix("target "))
        is_target = bool(own and not sources(name))
        found[is_target][own if is_target else name] = column
    return found


def with_later_edges(like: LinkLog, edges: Any, nodes: list[Any], config: DataConfig) -> LinkLog:
    """The table may hold only the later links, or all."""
    if "types" not in like.of_task:
        raise NcgtError("This model was trained on a database. Give the later database, not edges.")
    if edges is None:
        raise NcgtError("Give the later links too, in an edge table.")
    specs, names = like.database.schema.tables, [way[0].column for way in like.ways]
    table = open_edges(edges, joined(), (), TableSchema(), config)
    if not all(map(table.find, names)) and table.find("source") and table.find("target"):
        renamed = {
            table.find(usual): name for usual, name in zip(("source", "target"), names, strict=True)
        }
        table = table.changed(
            columns={renamed.get(n, n): cells for n, cells in table.columns.items()}
        )
    sources = zip(like.sides, nodes, strict=True)
    given = {
        side: open_nodes(each, config, TableSchema()) for side, each in sources if each is not None
    }
    later = read_database(_tables(table, like.schema.edges, given, specs), config, like.database)
    return on_database(like, with_rows(like.database, later, frozenset(like.sides) - given.keys()))


def _linked(edges: Table, roles: TableSchema) -> Table:
    """Without the rows that a flag or a weight of 0 marks as no link, and without that flag."""
    is_link = np.ones(len(edges), bool)
    if flag := roles.first(LINKED) and edges.find(roles.first(LINKED)):
        is_link &= read_flags(edges, flag)
    if weight := roles.first(WEIGHT) and edges.find(roles.first(WEIGHT)):
        is_link &= read_numbers(edges, weight, roles.columns[roles.first(WEIGHT)].marks)[0] != 0
    columns = {name: cells for name, cells in edges.columns.items() if name != flag}
    edges = edges.changed(columns=columns, has_header=True)
    return edges if is_link.all() else edges.take(np.flatnonzero(is_link))


def _tables(
    edges: Table, roles: TableSchema, given: dict[str, Table], specs: Any
) -> dict[str, Table]:
    """The links, and each side's table with an empty row for each id that only the edges have."""
    tables = {EDGES: _linked(edges, roles)}
    for side in dict.fromkeys(specs[EDGES].references.values()):
        (key,), blank = specs[side].key, text_column([])
        table = given.get(side) or Table(
            edges.name, dict.fromkeys((key, *specs[side].columns), blank)
        )
        key = table.require(key, "the nodes' ids")
        names = (
            edges.require(n, "an end")
            for n, each in specs[EDGES].references.items()
            if each == side
        )
        ids = joined(
            *(pa.chunked_array([keys.encode(edges, [name]).text]) for name in names)
        ).unique()
        known = keys.encode(table, [key]).cells() if len(table) else ids[:0]
        new = ids.filter(keys.places(ids, known) == NO_ROW)
        columns = {
            name: pa.chunked_array([*cells.chunks, pa.nulls(len(new), cells.type)], cells.type)
            for name, cells in table.columns.items()
        }
        tables[side] = table.changed(
            columns=columns | {key: pa.chunked_array([known, new], ids.type)}, index=None
        )
    return tables
