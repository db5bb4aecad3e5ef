"""Reads a table of pairs of nodes: to be scored, or to validate and test on."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Int

from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.encoding import Encoding
from ncgt_jax.graph.record import Graph
from ncgt_jax.links import pairs
from ncgt_jax.schema.edges import Ends, read_ends
from ncgt_jax.tables.ids import ABSENT, positions, without_fractions
from ncgt_jax.tables.table import text_column
from ncgt_jax.wording import GAPS, counted, examples

_YES = "1", "true", "yes", "pos", "positive"
_NO = "0", "-1", "false", "no", "neg", "negative"


def prefixed(prefix: str, ids: pa.ChunkedArray) -> pa.ChunkedArray:
    start, nothing = (pa.scalar(text, ids.type) for text in (prefix, ""))
    return pc.binary_join_element_wise(start, ids, nothing) if prefix else ids


def given_ids(graph: Graph, rows: Int[np.ndarray, " rows"], end: int) -> list[str]:
    """As the user wrote them in that column."""
    prefix = pairs.pairs_of(graph).prefixes[end]
    return [graph.ids[row].removeprefix(prefix) for row in rows]


def all_given_ids(graph: Graph) -> list[str]:
    """Without their sides' prefixes."""
    source, target = pairs.pairs_of(graph).prefixes
    return [name.removeprefix(source if name.startswith(source) else target) for name in graph.ids]


def open_pairs(
    source: Any, ids: pa.ChunkedArray, names: tuple[str, ...], encoding: str, notes: list[str]
) -> Ends:
    """Columns called as the edges' are, `names`, count in any order."""
    ends = read_ends(source, ids, (), [], encoding).spelt_like(ids, notes)
    found = [ends.table.find(name) for name in names[:2] if not name.isdigit()]
    return ends._replace(names=(found[0], found[1])) if len(found) == 2 and all(found) else ends


def read_pairs(source: Any, graph: Graph, encoding: str = "utf-8") -> pairs.Ends:
    """In the order given."""
    prefixes = pairs.pairs_of(graph).prefixes
    names = Encoding.of(graph).edge_columns or [prefix[:-1] for prefix in prefixes if prefix]
    ids = text_column(all_given_ids(graph))
    return rows_of_pairs(open_pairs(source, ids, tuple(names), encoding, []), graph)


def rows_of_pairs(ends: Ends, graph: Graph) -> pairs.Ends:
    (_, prefixes, _, sides, *_), ids = pairs.pairs_of(graph), text_column(graph.ids)
    rows = np.column_stack([positions(prefixed(prefixes[e], ends.text(e)), ids) for e in range(2)])
    for end, is_unknown in enumerate((rows == ABSENT).T):
        if is_unknown.any():
            unknown = ends.text(end).filter(is_unknown).unique()
            raise NcgtError(
                f"{ends.table.name}: column {ends.names[end]!r} has {counted(len(unknown), 'id')} "
                f"that the graph lacks ({examples(unknown)}), first in pair "
                f"{is_unknown.argmax() + 1:,}. A new node needs a node or edge table that holds it."
            )
    first, second = sides[rows].T
    is_one_sided = (first == second) & (first != pairs.EITHER) & (rows[:, 0] != rows[:, 1])
    if is_one_sided.any():
        place = is_one_sided.argmax()
        shown = examples(graph.ids[row] for row in rows[place])
        raise NcgtError(
            f"{ends.table.name}: pair {place + 1:,} ({shown}) has both nodes on one side, and the "
            "links are two-sided. If they are not, train with data.link_kind=undirected."
        )
    return rows.astype(np.int32)


def held_out_pairs(ends: Ends, graph: Graph, notes: list[str]) -> Int[np.ndarray, "pairs 3"]:
    """Each once and in a fixed order, with 1 for a link."""
    name, is_link = ends.table.name, _are_links(ends, notes)
    given = pairs.Universe.of(graph).oriented(rows_of_pairs(ends, graph))
    rows = np.unique(np.column_stack([given, is_link]).astype(np.int32), axis=0)
    if len(torn := rows[1:][(rows[1:, :2] == rows[:-1, :2]).all(1)]):
        shown = examples(graph.ids[row] for row in torn[0, :2])
        raise NcgtError(f"{name} gives {counted(len(torn), 'pair')} as linked and not: {shown}.")
    is_loop = rows[:, 0] == rows[:, 1]
    is_edge = pairs.LinkSet.of(pairs.seen(graph).adjacency).holds(rows[:, :2]) & ~is_loop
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


def _are_links(ends: Ends, notes: list[str]) -> Bool[np.ndarray, " pairs"]:
    """By the column called linked, or else the only one that holds both 0 and 1 and no more."""
    table = ends.table
    others = [name for name in table.columns if name not in ends.names and table.is_plain(name)]
    folded = {name: pc.utf8_lower(pc.utf8_trim_whitespace(table.text(name))) for name in others}
    cells = {name: without_fractions(each, text_column([])) for name, each in folded.items()}
    found = {name: set(each.unique().to_pylist()) for name, each in cells.items()}
    named = table.find("linked") or table.find("label")
    # A gap in a column of flags is refused below, and must not make links of all the pairs.
    flags = [n for n, each in found.items() if each & {*_NO} and each <= {*_YES, *_NO, *GAPS}]
    if not named and len(flags) > 1:
        raise NcgtError(f"{table.name}: which of {examples(flags)} marks links? Call it linked.")
    if not (column := named or "".join(flags)):
        ignored = f" Ignored {examples(others)}." if others else ""
        notes.append(f"{table.name} has no column linked, so all its pairs are links.{ignored}")
        return np.ones(len(table), bool)
    if strange := found[column] - {*_YES, *_NO}:
        raise NcgtError(
            f"{table.name}: column {column!r} must hold 1 for a link and 0 for none, not "
            f"{examples(sorted(strange))}. Correct them, or remove the column if all are links."
        )
    notes += [] if named else [f"Column {column!r} of {table.name} says which pairs are links."]
    return pc.is_in(cells[column], pa.array(_YES, cells[column].type)).to_numpy()
