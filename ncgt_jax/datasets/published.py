"""Recognises the published form that a path holds, and reads it."""

import collections
import dataclasses
import re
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

_OGB, _GEOM_GCN, _PLANETOID = "an OGB data set", "a Geom-GCN data set", "a Planetoid data set"
_NPZ = "a gnn-benchmark or heterophilous-graphs file"


def is_published(path: Path) -> bool:
    return path.exists() or Path(f"{path}.allx").exists()


def read_published(path: Path, config: DataConfig) -> Graph:
    form, place = _recognise(path) or _only_set_in(path)
    with reading(path, form):
        graph = _read(form, place, config)
        _check(graph)
    if config.features:  # Its own are about to be replaced.
        return graph
    notes = list(graph.notes)
    features = finite_features(str(path), graph.features, graph.ids, config.drop, notes)
    return dataclasses.replace(graph, features=compact_features(features), notes=tuple(notes))


def _read(form: str, path: Path, config: DataConfig) -> Graph:
    if form == _OGB:
        from ncgt_jax.datasets.formats.ogb import read_ogb  # The only form that needs pyarrow.

        return read_ogb(path, config.split_index, with_features=not config.features)
    if form == _GEOM_GCN:
        return geom_gcn.read_geom_gcn(path, config.split_index)
    if form == _NPZ:
        return npz.read_npz(path, config.split_index)
    require_first_split(config.split_index, path)
    return planetoid.read_planetoid(path) if form == _PLANETOID else linqs.read_linqs(path)


def _recognise(path: Path) -> tuple[str, Path] | None:
    """The form's name, and the path that its reader takes."""
    if (path / "raw/edge.csv.gz").exists():
        return _OGB, path
    if (path / geom_gcn.NODES_FILE).exists():
        return _GEOM_GCN, path
    if (path / "node").is_file() and (path / "link").is_file():
        return "Graph-Bert's node and link files", path
    if path.is_dir():
        return None
    if stem := re.match(r"ind\.[^.]+(\.[\d.]+(?=\.|$))?", path.name):
        return _PLANETOID, path.with_name(stem[0])
    if path.suffix in (".content", ".cites"):
        return "a LINQS data set", path.with_suffix(".content")
    if path.name.endswith((".tgz", ".tar.gz", ".tar")):
        return "a LINQS archive", path
    return (_NPZ, path) if path.suffix == ".npz" else None


def _only_set_in(path: Path) -> tuple[str, Path]:
    files = sorted(path.iterdir()) if path.is_dir() else []
    sets = list(dict.fromkeys(filter(None, map(_recognise, files))))
    if len(sets) == 1:
        return sets[0]
    if sets:
        names = examples((place.name for _, place in sets), 10)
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
