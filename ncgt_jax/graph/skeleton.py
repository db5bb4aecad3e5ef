"""The nodes in their final order, the edges between them, and a feature matrix in that order."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from jaxtyping import Int

from ncgt_jax.config.data import DataConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.edges import to_adjacency
from ncgt_jax.graph.encoding import Encoding
from ncgt_jax.graph.features.by_id import read_feature_table
from ncgt_jax.graph.features.matrix import align_features, is_table, open_features
from ncgt_jax.graph.linking import link_tables
from ncgt_jax.graph.record import Features, Graph
from ncgt_jax.tables.ids import ABSENT, as_integers, canonical_order, distinct_rows
from ncgt_jax.tables.read import read_table
from ncgt_jax.tables.table import Table, text_column
from ncgt_jax.wording import counted, listed


@dataclasses.dataclass(frozen=True)
class Skeleton:
    nodes: Table
    id_column: str
    ids: tuple[str, ...]
    adjacency: sp.csr_array
    given: Table  # The ids alone, in the order in which they came.
    given_rows: Int[np.ndarray, " nodes"]  # Each node's row there.
    drop: tuple[str, ...]
    text_encoding: str
    notes: list[str]  # Each later step adds its own.

    def matrix(
        self, features: Any, reserved: Sequence[str], like: Encoding | None = None
    ) -> tuple[Features, list[str]]:
        """data.features, and their names if they have any. `reserved` are never among them."""
        rows, names, by = None, list[str](), "matched by id"
        if is_table(features):
            table = read_table(features, "feature", self.text_encoding)
            name, expected = table.name, like.matrix_columns if like else []
            content, names, rows = read_feature_table(
                table,
                self.given,
                self.id_column,
                reserved=reserved,
                expected=expected,
                notes=self.notes,
            )
        else:
            name, content = open_features(features)
        count = len(self.given) if isinstance(content, Mapping) else content.shape[0]
        if rows is None and not isinstance(content, Mapping):
            by = (
                "in the node table's order"
                if self.given.has_order
                else "a row for each id, counting up"
            )
            rows = None if self.given.has_order else self._rows_by_number(name, count)
        matrix = align_features(
            name,
            content,
            self.ids,
            rows=self.given_rows if rows is None else rows[self.given_rows],
            num_rows=len(self.given) if rows is None else count,
            width=like.matrix_width if like else 0,
            drop=self.drop,
            notes=self.notes,
        )
        named = f": {listed(names)}" if names else ""
        self.notes.append(f"{counted(matrix.shape[1], 'feature')} from {name}, {by}{named}.")
        return matrix, names

    def _rows_by_number(self, name: str, count: int) -> Int[np.ndarray, " nodes"]:
        """Where no table lists the nodes, only ids that count the rows can tell whose each is."""
        ids = as_integers(self.given.text(self.id_column))
        if ids is not None and ids.min() == 0 and ids.max() < count:
            return ids
        if ids is not None and ids.min() == 1 and ids.max() == count:
            return ids - 1
        raise NcgtError(
            f"{name} has {counted(count, 'row')} but no ids, and no table lists all the nodes to "
            "give their order. List them in data.nodes, or give the features as a table with ids."
        )


def make_skeleton(
    nodes: Table | None, edges: Any, config: DataConfig, published_order: Sequence[str] = ()
) -> Skeleton:
    notes = [] if nodes is None else list(nodes.notes)
    nodes, id_column, links = link_tables(nodes, edges, config, notes)
    pa.default_memory_pool().release_unused()  # Arrow would keep the edges' text from NumPy.
    rows = distinct_rows(nodes, id_column, config.drop, notes)
    rows = rows[canonical_order(nodes.text(id_column).take(rows), published_order)]
    new_rows = np.full(len(nodes), ABSENT, np.int32)
    new_rows[rows] = np.arange(len(rows))
    links = links.renumbered(new_rows)
    ids = tuple(nodes.text(id_column).take(rows).to_pylist())
    adjacency = to_adjacency(links, ids, config.drop, notes)
    del links
    ordered = nodes.take(rows)
    given = nodes.changed(columns={id_column: nodes.columns[id_column]})
    return Skeleton(
        ordered, id_column, ids, adjacency, given, rows, config.drop, config.encoding, notes
    )


def skeleton_of(graph: Graph, config: DataConfig, notes: list[str]) -> Skeleton:
    nodes, rows = Table("the data set", {"id": text_column(graph.ids)}), np.arange(graph.num_nodes)
    return Skeleton(
        nodes, "id", graph.ids, graph.adjacency, nodes, rows, config.drop, config.encoding, notes
    )
