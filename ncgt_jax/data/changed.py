"""Reads a changed graph in the way that a trained model's graph was read."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from ncgt_jax.config.data import DataConfig
from ncgt_jax.data.build import build_like, stored_id_column
from ncgt_jax.data.encoding import Encoding
from ncgt_jax.data.features.matrix import open_features
from ncgt_jax.data.features.structural import structural_features
from ncgt_jax.data.links import Links, to_adjacency
from ncgt_jax.data.tables.edges import read_links
from ncgt_jax.data.tables.ids import choose_id_column, positions, text_column
from ncgt_jax.data.tables.table import Table, read_table
from ncgt_jax.data.transforms import TRANSFORMS
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph import Graph


def load_changed_graph(
    like: Graph, *, nodes: Any = None, edges: Any = None, features: Any = None
) -> Graph:
    """`like` with the given parts replaced whole, and encoded as it was, without refitting.

    Each part is a path or a value in memory: a data frame for `nodes`, a data frame or pairs of
    ids for `edges`, and a matrix or lists of feature numbers by id for `features`.
    """
    if nodes is None and features is None:
        return like if edges is None else _with_edges(like, edges)
    if nodes is None:
        _check_features_suffice(like, features)
    table = _id_table(like) if nodes is None else read_table(nodes, "node")
    if edges is not None:
        return build_like(like, table, edges, features, DataConfig())
    graph = build_like(like, table, _old_links(like, table), features, DataConfig())
    note = "No edges were given, so the old ones are kept and new nodes have none."
    return dataclasses.replace(graph, notes=(*graph.notes, note))


def _id_table(like: Graph) -> Table:
    return Table("the trained graph", {Encoding.of(like).id_column or "id": text_column(like.ids)})


def _with_edges(like: Graph, edges: Any) -> Graph:
    encoding, nodes, notes = Encoding.of(like), _id_table(like), list[str]()
    id_column = next(iter(nodes.columns))
    links = read_links(edges, nodes, id_column, encoding.edge_columns, encoding.drop, notes)
    adjacency = to_adjacency(links, like.ids, encoding.drop, notes)
    features = like.features
    if encoding.structural:
        features = TRANSFORMS[encoding.transform](structural_features(adjacency))
    return dataclasses.replace(like, adjacency=adjacency, features=features, notes=tuple(notes))


def _check_features_suffice(like: Graph, features: Any) -> None:
    encoding = Encoding.of(like)
    if not encoding.matrix_width:
        return  # build_like says that features are of no use.
    if encoding.columns or encoding.text:
        raise NcgtError("The model also reads columns of the node table: give the nodes as well.")
    # The rows of a matrix follow the user's table, whose order was lost in sorting by id.
    if encoding.sorted_by_id and not isinstance(open_features(features)[1], Mapping):
        raise NcgtError("Give the nodes as well, to say which node each row of features is for.")


def _old_links(like: Graph, nodes: Table) -> Links:
    id_column = choose_id_column(nodes, stored_id_column(Encoding.of(like), nodes))
    old = like.adjacency.tocoo()
    links = Links("the trained graph", old.row, old.col, old.data.astype(np.float64))
    return links.renumbered(positions(text_column(like.ids), nodes.text(id_column)))
