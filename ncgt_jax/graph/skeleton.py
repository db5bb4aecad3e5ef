"""The nodes in their final order, the edges between them, and a feature matrix in that order."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from jaxtyping import Int

from ncgt_jax.config.data import DataConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.edges import Links, to_adjacency
from ncgt_jax.graph.features.by_id import read_feature_table
from ncgt_jax.graph.features.matrix import finite_features, from_lists, is_table, open_features
from ncgt_jax.graph.record import Features, Graph
from ncgt_jax.schema.numbers import with_marks
from ncgt_jax.tables.ids import ABSENT, as_integers, canonical_order, distinct_rows
from ncgt_jax.tables.read import read_table
from ncgt_jax.tables.table import Table
from ncgt_jax.wording import counted, listed


class Skeleton(NamedTuple):
    nodes: Table
    ids: tuple[str, ...]
    adjacency: sp.csr_array
    given: Table  # The ids alone, in the order in which they came.
    given_rows: Int[np.ndarray, " nodes"]  # Each node's row there.


def make_skeleton(
    nodes: Table,
    key: str,
    links: Links,
    first: Sequence[str],
    drop: Sequence[str],
    notes: list[str],
) -> Skeleton:
    """The ids in `first` lead, in that order."""
    pa.default_memory_pool().release_unused()  # Arrow would keep the edges' text from NumPy.
    rows = distinct_rows(nodes, key, drop, notes)
    rows = rows[canonical_order(nodes.text(key).take(rows), first)]
    new_rows = np.full(len(nodes), ABSENT, np.int32)
    new_rows[rows] = np.arange(len(rows))
    ids = tuple(nodes.text(key).take(rows).to_pylist())
    adjacency = to_adjacency(links.renumbered(new_rows), ids, drop, notes)
    given = nodes.changed(columns={key: nodes.columns[key]})
    return Skeleton(nodes.take(rows), ids, adjacency, given, rows)


def read_matrix(
    features: Any,
    skeleton: Skeleton,
    reserved: Sequence[str],
    config: DataConfig,
    like: Graph | None,
    notes: list[str],
) -> tuple[Features, dict[str, Any]]:
    """data.features, and the fields of an Encoding for them. `reserved` are never among them."""
    given, rows, fields, by = skeleton.given, None, dict[str, Any](), "matched by id"
    if is_table(features):
        table = with_marks(read_table(features, "feature", config.encoding), config.decimal_mark)
        if like and like.encoding.matrix_marks and not config.decimal_mark:
            table = table.changed(marks=like.encoding.matrix_marks)
        expected = like.encoding.matrix_columns if like else ()
        content, names, rows = read_feature_table(table, given, reserved, expected, notes)
        name, fields = table.name, {"matrix_columns": tuple(names), "matrix_marks": table.marks}
        by += f": {listed(names)}" * bool(names)
    else:
        name, content = open_features(features)
    width = like.sources[0][0].width if like else 0
    if isinstance(content, Mapping):
        matrix = from_lists(name, content, skeleton.ids, width, notes)
    else:
        if rows is None:
            by = "in the node table's order" if given.has_order else "a row an id, counting up"
            rows = _rows_by_place(given, name, content.shape[0])
        if width and content.shape[1] != width:
            raise NcgtError(f"{name} has {content.shape[1]} columns; the model expects {width}.")
        if not np.array_equal(rows := rows[skeleton.given_rows], np.arange(content.shape[0])):
            content = content[rows]
        matrix = finite_features(name, content, skeleton.ids, config.drop, notes)
    notes.append(f"{counted(matrix.shape[1], 'feature')} from {name}, {by}.")
    return matrix, fields


def _rows_by_place(given: Table, name: str, count: int) -> Int[np.ndarray, " nodes"]:
    """Where no table lists the nodes, only ids that count the rows can tell whose each is."""
    if given.has_order and count != len(given):
        raise NcgtError(
            f"{name} has {counted(count, 'row')} for {counted(len(given), 'node')}. It needs one "
            "for each, in the order in which the nodes are listed."
        )
    if given.has_order:
        return np.arange(count)
    ids = as_integers(given.text(next(iter(given.columns))))
    if ids is not None and ids.min() == 0 and ids.max() < count:
        return ids
    if ids is not None and ids.min() == 1 and ids.max() == count:
        return ids - 1
    raise NcgtError(
        f"{name} has {counted(count, 'row')} but no ids, and no table lists all the nodes to "
        "give their order. List them in data.nodes, or give the features as a table with ids."
    )
