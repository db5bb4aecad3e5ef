"""The training labels around a node. None of these inputs depends on the target's own label."""

from typing import Literal, NamedTuple

import numpy as np
import scipy.sparse as sp
from jaxtyping import Bool, Float

from ncgt_jax.describe.edges import Beyond, Edges
from ncgt_jax.describe.neighbours import shares_of
from ncgt_jax.graph.record import Contexts, Rows

MOST_TOLD_APART = 128  # Further classes or labels share these columns.
# The weight of the prior in each vote: that of about one label among a node's voters.
_PRIOR_WEIGHTS = np.array([1, 0.02, 0.1, 0.05])
_LEAST_RATE = 0.01


class Known(NamedTuple):
    """A task's training targets, as inputs."""

    form: Literal["classes", "label_sets", "numbers"]
    values: sp.csr_array  # (nodes, width); empty rows where nothing is known.
    is_known: Bool[np.ndarray, " nodes"]
    prior: Float[np.ndarray, " width"]  # The mean over the training graph.

    def distinguishable(self, nodes: Rows) -> Float[np.ndarray, "rows width"]:
        """Dense rows in which only an unknown target is all zeros."""
        dense = self.values[nodes].toarray().astype(np.float32)
        return dense if self.form == "classes" else np.c_[dense, self.is_known[nodes]]


class NearbyLabels:
    """Sums of labels over each node's neighbours. A last column counts the labelled ones."""

    def __init__(self, known: Known, edges: Edges, beyond: Beyond = 0.0) -> None:
        outputs = np.arange(len(known.prior))
        folding = sp.csr_array((np.ones(len(outputs)), (outputs, outputs % MOST_TOLD_APART)))
        self._are_rates, self._prior = known.form != "numbers", known.prior @ folding
        # In double precision, so that taking a label out of a sum leaves no trace of it.
        self.own = np.column_stack([(known.values @ folding).toarray(), known.is_known])
        self._links, self._totals = edges.undirected, edges.totals
        self.sums = self._links @ self.own + beyond

    def of_tokens(
        self, contexts: Contexts, to_target: Float[np.ndarray, "batch slots"]
    ) -> Float[np.ndarray, "batch slots token_width"]:
        """Each node's label and its neighbours', as if the target had none."""
        own = self.own[contexts.nodes]
        sums = (self.sums[contexts.nodes] - to_target[..., None] * own[:, :1]).astype(np.float32)
        own *= (contexts.nodes != contexts.nodes[:, :1])[..., None]
        counts, labelled = sums[..., :-1], sums[..., -1:]
        parts = (
            2 * own[..., :-1],
            own[..., -1:],
            2 * (counts - labelled * self._prior.astype(np.float32)) / (labelled + 1),
            counts / (2 + np.abs(counts) / 4),  # In proportion at first, and at most 4.
            np.log1p(labelled) / 2,
        )
        return np.concatenate(parts, axis=-1, dtype=np.float32)

    def votes(self, contexts: Contexts) -> Float[np.ndarray, "rows voters width_and_one"]:
        """How far four neighbourhoods of each target are from the prior, and how much they know.

        They are its neighbours, theirs, its neighbours with hubs discounted, and its context.
        """
        targets, links = contexts.targets, self._links[contexts.targets]
        walk = sp.csr_array(sp.diags_array(1 / self._totals[targets]) @ links)
        onward, evened = walk.copy(), walk.copy()
        onward.data /= self._totals[walk.indices]
        evened.data /= self._totals[walk.indices] ** 0.5
        returning = onward.multiply(links).sum(1)[:, None] * self.own[targets]
        others = shares_of(contexts, 0) * (contexts.nodes != targets[:, None])
        starts = np.arange(len(targets) + 1) * others.shape[1]
        in_context = sp.csr_array((others.ravel(), contexts.nodes.ravel(), starts), walk.shape)
        by_voter = (
            self.sums[targets],
            onward @ self.sums - returning,
            self._totals[targets, None] ** 0.5 * (evened @ self.own),
            in_context @ self.own,
        )
        sums, weights = np.stack(by_voter, axis=1), _PRIOR_WEIGHTS[:, None]
        means = (sums[..., :-1] + weights * self._prior) / (sums[..., -1:] + weights)
        if self._are_rates:
            means = np.log((means + _LEAST_RATE) / (self._prior + _LEAST_RATE))
        return np.concatenate([means, np.log1p(sums[..., -1:]) / 2], axis=-1, dtype=np.float32)
