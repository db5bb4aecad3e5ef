"""The run's own copy of its graph and contexts."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import SPLITS, Contexts, Features, Graph, Pairs, Targets
from ncgt_jax.runs import version_1
from ncgt_jax.storage import atomic_path, read_arrays, write_arrays, write_json

MOST_COPIED_BYTES = 10**9  # Larger memory-mapped features are referred to instead.
_CSR_PARTS = ("data", "indices", "indptr")
_PAIR_FACTS, _PAIR_ARRAYS = ("kind", "prefixes", "is_split"), ("sides", "val", "test")


class Inputs(NamedTuple):
    graph: Graph
    contexts: Contexts  # Of the nodes that training and evaluation use.
    fitted: dict[str, np.ndarray]  # What the inputs learnt from the graph.


def are_stored(folder: Path) -> bool:
    return (folder / "graph.json").exists()


def write(folder: Path, inputs: Inputs) -> None:
    graph = inputs.graph
    arrays = {name: getattr(graph, name) for name in ("labels", *SPLITS)}
    for name in ("adjacency", "features"):
        if sp.issparse(matrix := getattr(graph, name)):
            arrays |= {f"{name}_{part}": getattr(matrix, part) for part in _CSR_PARTS}
    arrays |= {f"column_{number}": each for number, each in enumerate(graph.columns.values())}
    arrays |= {"targets": graph.targets.values} if graph.targets else {}
    if pairs := graph.pairs:
        arrays |= {f"pairs_{name}": getattr(pairs, name) for name in _PAIR_ARRAYS}
    write_arrays(folder / "graph.npz", arrays)
    write_arrays(folder / "contexts.npz", inputs.contexts._asdict())
    write_arrays(folder / "fitted.npz", inputs.fitted)
    description = {
        "num_features": graph.num_features,
        "columns": list(graph.columns),
        "targets": graph.targets and {"kind": graph.targets.kind, "names": graph.targets.names},
        "pairs": pairs and {name: getattr(pairs, name) for name in _PAIR_FACTS},
        "features_file": _write_dense_features(folder, graph.features),
        **{name: getattr(graph, name) for name in ("class_names", "notes", "encoding", "ids")},
    }
    write_json(folder / "graph.json", description)  # Last: it marks the copy as whole.


def _write_dense_features(folder: Path, features: Features) -> str | None:
    if sp.issparse(features):
        return None
    if isinstance(features, np.memmap) and features.nbytes > MOST_COPIED_BYTES:
        source = Path(str(features.filename))
        if not are_stored(source.parent):  # Another run's folder may well be deleted.
            return str(source)
    with atomic_path(folder / "features.npy") as partial:
        np.save(partial, features)
    return "features.npy"


def read(folder: Path, data_fingerprint: str) -> Inputs:
    try:
        stored = json.loads((folder / "graph.json").read_text(encoding="utf-8"))
        described = version_1.description(stored)
        graph = _graph(folder, described, read_arrays(folder / "graph.npz"))
        contexts = Contexts(
            *map(read_arrays(folder / "contexts.npz").__getitem__, Contexts._fields)
        )
        is_current = described == stored
        fitted = read_arrays(folder / "fitted.npz") if is_current else version_1.fitted(folder)
    except NcgtError:
        raise
    except Exception as error:  # Damage surfaces as any of a dozen errors of zipfile and NumPy.
        raise NcgtError(f"The run's data in {folder} is damaged: {error}") from error
    if graph.fingerprint != data_fingerprint:
        features = folder / (described["features_file"] or "graph.npz")
        raise NcgtError(f"The data in {folder} or {features} is not what the run was trained on.")
    return Inputs(graph, contexts, fitted)


def _graph(folder: Path, described: dict[str, Any], arrays: dict[str, np.ndarray]) -> Graph:
    def matrix(name: str, width: int) -> sp.csr_array:
        parts = tuple(arrays[f"{name}_{part}"] for part in _CSR_PARTS)
        return sp.csr_array(parts, shape=(len(described["ids"]), width))

    if described["features_file"] is None:
        features = matrix("features", described["num_features"])
    elif (path := folder / described["features_file"]).exists():
        features = np.load(path, mmap_mode="r")
    else:
        raise NcgtError(f"The run needs its features, {path}, and that file is missing.")
    if targets := described["targets"]:
        targets = Targets(targets["kind"], tuple(targets["names"]), arrays["targets"])
    if pairs := described["pairs"]:
        parts = {name: arrays[f"pairs_{name}"] for name in _PAIR_ARRAYS}
        pairs = Pairs(**pairs | parts | {"prefixes": tuple(pairs["prefixes"])})
    return Graph(
        adjacency=matrix("adjacency", len(described["ids"])),
        features=features,
        labels=arrays["labels"],
        train=arrays["train"],
        val=arrays["val"],
        test=arrays["test"],
        ids=tuple(described["ids"]),
        class_names=tuple(described["class_names"]),
        encoding=described["encoding"],
        notes=tuple(described["notes"]),
        targets=targets,
        pairs=pairs,
        columns={name: arrays[f"column_{at}"] for at, name in enumerate(described["columns"])},
    )
