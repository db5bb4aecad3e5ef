"""Reads a graph whose links are to be predicted: its edges, with or without tables of nodes."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ncgt_jax.config.data import DataConfig
from ncgt_jax.errors import NcgtError, did_you_mean
from ncgt_jax.graph.build import build_graph, build_like
from ncgt_jax.graph.changed import load_changed_graph
from ncgt_jax.graph.edges import Links
from ncgt_jax.graph.encoding import Encoding
from ncgt_jax.graph.linking import table_of_ids
from ncgt_jax.graph.record import Graph, Pairs
from ncgt_jax.links.held_out import plain_pairs
from ncgt_jax.links.pair_tables import (
    all_given_ids,
    given_ids,
    held_out_pairs,
    open_pairs,
    prefixed,
)
from ncgt_jax.links.pairs import (
    SOURCES,
    TARGETS,
    TWO_SIDED,
    LinkSet,
    linked,
    links_of,
    pairs_of,
    whole,
)
from ncgt_jax.schema.edges import FEW_ROWS, Ends, read_ends
from ncgt_jax.schema.id_column import are_row_numbers, choose_id_column
from ncgt_jax.schema.new_ids import check_new_ids
from ncgt_jax.schema.sides import are_two_kinds, prefixes_for
from ncgt_jax.tables.ids import ABSENT, positions
from ncgt_jax.tables.read import read_nodes, read_table
from ncgt_jax.tables.table import TEXT, Table, text_column
from ncgt_jax.wording import counted, examples

_ID = "id"
_NO_IDS = text_column([])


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
    id_column: str

    @property
    def ids(self) -> pa.ChunkedArray:
        return self.table.text(self.id_column)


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
    """For link prediction, from an edge table or pairs of ids. The rest is as in `from_frames`.

    With two sides, `nodes` describes the sources and `target_nodes` the targets.
    """
    known = {field.name for field in dataclasses.fields(DataConfig)} - {"source", "split_index"}
    for name in settings.keys() - known:
        raise NcgtError(f"{name!r} is not a setting for data in memory.{did_you_mean(name, known)}")
    for name in settings.keys() & {"val_fraction", "test_fraction", "split_seed"}:
        raise NcgtError(f"Links are split by fit: set data.{name} in its config.")
    given = Given(edges, nodes, target_nodes, features, val_pairs, test_pairs)
    if like is None:
        settings.setdefault("link_kind", "auto")
        return read_link_graph(given, DataConfig(**settings))
    if not like.pairs or val_pairs is not None or test_pairs is not None:
        raise NcgtError("like must be the graph of a model of links, and takes no held-out pairs.")
    return read_link_graph(given, DataConfig(**settings), like)


def read_link_graph(given: Given, config: DataConfig, like: Graph | None = None) -> Graph:
    if like:
        stored = Encoding.of(like)
        names = config.edge_columns or tuple(stored.edge_columns)
        config = dataclasses.replace(config, edge_columns=names, link_kind=pairs_of(like).kind)
        given = given._replace(edges=_old_edges(like, names)) if given.edges is None else given
    nodes = read_nodes(given.nodes, given.edges, config.encoding)
    sides = [_side(source, config, like) for source in (nodes, given.target_nodes)]
    notes, listed = list[str](), _joined(*(side.ids for side in sides if side))
    ends = read_ends(given.edges, listed, config.edge_columns, notes, config.encoding)
    settled = _joined(listed, text_column(all_given_ids(like) if like else []))
    ends = ends.spelt_like(settled, notes)
    if not len(ends.table):
        raise NcgtError(f"{ends.table.name} has no edges to learn links from.")
    by_end, held, said = [ends], {}, list[str]()
    for split, source in ("val", given.val_pairs), ("test", given.test_pairs):
        if source is not None:
            known = _joined(listed, ends.text(0), ends.text(1))
            by_end.append(open_pairs(source, known, ends.names, config.encoding, said))
            held[split] = by_end[-1]
    mentioned = [_joined(*(each.text(end) for each in by_end)) for end in range(2)]

    is_apart = _has_sides_apart(ends, sides, mentioned, config, like)
    for end in (end for end in range(2) if not sides[end if is_apart else 0]):
        for each in by_end:
            check_new_ids(each, end, settled, said)
        for each in held.values():
            _doubt_unlinked(each, end, ends, is_apart, said)
    if is_apart:
        graph = _two_sided(ends, sides, mentioned, given.features, config, like, notes)
    else:
        graph = _one_table(ends, sides[0], mentioned, given, config, like, notes)
    notes = [*graph.notes, *said]
    rows = {split: held_out_pairs(each, graph, notes) for split, each in held.items()}
    val, test = (rows.get(split, pairs_of(graph).val) for split in ("val", "test"))
    _refuse_shared_links(graph, val, test)
    pairs = pairs_of(graph)._replace(val=val, test=test)
    return dataclasses.replace(graph, pairs=pairs, notes=tuple(notes))


def _side(source: Any, config: DataConfig, like: Graph | None) -> _Side | None:
    if source is None:
        return None
    table = source if isinstance(source, Table) else read_table(source, "node", config.encoding)
    name = config.id_column or (table.find(Encoding.of(like).id_column) if like else "")
    return _Side(table, choose_id_column(table, name))


def _doubt_unlinked(held: Ends, end: int, edges: Ends, is_apart: bool, notes: list[str]) -> None:
    """With no table to refuse them, ids of another kind would become nodes without edges."""
    ids = _distinct(held.text(end))
    among = edges.text(end) if is_apart else _joined(edges.text(0), edges.text(1))
    unknown = ids.filter(positions(ids, among) == ABSENT)
    if not len(unknown):
        return
    fault = (
        f"{held.table.name}: column {held.names[end]!r} has {counted(len(unknown), 'id')} that no "
        f"edge has ({examples(unknown)})"
    )
    if len(unknown) == len(ids) >= FEW_ROWS / 2:
        raise NcgtError(
            f"{fault}, and no other. Write the ids as in the edges, or list every node in a table."
        )
    notes.append(f"{fault}. Each is a node without edges.")


def _joined(*parts: pa.ChunkedArray) -> pa.ChunkedArray:
    return pa.chunked_array([chunk for part in parts for chunk in part.chunks], _NO_IDS.type)


def _distinct(*parts: pa.ChunkedArray) -> pa.ChunkedArray:
    return pa.chunked_array([_joined(*parts).unique()])


def _overlap(one: pa.ChunkedArray, other: pa.ChunkedArray) -> bool:
    return bool((positions(one, _distinct(other)) != ABSENT).any())


def _has_sides_apart(
    ends: Ends,
    sides: list[_Side | None],
    mentioned: list[pa.ChunkedArray],
    config: DataConfig,
    like: Graph | None,
) -> bool:
    """Whether each end has nodes of its own, which no one table lists together."""
    if config.link_kind not in ("auto", TWO_SIDED):
        if sides[1]:
            raise NcgtError(f"data.target_nodes is for two-sided links, not {config.link_kind}.")
        return False
    if sides[1] or (like and pairs_of(like).prefixes[0]):
        return True
    if _overlap(*mentioned):
        is_shared = _overlap(ends.text(0), ends.text(1))
        return not like and (config.link_kind == TWO_SIDED or (is_shared and are_two_kinds(ends)))
    return bool(sides[0] and not _overlap(mentioned[1], sides[0].ids))


def _one_table(
    ends: Ends,
    nodes: _Side | None,
    mentioned: list[pa.ChunkedArray],
    given: Given,
    config: DataConfig,
    like: Graph | None,
    notes: list[str],
) -> Graph:
    if nodes:  # Reading the edges against it finds their faults.
        graph = _built(nodes.table, given.edges, given.features, config, like, [])
    elif like and not Encoding.of(like).structural and given.features is None:
        graph = load_changed_graph(like, edges=given.edges)
    else:
        unlinked = _NO_IDS if ends.nodes is None else ends.nodes
        ids = _distinct(*mentioned, unlinked, text_column(like.ids if like else []))
        sources, targets = (positions(ends.text(end), ids) for end in range(2))
        links = Links(ends.table.name, sources, targets, ends.weights)
        config = dataclasses.replace(config, id_column=_ID)
        graph = _built(table_of_ids(ends, ids), links, given.features, config, like, notes)
    pairs, note = plain_pairs(graph.adjacency, config.link_kind)
    return dataclasses.replace(graph, pairs=pairs, notes=(*graph.notes, *filter(None, [note])))


def _two_sided(
    ends: Ends,
    sides: list[_Side | None],
    mentioned: list[pa.ChunkedArray],
    features: Any,
    config: DataConfig,
    like: Graph | None,
    notes: list[str],
) -> Graph:
    if features is not None:
        raise NcgtError(
            "data.features cannot tell two sides apart. Give each side's as columns of data.nodes "
            "and data.target_nodes."
        )
    if like and not any(sides) and not Encoding.of(like).structural:
        raise NcgtError("The model reads columns of its nodes: give their tables as well.")
    tables = []
    for end, side in enumerate(sides):
        old = given_ids(like, np.flatnonzero(pairs_of(like).sides == end), end) if like else []
        ids = _distinct(mentioned[end], text_column(old))
        tables.append(side or _Side(table_of_ids(ends, ids), _ID))
    prefixes = prefixes_for(ends.names) if _overlap(tables[0].ids, tables[1].ids) else ("", "")
    prefixes = pairs_of(like).prefixes if like else prefixes
    sources, targets = (positions(ends.text(end), side.ids) for end, side in enumerate(tables))
    links = Links(ends.table.name, sources, targets + len(tables[0].table), ends.weights)
    for end, rows in enumerate((sources, targets)):
        if (rows == ABSENT).any() and "unknown_edges" not in config.drop:
            unknown = ends.text(end).filter(rows == ABSENT).unique()
            raise NcgtError(
                f"{links.name}: column {ends.names[end]!r} has {counted(len(unknown), 'id')} that "
                f"{tables[end].table.name} lacks: {examples(unknown)}. To drop those edges, set "
                "data.drop=unknown_edges."
            )
    is_known = (sources != ABSENT) & (targets != ABSENT)
    if dropped := int((~is_known).sum()):
        notes.append(f"Dropped {counted(dropped, 'edge')} to unknown nodes.")
    table, config = _stacked(tables, prefixes), dataclasses.replace(config, id_column=_ID)
    counts = (f"{len(tables[end].table):,} nodes in {ends.names[end]!r}" for end in range(2))
    for side in filter(None, sides):
        notes += [*side.table.notes, f"The ids of {side.table.name} are in {side.id_column!r}."]
    notes.append(f"Links are two-sided, between {' and '.join(counts)}.")
    graph = _built(table, links.where(is_known), None, config, like, notes)
    is_source = positions(text_column(graph.ids), table.text(_ID)) < len(tables[0].table)
    pairs = Pairs.of(TWO_SIDED, np.where(is_source, SOURCES, TARGETS), prefixes)
    return dataclasses.replace(graph, pairs=pairs)


def _stacked(sides: list[_Side], prefixes: tuple[str, ...]) -> Table:
    """One side above the other, each blank in the other's columns."""
    sizes = [len(side.table) for side in sides]
    columns = {_ID: _joined(*map(prefixed, prefixes, (side.ids for side in sides)))}
    for end, (table, id_column) in enumerate(sides):
        for name, cells in table.columns.items():
            parts = [cells.chunks, [pa.nulls(sizes[1 - end], cells.type)]]
            stacked = pa.chunked_array([*parts[end], *parts[1 - end]], cells.type)
            # Once renamed, saved row numbers could not be told from a feature.
            if name != id_column and not (name in columns and are_row_numbers(table, name, 0.5)):
                columns[f"target {name}" if name in columns else name] = stacked
    is_text = all(table.is_typed and table.columns[name].type == TEXT for table, name in sides)
    name = " and ".join(dict.fromkeys(side.table.name for side in sides))
    return Table(name, columns, is_typed=is_text, names_ids=False)


def _built(
    nodes: Table,
    edges: Any,
    features: Any,
    config: DataConfig,
    like: Graph | None,
    notes: list[str],
) -> Graph:
    parts = nodes, edges, features, config
    graph = build_like(like, *parts) if like else build_graph(*parts)
    return dataclasses.replace(graph, notes=(*notes, *graph.notes))


def _old_edges(like: Graph, names: tuple[str, ...]) -> dict[str, Any]:
    graph = whole(like)
    links = links_of(graph)
    ends = [given_ids(like, links[:, end], end) for end in range(2)]
    columns = *ends, graph.adjacency[links[:, 0], links[:, 1]]
    return dict(zip(names or ("source", "target", "weight"), columns, strict=False))


def _refuse_shared_links(graph: Graph, val: np.ndarray, test: np.ndarray) -> None:
    tested = linked(test).astype(np.int64)
    is_shared = LinkSet(tested[:, 0] * graph.num_nodes + tested[:, 1], graph.num_nodes).holds
    if len(shared := linked(val)[is_shared(linked(val))]):
        raise NcgtError(
            f"data.val_pairs and data.test_pairs share {counted(len(shared), 'link')}, such as "
            f"{examples(graph.ids[row] for row in shared[0])}. Keep each in one of them."
        )
