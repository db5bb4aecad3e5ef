"""Makes a Graph from a node table, edges and features. Every form of users' input ends here."""

import dataclasses
from typing import Any

import numpy as np
import pyarrow as pa
from jaxtyping import Int

from ncgt_jax.config.data import DataConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.encoding import NETWORKX_IDS, Encoding
from ncgt_jax.graph.features import structural
from ncgt_jax.graph.features.columns import encode_column, fit_columns
from ncgt_jax.graph.features.text import encode_text, fit_text
from ncgt_jax.graph.given_types import type_name
from ncgt_jax.graph.labelling import Labelling, read_labelling, with_decimal_points, without_values
from ncgt_jax.graph.leaks import leak_notes
from ncgt_jax.graph.matrices import join_features
from ncgt_jax.graph.record import SPLITS, UNLABELLED, Features, Graph
from ncgt_jax.graph.skeleton import Skeleton, make_skeleton
from ncgt_jax.graph.splits import NO_SPLIT, draw_split, drawing_of, split_rows
from ncgt_jax.graph.transforms import transform_features
from ncgt_jax.schema.id_column import with_index_as
from ncgt_jax.schema.labels import read_labels, read_masks, read_split
from ncgt_jax.schema.roles import assign_roles, mask_columns
from ncgt_jax.tables.ids import ABSENT, positions
from ncgt_jax.tables.table import Table, text_column
from ncgt_jax.wording import counted, examples


def build_graph(nodes: Table | None, edges: Any, features: Any, config: DataConfig) -> Graph:
    """Fits a new encoding. `edges` is a table, its path, or Links between rows of `nodes`."""
    skeleton = make_skeleton(nodes, edges, config)
    nodes, notes = skeleton.nodes, skeleton.notes  # The table as it was given can now be freed.
    roles = assign_roles(nodes, skeleton.id_column, config)
    reserved = [name for name in roles.reserved if name not in (roles.ids, *roles.texts)]
    matrix, names = (None, []) if features is None else skeleton.matrix(features, reserved)
    notes.extend([roles.account] if nodes.names_ids else [])
    columns = fit_columns(nodes, roles, config, notes)
    encoding = Encoding(
        transform=config.transform,
        text_encoding=config.encoding,
        id_column=roles.ids,
        id_type=type_name(nodes, roles.ids),
        label_column=roles.label,
        label_type=type_name(nodes, roles.label),
        label_separator=config.label_separator,
        unlabelled=list(config.unlabelled),
        split_column=roles.split,
        mask_columns=list(roles.masks),
        drawn_split=[] if roles.split or roles.masks else drawing_of(config),
        edge_columns=list(config.edge_columns),
        nodes_from_edges=config.nodes_from_edges,
        drop=list(config.drop),
        sorted_by_id=True,
        matrix_width=0 if matrix is None else matrix.shape[1],
        matrix_columns=names,
        columns=columns,
        text=fit_text(nodes, roles.texts, config.text_model, notes) if roles.texts else {},
        structural=matrix is None and not (columns or roles.texts),
    )
    labelling = read_labelling(nodes, roles, config, notes)
    if roles.split:
        parts = read_split(nodes, roles.split)
    elif roles.masks:
        parts = read_masks(nodes, roles.ids, roles.masks)
    else:
        parts = draw_split(labelling.groups, config, notes)
    pa.default_memory_pool().release_unused()
    graph = _graph(skeleton, encoding, matrix, labelling, parts)
    graph = dataclasses.replace(graph, notes=(*graph.notes, *leak_notes(graph)))
    return transform_features(graph, encoding.transform)


def build_like(
    like: Graph, nodes: Table | None, edges: Any, features: Any, config: DataConfig
) -> Graph:
    """Applies the encoding of `like`. Old nodes keep their label and split unless given one."""
    encoding = Encoding.of(like)
    nodes, config = _with_stored_names(nodes, config, encoding)
    skeleton = make_skeleton(nodes, edges, config, () if encoding.sorted_by_id else like.ids)
    nodes, notes = skeleton.nodes, skeleton.notes
    old_rows = positions(nodes.text(skeleton.id_column), text_column(like.ids))
    notes.append(f"{counted(int((old_rows == ABSENT).sum()), 'node')} not seen in training.")
    matrix = _matrix_like(like, skeleton, features, old_rows)
    labels = np.where(old_rows == ABSENT, UNLABELLED, like.labels[old_rows]).astype(np.int32)
    parts = np.where(old_rows == ABSENT, NO_SPLIT, _parts_of(like)[old_rows])
    if targets := like.targets:
        values = np.where((old_rows == ABSENT)[:, None], np.nan, targets.values[old_rows])
        targets = targets._replace(values=values)
    elif config.label_column:
        name = nodes.require(config.label_column, "data.label_column")
        given = with_decimal_points(without_values(nodes, name, config.unlabelled, notes), name)
        labels = read_labels(
            given if encoding.version > 1 else nodes, name, like.class_names, notes
        )
    if config.split_column:
        parts = read_split(nodes, nodes.require(config.split_column, "data.split_column"))
    elif encoding.mask_columns and (masks := mask_columns(nodes)):
        parts = read_masks(nodes, skeleton.id_column, masks)
    graph = _graph(skeleton, encoding, matrix, Labelling(like.class_names, labels, targets), parts)
    if graph.num_features != like.num_features:  # A text model can change under its name.
        raise NcgtError(
            f"There are {graph.num_features:,} features; the model expects {like.num_features:,}."
        )
    return transform_features(graph, encoding.transform)


def with_stored_ids(nodes: Table, encoding: Encoding) -> tuple[Table, str]:
    """And their column: empty, which means the default, if the user did not name training's."""
    nodes = with_index_as(nodes, encoding.id_column)
    if encoding.id_column in ("", "id", "1", NETWORKX_IDS) or not nodes.has_header:
        return nodes, nodes.find(encoding.id_column)
    return nodes, nodes.require(encoding.id_column, "the ids, as in training")


def _with_stored_names(
    nodes: Table | None, config: DataConfig, encoding: Encoding
) -> tuple[Table | None, DataConfig]:
    config = dataclasses.replace(
        config,
        unlabelled=config.unlabelled or tuple(encoding.unlabelled),
        edge_columns=config.edge_columns or tuple(encoding.edge_columns),
        nodes_from_edges=config.nodes_from_edges or encoding.nodes_from_edges,
        drop=(*config.drop, *encoding.drop),
    )
    if nodes is None:
        return nodes, config
    nodes, id_column = (
        (nodes, config.id_column) if config.id_column else with_stored_ids(nodes, encoding)
    )
    return nodes, dataclasses.replace(
        config,
        id_column=id_column,
        label_column=config.label_column or nodes.find(encoding.label_column),
        split_column=config.split_column or nodes.find(encoding.split_column),
    )


def _matrix_like(
    like: Graph, skeleton: Skeleton, features: Any, old_rows: Int[np.ndarray, " nodes"]
) -> Features | None:
    encoding = Encoding.of(like)
    if features is not None and not encoding.matrix_width:
        raise NcgtError("The model was trained without a feature matrix, so it cannot use one.")
    if not encoding.matrix_width:
        return None
    if features is not None:
        reserved = [encoding.label_column, encoding.split_column, *encoding.mask_columns]
        return skeleton.matrix(features, reserved, encoding)[0]
    if len(new := np.flatnonzero(old_rows == ABSENT)):
        raise NcgtError(
            f"The model's feature matrix has no rows for {counted(len(new), 'new node')} "
            f"({examples(skeleton.ids[row] for row in new)}). Give features for all the nodes."
        )
    if encoding.transform == "row_normalized" and encoding.matrix_width < like.num_features:
        raise NcgtError("The stored features are normalised across columns: give features again.")
    return like.features[old_rows][:, : encoding.matrix_width]


def _parts_of(graph: Graph) -> Int[np.ndarray, " nodes"]:
    parts = np.full(graph.num_nodes, NO_SPLIT, np.int8)
    for part, name in enumerate(SPLITS):
        parts[getattr(graph, name)] = part
    return parts


def _features(
    skeleton: Skeleton, encoding: Encoding, matrix: Features | None, raw: dict[str, np.ndarray]
) -> Features:
    """Also fills `raw` with the numeric columns as they were."""
    if encoding.structural:
        skeleton.notes.append(structural.NOTE)
        return structural.structural_features(skeleton.adjacency)
    encoding = dataclasses.replace(encoding, drop=list(skeleton.drop))
    columns = [
        encode_column(skeleton.nodes, skeleton.id_column, column, encoding, skeleton.notes, raw)
        for column in encoding.columns
    ]
    text = encode_text(skeleton.nodes, encoding.text) if encoding.text else None
    return join_features([part for part in (matrix, *columns, text) if part is not None])


def _graph(
    skeleton: Skeleton,
    encoding: Encoding,
    matrix: Features | None,
    labelling: Labelling,
    parts: Int[np.ndarray, " nodes"],
) -> Graph:
    """Before any transform."""
    is_unlabelled = labelling.groups == UNLABELLED
    if idle := int((is_unlabelled & (parts != NO_SPLIT)).sum()):
        skeleton.notes.append(f"Left {counted(idle, 'unlabelled node')} out of the split.")
    train, val, test = split_rows(np.where(is_unlabelled, NO_SPLIT, parts))
    columns: dict[str, np.ndarray] = {}
    return Graph(
        adjacency=skeleton.adjacency,
        features=_features(skeleton, encoding, matrix, columns),
        labels=labelling.labels,
        train=train,
        val=val,
        test=test,
        ids=skeleton.ids,
        class_names=labelling.classes,
        encoding=dataclasses.replace(encoding, transform="none").as_json(),
        notes=tuple(skeleton.notes),
        targets=labelling.targets,
        columns=columns,
    )
