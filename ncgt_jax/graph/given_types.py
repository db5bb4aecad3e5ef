"""Ids and labels are held as text. This gives them back in the types that they came in."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from ncgt_jax.tables.ids import as_integers
from ncgt_jax.tables.table import TEXT, Table, matches, text_column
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


def type_of_ids(ids: Sequence[str]) -> str:
    return str(TEXT) if as_integers(text_column(ids)) is None else "int64"


def type_of_labels(names: Sequence[str]) -> str:
    if {name.lower() for name in names} <= {"true", "false"}:
        return "bool"
    text = text_column(names)
    return "double" if (matches(text, NUMBER) & matches(text, r"\.")).all() else type_of_ids(names)


def typed(table: "pd.DataFrame", types: Mapping[str, str]) -> "pd.DataFrame":
    """A column that would lose anything, as with a new id among integers, stays text."""
    import pandas as pd

    with_gaps = {pa.bool_(): pd.BooleanDtype(), pa.int64(): pd.Int64Dtype()}
    for name in types.keys() & set(table.columns):
        cells, kind = pa.array(table[name], TEXT, from_pandas=True), pa.type_for_alias(types[name])
        is_lossy = pa.types.is_integer(kind) and matches(cells, r"^(\+|-?0\w)").any()
        with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            if kind != TEXT and not is_lossy:
                cells = cells.cast(
                    pa.int64() if cells.null_count and pa.types.is_integer(kind) else kind
                )
                mapper = with_gaps.get if cells.null_count else None
                table[name] = cells.to_pandas(types_mapper=mapper).set_axis(table.index)
    return table
