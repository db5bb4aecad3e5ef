"""Where each node lies in a graph, as a vector. A model of links has none of its own for a node."""

import hashlib
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float32
from sklearn.preprocessing import normalize

from ncgt_jax.links.describer import PairDescriber

_WIDTH, _STEPS = 128, 3
_FEATURES_WEIGHT = 0.7


def positions(inputs: PairDescriber, ids: Sequence[str]) -> Float32[np.ndarray, "nodes width"]:
    """A random projection of short walks (Chen et al. 2019), then a summary of the features."""
    # A node's signs come from its id, so that a grown graph keeps the same space.
    hashes = (hashlib.blake2b(name.encode(), digest_size=_WIDTH // 8).digest() for name in ids)
    bits = np.unpackbits(np.frombuffer(b"".join(hashes), np.uint8)).reshape(-1, _WIDTH)
    edges, reached = inputs.edges, 2 * bits.astype(np.float32) - 1
    reached /= np.sqrt(edges.totals, dtype=np.float32)[:, None]  # Or hubs would make all alike.
    total = np.zeros_like(reached)
    for _ in range(_STEPS):
        reached = edges.undirected @ reached / edges.totals.astype(np.float32)[:, None]
        total += normalize(reached)
    features = [_FEATURES_WEIGHT * normalize(inputs.summary)] if inputs.summary.size else []
    return np.hstack([normalize(total), *features], dtype=np.float32)
