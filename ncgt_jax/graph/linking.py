"""Finds the edges' ends among the nodes, or makes nodes of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ncgt_jax.config.data import DataConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.edges import Links
from ncgt_jax.schema.edges import Ends, read_ends
from ncgt_jax.schema.id_column import (
    MATCHING,
    choose_id_column,
    likely_id_column,
    matched_to_edges,
    with_index_as,
)
from ncgt_jax.schema.new_ids import check_new_ids
from ncgt_jax.tables.ids import ABSENT, as_integers, positions, share_found
from ncgt_jax.tables.names import neo4j_space
from ncgt_jax.tables.table import TEXT, Table, joined, text_column
from ncgt_jax.wording import WARNING, counted, drop_hint, examples

KEEP_HINT = "To keep the ids as unlabelled nodes, set data.nodes_from_edges=true."
_TOTALS = "total", "totals", "grand total", "sum", "average", "mean"


def link_tables(
    nodes: Table | None, edges: Any, config: DataConfig, notes: list[str]
) -> tuple[Table, str, Links]:
    """The nodes, their column of ids, and the edges as rows of the nodes."""

    def ends_among(ids: pa.ChunkedArray, said: list[str]) -> Ends:
        return read_ends(edges, ids, config.edge_columns, said, config.encoding)

    if nodes is None:
        ends = ends_among(text_column([]), notes).spelt_like(text_column([]), notes)
        nodes = with_other_ends(table_of_ids(ends, text_column([])), "id", ends, notes)
        if not len(nodes):
            raise NcgtError(f"{ends.table.name} has no edges, and there is no node table.")
        return nodes, choose_id_column(nodes, "id"), _links(ends, nodes, "id", config.drop, notes)
    nodes = with_index_as(nodes, config.id_column)
    if isinstance(edges, Links):
        return nodes, choose_id_column(nodes, config.id_column), edges
    likely, said = nodes.text(likely_id_column(nodes, config.id_column)), list[str]()
    ends = ends_among(likely, said)
    nodes, id_column = matched_to_edges(nodes, config.id_column, ends.text(0), ends.text(1))
    if nodes.text(id_column) != likely:  # Other ids can show a header to be an edge.
        ends = ends_among(nodes.text(id_column), said := [])
    notes.extend(said)
    _doubt_last_row(nodes, choose_id_column(nodes, id_column), ends, notes)
    if config.nodes_from_edges:
        ends = ends.spelt_like(nodes.text(id_column), notes)
        nodes = with_other_ends(nodes, id_column, ends, notes)
    return nodes, id_column, _links(ends, nodes, id_column, config.drop, notes)


def table_of_ids(ends: Ends, ids: pa.ChunkedArray) -> Table:
    """For nodes that only edges name. Their ids count as typed only if they are truly text."""
    is_text = ends.table.is_typed and ends.table.columns[ends.names[0]].type == TEXT
    return Table(ends.table.name, {"id": ids}, is_typed=is_text, has_order=False, names_ids=False)


def _doubt_last_row(nodes: Table, id_column: str, ends: Ends, notes: list[str]) -> None:
    """A footer would pass for a node, and a row of sums would distort the scaling of columns."""
    ids, row = nodes.text(id_column), nodes.after(len(nodes) - 1)
    last = ids[-1].as_py()
    is_total = last.strip(" :").casefold() in _TOTALS
    is_bare = len(row.columns) > 1 and all(row.is_blank(n) for n in row.columns if n != id_column)
    is_unlike = not last.isdigit() and len(ids) > 5 and as_integers(ids[:-1]) is not None
    if not (is_total or is_bare or is_unlike):
        return
    if any(pc.any(pc.equal(ends.text(end), last)).as_py() for end in range(2)):
        return
    if is_total:
        raise NcgtError(
            f"{nodes.name} ends with {last!r}, which has no edges and looks like a row of totals. "
            "Delete it, or move it up if it is a node."
        )
    notes.append(
        f"{WARNING}{nodes.name} ends with {examples([last])}, which has no edges and is unlike the "
        "other rows. It is read as a node: delete it if it is a footer."
    )


def read_links(
    source: Any,
    nodes: Table,
    id_column: str,
    names: Sequence[str],
    drop: Sequence[str],
    notes: list[str],
    encoding: str = "utf-8",
) -> Links:
    """For nodes that are settled. `names` is data.edge_columns."""
    ends = read_ends(source, nodes.text(id_column), names, notes, encoding)
    return _links(ends, nodes, id_column, drop, notes)


def with_other_ends(nodes: Table, id_column: str, ends: Ends, notes: list[str]) -> Table:
    """With a row, empty but for its id, for each id that only the edges have."""
    ids = nodes.text(id_column)
    for end in range(2):
        check_new_ids(ends, end, ids, notes)
    named = joined(ends.text(0), ends.text(1)) if ends.nodes is None else ends.nodes
    named = pa.chunked_array([named.unique()])
    others = named.filter(positions(named, ids) == ABSENT)
    if not len(others):
        return nodes
    if len(ids) and (cause := _likely_cause(others, named, nodes, id_column)):
        raise _unknown_nodes(counted(len(others), "id"), others, ends, nodes, id_column, cause)
    if len(ids) and len(others) == len(named):
        raise _unknown_nodes("only edges", others, ends, nodes, id_column, "No edge matches.")
    if len(ids):
        notes.append(f"Added {counted(len(others), 'node')} that only the edges name, unlabelled.")
    columns = {
        name: joined(cells, pa.chunked_array([pa.nulls(len(others), cells.type)]))
        for name, cells in nodes.columns.items()
    }
    columns[id_column] = joined(ids, others)
    if (
        pa.types.is_integer(kind := nodes.columns[id_column].type)
        and as_integers(others) is not None
    ):
        columns[id_column] = columns[id_column].cast(pa.int64() if kind.bit_width < 64 else kind)
    return nodes.changed(columns=columns, index=None, has_order=False)


def _links(
    ends: Ends, nodes: Table, id_column: str, drop: Sequence[str], notes: list[str]
) -> Links:
    if len(spaces := {neo4j_space(name) for name in (*ends.names, id_column)} - {""}) > 1:
        raise NcgtError(
            f"{ends.table.name} and {nodes.name} have ids of {examples(sorted(spaces))}, which "
            "Neo4j counts apart. List all nodes in one table, under ids that differ."
        )
    both = joined(ends.text(0), ends.text(1))
    rows = positions(both, nodes.text(id_column)).reshape(2, -1)
    if (rows == ABSENT).any():
        ends = ends.spelt_like(nodes.text(id_column), notes)
        both = joined(ends.text(0), ends.text(1))
        rows = positions(both, nodes.text(id_column)).reshape(2, -1)
    links = Links(ends.table.name, rows[0], rows[1], ends.weights)
    is_known = (rows != ABSENT).all(axis=0)
    if is_known.all():
        return links
    unknown = pa.chunked_array([both.filter(rows.reshape(-1) == ABSENT).unique()])
    count = counted(int((~is_known).sum()), "edge")
    cause = _likely_cause(unknown, pa.chunked_array([both.unique()]), nodes, id_column)
    if not (cause or ends.table.has_header or is_known[0] or drop) and is_known[1:].all():
        cause = "If the first row is a header, name its columns in data.edge_columns."
    # Dropping is for stray edges. It must not hide that the wrong ids are being matched.
    if "unknown_edges" not in drop or not is_known.any() or (cause and is_known.mean() < 0.5):
        advice = "No edge matches: see data.id_column and data.edge_columns."
        if (rows != ABSENT).any():
            advice = f"{drop_hint('unknown_edges')} {KEEP_HINT}"
        raise _unknown_nodes(count, unknown, ends, nodes, id_column, cause or advice)
    notes.append(f"Dropped {count} to unknown nodes ({examples(unknown)}).")
    return links.where(is_known)


def _unknown_nodes(
    count: str, unknown: pa.ChunkedArray, ends: Ends, nodes: Table, id_column: str, advice: str
) -> NcgtError:
    return NcgtError(
        f"{ends.table.name} has {count} to unknown nodes ({examples(unknown)}): its columns "
        f"{ends.names[0]!r} and {ends.names[1]!r} must hold ids from column {id_column!r} of "
        f"{nodes.name}. {advice}"
    )


def _likely_cause(
    unknown: pa.ChunkedArray, named: pa.ChunkedArray, nodes: Table, id_column: str
) -> str:
    def loosely(text: pa.ChunkedArray) -> pa.ChunkedArray:
        folded = pc.utf8_lower(pc.utf8_normalize(text, "NFKC"))
        return pc.replace_substring_regex(folded, r"^\s*0*|(\.0+)?\s*$", "")

    ids = nodes.text(id_column)
    if len(unknown) == 1 and unknown[0].as_py() == id_column:
        return "That id is the node table's first row, which must be a header."
    if pc.any(pc.equal(unknown, "")).as_py():
        return (
            f"An empty cell is no id: remove rows of units or totals. {drop_hint('unknown_edges')}"
        )
    to_beat, sample = max(MATCHING, 1 - len(unknown) / len(named)), named[:10_000]
    for name in filter(nodes.is_plain, nodes.columns):
        if name != id_column and share_found(sample, nodes.text(name)) > to_beat:
            return f"Column {name!r} matches the edges' ids: set data.id_column={name}."
    if share_found(loosely(unknown[:10_000]), loosely(ids)) == 1:
        return (
            "They differ from ids only in spaces, letter case, accents or zeros. Write them "
            "exactly alike in both."
        )
    used, listed = (as_integers(each) if len(unknown) == 1 else None for each in (named, ids))
    if used is None or listed is None or np.ptp(used) != np.ptp(listed):
        return ""
    if {used.min(), listed.min()} == {0, 1}:
        return "One file counts from 0 and the other from 1. Number them alike."
    return ""
