"""Reads dated links: from an edge table with any node tables, or from the tables of a database."""

import dataclasses
import itertools
from typing import Any

import numpy as np
import pyarrow as pa

from ncgt_jax.config import DataConfig
from ncgt_jax.database import headings, keys
from ncgt_jax.database.example_files import NO_TIME
from ncgt_jax.database.examples import encoding_for
from ncgt_jax.database.growing import with_rows
from ncgt_jax.database.reading import read_database
from ncgt_jax.database.record import NO_ROW, Database
from ncgt_jax.database.schema import DatabaseSchema, TableSpec
from ncgt_jax.database.times import date_type, time_column_of
from ncgt_jax.database.ways import Step, shortest_ways, shown_way, steps_from
from ncgt_jax.errors import NcgtError, did_you_mean
from ncgt_jax.graph.given_types import type_name
from ncgt_jax.links.timed.log import LinkLog
from ncgt_jax.schema.ends import Ends, open_edges
from ncgt_jax.schema.nodes import open_nodes
from ncgt_jax.schema.record import DIRECTED, LEFT_OUT, TWO_SIDED, UNDIRECTED, WEIGHT, TableSchema
from ncgt_jax.tables.table import Table, joined, text_column
from ncgt_jax.wording import examples, listed

EDGES = "edges"
_SIDES = {True: ("nodes", "nodes"), False: ("sources", "targets")}  # By being one-sided.


def dated_edges(source: Any, ends: Ends, config: DataConfig) -> tuple[Table, str] | None:
    """The edge table and its column of times, if it has one that is to be used."""
    others = ends.schema.named(LEFT_OUT) + ends.schema.named(WEIGHT)
    is_likely = ends.schema.named(LEFT_OUT) or any(map(headings.is_time_name, others))
    if config.time_column.lower() == NO_TIME or not (is_likely or config.time_column):
        return None
    table = open_edges(source, ends.mentioned(), config.edge_columns, ends.schema, config)
    if config.time_column:
        return table, table.require(config.time_column, "data.time_column")
    if not table.has_header:  # As in SNAP's logs, whose third column is a Unix time.
        alone = {name: Table(table.name, {"time": table.columns[name]}) for name in others}
        dated = [name for name, each in alone.items() if date_type(each, "time")]
        return (table, dated[0]) if len(dated) == 1 else None
    time = time_column_of(
        table.changed(columns={name: table.columns[name] for name in others}), config
    )
    return (table, time) if time else None


def log_of_edges(
    edges: Table,
    time: str,
    names: tuple[str, str],
    nodes: list[tuple[Table, str] | None],
    kind: str,
    config: DataConfig,
) -> LinkLog:
    """`nodes` are each side's table and its key. Links run one way unless they are said not to."""
    kind = kind if kind in (TWO_SIDED, UNDIRECTED) else DIRECTED
    sides = _SIDES[kind != TWO_SIDED]
    specs = {
        side: TableSpec((each[1] if each else "id",))
        for side, each in zip(sides[::-1], nodes[::-1], strict=True)
    }
    split = config.split_column and edges.require(config.split_column, "data.split_column")
    specs[EDGES] = TableSpec(
        time=time, references=dict(zip(names, sides, strict=True)), split=split
    )
    given = {side: each[0] for side, each in zip(sides, nodes, strict=True) if each}
    tables = _tables(edges, given, specs)
    database = read_database(
        tables, dataclasses.replace(config, schema=""), stated=DatabaseSchema(specs)
    )
    ways = [[[EDGES, name, side]] for name, side in zip(names, sides, strict=True)]
    types = [type_name(edges, name) for name in names]
    return LinkLog.of(
        database, encoding_for(config), (), ways=ways, where="", kind=kind, types=types
    )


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
    later = read_database(_tables(table, given, specs), config, like.database)
    return on_database(like, with_rows(like.database, later, frozenset(like.sides) - given.keys()))


def on_database(like: LinkLog, database: Database) -> LinkLog:
    question = {name: each for name, each in like.of_task.items() if name != "database"}
    return LinkLog.of(database, like.encoding, (), **question)


def _tables(edges: Table, given: dict[str, Table], specs: Any) -> dict[str, Table]:
    """Each side's table, with an empty row for each id that only the edges have."""
    tables = {EDGES: edges.changed(has_header=True)}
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


def log_of_database(database: Database, config: DataConfig) -> LinkLog:
    """From `data.entity` to `data.target_entity`, by the rows of `data.link_table`."""
    for setting in "entity", "target_entity", "link_table":
        if (name := getattr(config, setting)) and name not in database.tables:
            hint = did_you_mean(name, database.tables) or f" It has {listed(database.tables)}."
            raise NcgtError(f"data.{setting}: the database has no table {name!r}.{hint}")
    dated = [name for name, rows in database.tables.items() if rows.is_dated]
    if not dated or (config.link_table and config.link_table not in dated):
        raise NcgtError(
            "Links in a database need a table with a time. For links without one, give that table "
            "as data.edges."
        )
    found = [
        ways
        for name in ([config.link_table] if config.link_table else dated)
        for ways in _ends(database, name, config)
    ]
    found = [
        ways for ways in found if sum(map(len, ways)) == min(sum(map(len, each)) for each in found)
    ]
    if len(found) != 1:
        choices = (
            f"{one[0].table}: {shown_way(one)} to {shown_way(other)}" for one, other in found
        )
        raise NcgtError(
            (
                f"The links could be {examples(choices, 6)}. "
                if found
                else "No dated table joins these two. "
            )
            + "Name the sources' table in data.entity, the targets' in data.target_entity, and "
            "the one that joins them in data.link_table. data.edge_columns names its two columns."
        )
    ways = [[list(step) for step in way] for way in found[0]]
    is_two_sided = found[0][0][-1].parent != found[0][1][-1].parent
    kind = TWO_SIDED if is_two_sided else UNDIRECTED if config.link_kind == UNDIRECTED else DIRECTED
    return LinkLog.of(
        database, encoding_for(config), (), ways=ways, where=config.link_where, kind=kind
    )


def _ends(database: Database, table: str, config: DataConfig) -> list[tuple[tuple[Step, ...], ...]]:
    """The pairs of ways from a table that the settings allow."""
    by, options = [*config.edge_columns[:2], "", ""], []
    for side, column in zip((config.entity, config.target_entity), by, strict=False):
        direct = [(step,) for step in steps_from(database, table) if column in ("", step.column)]
        options.append(shortest_ways(database, table, side, column) if side else direct)
    found = [(one, other) for one, other in itertools.product(*options) if one[0] != other[0]]
    # Of the two ways round, that in which a source or a person comes first, if just one does.
    leading = [ways for ways in found if _leads(ways[0]) > _leads(ways[1])]
    return [ways for ways in found if ways[::-1] not in leading or ways[::-1] not in found]


def _leads(way: tuple[Step, ...]) -> int:
    words = set(headings.words(way[-1].column))
    is_first = bool(
        words & {"source", "src", "from", "sender", "origin", "caller", "payer", "follower"}
    )
    return 2 * is_first + headings.are_people(way[-1].parent)


def with_split(log: LinkLog, config: DataConfig) -> LinkLog:
    """By the split column if there is one, and otherwise the latest links are the test."""
    times = log.links.times
    if "cuts" in log.of_task:
        return log
    if not len(times):
        raise NcgtError(
            f"No row of {log.table!r} is a link: each lacks a time or an end, joins a node to "
            "itself, or fails data.link_where."
        )
    if split := log.database.schema.tables[log.table].split:
        cuts = _given_cuts(log, split)
    else:
        cuts = [None, int(times[max(0, round(len(times) * (1 - config.test_fraction)) - 1)])]
    if cuts[0] is None or cuts[0] == cuts[1]:
        earlier = times[times < cuts[1]]
        place = round((times <= cuts[1]).sum() - len(times) * config.val_fraction) - 1
        cuts[0] = int(earlier[np.clip(place, 0, len(earlier) - 1)]) if len(earlier) else cuts[1]
    train, val, test = np.diff(times.searchsorted(cuts, "right"), prepend=0, append=len(times))
    if not val or len(np.unique(times[:train])) < 3 or train < 20:
        raise NcgtError(
            f"The links have {len(np.unique(times)):,} different times, which leave {train:,} to "
            f"learn from and {val:,} for validation. That needs 20 at three times, and then later "
            "ones. If time does not matter, set data.time_column=none."
        )
    sizes = f"{train:,} to learn from, {val:,} for validation, the latest {test:,} for the test"
    note = f"Links by time: {sizes}."
    return log.changed(of_task={**log.of_task, "cuts": cuts}, notes=(*log.notes, note))  # type: ignore[return-value]


def _given_cuts(log: LinkLog, split: str) -> list[Any]:
    cells: Any = log.database.tables[log.table].columns[split].cells
    starts = {"tr": 0, "va": 1, "de": 1, "te": 2}
    codes = np.array(
        [*(starts.get(each.strip().lower()[:2], -1) for each in cells.dictionary.to_pylist()), -1]
    )
    if (codes < 0).all():
        raise NcgtError(
            f"The split column {split!r} holds {examples(cells.dictionary.to_pylist())}, where it "
            "should say train, val or test."
        )
    parts, times = codes[cells.indices.fill_null(-1).to_numpy()][log.links.rows], log.links.times
    cuts = [
        int(times.max(where=(parts >= 0) & (parts <= part), initial=times[0])) for part in (0, 1)
    ]
    if any((times[parts > part] < cut).any() for part, cut in enumerate(cuts)):
        raise NcgtError(
            f"The split in {split!r} does not go by time, so later links would give earlier ones "
            "away. Remove the column to have the latest links tested, or set data.time_column=none."
        )
    return list(cuts)
