"""How alike in their features the ends of a pair are, and the nodes around and between them."""

import numpy as np
import scipy.sparse as sp
from jaxtyping import Float32, Int32, UInt32

from ncgt_jax.describe.columns import Columns
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.links.selector import PairContexts
from ncgt_jax.selector.kernels import NO_NODE, as_csr, kernel

_STRESSES = 2.5, 1  # On a feature's rarity. The last is plain TF-IDF.


class Likeness:
    """Cosines in each space that the features give: wide ones such as words, and the summary."""

    def __init__(self, columns: Columns, fitted: Fitted) -> None:
        self.spaces = [_unit(sp.csr_array(columns.summary))] if columns.summary.size else []
        if (wide := columns.wide) is not None:
            holders = 1 + np.bincount(wide.indices, minlength=wide.shape[1])
            rarity = fitted.learn("rarity", lambda: np.log((2 + wide.shape[0]) / holders))
            self.spaces += [
                _unit(sp.csr_array(wide @ sp.diags_array(rarity**power))) for power in _STRESSES
            ]
        self._compressed = [(*as_csr(space), space.shape[1]) for space in self.spaces]

    def of(
        self, contexts: PairContexts
    ) -> tuple[Float32[np.ndarray, "pairs of_pair"], Float32[np.ndarray, "pairs slots of_slot"]]:
        """Each end stands twice: as itself, and blended with the nodes around it."""
        count, slots = contexts.nodes.shape
        of_pairs = np.zeros((len(self.spaces), count, 2, 2), np.float32)
        of_slots = np.zeros((len(self.spaces), count, slots, 4), np.float32)
        given = contexts.nodes, contexts.around, contexts.nearness
        for space, pairs, nodes in zip(self._compressed, of_pairs, of_slots, strict=True):
            _cosines(*space, *given, pairs, nodes)
        width = 4 * len(self.spaces)
        return (
            np.moveaxis(of_pairs, 0, 1).reshape(count, width),
            np.moveaxis(of_slots, 0, 2).reshape(count, slots, width),
        )


def _unit(rows: sp.csr_array) -> sp.csr_array:
    lengths = np.sqrt(rows.multiply(rows).sum(axis=1)).clip(min=1e-12)
    return sp.csr_array(sp.diags_array(1 / lengths) @ rows, dtype=np.float32)


@kernel
def _cosines(
    indptr: UInt32[np.ndarray, " nodes_and_one"],
    indices: UInt32[np.ndarray, " entries"],
    values: Float32[np.ndarray, " entries"],
    width: int,
    nodes: Int32[np.ndarray, "pairs slots"],
    around: Int32[np.ndarray, "pairs 2 around"],
    nearness: Float32[np.ndarray, "pairs 2 around"],
    of_pairs: Float32[np.ndarray, "pairs 2 2"],
    of_slots: Float32[np.ndarray, "pairs slots 4"],
) -> None:
    vectors = np.zeros((width, 4), np.float32)  # Each end, alone and blended.
    used, is_used = np.empty(width + 1, np.uint32), np.zeros(width, np.bool_)
    products = np.empty((4, 4), np.float32)
    for row in range(len(nodes)):
        count = 0
        for end in range(2):
            total = np.maximum(nearness[row, end], 0).sum()
            for place in range(-1, around.shape[2]):
                node = nodes[row, end] if place < 0 else around[row, end, place]
                if node == NO_NODE:
                    continue
                weight = np.float32(0.25 if place < 0 else nearness[row, end, place] / total)
                for entry in range(indptr[node], indptr[node + 1]):
                    feature = used[count] = indices[entry]
                    count += not is_used[feature]
                    is_used[feature] = True
                    vectors[feature, 2 * end] += values[entry] * (place < 0)
                    vectors[feature, 2 * end + 1] += values[entry] * weight
        products[:] = 0
        for feature in used[:count]:
            for one in range(4):
                for other in range(4):
                    products[one, other] += vectors[feature, one] * vectors[feature, other]
        for slot in range(nodes.shape[1]):
            member = nodes[row, slot]
            if member != NO_NODE:
                for held in range(indptr[member], indptr[member + 1]):
                    for one in range(4):
                        of_slots[row, slot, one] += values[held] * vectors[indices[held], one]
        lengths = np.sqrt(np.diag(products)) + np.float32(1e-9)
        of_slots[row] /= lengths
        for one in range(2):
            of_pairs[row, one] = products[one, 2:] / (lengths[one] * lengths[2:])
        for feature in used[:count]:
            vectors[feature], is_used[feature] = 0, False
