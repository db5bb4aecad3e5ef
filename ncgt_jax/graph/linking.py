"""Finds the edges' ends among the nodes, or makes nodes of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ncgt_jax.config.data import DataConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.edges import Links
from ncgt_jax.schema.ends import Ends, check_new_ids, read_edges
from ncgt_jax.schema.keys import MATCHING, matched_key, require_ids, stated_key
from ncgt_jax.schema.record import ONE_SIDED, TWO_SIDED, Schema
from ncgt_jax.schema.sides import are_two_kinds, prefixes_for, question
from ncgt_jax.tables.ids import ABSENT, as_integers, positions, read_ids, share_found
from ncgt_jax.tables.names import neo4j_space, words
from ncgt_jax.tables.table import Table, distinct, joined
from ncgt_jax.wording import WARNING, counted, drop_hint, examples

_KEEP_HINT = "To keep the ids as unlabelled nodes, set data.nodes_from_edges=true."
_TOTALS = "total", "totals", "grand total", "sum", "average", "mean"


def keyed(nodes: Table, name: str, known: pa.ChunkedArray) -> tuple[Table, str]:
    """The table and its column of ids, which are checked, and spelt as any `known` ones are."""
    nodes, key = stated_key(nodes, name)
    require_ids(nodes, key)
    ids = read_ids(nodes, key, known if len(known) else None)
    return nodes.changed(columns=nodes.columns | {key: ids}) if len(known) else nodes, key


def link_tables(
    nodes: Table | None,
    name: str,
    edges: Any,
    known: pa.ChunkedArray,
    stated: Schema,
    config: DataConfig,
    notes: list[str],
) -> tuple[Table, str, Ends]:
    """The nodes, their column of ids, and the edges. `known` are the ids of training, if any."""
    said: list[str] = []
    if nodes is None:
        ends = read_edges(edges, known, stated, config, said)
        nodes, key = table_of_ids(ends, joined()), "id"
    else:
        nodes, key = keyed(nodes, name, known) if name or len(known) else stated_key(nodes, "")
        ends = read_edges(edges, likely := nodes.text(key), stated, config, said)
        if not name and len(ends.ids[0]):
            nodes, key = keyed(*matched_key(nodes, joined(*ends.ids)), known)
        if nodes.text(key) != likely:  # Other ids can show a header to be an edge.
            ends = read_edges(edges, nodes.text(key), stated, config, said := [])
        require_ids(nodes, key)
        _doubt_last_row(nodes, key, ends, said)
    notes.extend(said)
    is_open = config.nodes_from_edges or not len(nodes)
    ends = _with_kind(ends, key, stated.kind, config.node_kinds, not is_open)
    apart = [end for end, name in enumerate(ends.names) if ends.schema.columns[name].prefix]
    if is_open or apart:
        check_new_ids(ends, nodes.text(key), notes)
        nodes = _with_other_ends(nodes, key, ends, [0, 1] if is_open else apart, notes)
    if not len(nodes):
        raise NcgtError(f"{ends.name} has no edges, and there is no node table.")
    return nodes, key, ends


def table_of_ids(ends: Ends, ids: pa.ChunkedArray) -> Table:
    """For nodes that only edges name. Their ids count as typed only if they are truly text."""
    return Table(ends.name, {"id": ids}, is_typed=ends.is_text, has_order=False)


def links_between(
    ends: Ends, nodes: Table, key: str, drop: Sequence[str], notes: list[str]
) -> Links:
    """The edges as rows of the nodes."""
    if len(spaces := {neo4j_space(name) for name in (*ends.names, key)} - {""}) > 1:
        raise NcgtError(
            f"{ends.name} and {nodes.name} have ids of {examples(sorted(spaces))}, which Neo4j "
            "counts apart. List all nodes in one table, under ids that differ."
        )
    both = joined(*ends.ids)
    rows = positions(both, nodes.text(key)).reshape(2, -1)
    links, is_known = Links(ends.name, rows[0], rows[1], ends.weights), (rows != ABSENT).all(axis=0)
    if is_known.all():
        return links
    unknown = distinct(both.filter(rows.reshape(-1) == ABSENT))
    count = counted(int((~is_known).sum()), "edge")
    cause = _likely_cause(unknown, distinct(both), nodes, key)
    if not (cause or ends.schema.has_header or is_known[0] or drop) and is_known[1:].all():
        cause = "If the first row is a header, name its columns in data.edge_columns."
    # Dropping is for stray edges. It must not hide that the wrong ids are being matched.
    if "unknown_edges" not in drop or not is_known.any() or (cause and is_known.mean() < 0.5):
        advice = "No edge matches: see data.id_column and data.edge_columns."
        if (rows != ABSENT).any():
            advice = f"{drop_hint('unknown_edges')} {_KEEP_HINT}"
        raise _unknown_nodes(count, unknown, ends, nodes, key, cause or advice)
    notes.append(f"Dropped {count} to unknown nodes ({examples(unknown)}).")
    return links.where(is_known)


def _with_kind(ends: Ends, key: str, stated: str, node_kinds: int, is_vouched: bool) -> Ends:
    """With two kinds of node, those that are not the node table's get their column's heading."""
    kind = ("", ONE_SIDED, TWO_SIDED)[node_kinds] or stated or ends.kind
    if not kind and are_two_kinds(ends, is_vouched) is not False:
        raise question(ends, "If so, set data.node_kinds=1, and if not, data.node_kinds=2.")
    prefixes = [ends.schema.columns[name].prefix for name in ends.names]
    if kind == TWO_SIDED and not any(prefixes):
        other = int(words(ends.names[1]) != words(key))
        prefixes[other] = prefixes_for(ends)[other]
    return ends.with_prefixes(prefixes)._replace(kind=kind or ONE_SIDED)


def _doubt_last_row(nodes: Table, key: str, ends: Ends, notes: list[str]) -> None:
    """A footer would pass for a node, and a row of sums would distort the scaling of columns."""
    ids, row = nodes.text(key), nodes.after(len(nodes) - 1)
    last = ids[-1].as_py()
    is_total = last.strip(" :").casefold() in _TOTALS
    is_bare = len(row.columns) > 1 and all(row.is_blank(n) for n in row.columns if n != key)
    is_unlike = not last.isdigit() and len(ids) > 5 and as_integers(ids[:-1]) is not None
    is_odd = len(ids) > 1 and (is_total or is_bare or is_unlike)
    if not is_odd or pc.any(pc.equal(joined(*ends.ids), last)).as_py():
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


def _with_other_ends(
    nodes: Table, key: str, ends: Ends, which: list[int], notes: list[str]
) -> Table:
    """With a row, empty but for its id, for each id that only these ends of the edges have."""
    ids, named = nodes.text(key), ends.mentioned(*which)
    if not len(others := named.filter(positions(named, ids) == ABSENT)):
        return nodes
    if len(ids) and ends.kind != TWO_SIDED:
        cause = _likely_cause(others, named, nodes, key)
        if cause := cause or "No edge matches." * (len(others) == len(named) and len(ids) > 9):
            raise _unknown_nodes(counted(len(others), "id"), others, ends, nodes, key, cause)
    if len(ids):
        notes.append(f"Added {counted(len(others), 'node')} that only the edges name, unlabelled.")
    tables = pa.table(nodes.columns | {key: ids}), pa.table({key: others})
    stacked = pa.concat_tables(tables, promote_options="default")
    columns = dict(zip(stacked.column_names, stacked.columns, strict=True))
    is_typed = nodes.is_typed and not pa.types.is_integer(nodes.columns[key].type)
    return nodes.changed(columns=columns, index=None, has_order=False, is_typed=is_typed)


def _unknown_nodes(
    count: str, unknown: pa.ChunkedArray, ends: Ends, nodes: Table, id_column: str, advice: str
) -> NcgtError:
    return NcgtError(
        f"{ends.name} has {count} to unknown nodes ({examples(unknown)}): its columns "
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
