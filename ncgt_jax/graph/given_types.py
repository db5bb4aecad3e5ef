"""Ids and labels are held as text. This gives them back in the types that they came in."""

import contextlib
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from ncgt_jax.graph.encoding import Encoding
from ncgt_jax.graph.record import Graph
from ncgt_jax.links.pairs import SOURCES, TARGETS
from ncgt_jax.tables.files import reading
from ncgt_jax.tables.ids import as_integers
from ncgt_jax.tables.table import TEXT, Table, text_column
from ncgt_jax.wording import NUMBER

if TYPE_CHECKING:
    import pandas as pd


def type_name(nodes: Table, name: str) -> str:
    """Arrow's name for it. Empty where a column was saved as text, which keeps no type."""
    if not (name and nodes.is_typed):
        return ""
    kind = nodes.columns[name].type
    with contextlib.suppress(ValueError):
        return str(
            pa.type_for_alias(str(kind.value_type if pa.types.is_dictionary(kind) else kind))
        )
    return str(TEXT)


def with_given_types(table: "pd.DataFrame", graph: Graph) -> "pd.DataFrame":
    encoding, types = Encoding.of(graph), {}
    for name, side in ("id", None), ("source", SOURCES), ("target", TARGETS):
        if name in table:
            types[name] = encoding.id_type or _type_of_ids(graph, side)
    if graph.class_names and "label" in table:
        kind = encoding.label_type or _type_of_labels(text_column(graph.class_names))
        types |= {name: kind for name in ("label", "known") if name in table}
    typed = {name: _cast(table[name], kind) for name, kind in types.items() if kind != str(TEXT)}
    return table.assign(**typed)


def _type_of_ids(graph: Graph, side: int | None) -> str:
    ids = text_column(graph.ids)
    if side is not None and graph.pairs and graph.pairs.kind == "two_sided":
        start = len(graph.pairs.prefixes[side == TARGETS])
        ids = pc.utf8_slice_codeunits(ids.filter(graph.pairs.sides == side), start)
    return str(TEXT) if as_integers(ids) is None else "int64"


def _type_of_labels(names: pa.ChunkedArray) -> str:
    if as_integers(names) is not None:
        return "int64"
    if set(pc.utf8_lower(names).to_pylist()) <= {"true", "false"}:
        return "bool"
    are_numbers = pc.and_(pc.match_substring_regex(names, NUMBER), pc.match_substring(names, "."))
    return "double" if pc.all(are_numbers).as_py() else str(TEXT)


def _cast(column: "pd.Series", kind: str) -> "pd.Series":
    import pandas as pd

    with reading(f"Column {column.name!r}", f"{kind}, the type that training had"):
        cells = pa.array(column, from_pandas=True).cast(pa.type_for_alias(kind))
    with_gaps = {pa.bool_(): pd.BooleanDtype(), pa.int64(): pd.Int64Dtype()}
    if cells.null_count and pa.types.is_integer(cells.type):
        cells = cells.cast(pa.int64())
    return cells.to_pandas(types_mapper=with_gaps.get if cells.null_count else None).set_axis(
        column.index
    )
