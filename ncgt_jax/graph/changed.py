"""Reads a changed graph in the way that a trained model's graph was read."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from ncgt_jax.config.data import DataConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.build import build_like, with_stored_ids
from ncgt_jax.graph.edges import Links, to_adjacency
from ncgt_jax.graph.encoding import Encoding
from ncgt_jax.graph.features.matrix import is_table, open_features
from ncgt_jax.graph.features.structural import structural_features
from ncgt_jax.graph.linking import read_links
from ncgt_jax.graph.record import Graph
from ncgt_jax.graph.transforms import TRANSFORMS
from ncgt_jax.schema.id_column import choose_id_column
from ncgt_jax.tables.ids import positions
from ncgt_jax.tables.read import read_table
from ncgt_jax.tables.table import Table, text_column


def load_changed_graph(
    like: Graph, *, nodes: Any = None, edges: Any = None, features: Any = None, encoding: str = ""
) -> Graph:
    """`like` with the given parts replaced whole, and encoded as it was, without refitting.

    Each part is a path or a value in memory: a data frame for `nodes`, a data frame or pairs of
    ids for `edges`, and a matrix or lists of feature numbers by id for `features`.
    `encoding` is that of text files, by default as in training.
    """
    stored = Encoding.of(like)
    config = DataConfig(encoding=encoding or stored.text_encoding)
    if nodes is None and features is None:
        return like if edges is None else _with_edges(like, edges, config.encoding)
    if nodes is None:
        _check_features_suffice(like, features)
    table = _id_table(like) if nodes is None else read_table(nodes, "node", config.encoding)
    if edges is not None:
        return build_like(like, table, edges, features, config)
    graph = build_like(like, table, _old_links(like, table), features, config)
    note = "No edges were given, so the old ones are kept and new nodes have none."
    return dataclasses.replace(graph, notes=(*graph.notes, note))


def _id_table(like: Graph) -> Table:
    encoding = Encoding.of(like)
    columns = {encoding.id_column or "id": text_column(like.ids)}
    return Table("the trained graph", columns, has_order=not encoding.sorted_by_id)


def _with_edges(like: Graph, edges: Any, text_encoding: str) -> Graph:
    encoding, nodes, notes = Encoding.of(like), _id_table(like), list[str]()
    id_column = next(iter(nodes.columns))
    links = read_links(
        edges, nodes, id_column, encoding.edge_columns, encoding.drop, notes, text_encoding
    )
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
    has_ids = is_table(features) or isinstance(open_features(features)[1], Mapping)
    if encoding.sorted_by_id and not has_ids:
        raise NcgtError("Give the nodes as well, to say which node each row of features is for.")


def _old_links(like: Graph, nodes: Table) -> Links:
    nodes, id_column = with_stored_ids(nodes, Encoding.of(like))
    id_column = choose_id_column(nodes, id_column)
    old = like.adjacency.tocoo()
    links = Links("the trained graph", old.row, old.col, old.data.astype(np.float64))
    return links.renumbered(positions(text_column(like.ids), nodes.text(id_column)))
