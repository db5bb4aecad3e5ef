"""A database with further rows, which were read by the same schema."""

import dataclasses

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Int32

from ncgt_jax.database.record import NO_ROW, Database, Rows, Values


def with_rows(old: Database, new: Database, kept: frozenset[str] = frozenset()) -> Database:
    """A row that both have stands once: the new one, or in the `kept` tables the old one."""
    is_added, places = {}, {}
    for name, rows in old.tables.items():
        twins = _twins(rows, new.tables[name])
        is_added[name] = twins == NO_ROW
        places[name] = np.where(is_added[name], rows.size + is_added[name].cumsum() - 1, twins)
    tables = {
        name: _joined(rows, new.tables[name], name, places, is_added[name] | (name not in kept))
        for name, rows in old.tables.items()
    }
    return dataclasses.replace(new, tables=tables)


def _twins(old: Rows, new: Rows) -> Int32[np.ndarray, " new"]:
    """By key or, in a table without one, by time and content."""
    if old.ids is not None and new.ids is not None:
        return pc.index_in(new.ids, old.ids).fill_null(NO_ROW).to_numpy()
    wanted, among = (pa.array(each.hashes + each.times.view(np.uint64)) for each in (new, old))
    return pc.index_in(wanted, among).fill_null(NO_ROW).to_numpy()


def _joined(
    old: Rows,
    new: Rows,
    name: str,
    places: dict[str, np.ndarray],
    is_used: Bool[np.ndarray, " new"],
) -> Rows:
    order = np.arange(max(old.size, places[name].max(initial=-1) + 1))
    order[places[name][is_used]] = old.size + np.flatnonzero(is_used)

    def both(first: np.ndarray | pa.Array, second: np.ndarray | pa.Array) -> np.ndarray | pa.Array:
        if isinstance(first, np.ndarray):
            return np.concatenate([first, second])[order]
        return pa.chunked_array([first, second.cast(first.type)]).combine_chunks().take(order)  # type: ignore[union-attr]

    references = {}
    for column, link in old.references.items():
        moved = np.append(places[link.table], NO_ROW)[new.references[column].rows].astype(np.int32)
        references[column] = link._replace(rows=both(link.rows, moved))
    shared = (each for each in old.columns if each in new.columns)  # A split may be missing.
    columns = {
        each: Values(old.columns[each].type, both(old.columns[each].cells, new.columns[each].cells))
        for each in shared
    }
    ids = None if old.ids is None else both(old.ids, new.ids)
    return Rows(
        both(old.times, new.times),
        both(old.hashes, new.hashes),
        ids,
        references,
        columns,
        old.is_dated,
    )
