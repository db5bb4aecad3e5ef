"""A later graph: the training graph with some parts replaced, or a few nodes to be added to it."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from ncgt_jax.config.data import DataConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.build import build_graph, key_name
from ncgt_jax.graph.edges import Links, to_adjacency
from ncgt_jax.graph.features.matrix import is_table, open_features
from ncgt_jax.graph.linking import keyed, links_between
from ncgt_jax.graph.record import Graph
from ncgt_jax.graph.related import require_weights
from ncgt_jax.schema.ends import Ends, read_edges
from ncgt_jax.schema.nodes import open_nodes
from ncgt_jax.schema.record import KEY
from ncgt_jax.tables.ids import ABSENT, positions
from ncgt_jax.tables.table import Table, text_column
from ncgt_jax.wording import counted, examples

_KEPT_SETTINGS = "encoding", "drop", "nodes_from_edges", "link_kind"
_NO_LINKS = Links("no edges", np.zeros(0, np.int32), np.zeros(0, np.int32))


class Added(NamedTuple):
    nodes: Graph  # Without edges, and encoded as the graph's nodes were.
    given_ids: list[str]  # In the order of the table.
    ids: list[str]  # Those of `nodes`, then the graph's nodes that the edges name.
    adjacency: sp.csr_array  # Among `ids`.


def later_config(like: Graph, **settings: Any) -> DataConfig:
    """These settings, and those of training that the schema does not stand for."""
    kept = {name: getattr(like.encoding.config, name) for name in _KEPT_SETTINGS}
    config = DataConfig(**kept | settings)
    return dataclasses.replace(config, drop=tuple(dict.fromkeys(kept["drop"] + config.drop)))


def load_changed_graph(
    like: Graph, *, nodes: Any = None, edges: Any = None, features: Any = None, **settings: Any
) -> Graph:
    """`like` with the given parts replaced whole. Each is a path, or a value in memory."""
    config, has_columns = later_config(like, **settings), bool(like.schema.nodes.named("feature"))
    if nodes is None and features is None and not like.encoding.structural:
        if edges is None:
            return like
        return with_edges(like, _read(edges, like, like.ids, config), config)
    if nodes is None:
        if (has_matrix := like.sources[0][0].type == "matrix") and has_columns:
            raise NcgtError("The model also reads columns of the node table: give the nodes too.")
        # The rows of a matrix follow the user's table, whose order was lost in sorting by id.
        has_ids = features is None or not has_matrix or is_table(features)
        if like.encoding.sorted_by_id and not (
            has_ids or isinstance(open_features(features)[1], Mapping)
        ):
            raise NcgtError(
                "Give the nodes as well, to say which node each row of features is for."
            )
        nodes = _id_table(like, like.ids)
        config = dataclasses.replace(config, nodes_from_edges=len(like.schema.nodes.columns) == 1)
    nodes = open_nodes(nodes, config, like.schema.nodes)
    return build_graph(
        nodes, _old_links(like, nodes, config) if edges is None else edges, features, config, like
    )


def with_edges(like: Graph, ends: Ends, config: DataConfig) -> Graph:
    """The same nodes, with the same features."""
    notes, nodes = list[str](), _id_table(like, like.ids)
    links = links_between(ends, nodes, next(iter(nodes.columns)), config.drop, notes)
    return like.changed(
        adjacency=to_adjacency(links, like.ids, config.drop, notes),
        schema=dataclasses.replace(like.schema, edges=ends.schema),
        encoding=like.encoding._replace(settings=config.changed()),
        notes=tuple(notes),
    )


def read_added(graph: Graph, nodes: Any, edges: Any, features: Any, config: DataConfig) -> Added:
    """It takes no pass over the graph."""
    some = *graph.ids[:50], *graph.ids[-50:]
    table = open_nodes(nodes, config, graph.schema.nodes)
    table, key = keyed(table, key_name(table, config, graph.schema.nodes), text_column(some))
    given_ids = table.text(key).to_pylist()
    rows = np.unique([0, *(graph.rows_by_id.get(name, 0) for name in given_ids)])
    like = graph.changed(features=graph.features[rows], ids=tuple(graph.ids[row] for row in rows))
    encoded = build_graph(
        table, _NO_LINKS, features, dataclasses.replace(config, id_column=key), like
    )
    ids, links = list(encoded.ids), _NO_LINKS
    if edges is not None:
        ends = _read(edges, graph, (*ids, *some), config)
        ids += sorted((set(ends.mentioned().to_pylist()) & graph.rows_by_id.keys()) - set(ids))
        known = Table("the new nodes or the model's graph", {key: text_column(ids)})
        links = links_between(ends, known, key, config.drop, [])
        require_weights(graph, ends.weights is not None or not len(links.sources))
    return Added(encoded, given_ids, ids, to_adjacency(links, ids, config.drop, []))


def _read(edges: Any, like: Graph, ids: tuple[str, ...], config: DataConfig) -> Ends:
    ends = read_edges(edges, text_column(ids), like.schema, config, [])
    return ends.with_prefixes([ends.schema.columns[name].prefix for name in ends.names])


def _id_table(like: Graph, ids: tuple[str, ...]) -> Table:
    columns = {like.schema.nodes.first(KEY) or "id": text_column(ids)}
    return Table("the trained graph", columns, has_order=not like.encoding.sorted_by_id)


def _old_links(like: Graph, nodes: Table, config: DataConfig) -> Links:
    known = text_column(like.ids)
    nodes, key = keyed(nodes, key_name(nodes, config, like.schema.nodes), known)
    if len(new := (ids := nodes.text(key)).filter(positions(ids, known) == ABSENT)):
        raise NcgtError(
            f"{nodes.name} has {counted(len(new), 'new node')} ({examples(new)}), whose edges the "
            "model does not know. Give the whole edge table too, even if they have none."
        )
    old = like.adjacency.tocoo()
    links = Links("the trained graph", old.row, old.col, old.data.astype(np.float64))
    return links.renumbered(positions(known, ids))
