"""The compact, pickle-free form of the data sets that ship in the package.

scripts/bundle_datasets.py writes it, and says why it has this layout.
"""

from pathlib import Path

import numpy as np
import scipy.sparse as sp

from ncgt_jax.graph.matrices import build_adjacency
from ncgt_jax.graph.record import Graph
from ncgt_jax.storage import read_arrays

FOLDER = Path(__file__).parent / "bundled"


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


def _from_byte_planes(planes: np.ndarray, dtype: str) -> np.ndarray:
    return np.stack(list(planes), axis=1).view(dtype).reshape(-1)
