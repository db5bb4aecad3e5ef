"""Reads data.source. Modules that need pyarrow are imported only on the way to using it."""

from pathlib import Path

import numpy as np

from ncgt_jax.config.data import DataConfig
from ncgt_jax.datasets.named import NAMED
from ncgt_jax.datasets.published import is_published, read_published
from ncgt_jax.errors import NcgtError, did_you_mean
from ncgt_jax.graph.encoding import Encoding
from ncgt_jax.graph.features import structural
from ncgt_jax.graph.matrices import compact_features
from ncgt_jax.graph.record import Graph
from ncgt_jax.graph.splits import require_first_split, with_split
from ncgt_jax.graph.transforms import transform_features
from ncgt_jax.storage import file_digests

ARXIV = "ogbn-arxiv"
_FOR_ANY_SOURCE = (
    *("source", "transform", "features", "text_model", "encoding", "decimal_mark", "drop"),
    *("split_index", "split_seed", "val_fraction", "test_fraction", "link_kind"),
)


def load_source(config: DataConfig) -> Graph:
    for name in config.changed().keys() - set(_FOR_ANY_SOURCE):
        raise NcgtError(
            f"data.{name} is for tables, but data.source is {config.source!r}. "
            "To use tables, clear it: --config.data.source=''"
        )
    if config.text_model and (config.source != ARXIV or config.features):
        raise NcgtError(
            f"data.text_model needs data.text_columns, or {ARXIV} without data.features."
        )
    graph = _with_features(_from_source(config), config)
    files = file_digests(config.source, config.features)
    graph = graph.changed(encoding=graph.encoding._replace(settings=config.changed(), files=files))
    return transform_features(graph if len(graph.train) else with_split(graph), config.transform)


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
    notes = list(graph.notes)
    if config.features:
        from ncgt_jax.graph.skeleton import Skeleton, read_matrix
        from ncgt_jax.tables.table import Table, text_column

        nodes = Table("the data set", {"id": text_column(graph.ids)})
        skeleton = Skeleton(nodes, graph.ids, graph.adjacency, nodes, np.arange(graph.num_nodes))
        matrix, _ = read_matrix(config.features, skeleton, ["label", "split"], config, None, notes)
        return graph.changed(features=compact_features(matrix), notes=tuple(notes))
    if graph.num_features:
        return graph
    return graph.changed(
        features=structural.structural_features(graph.adjacency),
        encoding=Encoding((structural.SOURCE,)),
        notes=(*notes, structural.NOTE),
    )
