"""A node table whose labels have a time, with its edge table: the smallest database."""

import dataclasses
from typing import Any

import numpy as np

from ncgt_jax.config import DataConfig
from ncgt_jax.database import headings
from ncgt_jax.database.example_files import label_time_column, labelling_columns, read_examples
from ncgt_jax.database.examples import ExampleTable
from ncgt_jax.database.graph_schema import edge_time, saved, stated_columns
from ncgt_jax.database.reading import read_database
from ncgt_jax.database.record import NEVER, Database
from ncgt_jax.database.schema import DatabaseSchema, TableSpec
from ncgt_jax.database.settling import COLUMN_SETTINGS
from ncgt_jax.database.times import date_type
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.build import build_graph, key_name
from ncgt_jax.graph.linking import link_tables
from ncgt_jax.graph.record import Graph
from ncgt_jax.schema.ends import open_edges
from ncgt_jax.schema.file import read_schema
from ncgt_jax.schema.nodes import infer_nodes, open_nodes
from ncgt_jax.schema.record import LEFT_OUT, SPLIT, TARGET, TIME, Column, Schema, TableSchema
from ncgt_jax.storage import file_digests
from ncgt_jax.tables.table import Table, distinct, joined, text_column

NODES, EDGES, STATES, OTHERS = "nodes", "edges", "states", "others"


def read_nodes_and_edges(
    nodes: Any, edges: Any, features: Any, config: DataConfig, like: Graph | None = None
) -> Graph:
    """A graph or, where the labels have a time, examples about a database of the two tables."""
    files = file_digests(nodes, edges, features)
    if isinstance(like, ExampleTable):
        return _later(nodes, edges, config, like)
    stated = Schema() if like else read_schema(config.schema)
    if nodes is not None and not like:
        nodes = open_nodes(nodes, config, stated.nodes)
        if time := _label_time(nodes, config, stated.nodes):
            if features is not None:
                raise NcgtError(
                    f"{nodes.name}: {time!r} is taken for the time of each label, and a feature "
                    "matrix has none. Put the features in the node table, or set "
                    "data.time_column=none if the labels do not depend on time."
                )
            found = _as_examples(nodes, edges, time, config, stated)
            return found.changed(encoding=found.encoding._replace(files=files))
    graph = build_graph(nodes, edges, features, config, like)
    dated = "" if like or config.time_column else _time_of_edges(graph, edges, config)
    return graph.changed(encoding=graph.encoding._replace(files=files, edge_time=dated))


def _label_time(nodes: Table, config: DataConfig, stated: TableSchema) -> str:
    if stated.first(TIME) and not config.time_column:
        return nodes.require(stated.first(TIME), "data.schema")
    time = label_time_column(nodes, config)
    column = stated.columns.get(time, Column(TIME))
    return time if config.time_column or column.role in ("", TIME) else ""


def _time_of_edges(graph: Graph, edges: Any, config: DataConfig) -> str:
    schema = graph.schema.edges
    names = [n for n in schema.named(LEFT_OUT) if headings.time_rank(n, "") < headings.NO_EVENT]
    if not names or not graph.is_labelled.any():
        return ""
    table = open_edges(edges, text_column(graph.ids), config.edge_columns, schema, config)
    return next(
        (name for name in names if table.find(name) and date_type(table, table.find(name))), ""
    )


def _as_examples(
    nodes: Table, edges: Any, time: str, config: DataConfig, stated: Schema
) -> ExampleTable:
    own = dataclasses.replace(config, nodes_from_edges=False)
    _, key, ends = link_tables(
        nodes, key_name(nodes, config, stated.nodes), edges, joined(), stated, own, []
    )
    if key not in nodes.columns:
        raise NcgtError(
            f"{nodes.name} has a time, and needs its ids in a column. Set data.id_column."
        )
    edges = open_edges(edges, nodes.text(key), config.edge_columns, ends.schema, config)
    untimed = nodes.changed(columns={n: cells for n, cells in nodes.columns.items() if n != time})
    of_nodes: dict[str, Any] = {
        name: tuple(filter(untimed.find, getattr(config, name))) for name in COLUMN_SETTINGS
    }
    columns = stated_columns(stated.nodes)
    # The database reads these, and here they must only not be taken for a label or a split.
    taken = {
        n: Column(LEFT_OUT, why=c.why) if n in columns else c
        for n, c in stated.nodes.columns.items()
    }
    taken = {name: each for name, each in taken.items() if nodes.find(name) != time}
    config_of_nodes = dataclasses.replace(config, **of_nodes)
    schema = infer_nodes(untimed, key, config_of_nodes, TableSchema(taken), [])
    hidden = [*schema.named(TARGET), *schema.named(SPLIT)]
    hidden += [name for name in schema.named(LEFT_OUT) if "replaces" in schema.columns[name].why]
    columns = {n: each for n, each in columns.items() if nodes.find(n) not in (key, *hidden)}
    sides = {name: OTHERS if ends.schema.columns[name].prefix else NODES for name in ends.names}
    dated = edge_time(edges, [n for n in edges.columns if n not in sides], stated.edges, config)
    specs = {EDGES: TableSpec(time=dated, references=sides, columns=stated_columns(stated.edges))}
    if len(nodes.text(key).unique()) < len(nodes):  # Each row is then a node's state at a time.
        specs[NODES] = TableSpec((key,))
        specs[STATES] = TableSpec(time=time, references={key: NODES}, columns=columns)
    else:
        specs[NODES] = TableSpec((key,), time, columns=columns)
    specs |= {OTHERS: TableSpec(("id",))} if OTHERS in sides.values() else {}
    features = nodes.changed(columns={n: c for n, c in nodes.columns.items() if n not in hidden})
    tables = _tables(features, edges, specs)
    database = read_database(
        tables, dataclasses.replace(config, schema=""), stated=DatabaseSchema(specs)
    )
    labels = [key, time, *schema.named(TARGET), *schema.named(SPLIT)]
    table = nodes.changed(columns={name: nodes.columns[name] for name in labels})
    named = dataclasses.replace(config, id_column=key, time_column=time)
    found = read_examples(
        _known_now(database), NODES, table, named, None, labelling_columns(schema)
    )
    whole = Schema(
        saved(
            {name: schema.columns[name] for name in (key, *hidden)},
            database.schema.tables[STATES if STATES in specs else NODES],
            nodes.has_header,
        ),
        saved(
            {name: ends.schema.columns[name] for name in ends.names},
            database.schema.tables[EDGES],
            edges.has_header,
        ),
        ends.kind,
    )
    encoding = found.encoding._replace(settings=config.changed())
    found = _asked_now(found.changed(encoding=encoding, schema=whole))
    return found.with_horizon(found.horizon)


def _later(nodes: Any, edges: Any, config: DataConfig, like: ExampleTable) -> ExampleTable:
    specs = like.database.schema.tables
    if not like.of_task.get("is_node_table"):
        raise NcgtError(
            "This model was trained on a database. Give a database, not nodes and edges."
        )
    if nodes is None or edges is None:
        raise NcgtError("This model reads nodes and edges in time. Give both tables, whole.")
    nodes = open_nodes(nodes, config, like.schema.nodes)
    edges = open_edges(edges, joined(), tuple(specs[EDGES].references), TableSchema(), config)
    database = read_database(_tables(nodes, edges, specs), config, like.database)
    return _asked_now(read_examples(_known_now(database), NODES, nodes, config, like))


def _tables(nodes: Table, edges: Table, specs: Any) -> dict[str, Table]:
    tables = {EDGES: edges.changed(has_header=True), STATES if STATES in specs else NODES: nodes}
    if STATES in specs:
        key = nodes.require(specs[NODES].key[0], "the nodes' ids")
        tables[NODES] = Table(nodes.name, {key: distinct(nodes.text(key))})
    if OTHERS in specs:
        names = (name for name, table in specs[EDGES].references.items() if table == OTHERS)
        ids = distinct(*(edges.text(edges.require(name, "an end of the edges")) for name in names))
        tables[OTHERS] = Table(edges.name, {"id": ids})
    return tables


def _known_now(database: Database) -> Database:
    """A node without a time is one to predict for, so it is known at the very end."""
    name = STATES if STATES in database.tables else NODES
    rows = database.tables[name]
    rows = rows._replace(times=np.minimum(rows.times, database.last_time))
    return dataclasses.replace(database, tables={**database.tables, name: rows})


def _asked_now(examples: ExampleTable) -> ExampleTable:
    is_open = (examples.times == NEVER) & ~examples.is_labelled
    times = np.where(is_open, examples.database.last_time, examples.times)
    return examples.changed(of_task={**examples.of_task, "times": times, "is_node_table": True})
