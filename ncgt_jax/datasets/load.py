"""From settings to a Graph. Modules that need pyarrow are imported only on the way to using it."""

import dataclasses
from pathlib import Path

from ncgt_jax.config.data import DataConfig
from ncgt_jax.datasets.formats.parts import require_first_split
from ncgt_jax.datasets.named import NAMED
from ncgt_jax.datasets.published import is_published, read_published
from ncgt_jax.errors import NcgtError, did_you_mean
from ncgt_jax.graph.encoding import Encoding
from ncgt_jax.graph.features import structural
from ncgt_jax.graph.features.matrix import align_features, is_table, open_features
from ncgt_jax.graph.matrices import compact_features
from ncgt_jax.graph.record import Features, Graph
from ncgt_jax.graph.splits import draw_split, drawing_of, split_rows
from ncgt_jax.graph.transforms import transform_features

ARXIV = "ogbn-arxiv"
_LINK_FILES = "target_nodes", "val_pairs", "test_pairs"
TABLE_SETTINGS = (
    "nodes",
    "edges",
    "id_column",
    "label_column",
    "label_columns",
    "label_separator",
    "split_column",
    "text_columns",
    "categorical_columns",
    "include_columns",
    "exclude_columns",
    "edge_columns",
    "unlabelled",
    "nodes_from_edges",
    *_LINK_FILES,
)


def load_graph(config: DataConfig) -> Graph:
    """Reads the graph that the settings describe."""
    if not isinstance(config, DataConfig):
        raise NcgtError("load_graph takes a config's data section: load_graph(config.data).")
    if not config.source:
        return _from_tables(config)
    _refuse_idle_settings(config)
    graph = _with_split(_with_features(_from_source(config), config), config)
    return transform_features(graph, config.transform)


def _from_tables(config: DataConfig) -> Graph:
    if not config.edges:
        raise NcgtError("Set data.edges, with data.nodes if there is a node table, or data.source.")
    require_first_split(config.split_index, config.nodes or config.edges)
    if config.link_kind:
        from ncgt_jax.links.reading import Given, read_link_graph

        files = (getattr(config, name) or None for name in Given._fields)
        return read_link_graph(Given(*files), config)
    for name in filter(lambda name: getattr(config, name), _LINK_FILES):
        raise NcgtError(f"data.{name} is for predicting links. Use configs/links.py.")
    from ncgt_jax.graph.build import build_graph
    from ncgt_jax.tables.read import read_nodes

    features, nodes = config.features or None, config.nodes or None
    return build_graph(
        read_nodes(nodes, config.edges, config.encoding), config.edges, features, config
    )


def _refuse_idle_settings(config: DataConfig) -> None:
    for name in TABLE_SETTINGS:
        if getattr(config, name):
            raise NcgtError(
                f"data.{name} is for tables, but data.source is {config.source!r}. "
                "To use tables, clear it: --config.data.source=''"
            )
    if config.text_model and (config.source != ARXIV or config.features):
        raise NcgtError(
            f"data.text_model needs data.text_columns, or {ARXIV} without data.features."
        )


def _from_source(config: DataConfig) -> Graph:
    if config.source in NAMED:
        require_first_split(config.split_index, config.source)
        return NAMED[config.source]()
    if config.source == ARXIV:
        from ncgt_jax.datasets.arxiv import load_arxiv

        return load_arxiv(config)
    if is_published(path := Path(config.source).expanduser()):
        return read_published(path, config)
    names = [*NAMED, ARXIV]
    raise NcgtError(
        f"data.source {config.source!r} is no file or folder, nor one of {', '.join(names)}."
        + did_you_mean(config.source, names)
    )


def _with_features(graph: Graph, config: DataConfig) -> Graph:
    """Replaces the source's features if asked to, or makes some if it has none."""
    features, notes = graph.features, list(graph.notes)
    if config.features:
        features = compact_features(_given_features(graph, config, notes))
    encoding = Encoding.of(dataclasses.replace(graph, features=features))
    if not features.shape[1]:
        features = structural.structural_features(graph.adjacency)
        encoding = Encoding(structural=True)
        notes.append(structural.NOTE)
    stored = dataclasses.replace(encoding, drop=list(config.drop)).as_json()
    return dataclasses.replace(graph, features=features, encoding=stored, notes=tuple(notes))


def _given_features(graph: Graph, config: DataConfig, notes: list[str]) -> Features:
    if is_table(config.features):
        from ncgt_jax.graph.skeleton import skeleton_of

        return skeleton_of(graph, config, notes).matrix(config.features, ["label", "split"])[0]
    name, content = open_features(config.features)
    matrix = align_features(name, content, graph.ids, drop=config.drop, notes=notes)
    notes.append(f"The features are those of {name}.")
    return matrix


def _with_split(graph: Graph, config: DataConfig) -> Graph:
    if len(graph.train):
        return graph
    notes = list(graph.notes)
    train, val, test = split_rows(draw_split(graph.labels, config, notes))
    encoding = {**graph.encoding, "drawn_split": drawing_of(config)}
    return dataclasses.replace(
        graph, train=train, val=val, test=test, notes=tuple(notes), encoding=encoding
    )
