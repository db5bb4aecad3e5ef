"""The classic scores of a pair, which a model of links has to beat. They ignore weights."""

import numpy as np
import scipy.sparse as sp
from jaxtyping import Float

from ncgt_jax.graph.record import Graph
from ncgt_jax.links.pairs import TWO_SIDED, Ends, pairs_of

_ENTRIES_AT_ONCE = 2**22


def classic_scores(graph: Graph, pairs: Ends) -> dict[str, Float[np.ndarray, " pairs"]]:
    """By title. The graph must not link these pairs."""
    links = sp.csr_array(graph.undirected.astype(bool), dtype=np.float64)
    links = sp.csr_array(links - sp.diags_array(links.diagonal()))
    degrees = links.sum(axis=1)
    shared_out = sp.csr_array(links @ sp.diags_array(1 / degrees.clip(min=1)))
    is_two_sided = pairs_of(graph).kind == TWO_SIDED
    counted = "paths of three steps" if is_two_sided else "common neighbours"
    entries = (links @ degrees if is_two_sided else degrees)[pairs[:, 0]] + degrees[pairs[:, 1]]
    blocks = np.split(pairs, np.flatnonzero(np.diff(entries.cumsum() // _ENTRIES_AT_ONCE)) + 1)

    def paths(step: sp.csr_array, block: Ends) -> Float[np.ndarray, " block"]:
        reached = step[block[:, 0]] @ step if is_two_sided else step[block[:, 0]]
        return reached.multiply(links[block[:, 1]]).sum(axis=1)

    return {"popularity": degrees[pairs].prod(1)} | {
        title: np.concatenate([paths(step, block) for block in blocks]).round(12)
        for title, step in ((counted, links), ("resource allocation", shared_out))
    }
