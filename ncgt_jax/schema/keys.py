"""Which column of a node table holds the ids: by what the edges use, and then by its heading."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ncgt_jax.errors import NcgtError
from ncgt_jax.schema.numbers import are_whole, plain_numbers
from ncgt_jax.tables.forms.networks import NETWORKX_IDS
from ncgt_jax.tables.header import without_header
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
from ncgt_jax.tables.table import Table, are_blank, as_text, matches
from ncgt_jax.wording import counted, examples

INDEX = "index"  # What pandas' reset_index calls an unnamed one.
MATCHING, _UNRELATED = 0.9, 0.5  # Shares of the edges' ids that are found in a column.


def stated_key(nodes: Table, name: str) -> tuple[Table, str]:
    """The table and its column of ids, without a look at the edges. No name means: find it."""
    if not len(nodes):
        raise NcgtError(f"{nodes.name} has 0 rows, and needs one for each node.")
    require_room(nodes.name, len(nodes), "nodes")
    if name in (INDEX, "__index_level_0__") and not nodes.find(name):
        nodes = _with_index_as(nodes, name)
    if name:
        return nodes, nodes.require(name, "data.id_column")
    first = next(iter(nodes.columns))
    real = next((each for each in nodes.columns if not are_row_numbers(nodes, each, 0)), first)
    called = (each for each in nodes.columns if words(each) in (["node"], ["node", "id"]))
    candidates = (each for each in (*called, real) if each == first or _could_be_ids(nodes, each))
    return nodes, _called_id(nodes) or nodes.key or next(candidates, first)


def matched_key(nodes: Table, ends: pa.ChunkedArray) -> tuple[Table, str]:
    """The table and its column of ids, given the ids that the edges use."""
    nodes, likely = stated_key(without_header(nodes) if _starts_with_id(nodes, ends) else nodes, "")
    sample = ends[:: len(ends) // 2000 + 1]

    def matching(names: list[str]) -> list[str]:
        others = (each for each in names if each != likely and _could_be_ids(nodes, each))
        return [each for each in others if share_found(sample, nodes.text(each)) >= MATCHING]

    saved = [each for each in nodes.columns if are_row_numbers(nodes, each, 0)]
    is_called_so = bool(_called_id(nodes))
    if share_found(sample, nodes.text(likely)) >= _UNRELATED and _could_be_ids(nodes, likely, 0.5):
        if is_called_so or is_id_name(likely) or likely == nodes.key:
            return nodes, likely
        found = [likely, *matching(saved + list(filter(is_id_name, nodes.columns)))]
    else:
        found = matching(saved if is_called_so else list(nodes.columns))
        found = list(filter(is_id_name, found)) or found
        if not (found or is_called_so) and _index_matches(nodes, ends):
            return _with_index_as(nodes, INDEX), INDEX
    if rivals := [each for each in found[1:] if nodes.text(each) != nodes.text(found[0])]:
        raise NcgtError(
            f"{nodes.name}: the edges' ids could be those of {examples([found[0], *rivals])}, "
            "which differ. Set data.id_column to the right one."
        )
    return nodes, (found or [likely])[0]


def require_ids(nodes: Table, name: str) -> None:
    if len(empty := np.flatnonzero(are_blank(nodes.text(name)).to_numpy())):
        advice = "Remove it if it holds units or totals" if empty[0] in (0, len(nodes) - 1) else ""
        raise NcgtError(
            f"{nodes.name} has {counted(len(empty), 'row')} with no id in column {name!r}, "
            f"the first being row {empty[0] + 1} below the header. {advice or 'Fill it in'}, or "
            "set data.id_column if the ids are in another column."
        )


def are_row_numbers(table: Table, name: str, least_distinct: float = 0.5) -> bool:
    """Whether it has a name that programs save them under, and holds whole numbers."""
    if not (is_row_number_name(name) and table.is_plain(name)):
        return False
    values, is_word = plain_numbers(table, name)
    is_varied = not least_distinct or len(np.unique(values)) > least_distinct * len(table)
    return not is_word.any() and is_varied and are_whole(values)


def _with_index_as(nodes: Table, name: str) -> Table:
    """With pandas' unnamed index as a column."""
    index = nodes.columns[UNNAMED] if nodes.key == UNNAMED else nodes.index
    others = {each: cells for each, cells in nodes.columns.items() if each != UNNAMED}
    return nodes if index is None else nodes.changed(columns={name: index, **others}, key=name)


def _called_id(nodes: Table) -> str:
    of_apoc = "_id" if {"_id", "_labels"} <= nodes.columns.keys() else ""
    of_import = next((name for name in nodes.columns if neo4j_type(name) == "id"), "")
    return nodes.find(NETWORKX_IDS) or of_import or of_apoc or nodes.find("id")


def _could_be_ids(nodes: Table, name: str, least_distinct: float = 0.99) -> bool:
    if not nodes.is_plain(name) or name_key(name) in ("label", "split"):
        return False
    sample = nodes.sample(name, 10_000)
    has_fractions = not is_id_name(name) and matches(sample[:20], r"^[+-]?\d*\.\d+$").any()
    return not has_fractions and len(sample.unique()) >= least_distinct * len(sample)


def _starts_with_id(nodes: Table, ends: pa.ChunkedArray) -> bool:
    """Then the file has no header, which its own rows could not show."""
    first, cells = next(iter(nodes.columns.items()))
    if not nodes.has_header or not nodes.separator or known_headings(list(nodes.columns)):
        return False
    return pc.any(pc.equal(ends, first)).as_py() and not pc.any(pc.equal(cells, first)).as_py()


def _index_matches(nodes: Table, ends: pa.ChunkedArray) -> bool:
    """Its least value must be used, or edges that count from 1 could pass for ones from 0."""
    if nodes.index is None or INDEX in nodes.columns:
        return False
    index, least = as_text(nodes.index), str(pc.min(nodes.index).as_py())
    is_anchored = least != "0" or pc.any(pc.equal(ends, least)).as_py()
    return is_anchored and pc.all(pc.is_in(ends, index.combine_chunks())).as_py()
