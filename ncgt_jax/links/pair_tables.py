"""Reads a table of pairs of nodes: to be scored, or to validate and test on."""

import logging
from typing import Any

import numpy as np
import pyarrow as pa
from jaxtyping import Bool, Int

from ncgt_jax.config.data import DataConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph
from ncgt_jax.links.pairs import EITHER, are_edges, pairs_of, seen
from ncgt_jax.schema.edges import flags_among, infer_ends
from ncgt_jax.schema.ends import Ends, open_edges, read_ends, read_flags
from ncgt_jax.schema.record import DESTINATION, SOURCE, Column, TableSchema
from ncgt_jax.tables.ids import ABSENT, positions
from ncgt_jax.tables.table import Table, text_column
from ncgt_jax.wording import counted, examples

_log = logging.getLogger(__name__)


def warn_of_new(pairs: int) -> None:
    _log.warning("Warning: %s with an unknown id, scored as a new node.", counted(pairs, "pair"))


def plain_ids(graph: Graph) -> pa.ChunkedArray:
    """Without their sides' prefixes."""
    source, target = pairs_of(graph).prefixes
    return text_column(
        [i.removeprefix(source if i.startswith(source) else target) for i in graph.ids]
    )


def open_pairs(
    source: Any, ids: pa.ChunkedArray, edges: TableSchema, config: DataConfig
) -> tuple[Table, Ends]:
    """Its ends are in the columns that those of the `edges` are in, if it has them."""
    table = open_edges(source, ids, (), edges, config)
    is_listed = isinstance(source, np.ndarray | list | tuple)  # It goes by position.
    is_alike = table.has_header == edges.has_header and not is_listed
    names = infer_ends(table, ids, (), edges if is_alike else TableSchema())
    if not table.has_header and flags_among(table, [name for name in names if name == "3"]):
        raise NcgtError(
            f"{table.name}: column 3 could hold ids, or mark which pairs are links. Put a header "
            "above the table that calls the ends source and target."
        )
    columns = dict(zip(names, (Column(SOURCE), Column(DESTINATION)), strict=True))
    return table, read_ends(table, TableSchema(columns), ids)


def rows_of_pairs(ends: Ends, graph: Graph, may_be_new: bool = False) -> Int[np.ndarray, "pairs 2"]:
    """In the order given, with ABSENT for an id that `may_be_new`."""
    pairs, ids = pairs_of(graph), text_column(graph.ids)
    rows = np.column_stack(
        [positions(each, ids) for each in ends.with_prefixes(pairs.prefixes).ids]
    )
    for end, is_unknown in enumerate((rows == ABSENT).T):
        if is_unknown.any() and not may_be_new:
            unknown = ends.ids[end].filter(is_unknown).unique()
            raise NcgtError(
                f"{ends.name}: column {ends.names[end]!r} has {counted(len(unknown), 'id')} that "
                f"the graph lacks ({examples(unknown)}), first in pair "
                f"{is_unknown.argmax() + 1:,}. A new node needs a node or edge table that holds it."
            )
    first, second = np.append(pairs.sides, EITHER)[rows].T
    if (is_one_sided := (first == second) & (first != EITHER) & (rows[:, 0] != rows[:, 1])).any():
        place = is_one_sided.argmax()
        shown = examples(graph.ids[row] for row in rows[place])
        raise NcgtError(
            f"{ends.name}: pair {place + 1:,} ({shown}) has both nodes on one side, and the links "
            "are two-sided. If they are not, train with data.link_kind=undirected."
        )
    return rows.astype(np.int32)


def held_out_pairs(
    table: Table, ends: Ends, graph: Graph, notes: list[str]
) -> Int[np.ndarray, "pairs 3"]:
    """Each once and in a fixed order, with 1 for a link."""
    name, is_link = table.name, _are_links(table, ends, notes)
    given = pairs_of(graph).oriented(rows_of_pairs(ends, graph))
    rows = np.unique(np.column_stack([given, is_link]).astype(np.int32), axis=0)
    if len(torn := rows[1:][(rows[1:, :2] == rows[:-1, :2]).all(1)]):
        shown = examples(graph.ids[row] for row in torn[0, :2])
        raise NcgtError(f"{name} gives {counted(len(torn), 'pair')} as linked and not: {shown}.")
    is_loop = rows[:, 0] == rows[:, 1]
    is_edge = are_edges(seen(graph), rows) & ~is_loop
    is_denied = is_edge & (rows[:, 2] == 0)
    for count, fault in (
        (len(given) - len(rows), "left out, as repeats"),
        (is_loop.sum(), "left out, as they pair a node with itself"),
        (is_denied.sum(), "left out, as they are given as unlinked but are among the edges"),
        ((is_edge & ~is_denied).sum(), "also among the edges, and hidden from training"),
    ):
        notes += [f"Pairs of {name} {fault}: {count:,}."] if count else []
    rows = rows[~is_loop & ~is_denied]
    if not rows[:, 2].any():
        raise NcgtError(f"{name} holds no link between two different nodes.")
    return rows


def _are_links(table: Table, ends: Ends, notes: list[str]) -> Bool[np.ndarray, " pairs"]:
    """By the column called linked, or else the only one of flags."""
    others = [name for name in table.columns if name not in ends.names]
    named, flags = table.find("linked") or table.find("label"), flags_among(table, others)
    if not named and len(flags) > 1:
        raise NcgtError(f"{table.name}: which of {examples(flags)} marks links? Call it linked.")
    if not (column := named or "".join(flags)):
        ignored = f" Ignored {examples(others)}." if others else ""
        notes.append(f"{table.name} has no column linked, so all its pairs are links.{ignored}")
        return np.ones(len(table), bool)
    notes += [] if named else [f"Column {column!r} of {table.name} says which pairs are links."]
    return read_flags(table, column)
