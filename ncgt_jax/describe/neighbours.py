"""Averages over a node's neighbours, and over its context."""

import numpy as np
import scipy.sparse as sp
from jaxtyping import Float

from ncgt_jax.describe.edges import Totals
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.graph.record import Contexts, Graph

_LEAST_DEVIATION = 0.1  # Of a mean of unit values. What varies less is not blown up.
_LOUDEST = 12  # Together, many means are no louder than so many.


def neighbour_means(
    around: Totals, values: Float[np.ndarray, "nodes width"], fitted: Fitted
) -> Float[np.ndarray, "nodes twice"]:
    """Over all nodes one and two steps away, so that a hub loses nothing to a context's size."""
    totals = around.edges.totals[:, None]
    near = (around.summed("near", values) / totals).astype(np.float32)
    means = np.hstack([near, around.summed("far", near) / totals], dtype=np.float32)
    centre, deviation = fitted.learn("means", lambda: np.stack([means.mean(0), means.std(0)]))
    means -= centre
    means /= deviation.clip(min=_LEAST_DEVIATION) * max(1, (values.shape[1] / _LOUDEST) ** 0.5)
    return means.clip(-4, 4, out=means)


def smoothing_matrix(graph: Graph, loop_weight: float) -> sp.csr_array:
    """Â = D̃^-½ (A + I) D̃^-½, with the loops of I weighing as an edge does, in any unit."""
    looped = graph.undirected + sp.eye_array(graph.num_nodes, dtype=np.float32) * loop_weight
    scale = sp.diags_array((looped.sum(axis=1) + graph.beyond) ** np.float32(-0.5))
    return sp.csr_array(scale @ looped @ scale)


def shares_of(contexts: Contexts, own_share: float) -> Float[np.ndarray, "rows slots"]:
    """The target's share, and the rest divided in proportion to the positive scores."""
    scores = np.nan_to_num(contexts.scores).clip(min=0).astype(np.float64)
    totals = scores.sum(1, keepdims=True)
    shares = (1 - own_share) * scores / np.where(totals > 0, totals, 1)
    shares[:, 0] = 1 - shares.sum(1)
    return shares.astype(np.float32)
