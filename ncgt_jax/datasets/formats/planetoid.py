"""Planetoid's files ind.NAME.*: Python 2 pickles, with the public split."""

import collections
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.matrices import build_adjacency, compact_features, indicators
from ncgt_jax.graph.record import UNLABELLED, Graph

VALIDATION_NODES = 500
_rebuild_array = np.empty(0).__reduce__()[0]
ALLOWED = {
    ("numpy", "dtype"): np.dtype,
    ("numpy", "ndarray"): np.ndarray,
    ("numpy.core.multiarray", "_reconstruct"): _rebuild_array,
    ("numpy._core.multiarray", "_reconstruct"): _rebuild_array,
    ("scipy.sparse.csr", "csr_matrix"): sp.csr_matrix,
    ("scipy.sparse._csr", "csr_matrix"): sp.csr_matrix,
    ("collections", "defaultdict"): collections.defaultdict,
    ("__builtin__", "list"): list,
    ("builtins", "list"): list,
}


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in ALLOWED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is not allowed")
        return ALLOWED[module, name]


def read_planetoid(stem: Path) -> Graph:
    """Reads the files that start with `stem`, such as data/ind.cora."""
    test = np.loadtxt(f"{stem}.test.index", dtype=np.int32, ndmin=1)
    known, links = _unpickle(stem, "ally"), _unpickle(stem, "graph")
    # The files hold the first rows and the test rows. CiteSeer has 15 nodes that are in neither.
    rows = np.concatenate([np.arange(len(known)), test])
    num_nodes = max(int(rows.max()), max(links)) + 1
    place = indicators(rows, np.arange(len(rows)), (num_nodes, len(rows)))
    one_hot = place @ np.vstack([known, _unpickle(stem, "ty")])
    edges = np.array([(node, other) for node, others in links.items() for other in others])
    num_train = len(_unpickle(stem, "y"))
    return Graph(
        adjacency=build_adjacency(edges[:, 0], edges[:, 1], num_nodes),
        features=compact_features(place @ sp.vstack([_csr(stem, "allx"), _csr(stem, "tx")])),
        labels=np.where(one_hot.any(axis=1), one_hot.argmax(axis=1), UNLABELLED).astype(np.int32),
        train=np.arange(num_train, dtype=np.int32),
        val=np.arange(num_train, min(num_train + VALIDATION_NODES, len(known)), dtype=np.int32),
        test=np.sort(test),
        ids=tuple(map(str, range(num_nodes))),
        class_names=tuple(map(str, range(one_hot.shape[1]))),
    )


def _csr(stem: Path, part: str) -> sp.csr_array:
    matrix = sp.csr_array(_unpickle(stem, part))
    matrix.check_format()
    return matrix


def _unpickle(stem: Path, part: str) -> Any:
    path = Path(f"{stem}.{part}")
    try:
        with path.open("rb") as file:
            return _ArraysOnly(file, encoding="latin1").load()
    except (pickle.UnpicklingError, EOFError) as error:
        raise NcgtError(f"{path} is not a Planetoid file: {error}.") from error
