"""Recognises the published form that a path holds, and reads it."""

import collections
import dataclasses
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ncgt_jax.config.data import DataConfig
from ncgt_jax.datasets.formats import geom_gcn, linqs, npz, planetoid
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.features.matrix import finite_features
from ncgt_jax.graph.matrices import compact_features
from ncgt_jax.graph.record import Graph
from ncgt_jax.graph.splits import require_first_split
from ncgt_jax.tables.files import reading
from ncgt_jax.wording import counted, examples

Reader = Callable[[Path, DataConfig], Graph]


def is_published(path: Path) -> bool:
    return path.exists() or Path(f"{path}.allx").exists()


def read_published(path: Path, config: DataConfig) -> Graph:
    form, read, place = _recognise(path) or _only_set_in(path)
    if read not in (_ogb, _geom_gcn, _npz):
        require_first_split(config.split_index, path)
    with reading(path, form):
        graph = read(place, config)
        _check(graph)
    if config.features:  # Its own are about to be replaced.
        return graph
    notes = list(graph.notes)
    features = finite_features(str(path), graph.features, graph.ids, config.drop, notes)
    return dataclasses.replace(graph, features=compact_features(features), notes=tuple(notes))


def _recognise(path: Path) -> tuple[str, Reader, Path] | None:
    """The form's name, its reader, and the path that the reader takes."""
    if (path / "raw/edge.csv.gz").exists():
        return "an OGB data set", _ogb, path
    if (path / geom_gcn.NODES_FILE).exists():
        return "a Geom-GCN data set", _geom_gcn, path
    if (path / "node").is_file() and (path / "link").is_file():
        return "Graph-Bert's node and link files", _node_and_link, path
    if path.is_dir():
        return None
    if stem := re.match(r"ind\.[^.]+(\.[\d.]+(?=\.|$))?", path.name):
        return "a Planetoid data set", _planetoid, path.with_name(stem[0])
    if path.suffix in (".content", ".cites"):
        return "a LINQS data set", _linqs_files, path.with_suffix(".content")
    if path.name.endswith((".tgz", ".tar.gz", ".tar")):
        return "a LINQS archive", _linqs_archive, path
    if path.suffix == ".npz":
        return "a gnn-benchmark or heterophilous-graphs file", _npz, path
    return None


def _only_set_in(path: Path) -> tuple[str, Reader, Path]:
    files = sorted(path.iterdir()) if path.is_dir() else []
    sets = list(dict.fromkeys(filter(None, map(_recognise, files))))
    if len(sets) == 1:
        return sets[0]
    if sets:
        names = examples((place.name for _, _, place in sets), 10)
        raise NcgtError(f"{path} holds several data sets. Add one of {names} to data.source.")
    raise NcgtError(
        f"data.source {path} is in none of the published forms: LINQS, Graph-Bert, Planetoid, "
        ".npz, Geom-GCN or OGB. For tables, set data.nodes and data.edges instead."
    )


def _check(graph: Graph) -> None:
    if repeated := [name for name, count in collections.Counter(graph.ids).items() if count > 1]:
        raise ValueError(f"it repeats {counted(len(repeated), 'id')}: {examples(repeated)}")
    if graph.adjacency.shape != (len(graph.ids),) * 2:
        raise ValueError(f"it has {len(graph.ids)} ids and an adjacency {graph.adjacency.shape}")
    if bad := int((~np.isfinite(graph.adjacency.data) | (graph.adjacency.data < 0)).sum()):
        raise ValueError(f"it has {counted(bad, 'edge')} with a negative or infinite weight")
    if graph.labels.max() >= len(graph.class_names):
        raise ValueError("it has more classes than class names")
    rows = np.concatenate([graph.train, graph.val, graph.test])
    if len(np.unique(rows)) < len(rows) or (rows < 0).any():
        raise ValueError("its train, validation and test nodes overlap")


def _ogb(folder: Path, config: DataConfig) -> Graph:
    from ncgt_jax.datasets.formats.ogb import read_ogb  # The only form that needs pyarrow.

    return read_ogb(folder, config.split_index, with_features=not config.features)


def _geom_gcn(folder: Path, config: DataConfig) -> Graph:
    return geom_gcn.read_geom_gcn(folder, config.split_index)


def _npz(path: Path, config: DataConfig) -> Graph:
    return npz.read_npz(path, config.split_index)


def _planetoid(stem: Path, config: DataConfig) -> Graph:
    return planetoid.read_planetoid(stem)


def _node_and_link(folder: Path, config: DataConfig) -> Graph:
    return linqs.parse_linqs((folder / "node").read_bytes(), (folder / "link").read_bytes())


def _linqs_files(path: Path, config: DataConfig) -> Graph:
    return linqs.parse_linqs(path.read_bytes(), path.with_suffix(".cites").read_bytes())


def _linqs_archive(path: Path, config: DataConfig) -> Graph:
    return linqs.parse_linqs(*linqs.archive_members(path))
