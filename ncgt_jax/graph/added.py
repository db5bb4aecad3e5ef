"""Reads a few nodes and edges that are to be added to a graph, without a pass over that graph."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from ncgt_jax.config.data import DataConfig
from ncgt_jax.graph.build import build_like, with_stored_ids
from ncgt_jax.graph.edges import Links, to_adjacency
from ncgt_jax.graph.encoding import Encoding
from ncgt_jax.graph.linking import read_links
from ncgt_jax.graph.record import Graph
from ncgt_jax.schema.id_column import choose_id_column
from ncgt_jax.tables.read import open_table, read_table
from ncgt_jax.tables.table import Table, text_column


class Added(NamedTuple):
    nodes: Graph  # Without edges, and encoded as the graph's nodes were.
    given_ids: list[str]  # In the order of the table.
    ids: list[str]  # Those of `nodes`, then the graph's nodes that the edges name.
    adjacency: sp.csr_array  # Among `ids`.
    notes: list[str]


def read_added(graph: Graph, nodes: Any, edges: Any, features: Any) -> Added:
    encoding, nothing = Encoding.of(graph), np.zeros(0, np.int32)
    config = DataConfig(encoding=encoding.text_encoding)
    table, id_column = with_stored_ids(read_table(nodes, "node", config.encoding), encoding)
    id_column = choose_id_column(table, id_column)
    given_ids, no_links = table.text(id_column).to_pylist(), Links("no edges", nothing, nothing)
    encoded = build_like(_excerpt_like(graph, given_ids), table, no_links, features, config)
    ids, notes, links = list(encoded.ids), list(encoded.notes), no_links
    if edges is not None:
        names = () if isinstance(edges, np.ndarray | list | tuple) else encoding.edge_columns
        edges = open_table(edges, "edge", config.encoding)
        ids += sorted((_cells(edges) & graph.rows_by_id.keys()) - set(ids))
        ends = Table("the new nodes or the model's graph", {id_column: text_column(ids)})
        links = read_links(edges, ends, id_column, names, encoding.drop, notes)
    return Added(encoded, given_ids, ids, to_adjacency(links, ids, encoding.drop, notes), notes)


def _excerpt_like(graph: Graph, ids: list[str]) -> Graph:
    """All that `build_like` needs: the encoding, and the features of the nodes that it has."""
    rows = np.unique([0, *(graph.rows_by_id.get(name, 0) for name in ids)])
    nothing = np.zeros(0, np.int32)
    return dataclasses.replace(
        graph,
        adjacency=sp.csr_array((len(rows), len(rows)), dtype=np.float32),
        features=graph.features[rows],
        labels=graph.labels[rows],
        targets=graph.targets and graph.targets._replace(values=graph.targets.values[rows]),
        ids=tuple(graph.ids[row] for row in rows),
        train=nothing,
        val=nothing,
        test=nothing,
    )


def _cells(table: Table) -> set[str]:
    """Whatever could be an id, as the columns of ids are not known yet."""
    plain = filter(table.is_plain, table.columns)
    return {cell for name in plain for cell in table.text(name).to_pylist()}
