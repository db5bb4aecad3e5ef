"""What contexts hold: how far their nodes lie from the target, and which labels they carry."""

import dataclasses
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from ncgt_jax.config import ContextConfig
from ncgt_jax.config.schema import MAX_CANDIDATES
from ncgt_jax.graph.record import UNLABELLED, UNREACHABLE, Contexts, Graph, Rows
from ncgt_jax.selector import selection

METHODS = ("topological", "semantic", "hybrid")


class ContextStatistics(NamedTuple):
    """Counts over filled slots, the targets' own left out. A share of nothing is NaN."""

    hops: Int[np.ndarray, " hops"]  # By distance; the last is UNREACHABLE.
    labels: Int[np.ndarray, " classes"]
    same_label: float  # The share among pairs of a labelled target and a labelled context node.
    empty: float  # The share of slots.

    @classmethod
    def of(cls, graph: Graph, contexts: Contexts) -> "ContextStatistics":
        filled, labels = contexts.mask[:, 1:], graph.labels[contexts.nodes]
        own, others = labels[:, :1], labels[:, 1:]
        comparable = filled & (own != UNLABELLED) & (others != UNLABELLED)
        return cls(
            hops=np.bincount(contexts.hops[:, 1:][filled], minlength=UNREACHABLE + 1),
            labels=label_counts(others[filled], len(graph.class_names)),
            same_label=_share((own == others)[comparable].sum(), comparable.sum()),
            empty=_share((~filled).sum(), filled.size),
        )

    @property
    def mean_hop(self) -> float:
        """Over the nodes that the target can reach."""
        reachable = self.hops[:UNREACHABLE]
        return _share(reachable @ np.arange(UNREACHABLE), reachable.sum())

    @property
    def unreachable(self) -> float:
        return _share(self.hops[UNREACHABLE], self.hops.sum())


def label_counts(labels: Int[np.ndarray, " nodes"], classes: int) -> Int[np.ndarray, " classes"]:
    return np.bincount(labels[labels != UNLABELLED], minlength=classes)


def shares(counts: Int[np.ndarray, " bins"]) -> Float[np.ndarray, " bins"]:
    return counts / max(counts.sum(), 1)


def _share(part: int, whole: int) -> float:
    return float(part / whole) if whole else float("nan")


def obstacles(graph: Graph, settings: ContextConfig) -> dict[str, str]:
    """The methods that cannot run here, each with the reason."""
    found = {}
    if graph.num_nodes > selection.MAX_SEMANTIC_NODES:
        found["semantic"] = (
            f"they compare every pair of nodes, and take up to {selection.MAX_SEMANTIC_NODES:,}"
        )
    if settings.k * settings.m > MAX_CANDIDATES:
        found["hybrid"] = f"k times m is above {MAX_CANDIDATES:,}"
    return found


def compare_methods(
    graph: Graph, settings: ContextConfig, rows: Rows
) -> dict[str, ContextStatistics]:
    """Every method that can run, on the same targets and at the same k, m and metric."""
    found = {}
    for method in METHODS:
        if method not in obstacles(graph, settings):
            # An ε chosen for one method may be too coarse for another, which derives its own.
            epsilon = settings.epsilon if method == settings.method else 0.0
            own = dataclasses.replace(settings, method=method, epsilon=epsilon)
            contexts = selection.select_contexts(graph, own, rows=rows)
            found[method] = ContextStatistics.of(graph, contexts)
    return found
