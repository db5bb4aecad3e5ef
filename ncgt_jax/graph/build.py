"""Makes a Graph from a node table, edges and features. Every form of users' input ends here."""

import dataclasses
from typing import Any

import numpy as np

from ncgt_jax.config.data import DataConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.edges import Links
from ncgt_jax.graph.encoding import MATRIX, Encoding, Source
from ncgt_jax.graph.features import structural
from ncgt_jax.graph.features.columns import ColumnEncoder, Encoded
from ncgt_jax.graph.features.text import encode_text, fit_text
from ncgt_jax.graph.given_types import type_name
from ncgt_jax.graph.linking import keyed, link_tables, links_between
from ncgt_jax.graph.matrices import compact_features
from ncgt_jax.graph.record import UNLABELLED, Features, Graph, Targets
from ncgt_jax.graph.skeleton import Skeleton, make_skeleton, read_matrix
from ncgt_jax.graph.splits import with_split
from ncgt_jax.graph.transforms import transform_features
from ncgt_jax.schema.ends import Ends
from ncgt_jax.schema.file import read_schema
from ncgt_jax.schema.nodes import infer_nodes, later_nodes, open_nodes
from ncgt_jax.schema.record import (
    FEATURE,
    KEY,
    SPLIT,
    TARGET,
    TIME,
    WEIGHT,
    Column,
    Schema,
    TableSchema,
)
from ncgt_jax.schema.splits import read_split
from ncgt_jax.schema.targets import read_target
from ncgt_jax.storage import file_digests
from ncgt_jax.tables.forms.networks import NETWORKX_IDS
from ncgt_jax.tables.ids import ABSENT, positions
from ncgt_jax.tables.read import holds_nodes
from ncgt_jax.tables.table import Table, text_column
from ncgt_jax.wording import counted, examples


def build_graph(
    nodes: Any, edges: Any, features: Any, config: DataConfig, like: Graph | None = None
) -> Graph:
    """Infers a schema and fits an encoding, or else obeys those of `like`.

    `edges` is what a user gave, or Ends, or Links between the rows of `nodes`.
    """
    if features is not None and like and like.sources[0][0].type != "matrix":
        raise NcgtError("The model was trained without a feature matrix, so it cannot use one.")
    files, notes = file_digests(nodes, edges, features), list[str]()
    stated = like.schema if like else read_schema(config.schema)
    if dated := stated.nodes.named(TIME) + stated.edges.named(FEATURE):
        raise NcgtError(
            f"The schema is one of dated tables, by the role of {dated[0]!r}, and these are read "
            "without time. Remove that column from it, or see data.time_column."
        )
    skeleton, key, schema = _skeleton(nodes, edges, config, like, stated, notes)
    table = skeleton.nodes
    if like:
        table, own = later_nodes(table, key, config, stated.nodes, notes)
    else:
        # What is to be included may be among the further features.
        included = [name for name in config.include_columns if features is None or table.find(name)]
        of_table = dataclasses.replace(config, include_columns=tuple(included))
        own = infer_nodes(table, key, of_table, stated.nodes, notes)
        notes += (
            [f"Columns of {table.name.replace('The ', 'the ', 1)}:", *own.lines()]
            if len(own.columns) > 1
            else []
        )
    encoded, fields = _encoded(skeleton._replace(nodes=table), own, features, config, like, notes)
    encoding = Encoding(
        tuple(each.source for each in encoded),
        sorted_by_id=like.encoding.sorted_by_id if like else True,
        id_type=type_name(table, key),
        label_type=type_name(table, own.first(TARGET)),
        settings=config.changed(),
        files=files,
        **fields,
    )
    nothing = np.zeros(0, np.int32)
    graph = Graph(
        adjacency=skeleton.adjacency,
        features=compact_features(*(each.features for each in encoded)),
        train=nothing,
        val=nothing,
        test=nothing,
        ids=skeleton.ids,
        schema=dataclasses.replace(schema, nodes=own),
        encoding=encoding,
        columns={each.source.name: each.raw for each in encoded if each.raw is not None},
        **labelling_of(table, key, own, like, notes),
        notes=tuple(notes),
    )
    splits = {name: own.columns[name] for name in own.named(SPLIT)}
    graph = with_split(graph, read_split(table, key, splits) if splits else None)
    return transform_features(graph, like.encoding.transform if like else config.transform)


def key_name(nodes: Table, config: DataConfig, stated: TableSchema) -> str:
    """As the settings or the schema have it. Empty if it is to be found."""
    name = stated.first(KEY)
    is_made_up = name in ("id", "1", NETWORKX_IDS) or not nodes.has_header
    return config.id_column or (nodes.find(name) if is_made_up else name)


def _skeleton(
    nodes: Any, edges: Any, config: DataConfig, like: Graph | None, stated: Schema, notes: list[str]
) -> tuple[Skeleton, str, Schema]:
    """With the column of ids, and the edges' part of the schema."""
    table, key, known = None, "", text_column(like.ids if like else ())
    if (nodes := edges if nodes is None and holds_nodes(edges) else nodes) is not None:
        table = open_nodes(nodes, config, stated.nodes)
        key = key_name(table, config, stated.nodes)
        notes.extend(table.notes)
    if table is not None and isinstance(edges, Links | Ends):
        table, key = keyed(table, key, known)
    else:
        table, key, edges = link_tables(table, key, edges, known, stated, config, notes)
    if isinstance(edges, Ends):
        schema = Schema(edges=edges.schema, kind=edges.kind)
        edges = links_between(edges, table, key, config.drop, notes)
    else:
        schema = Schema(
            edges=TableSchema({} if edges.weights is None else {WEIGHT: Column(WEIGHT)})
        )
    first = like.ids if like and not like.encoding.sorted_by_id else ()
    return make_skeleton(table, key, edges, first, config.drop, notes), key, schema


def _encoded(
    skeleton: Skeleton,
    schema: TableSchema,
    features: Any,
    config: DataConfig,
    like: Graph | None,
    notes: list[str],
) -> tuple[list[Encoded], dict[str, Any]]:
    """The matrix, the columns and the text, with the fields of an Encoding for the matrix."""
    fitted = {source.name: source for source, _ in like.sources} if like else {}
    found, fields, nodes = [], dict[str, Any](), skeleton.nodes
    if features is not None:
        stored = like.schema.nodes if like else schema
        reserved = stored.named(TARGET) + stored.named(SPLIT)
        matrix, fields = read_matrix(features, skeleton, reserved, config, like, notes)
        found.append(Encoded(Source(MATRIX, "matrix", matrix.shape[1]), matrix))
    elif like and MATRIX in fitted:
        found.append(Encoded(fitted[MATRIX], _old_matrix(like, skeleton.ids)))
    encoder = ColumnEncoder(nodes, schema.first(KEY), config.drop, notes)
    texts = [name for name in schema.named(FEATURE) if schema.columns[name].type == "text"]
    names = [name for name in fitted or schema.named(FEATURE) if name in schema.named(FEATURE)]
    found += [encoder.encode(n, schema.columns[n], fitted.get(n)) for n in names if n not in texts]
    if texts:
        text = (
            like.sources[-1][0].text if like else fit_text(nodes, texts, config.text_model, notes)
        )
        vectors = encode_text(nodes, text)
        source = Source(", ".join(text["columns"]), "text", vectors.shape[1], text=text)
        found.append(Encoded(source, vectors))
    elif config.text_model:
        raise NcgtError("data.text_model has no text to embed: set data.text_columns.")
    if not found:
        notes.append(structural.NOTE)
        found.append(Encoded(structural.SOURCE, structural.structural_features(skeleton.adjacency)))
    return found, fields


def _old_matrix(like: Graph, ids: tuple[str, ...]) -> Features:
    old_rows, width = positions(text_column(ids), text_column(like.ids)), like.sources[0][0].width
    if len(new := np.flatnonzero(old_rows == ABSENT)):
        raise NcgtError(
            f"The model's feature matrix has no rows for {counted(len(new), 'new node')} "
            f"({examples(ids[row] for row in new)}). Give features for all the nodes."
        )
    if like.encoding.transform == "row_normalized" and width < like.num_features:
        raise NcgtError("The stored features are normalised across columns: give features again.")
    return like.features[old_rows][:, :width]


def labelling_of(
    table: Table, key: str, schema: TableSchema, like: Graph | None, notes: list[str]
) -> dict[str, Any]:
    """Fields of a Graph. A later table's classes and labels are those of training."""
    names = (like.targets.names if like.targets else like.class_names) if like else ()
    labels: Any = np.full(len(table), UNLABELLED, np.int32)
    targets = like and like.targets
    if not (columns := {name: schema.columns[name] for name in schema.named(TARGET)}):
        targets = targets and targets._replace(values=np.full((len(table), len(names)), np.nan))
    elif (read := read_target(table, key, columns, names, notes)).values is None:
        names, labels, targets = read.names, read.codes, None
    else:
        is_number = schema.columns[schema.first(TARGET)].type == "number"
        targets = Targets("numbers" if is_number else "label_sets", read.names, read.values)
    return {"labels": labels, "class_names": () if targets else names, "targets": targets}
