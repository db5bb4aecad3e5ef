"""The compact, pickle-free form of the data sets that ship in the package."""

from pathlib import Path

import numpy as np
import scipy.sparse as sp

from ncgt_jax.graph.matrices import build_adjacency
from ncgt_jax.graph.record import SPLITS, Graph
from ncgt_jax.storage import atomic_path, read_arrays

FOLDER = Path(__file__).parent / "bundled"


def write_bundle(path: Path, graph: Graph) -> None:
    """Stores an unweighted graph of fewer than 65,536 nodes and features, without loss."""
    features = sp.csr_array(graph.features)
    arrays = {
        "edges": np.stack(graph.adjacency.nonzero()).astype(np.uint16),
        "shape": np.array(features.shape),
        "indptr": features.indptr.astype(np.int32),
        # Small steps (which wrap round at each new row) and like bytes compress far better.
        "index_steps": _byte_planes(np.diff(features.indices, prepend=0).astype("<u2")),
        "values": _byte_planes(features.data.astype("<f4")),
        "labels": graph.labels,
        "ids": np.array(graph.ids),
        "class_names": np.array(graph.class_names),
    } | {name: getattr(graph, name) for name in SPLITS}
    with atomic_path(path) as partial, partial.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def read_bundle(path: Path) -> Graph:
    arrays = read_arrays(path)
    shape = tuple(arrays["shape"].tolist())
    indices = np.cumsum(_from_byte_planes(arrays["index_steps"], "<u2"), dtype=np.uint16)
    values = _from_byte_planes(arrays["values"], "<f4")
    return Graph(
        adjacency=build_adjacency(arrays["edges"][0], arrays["edges"][1], shape[0]),
        features=sp.csr_array((values, indices.astype(np.int32), arrays["indptr"]), shape=shape),
        labels=arrays["labels"],
        train=arrays["train"],
        val=arrays["val"],
        test=arrays["test"],
        ids=tuple(arrays["ids"].tolist()),
        class_names=tuple(arrays["class_names"].tolist()),
    )


def _byte_planes(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values.view(np.uint8).reshape(len(values), -1).T)


def _from_byte_planes(planes: np.ndarray, dtype: str) -> np.ndarray:
    return np.stack(list(planes), axis=1).view(dtype).reshape(-1)
