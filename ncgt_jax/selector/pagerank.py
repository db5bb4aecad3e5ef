"""The largest entries of rows of S = α (I − (1−α) M)⁻¹, the paper's intimacy matrix.

Every choice of M is written as S[i, j] = π_i(j) · scale[j] / scale[i], where π_i is row i of
α (I − (1−α) P)⁻¹. On an undirected graph P is the random walk D⁻¹A, for which push is fast.
"""

import functools
import math

import numpy as np
import scipy.sparse as sp
from jaxtyping import Float, Float32

from ncgt_jax.config import ContextConfig
from ncgt_jax.graph.record import Graph, Rows
from ncgt_jax.selector.hubs import hubs_of, without_rows
from ncgt_jax.selector.kernels import as_csr, on_all_cores
from ncgt_jax.selector.push import Edges, push
from ncgt_jax.selector.ranking import Ranking, admit_all
from ncgt_jax.selector.solver import ranked_by_epsilon, with_solver


class PageRank:
    def __init__(self, graph: Graph, config: ContextConfig) -> None:
        self._config = with_solver(graph, config)
        adjacency = (graph.adjacency if config.directed else graph.undirected).astype(np.float64)
        degrees = adjacency.sum(axis=0) + graph.beyond
        degrees[degrees == 0] = 1
        if config.directed:
            self._walk = sp.csr_array(adjacency @ sp.diags_array(1 / degrees))
            self._scale = np.ones(graph.num_nodes)
        else:
            self._walk = sp.csr_array(sp.diags_array(1 / degrees) @ adjacency)
            self._scale = self._scale_of(degrees)
        self._walk.sort_indices()
        self._shortcuts: dict[int, Edges] = {}  # By reach.

    def top(self, rows: Rows, count: int) -> Ranking:
        """For each row i, the `count` nodes j ≠ i of largest S[i, j] > 0."""
        if self._config.solver == "exact":
            ranking = Ranking.empty(len(rows), count)
            for row, source in enumerate(rows):
                admit_all(ranking.nodes[row], ranking.scores[row], self._solve(int(source)))
            ranking.sort(slice(None))
            return ranking

        reach, shortcuts = self._shortcuts_for(count)
        return self._pushed(rows, count, reach, self._up_to_hubs, shortcuts)[0]

    def row(self, source: int) -> Float[np.ndarray, " nodes"]:
        """A whole row of S, to about 1e-7, by its power series."""
        alpha, mass = self._config.alpha, np.zeros(len(self._scale))
        for _ in range(math.ceil(math.log(1e-7) / math.log(1 - alpha))):
            mass = (1 - alpha) * (mass @ self._walk)
            mass[source] += alpha
        return mass * self._scale / self._scale[source]

    def _scale_of(self, degrees: Float[np.ndarray, " nodes"]) -> Float[np.ndarray, " nodes"]:
        return degrees ** (-0.5 if self._config.normalization == "symmetric" else -1.0)

    def _shortcuts_for(self, count: int) -> tuple[int, Edges]:
        """With how many nodes a push must reach."""
        reach = max(count, ranked_by_epsilon(self._config.epsilon))
        if reach not in self._shortcuts:
            self._shortcuts[reach] = self._from_hubs(reach)
        return reach, self._shortcuts[reach]

    def _solve(self, source: int) -> Float32[np.ndarray, " nodes"]:
        # One source a solve: in a block, rounding would depend on the other rows.
        restart = np.zeros(len(self._scale))
        restart[source] = self._config.alpha / self._scale[source]
        scores = (self._factors.solve(restart) * self._scale).astype(np.float32)
        scores[source] = 0
        scores[scores <= 0] = -np.inf
        return scores

    @functools.cached_property
    def _factors(self) -> "sp.linalg.SuperLU":
        system = sp.eye_array(len(self._scale)) - (1 - self._config.alpha) * self._walk
        # Without pivoting nothing cancels, so a score is zero exactly where there is no path.
        return sp.linalg.splu(
            sp.csc_array(system.T),
            permc_spec="MMD_AT_PLUS_A",
            diag_pivot_thresh=0,
            options={"SymmetricMode": True},
        )

    def _pushed(
        self, rows: Rows, count: int, reach: int, walk: Edges, shortcuts: Edges
    ) -> tuple[Ranking, Float32[np.ndarray, " rows"]]:
        """With each row's own S[i, i]."""
        ranking, own = Ranking.empty(len(rows), count), np.empty(len(rows), np.float32)
        sources, config = rows.astype(np.uint32), self._config
        settings = config.alpha, config.epsilon, reach

        def rank(part: slice) -> None:
            found = ranking.nodes[part], ranking.scores[part], own[part]
            factors = (config.alpha / self._scale[sources[part]]).astype(np.float32)
            push(walk, shortcuts, *settings, sources[part], factors, *found)
            ranking.sort(part)

        on_all_cores(rank, len(rows))
        return ranking, own

    @functools.cached_property
    def _up_to_hubs(self) -> Edges:
        """Mass stops at a hub. S is linear, so the hub's own row says where it would have gone."""
        walk = without_rows(self._walk, hubs_of(self._walk))
        return self._per_link(walk, walk)

    def _from_hubs(self, reach: int) -> Edges:
        """Edges from each hub to itself and to its best nodes, with all that arrives at each."""
        hubs, shortcuts = hubs_of(self._walk), sp.csr_array(self._walk.shape)
        if len(hubs):
            walk, none = (self._per_link(each, each) for each in (self._walk, shortcuts))
            count = min(reach + 1, self._walk.shape[0])  # One of them may be the source itself.
            best, own = self._pushed(hubs, count, count, walk, none)
            starts = np.r_[hubs, np.repeat(hubs, best.mask.sum(1))]
            ends, scores = np.r_[hubs, best.nodes[best.mask]], np.r_[own, best.scores[best.mask]]
            arriving = scores * self._scale[starts] / self._scale[ends] / self._config.alpha
            shortcuts = sp.csr_array((arriving, (starts, ends)), self._walk.shape)
        return self._per_link(shortcuts, without_rows(self._walk, hubs))

    def _per_link(self, mass: sp.csr_array, walk: sp.csr_array) -> Edges:
        """`walk` is the one that push will follow."""
        links, (indptr, indices, _) = np.maximum(np.diff(walk.indptr), 1), as_csr(mass)
        weights = (mass.data / links[mass.indices]).astype(np.float32)
        gains = (links * self._scale[: len(links)]).astype(np.float32)[mass.indices]
        return Edges(indptr[:-1].copy(), indptr[1:], indices, weights, gains)
