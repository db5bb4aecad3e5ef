"""The run's own copy of its graph and contexts."""

import contextlib
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from ncgt_jax.config.registry import SUBJECTS, resolve
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.encoding import Encoding
from ncgt_jax.graph.record import SPLITS, Contexts, Features, Graph, Targets
from ncgt_jax.runs import version_1, version_2
from ncgt_jax.schema.file import read_schema, write_schema
from ncgt_jax.schema.record import Schema
from ncgt_jax.storage import atomic_path, fingerprint, read_arrays, write_arrays, write_json

MOST_COPIED_BYTES = 10**9  # Larger memory-mapped features are referred to instead.
_CSR_PARTS = ("data", "indices", "indptr")
_VERSION = 3  # A resumed folder keeps its old data beside a newer run.json.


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
    of_task = {name: each for name, each in graph.of_task.items() if isinstance(each, np.ndarray)}
    arrays |= {f"task_{name}": each for name, each in of_task.items()}
    if database := getattr(graph, "database", None):
        resolve("database.storage:write_database")(folder / "database", database)
    write_schema(folder / "schema.toml", graph.schema)
    write_arrays(folder / "graph.npz", arrays)
    write_arrays(folder / "contexts.npz", inputs.contexts._asdict())
    write_arrays(folder / "fitted.npz", inputs.fitted)
    description = {
        "version": _VERSION,
        "num_features": graph.num_features,
        "columns": list(graph.columns),
        "targets": graph.targets and {"kind": graph.targets.kind, "names": graph.targets.names},
        "of_task": {**graph.of_task, **dict.fromkeys(of_task)},
        "encoding": graph.encoding.as_json(),
        "features_file": _write_dense_features(folder, graph.features),
        **{name: getattr(graph, name) for name in ("class_names", "notes", "task", "ids")},
    }
    write_json(folder / "graph.json", description)  # Last: it marks the copy as whole.


def _write_dense_features(folder: Path, features: Features) -> str | None:
    if sp.issparse(features):
        return None
    if isinstance(features, np.memmap) and features.nbytes > MOST_COPIED_BYTES:
        source = Path(str(features.filename))
        with contextlib.suppress(OSError, ValueError):  # Not a .npy file.
            is_whole = fingerprint(np.lib.format.open_memmap(source, "r")) == fingerprint(features)
            if is_whole and not are_stored(source.parent):  # Another run may well be deleted.
                return str(source)
    with atomic_path(folder / "features.npy") as partial:
        np.save(partial, features)
    return "features.npy"


def read(folder: Path, data_fingerprint: str, settings: dict[str, Any]) -> Inputs:
    """`settings` are the run's data settings, which an old format needs."""
    try:
        described = json.loads((folder / "graph.json").read_text(encoding="utf-8"))
        arrays, contexts = (read_arrays(folder / f"{name}.npz") for name in ("graph", "contexts"))
        version = described.get("version", 2 if "columns" in described else 1)
        fitted = read_arrays(folder / "fitted.npz") if version > 1 else version_1.fitted(folder)
        described = version_1.description(described) if version < 2 else described
        if version < 3:
            described = version_2.description(described, settings)
            arrays, fitted = version_2.arrays(arrays), version_2.fitted(fitted)
            schema = Schema.from_json(described["schema"], str(folder))
        else:
            schema = read_schema(str(folder / "schema.toml"))
        graph = _graph(folder, described, arrays, schema)
        graph = version_1.with_raw_columns(graph) if version < 2 else graph
    except NcgtError:
        raise
    except Exception as error:  # Damage surfaces as any of a dozen errors of zipfile and NumPy.
        raise NcgtError(f"The run's data in {folder} is damaged: {error}") from error
    if graph.fingerprint != data_fingerprint:
        features = folder / (described["features_file"] or "graph.npz")
        raise NcgtError(f"The data in {folder} or {features} is not what the run was trained on.")
    return Inputs(graph, Contexts(*(contexts[name] for name in Contexts._fields)), fitted)


def _graph(
    folder: Path, described: dict[str, Any], arrays: dict[str, np.ndarray], schema: Schema
) -> Graph:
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
    of_task = {
        name: arrays.get(f"task_{name}", tuple(each) if isinstance(each, list) else each)
        for name, each in described["of_task"].items()
    }
    kind, own = resolve(SUBJECTS[described["task"]].record), {}
    if "database" in of_task:  # Arrow is imported only for these.
        own = {"database": resolve("database.storage:open_database")(folder / "database")}
    return kind(
        **own,
        adjacency=matrix("adjacency", len(described["ids"])),
        features=features,
        labels=arrays["labels"],
        train=arrays["train"],
        val=arrays["val"],
        test=arrays["test"],
        ids=tuple(described["ids"]),
        class_names=tuple(described["class_names"]),
        schema=schema,
        encoding=Encoding.from_json(described["encoding"]),
        notes=tuple(described["notes"]),
        targets=targets,
        task=described["task"],
        of_task=of_task,
        columns={name: arrays[f"column_{at}"] for at, name in enumerate(described["columns"])},
    )
