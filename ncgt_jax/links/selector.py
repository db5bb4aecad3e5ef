"""One context for both ends of a pair, selected as if no edge joined them.

PageRank, hops and degrees all betray an edge, so each pair gets walks of its own that leave it out.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from jaxtyping import Bool, Float32, Int, Int32, Int64, UInt32

from ncgt_jax.selector.kernels import NO_NODE, as_csr, compiled, kernel, on_all_cores
from ncgt_jax.selector.ranking import Ranking, admit
from ncgt_jax.selector.walks import separation, walk

_ALL = 2**40
_PAIR_BUDGETS = np.array([_ALL, 6000, 4000, 1000])  # Edges followed in each step, from each end.
_CANDIDATE_BUDGETS = np.array([_ALL, 100_000, 50_000])
_SEARCH_BUDGET = 3000
STEPS = len(_PAIR_BUDGETS)
_AROUND = 16
_DECAY = np.float32(0.6)  # What a further step counts for.
_ONE_SIDED = np.float32(0.1)  # What nearness to one end counts for, beside nearness to both.
_LEAST_TO_SHARE = 256  # Pairs that are worth several threads.


class PairContexts(NamedTuple):
    """Every `2` is the first end, then the second."""

    nodes: Int32[np.ndarray, "pairs slots"]  # The ends, then the best between them; or NO_NODE.
    reach: Float32[np.ndarray, "pairs slots 2 steps"]  # A walk's chance, over the node's strength.
    # The same from the first end to the second, then back to each, in 2 steps and more.
    walks: Float32[np.ndarray, "pairs 3 lengths"]
    shared: Float32[np.ndarray, "pairs 2"]  # Common neighbours: their count, and Adamic-Adar.
    separation: Int32[np.ndarray, "pairs 2"]  # As `walks.separation` gives it.
    around: Int32[np.ndarray, "pairs 2 around"]  # The nodes nearest to each end.
    nearness: Float32[np.ndarray, "pairs 2 around"]

    @property
    def mask(self) -> Bool[np.ndarray, "pairs slots"]:
        return self.nodes != NO_NODE


class PairSelector:
    def __init__(self, undirected: sp.csr_array) -> None:
        """The strengths of the edges, without self-loops."""
        totals = (undirected @ np.ones(undirected.shape[0])).astype(np.float32)
        self._graph, self._nodes = (*as_csr(undirected), totals), undirected.shape[0]
        self._degrees = np.diff(undirected.indptr)

    def contexts(self, pairs: Int[np.ndarray, "pairs 2"], k: int) -> PairContexts:
        count, ends = len(pairs), pairs.astype(np.uint32)
        around = Ranking.empty(2 * count, _AROUND)
        found = PairContexts(
            np.full((count, k + 2), NO_NODE, np.int32),
            np.zeros((count, k + 2, 2, STEPS), np.float32),
            np.zeros((count, 3, 2 * STEPS - 1), np.float32),
            np.zeros((count, 2), np.float32),
            np.zeros((count, 2), np.int32),
            *(field.reshape(count, 2, _AROUND) for field in around),
        )

        def select(part: slice) -> None:
            work = self._work(pairs[part], _PAIR_BUDGETS)
            filled = PairContexts(*(field[part] for field in found))
            _select(*self._graph, _PAIR_BUDGETS, *work, ends[part], filled)

        if count < _LEAST_TO_SHARE:
            select(slice(None))
        else:
            on_all_cores(select, count)
        return found

    def candidates(
        self,
        sources: Int[np.ndarray, " sources"],
        count: int,
        is_allowed: Bool[np.ndarray, " nodes"],
        known: sp.csr_array,
    ) -> Ranking:
        """The allowed nodes that walks from each source reach most, but for those `known` to it."""
        ranking, starts, barred = Ranking.empty(len(sources), count), sources[:, None], known.indptr

        def search(part: slice) -> None:
            work = self._work(starts[part], _CANDIDATE_BUDGETS)
            given = starts[part, 0].astype(np.uint32), is_allowed, barred, known.indices
            heaps = ranking.nodes[part], ranking.scores[part]
            _candidates(*self._graph, _CANDIDATE_BUDGETS, *work, *given, *heaps)
            ranking.sort(part)

        on_all_cores(search, len(sources))
        return ranking

    def _work(
        self, starts: Int[np.ndarray, "rows ends"], budgets: Int64[np.ndarray, " steps"]
    ) -> tuple[np.ndarray, ...]:
        """As `walk` takes them: places, met, shares, and the mass of each end."""
        ends = starts.shape[1]
        room = ends * (1 + budgets[1:].sum()) + self._degrees[starts].sum(1).max(initial=0)
        room = min(room, self._nodes)
        mass = np.zeros((ends, len(budgets) + 1, room), np.float32)
        places, met = np.zeros(self._nodes, np.uint32), np.zeros(room, np.uint32)
        return places, met, np.zeros(room, np.float32), mass


def _inner(
    one: Float32[np.ndarray, " room"],
    other: Float32[np.ndarray, " room"],
    shares: Float32[np.ndarray, " room"],
    count: int,
) -> np.float32:
    total = np.float32(0)
    for place in range(count):
        total += one[place] * other[place] * shares[place]
    return total


_meeting = compiled(_inner, fastmath=True)


@kernel
def _select(
    indptr: UInt32[np.ndarray, " nodes_and_one"],
    indices: UInt32[np.ndarray, " edges"],
    strengths: Float32[np.ndarray, " edges"],
    totals: Float32[np.ndarray, " nodes"],
    budgets: Int64[np.ndarray, " steps"],
    places: UInt32[np.ndarray, " nodes"],
    met: UInt32[np.ndarray, " room"],
    shares: Float32[np.ndarray, " room"],
    mass: Float32[np.ndarray, "2 steps_and_one room"],
    pairs: UInt32[np.ndarray, "pairs 2"],
    found: PairContexts,
) -> None:
    nodes, reach, walks, shared, separations, around, nearness = found
    queues, near = np.empty((2, _SEARCH_BUDGET + 1), np.uint32), np.empty_like(mass[:, 0])
    for row in range(len(pairs)):
        pair, count = pairs[row], 2
        nodes[row, :2] = pair
        for end in range(2):
            total = 0.0
            for edge in range(indptr[pair[end]], indptr[pair[end] + 1]):
                total += strengths[edge] * (indices[edge] != pair[1 - end])
            met[end], places[pair[end]], mass[end, 0, end] = pair[end], end + 1, 1
            shares[end] = 1 / total if total else 1
        for end in range(2):
            graph = indptr, indices, strengths, totals, budgets
            count = walk(*graph, 2, places, met, shares, count, mass[end])

        _measure(mass, shares, count, walks[row])
        _rank(mass, shares, met, count, near, nodes[row, 2:], around[row], nearness[row])
        for place in range(2, count):
            if mass[0, 1, place] > 0 and mass[1, 1, place] > 0:
                shared[row, 0] += 1
                shared[row, 1] += 1 / np.log1p(1 / shares[place])
        for slot in range(nodes.shape[1]):
            for end in range(2 * (nodes[row, slot] != NO_NODE)):
                place = places[nodes[row, slot]] - 1
                for step in range(len(budgets)):
                    reach[row, slot, end, step] = mass[end, step + 1, place] * shares[place]

        for place in range(count):
            places[met[place]] = 0
        for end in range(2):
            for step in range(len(budgets) + 1):
                mass[end, step, :count] = 0
        for length in range(walks.shape[2] - 1, -1, -1):
            if walks[row, 0, length] > 0:
                separations[row, 0] = length + 2
        if not separations[row, 0]:
            separations[row] = separation(indptr, indices, pair, _SEARCH_BUDGET, places, queues)


@kernel
def _measure(
    mass: Float32[np.ndarray, "2 steps_and_one room"],
    shares: Float32[np.ndarray, " room"],
    count: int,
    walks: Float32[np.ndarray, "3 lengths"],
) -> None:
    """Walks are reversible, so a long one is two short ones that meet."""
    for length in range(2, walks.shape[1] + 2):
        short, long = length // 2, length - length // 2
        # A budget can only lose walks, so the larger figure is the truer.
        walks[0, length - 2] = max(
            _meeting(mass[0, short], mass[1, long], shares, count),
            _meeting(mass[0, long], mass[1, short], shares, count * (short < long)),
        )
        for end in range(2):
            walks[end + 1, length - 2] = _meeting(mass[end, short], mass[end, long], shares, count)


@kernel
def _rank(
    mass: Float32[np.ndarray, "2 steps_and_one room"],
    shares: Float32[np.ndarray, " room"],
    met: UInt32[np.ndarray, " room"],
    count: int,
    near: Float32[np.ndarray, "2 room"],
    between: Int32[np.ndarray, " k"],
    around: Int32[np.ndarray, "2 around"],
    nearness: Float32[np.ndarray, "2 around"],
) -> None:
    for end in range(2):
        sums, weight = near[end], np.float32(1)
        sums[:count] = 0
        for step in range(1, mass.shape[1]):
            for place in range(count):
                sums[place] += weight * mass[end, step, place]
            weight *= _DECAY
        for place in range(count):
            sums[place] *= np.sqrt(shares[place])
        for place in range(2, count):
            if sums[place] > 0 and sums[place] >= nearness[end, 0]:
                admit(around[end], nearness[end], np.int32(met[place]), sums[place])
    scores = np.full(len(between), -np.inf, np.float32)
    for place in range(2, count):
        first, second = near[0, place], near[1, place]
        score = np.sqrt(first * second) + _ONE_SIDED * (first + second)
        if score > 0 and score >= scores[0]:
            admit(between, scores, np.int32(met[place]), score)
    for slot in range(1, len(between)):  # Best first, by insertion.
        while slot and scores[slot] > scores[slot - 1]:
            scores[slot], scores[slot - 1] = scores[slot - 1], scores[slot]
            between[slot], between[slot - 1] = between[slot - 1], between[slot]
            slot -= 1


@kernel
def _candidates(
    indptr: UInt32[np.ndarray, " nodes_and_one"],
    indices: UInt32[np.ndarray, " edges"],
    strengths: Float32[np.ndarray, " edges"],
    totals: Float32[np.ndarray, " nodes"],
    budgets: Int64[np.ndarray, " steps"],
    places: UInt32[np.ndarray, " nodes"],
    met: UInt32[np.ndarray, " room"],
    shares: Float32[np.ndarray, " room"],
    masses: Float32[np.ndarray, "1 steps_and_one room"],
    sources: UInt32[np.ndarray, " sources"],
    is_allowed: Bool[np.ndarray, " nodes"],
    known_indptr: Int[np.ndarray, " nodes_and_one"],
    known: Int[np.ndarray, " known"],
    nodes: Int32[np.ndarray, "sources count"],
    scores: Float32[np.ndarray, "sources count"],
) -> None:
    mass = masses[0]
    for row in range(len(sources)):
        source = met[0] = sources[row]
        places[source], mass[0, 0], shares[0] = 1, 1, 1 / max(totals[source], 1e-30)
        count = walk(indptr, indices, strengths, totals, budgets, 1, places, met, shares, 1, mass)
        for edge in range(known_indptr[source], known_indptr[source + 1]):
            places[known[edge]] = 0
        for place in range(1, count):
            node, score = met[place], mass[1, place] + mass[2, place] + mass[3, place]
            if places[node] and is_allowed[node]:
                admit(nodes[row], scores[row], np.int32(node), score)
            places[node] = 0
        places[source] = 0
        mass[:, :count] = 0
