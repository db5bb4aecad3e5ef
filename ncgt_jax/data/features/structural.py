"""Features for a graph that has none."""

import numpy as np
import scipy.sparse as sp

from ncgt_jax.data.matrices import indicators, join_features
from ncgt_jax.graph import Features

BINS = 24  # Two for each doubling, so degrees from about 3,000 up share the last.
NOTE = "There are no features, so each node's degree and its neighbours' degrees are used."


def structural_features(adjacency: sp.csr_array) -> Features:
    """Bins and logarithms of five kinds of degree. Nothing is fitted, so they suit any graph."""
    linked = sp.csr_array(adjacency + adjacency.T, dtype=bool)
    degree = np.diff(linked.indptr).astype(np.float64)
    around = sp.csr_array((degree[linked.indices], linked.indices, linked.indptr), linked.shape)
    measures = (
        degree,
        np.diff(adjacency.indptr),
        np.bincount(adjacency.indices, minlength=len(degree)),
        around.sum(axis=1) / np.maximum(degree, 1),
        around.max(axis=1).toarray().reshape(-1),
    )
    logarithms = np.log2(1 + np.stack(measures, axis=1))
    bins = np.minimum(2 * logarithms, BINS - 1).astype(np.int32)
    rows = np.arange(len(degree))
    one_hot = [indicators(rows, column, (len(rows), BINS)) for column in bins.T]
    return join_features([*one_hot, (2 * logarithms / BINS).astype(np.float32)])
