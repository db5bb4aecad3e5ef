"""Which column of a node table holds the ids: by its name, and by what the edges use."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.encoding import NETWORKX_IDS
from ncgt_jax.schema.numbers import read_numbers
from ncgt_jax.tables.header import is_number, without_header
from ncgt_jax.tables.ids import share_found
from ncgt_jax.tables.limits import require_room
from ncgt_jax.tables.names import (
    UNNAMED,
    is_id_name,
    is_row_number_name,
    known_headings,
    name_key,
    neo4j_type,
    words,
)
from ncgt_jax.tables.table import Table, are_blank, as_text, joined
from ncgt_jax.wording import counted, examples

INDEX = "index"  # What pandas' reset_index calls an unnamed one.
MATCHING, UNRELATED = 0.9, 0.5  # Shares of the edges' ids that are found in a column.
_SAMPLED_EDGES = 1000


def choose_id_column(nodes: Table, name: str) -> str:
    """Without a look at the edges. Its cells are checked to be filled."""
    name = likely_id_column(nodes, name)
    if len(empty := np.flatnonzero(are_blank(nodes.text(name)).to_numpy())):
        advice = "Remove it if it holds units or totals" if empty[0] in (0, len(nodes) - 1) else ""
        raise NcgtError(
            f"{nodes.name} has {counted(len(empty), 'row')} with no id in column {name!r}, "
            f"the first being row {empty[0] + 1} below the header. {advice or 'Fill it in'}, or "
            "set data.id_column if the ids are in another column."
        )
    return name


def likely_id_column(nodes: Table, name: str) -> str:
    """The one so named, or called id or the like; else the first that is no saved row number."""
    if not len(nodes):
        raise NcgtError(f"{nodes.name} has 0 rows, and needs one for each node.")
    require_room(nodes.name, len(nodes), "nodes")
    if name:
        return nodes.require(name, "data.id_column")
    if name := _called_id(nodes) or nodes.key:
        return name
    first = next(iter(nodes.columns))
    real = next((each for each in nodes.columns if not are_row_numbers(nodes, each)), first)
    called = (each for each in nodes.columns if words(each) in (["node"], ["node", "id"]))
    candidates = (each for each in (*called, real) if each == first or _could_be_ids(nodes, each))
    return next(candidates, first)


def with_index_as(nodes: Table, name: str) -> Table:
    """With pandas' unnamed index as a column, if `name` is what it is known by."""
    if name not in (INDEX, "__index_level_0__") or nodes.find(name):
        return nodes
    if nodes.key == UNNAMED:
        others = {each: cells for each, cells in nodes.columns.items() if each != UNNAMED}
        return nodes.changed(columns={name: nodes.columns[UNNAMED], **others}, key=name)
    return (
        nodes
        if nodes.index is None
        else nodes.changed(columns={name: nodes.index, **nodes.columns})
    )


def are_row_numbers(table: Table, name: str, least_distinct: float = 0) -> bool:
    """Whether it has a name that programs save them under, and holds whole numbers."""
    if not (is_row_number_name(name) and table.is_plain(name)):
        return False
    values, is_word, *_ = read_numbers(table, name)
    values = values[~np.isnan(values)]
    is_varied = not least_distinct or len(np.unique(values)) > least_distinct * len(table)
    return not is_word.any() and is_varied and bool((values == values.round()).all())


def matched_to_edges(
    nodes: Table, name: str, sources: pa.ChunkedArray, targets: pa.ChunkedArray
) -> tuple[Table, str]:
    """The table and its column of ids, now that the edges' ends are known."""
    if not name and _first_name_is_an_id(nodes, joined(sources, targets)):
        nodes = without_header(nodes)
    likely = likely_id_column(nodes, name)
    if name or not len(sources):
        return nodes, likely
    rows = np.arange(0, len(sources), len(sources) // _SAMPLED_EDGES + 1)
    ends = joined(sources.take(rows), targets.take(rows))

    def matching(names: list[str]) -> list[str]:
        others = (each for each in names if each != likely and _could_be_ids(nodes, each))
        return [each for each in others if share_found(ends, nodes.text(each)) >= MATCHING]

    saved = [each for each in nodes.columns if are_row_numbers(nodes, each)]
    is_called_so = bool(_called_id(nodes))
    if share_found(ends, nodes.text(likely)) >= UNRELATED and _could_be_ids(nodes, likely, False):
        if is_called_so or is_id_name(likely) or likely == nodes.key:
            return nodes, likely
        found = [likely, *matching(saved + list(filter(is_id_name, nodes.columns)))]
    else:
        found = matching(saved if is_called_so else list(nodes.columns))
        found = list(filter(is_id_name, found)) or found
        if not (found or is_called_so) and _index_matches(nodes, joined(sources, targets)):
            return with_index_as(nodes, INDEX), INDEX
    if rivals := [each for each in found[1:] if nodes.text(each) != nodes.text(found[0])]:
        raise NcgtError(
            f"{nodes.name}: the edges' ids could be those of {examples([found[0], *rivals])}, "
            "which differ. Set data.id_column to the right one."
        )
    return nodes, (found or [likely])[0]


def _called_id(nodes: Table) -> str:
    of_apoc = "_id" if {"_id", "_labels"} <= nodes.columns.keys() else ""
    of_import = next((name for name in nodes.columns if neo4j_type(name) == "id"), "")
    return nodes.find(NETWORKX_IDS) or of_import or of_apoc or nodes.find("id")


def _could_be_ids(nodes: Table, name: str, must_differ: bool = True) -> bool:
    if not nodes.is_plain(name) or name_key(name) in ("label", "split"):
        return False
    start = as_text(nodes.columns[name][:20]).to_pylist()
    if must_differ and not is_id_name(name) and any("." in c and is_number(c) for c in start):
        return False
    parts = (as_text(part) for part in (nodes.columns[name][:1000], nodes.columns[name]))
    if not must_differ:  # A few repeats are a fault of their own, which is reported later.
        return 2 * len(next(parts).unique()) > min(len(nodes), 1000)
    return all(len(part.unique()) >= 0.99 * len(part) for part in parts)


def _first_name_is_an_id(nodes: Table, ends: pa.ChunkedArray) -> bool:
    """Then the file has no header, which its own rows could not show."""
    first, cells = next(iter(nodes.columns.items()))
    if not nodes.has_header or not nodes.separator or known_headings(list(nodes.columns)):
        return False
    return all(
        bool(pc.any(pc.equal(c, first)).as_py()) == is_in
        for c, is_in in ((cells, False), (ends, True))
    )


def _index_matches(nodes: Table, ends: pa.ChunkedArray) -> bool:
    """Its least value must be used, or edges that count from 1 could pass for ones from 0."""
    if nodes.index is None or INDEX in nodes.columns:
        return False
    index, least = as_text(nodes.index), str(pc.min(nodes.index).as_py())
    is_anchored = least != "0" or pc.any(pc.equal(ends, least)).as_py()
    return is_anchored and pc.all(pc.is_in(ends, index.combine_chunks())).as_py()
