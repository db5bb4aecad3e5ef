"""Features for a graph that has none."""

import numpy as np
import scipy.sparse as sp

from ncgt_jax.graph.encoding import Source
from ncgt_jax.graph.record import Features

BINS = 24  # Two for each doubling, so degrees from about 3,000 up share the last.
SOURCE = Source("degrees", "degrees", 5 * (BINS + 1))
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
    # Filled in place, a measure at a time: joining matrices would take five times the memory.
    kinds, count = len(measures), len(degree)
    places, values = np.empty((count, 2 * kinds), np.int32), np.ones((count, 2 * kinds), np.float32)
    for kind, measure in enumerate(measures):
        steps = 2 * np.log2(1 + measure.astype(np.float64))
        places[:, kind] = kind * BINS + np.minimum(steps, BINS - 1).astype(np.int32)
        places[:, kinds + kind], values[:, kinds + kind] = kinds * BINS + kind, steps / BINS
    index_type = np.int32 if values.size < 2**31 else np.int64
    starts = np.arange(0, values.size + 1, 2 * kinds, dtype=index_type)
    features = sp.csr_array((values.ravel(), places.ravel(), starts), (count, kinds * (BINS + 1)))
    features.eliminate_zeros()
    return features
