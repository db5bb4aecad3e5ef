"""Neo4j's tables: the import tool's typed headings, and APOC's export of a whole database."""

import contextlib
import re

import pyarrow as pa
import pyarrow.compute as pc

from ncgt_jax.tables.names import neo4j_type
from ncgt_jax.tables.table import TEXT, Table, are_blank, as_text, joined, text_column

_APOC = {"_id", "_labels", "_start", "_end", "_type"}
_ID = re.compile(r"(?P<name>.*)(?P<kind>:(START_|END_)?ID(\(.*\))?)(\{.*\})?(\.\d+)?")
_TYPES = {
    **dict.fromkeys(("byte", "short", "int", "long"), pa.int64()),
    **dict.fromkeys(("float", "double"), pa.float64()),
    **dict.fromkeys(("char", "string"), TEXT),
    "boolean": pa.bool_(),
}


def with_distinct_headings(table: Table) -> Table:
    """Neo4j repeats headings. In a first row of its kind, they are numbered as pandas does it."""
    row = [] if table.has_header else table.row(0)
    if not (set(row) >= _APOC or any(map(_ID.fullmatch, row))):
        return table
    columns = dict(table.columns)
    for at, name in enumerate(columns):
        if count := row[:at].count(row[at]):
            columns[name] = joined(text_column([f"{row[at]}.{count}"]), columns[name][1:])
    return table.changed(columns=columns)


def own_part(table: Table, role: str) -> Table:
    """The nodes or the edges, with one column for each id and with the declared types."""
    if table.columns.keys() >= _APOC:
        is_node = are_blank(table.text("_start")).to_numpy()
        table = table.where(~is_node if role == "edge" else is_node)
        kept = [name for name in table.columns if not table.is_blank(name)] or list(table.columns)
        names = [n[:-2] if n.endswith(".1") and n[:-2] in table.columns else n for n in kept]
        table = table.changed(columns={name: table.columns[name] for name in kept}).headed(names)
    columns = _with_joined_ids(table)
    return table.changed(columns={name: _typed(name, cells) for name, cells in columns.items()})


def with_default_weights(edges: Table, weight: str) -> Table:
    """Relationships weigh 1 if none of their type has a weight."""
    if not (name := next((n for n in edges.columns if n == "_type" or n.endswith(":TYPE")), "")):
        return edges
    types, cells = edges.text(name), edges.columns[weight]
    has_weights = pc.is_in(types, types.filter(pc.invert(are_blank(edges.text(weight)))).unique())
    if len(has_weights.unique()) < 2:
        return edges
    cells = pc.if_else(has_weights, cells, pa.scalar(1).cast(cells.type))
    note = f"Relationships of a type that has no {weight!r} weigh 1."
    return edges.changed(columns=edges.columns | {weight: cells}).noting(note)


def _with_joined_ids(table: Table) -> dict[str, pa.ChunkedArray]:
    """A composite id is its parts written together. Those with a name stay, as properties."""
    columns, found = dict(table.columns), list(filter(None, map(_ID.fullmatch, table.columns)))
    for kind in dict.fromkeys(each["kind"] for each in found):
        if len(parts := [each for each in found if each["kind"] == kind]) > 1:
            texts = [as_text(columns.pop(part[0])) for part in parts]
            columns |= {
                f"{p['name']}:string": t for p, t in zip(parts, texts, strict=True) if p["name"]
            }
            columns[kind] = pc.binary_join_element_wise(*texts, pa.scalar("", TEXT))
    return columns


def _typed(name: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cells that belie their heading are left as they are, to be read or refused like any text."""
    kind = _TYPES.get(neo4j_type(name))
    if kind is None or (cells.type != TEXT and (kind != TEXT or pa.types.is_nested(cells.type))):
        return cells
    text = as_text(cells)
    text = pc.if_else(are_blank(text), None, text)
    with contextlib.suppress(pa.ArrowInvalid):
        if "[]" in name:
            return pc.split_pattern(text, ";").cast(pa.list_(kind))
        return text.dictionary_encode() if kind == TEXT else text.cast(kind)
    return cells
