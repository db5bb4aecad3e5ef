"""Node ids: finding their column, looking them up and putting them in order."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Int

from ncgt_jax.data.tables.table import Table
from ncgt_jax.data.wording import counted, drop_hint, examples
from ncgt_jax.errors import NcgtError

MAX_NODES = 50_000_000
ABSENT = -1


def choose_id_column(nodes: Table, name: str) -> str:
    """The column so named; by default the one called id, or else the first."""
    if not 0 < len(nodes) <= MAX_NODES:
        raise NcgtError(
            f"{nodes.name} has {counted(len(nodes), 'row')}, and 1 to {MAX_NODES:,} are allowed."
        )
    name = nodes.require(name, "data.id_column") if name else nodes.find("id")
    name = name or next(iter(nodes.columns))
    empty = np.flatnonzero(pc.equal(pc.utf8_trim_whitespace(nodes.text(name)), "").to_numpy())
    if len(empty):
        raise NcgtError(
            f"{nodes.name} has {counted(len(empty), 'row')} with no id in column {name!r}, "
            f"the first being row {empty[0] + 1} below the header."
        )
    return name


def text_column(values: Sequence[str]) -> pa.ChunkedArray:
    return pa.chunked_array([pa.array(values, pa.large_string())])


def positions(wanted: pa.ChunkedArray, among: pa.ChunkedArray) -> Int[np.ndarray, " wanted"]:
    """Where each wanted id first occurs, or ABSENT."""
    return pc.index_in(wanted, among.combine_chunks()).fill_null(ABSENT).to_numpy()


def distinct_rows(
    nodes: Table, id_column: str, drop: Sequence[str], notes: list[str]
) -> Int[np.ndarray, " rows"]:
    """The first row of each id."""
    ids = nodes.text(id_column)
    is_first = positions(ids, ids) == np.arange(len(ids))
    if (last := ids[-1].as_py()).strip().casefold() in ("total", "grand total", "sum"):
        notes.append(f"Read the last row, {last!r}, as a node. Remove it if it is a footer.")
    if not is_first.all():
        repeats = ids.filter(~is_first)
        fault = f"{counted(len(repeats), 'row')} repeating an id ({examples(repeats.unique())})"
        if "duplicate_nodes" not in drop:
            raise NcgtError(
                f"{nodes.name} has {fault} in column {id_column!r}. If the ids are in another "
                f"column, set data.id_column. {drop_hint('duplicate_nodes')}"
            )
        notes.append(f"Dropped {fault}, keeping the first of each.")
    return np.flatnonzero(is_first)


def canonical_order(ids: pa.ChunkedArray, first: Sequence[str] = ()) -> Int[np.ndarray, " ids"]:
    """Shorter ids, then by text, so that integers rise. Those in `first` lead, in its order."""
    rank = positions(ids, text_column(first))
    keys = {
        "rank": np.where(rank == ABSENT, len(first), rank),
        "length": pc.utf8_length(ids),
        "text": ids,
    }
    order = pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys])
    return order.to_numpy().astype(np.int64)
