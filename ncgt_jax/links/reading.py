"""Reads a graph whose links are to be predicted: its edges, with or without tables of nodes."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ncgt_jax.config.data import DataConfig
from ncgt_jax.database.later import later_database, later_settings
from ncgt_jax.database.record import Database
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.build import build_graph, key_name
from ncgt_jax.graph.changed import with_edges
from ncgt_jax.graph.linking import keyed, table_of_ids
from ncgt_jax.graph.memory import config_for, with_warnings
from ncgt_jax.graph.record import Graph
from ncgt_jax.links.held_out import plain_pairs
from ncgt_jax.links.pair_tables import held_out_pairs, open_pairs, plain_ids
from ncgt_jax.links.pairs import Pairs, given_ids, linked, links_of, pairs_of, whole, with_pairs
from ncgt_jax.links.timed.edge_tables import dated_edges, log_of_edges, with_later_edges
from ncgt_jax.links.timed.joins import log_of_database, on_database
from ncgt_jax.links.timed.log import LinkLog
from ncgt_jax.schema.ends import Ends, check_new_ids, prefixed, read_edges
from ncgt_jax.schema.file import read_schema
from ncgt_jax.schema.keys import are_row_numbers, matched_key
from ncgt_jax.schema.nodes import open_nodes
from ncgt_jax.schema.record import TWO_SIDED, WEIGHT, Schema
from ncgt_jax.schema.sides import are_two_kinds, is_one_way, prefixes_for, question
from ncgt_jax.storage import file_digests
from ncgt_jax.tables.ids import ABSENT, positions, share_found
from ncgt_jax.tables.read import holds_nodes
from ncgt_jax.tables.table import TEXT, Table, distinct, joined, text_column
from ncgt_jax.wording import WARNING, counted, examples

_FEW_IDS = 10
_OF_DATABASES = (
    *("entity", "target_entity", "link_table", "link_where", "edge_columns", "link_kind"),
    "text_model",
)


class Given(NamedTuple):
    """Each is a path, a value in memory, or None."""

    edges: Any
    nodes: Any = None
    target_nodes: Any = None
    features: Any = None
    val_pairs: Any = None
    test_pairs: Any = None


class _Side(NamedTuple):
    """A table of nodes."""

    table: Table
    key: str

    @property
    def ids(self) -> pa.ChunkedArray:
        return self.table.text(self.key)


def from_links(
    edges: Any,
    nodes: Any = None,
    *,
    target_nodes: Any = None,
    features: Any = None,
    val_pairs: Any = None,
    test_pairs: Any = None,
    like: Graph | None = None,
    **settings: Any,
) -> Graph:
    """Read links, so that `fit` learns to predict more of them.

    Args:
        edges: An edge table, its path or pairs of ids. With a column of times, the links are learnt
            in time. It may also be a database, with the settings `entity` and `target_entity` for
            the two tables and, if need be, `link_table`, `link_where` and `text_model`.
        nodes: A table of the nodes or, with two sides, of the sources.
        target_nodes: With two sides, a table of the targets.
        features: Further features, as for `from_frames`.
        val_pairs: Pairs to validate on, in place of drawn ones.
        test_pairs: Pairs to test on.
        like: A model's graph. These tables are then read as that one was.
        **settings: The `data.` settings of docs/settings.md, without that prefix. The usual ones
            are `link_kind`, `edge_columns` and `time_column`.

    Returns:
        The links, for `fit` or for a model's `graph` argument.

    Raises:
        NcgtError: If a setting is unknown, or a table is faulty or can be read in two ways.

    Example:
        >>> citations = ncgt_jax.from_links("edges.csv", "nodes.csv", link_kind="undirected")
        >>> shop = ncgt_jax.from_database("online_retail")
        >>> purchases = ncgt_jax.from_links(shop, entity="customers", target_entity="products")
    """
    for name in settings.keys() & {"val_fraction", "test_fraction", "split_seed"}:
        raise NcgtError(f"Links are split by fit: set data.{name} in its config.")
    if isinstance(edges, Database):
        return _of_database(edges, like, settings)
    for name in sorted(settings.keys() & {"target_entity", "link_table", "link_where"}):
        raise NcgtError(f"{name} is for a database. Give from_links one from from_database.")
    if isinstance(like, LinkLog):
        return with_later_edges(
            like, edges, [nodes, target_nodes], later_settings(like, **settings)
        )
    if like and (not like.of_task or val_pairs is not None or test_pairs is not None):
        raise NcgtError("like must be the graph of a model of links, and takes no held-out pairs.")
    config = config_for(settings, like, is_for_links=True)
    kind = pairs_of(like).kind if like else config.link_kind or "auto"
    given = Given(edges, nodes, target_nodes, features, val_pairs, test_pairs)
    return with_warnings(read_link_graph(given, dataclasses.replace(config, link_kind=kind), like))


def _of_database(database: Database, like: Graph | None, settings: dict[str, Any]) -> Graph:
    if isinstance(like, LinkLog):
        return on_database(like, later_database(like.database, database, later_settings(like)))
    for name in sorted(settings.keys() - set(_OF_DATABASES)):
        raise NcgtError(
            f"With a database, from_links takes {examples(_OF_DATABASES, 9)}, not {name!r}."
        )
    return log_of_database(database, DataConfig(**settings))


def _in_time(
    given: Given,
    ends: Ends,
    sides: list[_Side | None],
    kind: str,
    stated: Schema,
    config: DataConfig,
) -> Graph | None:
    """If the edges are dated. Pairs that are given to test on bring a split of their own."""
    is_split = given.val_pairs is not None or given.test_pairs is not None
    if is_split or not (dated := dated_edges(given.edges, ends, stated.edges, config)):
        return None
    if given.features is not None:
        raise NcgtError(
            f"{ends.name} is dated by {dated[1]!r}, and links in time take no feature matrix. Put "
            "the features in the node table, or set data.time_column=none."
        )
    nodes: list[Any] = sides if kind == TWO_SIDED else sides[:1] * 2
    for end, side in enumerate(nodes if kind == TWO_SIDED and not config.id_column else ()):
        if side and (name := side.table.find(ends.names[end])):
            nodes[end] = _Side(side.table, name)
    log = log_of_edges(*dated, ends.schema, nodes, kind, stated, config)
    return log.changed(encoding=log.encoding._replace(files=file_digests(*given)))


def read_link_graph(given: Given, config: DataConfig, like: Graph | None = None) -> Graph:
    stated, notes = like.schema if like else read_schema(config.schema), list[str]()
    edges = _old_edges(like) if like and given.edges is None else given.edges
    nodes = edges if given.nodes is None and holds_nodes(edges) else given.nodes
    known = plain_ids(like) if like else joined()
    sides = [_side(source, config, stated, known) for source in (nodes, given.target_nodes)]
    listed = joined(known, *(side.ids for side in sides if side))
    ends = read_edges(edges, listed, stated, config, notes)
    if not len(ends.ids[0]):
        raise NcgtError(f"{ends.name} has no edges to learn links from.")
    held = {
        split: open_pairs(source, joined(listed, *ends.ids), ends.schema, config)
        for split, source in (("val", given.val_pairs), ("test", given.test_pairs))
        if source is not None
    }
    kind = _kind(ends, sides, config.link_kind if config.link_kind != "auto" else stated.kind)
    if not like and (log := _in_time(given, ends, sides, kind, stated, config)):
        return log
    if not all(sides):
        check_new_ids(ends, listed, notes)
        for _, each in held.values():
            check_new_ids(each, joined(listed, ends.mentioned()), notes)
            ends = ends if any(sides) else _with_held_out_ids(ends, each, notes)
    if like and not any(sides) and given.features is None and not like.encoding.structural:
        graph = with_edges(like, ends.with_prefixes(pairs_of(like).prefixes), config)
        graph = with_pairs(graph, Pairs(*pairs_of(like)[:2], False, pairs_of(like).sides))
    elif kind == TWO_SIDED and _are_apart(ends, sides, given.features):
        graph = _two_sided(ends, sides, config, like, notes)
    else:
        graph = _one_table(ends, sides[0], given.features, config, like)
        graph = plain_pairs(graph, kind, is_one_way(ends))
    rows: Any = {split: held_out_pairs(*each, graph, notes) for split, each in held.items()}
    if len(rows) == 2:
        rows["val"] = _without_tested(graph, rows["val"], rows["test"], notes)
    encoding = graph.encoding._replace(settings=config.changed(), files=file_digests(*given))
    graph = graph.changed(notes=(*notes, *graph.notes), encoding=encoding)
    return with_pairs(graph, pairs_of(graph)._replace(**rows))


def _side(source: Any, config: DataConfig, stated: Schema, known: pa.ChunkedArray) -> _Side | None:
    if source is None:
        return None
    table = open_nodes(source, config, stated.nodes)
    return _Side(*keyed(table, key_name(table, config, stated.nodes), known))


def _kind(ends: Ends, sides: list[_Side | None], stated: str) -> str:
    """Two-sided, or as stated. Whether one kind of node has directed links is told later."""
    if sides[1] and stated not in ("", TWO_SIDED):
        raise NcgtError(f"data.target_nodes is for two-sided links, not {stated}.")
    if stated or sides[1] or ends.kind:
        return stated or (TWO_SIDED if sides[1] else ends.kind)
    if not share_found(ends.mentioned(0), ends.ids[1]):
        return TWO_SIDED
    is_vouched = bool(sides[0] and share_found(ends.mentioned(), sides[0].ids) == 1)
    if (are_two := are_two_kinds(ends, is_vouched)) is None:
        remedy = "If so, set data.link_kind to undirected or directed, and if not, to two_sided."
        raise question(ends, remedy)
    return TWO_SIDED if are_two else ""


def _with_held_out_ids(ends: Ends, held: Ends, notes: list[str]) -> Ends:
    """With no table to refuse them, they become nodes without edges."""
    ids = held.mentioned()
    if len(unknown := ids.filter(positions(ids, ends.mentioned()) == ABSENT)):
        fault = f"{held.name}: {counted(len(unknown), 'id')} that no edge has ({examples(unknown)})"
        if len(unknown) == len(ids) >= _FEW_IDS:
            raise NcgtError(f"{fault}, and no other. Write the ids as in the edges.")
        notes.append(f"{WARNING}{fault}. Each is a node without edges.")
    return ends._replace(others=tuple(map(joined, ends.others, held.ids)))


def _are_apart(ends: Ends, sides: list[_Side | None], features: Any) -> bool:
    """Whether each end has nodes of its own, which no one table or matrix lists together."""
    listed = share_found(ends.mentioned(1), sides[0].ids) if sides[0] else features is not None
    is_apart = bool(sides[1] or share_found(ends.mentioned(0), ends.mentioned(1)) or not listed)
    if is_apart and features is not None:
        raise NcgtError(
            "data.features cannot tell two sides apart. Give each side's as columns of data.nodes "
            "and data.target_nodes."
        )
    return is_apart


def _one_table(
    ends: Ends, nodes: _Side | None, features: Any, config: DataConfig, like: Graph | None
) -> Graph:
    if not nodes:
        ids = distinct(ends.mentioned(), text_column(like.ids if like else ()))
        nodes = _Side(table_of_ids(ends, ids), "id")
    elif not (like or config.id_column or config.schema):
        nodes = _Side(*matched_key(nodes.table, joined(*ends.ids)))
    config = dataclasses.replace(config, id_column=nodes.key)
    return build_graph(nodes.table, ends, features, config, like)


def _two_sided(
    ends: Ends, sides: list[_Side | None], config: DataConfig, like: Graph | None, notes: list[str]
) -> Graph:
    tables = []
    for end, side in enumerate(sides):
        old = text_column(given_ids(like, end) if like else [])
        ids = distinct(ends.mentioned(end), old)
        if side and not config.id_column and (name := side.table.find(ends.names[end])):
            side = _Side(*keyed(side.table, name, old))
        tables.append(side or _Side(table_of_ids(ends, ids), "id"))
        unknown = ids.filter(positions(ids, joined(tables[end].ids, old)) == ABSENT)
        if len(unknown) and "unknown_edges" not in config.drop:
            raise NcgtError(
                f"{ends.name}: column {ends.names[end]!r} has {counted(len(unknown), 'id')} that "
                f"{tables[end].table.name} lacks: {examples(unknown)}. To drop those edges, set "
                "data.drop=unknown_edges."
            )
        if side:
            notes += [*side.table.notes, f"The ids of {side.table.name} are in {side.key!r}."]
    prefixes = prefixes_for(ends) if share_found(tables[0].ids, tables[1].ids) else ("", "")
    prefixes = tuple(pairs_of(like).prefixes) if like else prefixes
    counts = (f"{len(tables[end].table):,} nodes in {ends.names[end]!r}" for end in range(2))
    notes.append(f"Links are two-sided, between {' and '.join(counts)}.")
    table, config = _stacked(tables, prefixes), dataclasses.replace(config, id_column="id")
    graph = build_graph(table, ends.with_prefixes(prefixes), None, config, like)
    is_target = positions(text_column(graph.ids), table.text("id")) >= len(tables[0].table)
    return with_pairs(graph, Pairs(TWO_SIDED, prefixes, False, is_target.astype(np.int8)))


def _stacked(sides: list[_Side], prefixes: tuple[str, ...]) -> Table:
    """One side above the other, each blank in the other's columns."""
    sizes = [len(side.table) for side in sides]
    columns = {"id": joined(*map(prefixed, prefixes, (side.ids for side in sides)))}
    for end, (table, key) in enumerate(sides):
        for name, cells in table.columns.items():
            parts = [cells.chunks, [pa.nulls(sizes[1 - end], cells.type)]]
            stacked = pa.chunked_array([*parts[end], *parts[1 - end]], cells.type)
            if name != key and not are_row_numbers(table, name):
                columns[f"target {name}" if name in columns else name] = stacked
    is_text = all(table.is_typed and table.columns[key].type == TEXT for table, key in sides)
    name = " and ".join(dict.fromkeys(side.table.name for side in sides))
    return Table(name, columns, is_typed=is_text, separator=max(t.separator for t, _ in sides))


def _old_edges(like: Graph) -> list[tuple[Any, ...]]:
    links = links_of(graph := whole(like))
    columns: list[Any] = [given_ids(like, end, links[:, end]) for end in range(2)]
    columns += [graph.adjacency[links[:, 0], links[:, 1]]] * bool(like.schema.edges.first(WEIGHT))
    return list(zip(*columns, strict=True))


def _without_tested(
    graph: Graph, val: np.ndarray, test: np.ndarray, notes: list[str]
) -> np.ndarray:
    """Validation must not choose the model on what the test then scores."""
    keys = (np.ravel_multi_index(each[:, :2].T, graph.adjacency.shape) for each in (val, test))
    is_shared = np.isin(next(keys), next(keys))
    if len(shared := linked(val[is_shared])):
        raise NcgtError(
            f"data.val_pairs and data.test_pairs share {counted(len(shared), 'link')}, such as "
            f"{examples(graph.ids[row] for row in shared[0])}. Keep each in one of them."
        )
    if count := int(is_shared.sum()):
        notes.append(
            f"{WARNING}left {counted(count, 'pair')} out of validation, being in the test too."
        )
    return val[~is_shared]
