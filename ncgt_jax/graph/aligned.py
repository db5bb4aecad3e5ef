"""Puts the pandas objects that `from_arrays` is given in one order, by their indexes."""

from typing import Any

import numpy as np

from ncgt_jax.errors import NcgtError


def in_one_order(ids: Any, adjacency: Any, *others: Any) -> list[Any]:
    """The order is that of `ids`, or else of the first that has ids for its index."""
    is_square = _is_pandas(adjacency) and set(adjacency.index) == set(
        getattr(adjacency, "columns", ())
    )
    keyed = [each.index for each in [adjacency] * is_square + list(others) if _has_ids(each)]
    numbered = [each.index for each in others if _is_pandas(each) and not _has_ids(each)]
    if any(not each.equals(numbered[0]) and set(each) == set(numbered[0]) for each in numbered):
        raise NcgtError(
            "The pandas objects given have one index in different orders. Sort them by it, or to "
            "go by position, give arrays."
        )
    if ids is None and not keyed:
        return [adjacency.loc[:, adjacency.index] if is_square else adjacency, *others]
    order = [str(each) for each in (keyed[0] if ids is None else np.ravel(ids))]
    if is_square:
        adjacency = adjacency.loc[:, adjacency.index]
        rows = _rows(adjacency, order)
        adjacency = adjacency if rows is None else adjacency.iloc[rows, rows]
    found = (each if (at := _rows(each, order)) is None else each.iloc[at] for each in others)
    return [adjacency, *found]


def _is_pandas(given: Any) -> bool:
    return hasattr(given, "iloc")


def _has_ids(given: Any) -> bool:
    """Integers without a name only number the rows."""
    return _is_pandas(given) and (given.index.name is not None or given.index.dtype.kind == "O")


def _rows(given: Any, order: list[str]) -> list[int] | None:
    if not _has_ids(given):
        return None
    places = {str(each): row for row, each in enumerate(given.index)}
    is_same = len(places) == len(given) and places.keys() == set(order)
    return [places[each] for each in order] if is_same else None
