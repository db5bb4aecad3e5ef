"""Pairs of nodes: which could be links, which are, and a graph with more or fewer of them."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp
from jaxtyping import Bool, Int

from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph, Rows
from ncgt_jax.schema.record import DIRECTED, TWO_SIDED, UNDIRECTED

Ends: TypeAlias = Int[np.ndarray, "pairs 2"]  # node numbers

SOURCES, TARGETS, EITHER = 0, 1, -1  # A node's side.
_MOST_ROUNDS = 200
_NONE = np.zeros((0, 3), np.int32)


class Pairs(NamedTuple):
    """What a graph's links are, and those that are held out. A run stores these fields."""

    kind: str
    prefixes: tuple[str, ...]  # Put before the ids of sources and of targets, to keep them apart.
    is_split: bool  # Otherwise it holds only the pairs that the user gave.
    sides: Int[np.ndarray, " nodes"]  # int8
    val: Int[np.ndarray, "val_pairs 3"] = _NONE  # int32: two nodes, and 1 if they are linked
    test: Int[np.ndarray, "test_pairs 3"] = _NONE

    @property
    def held_links(self) -> Ends:
        return linked(np.vstack([self.val, self.test]))

    @property
    def size(self) -> int:
        """How many pairs could be links."""
        sources, targets = len(self.nodes_at(SOURCES)), len(self.nodes_at(TARGETS))
        if self.kind == TWO_SIDED:
            return sources * targets
        return sources * (sources - 1) // (1 if self.kind == DIRECTED else 2)

    def nodes_at(self, end: int) -> Rows:
        """Those that could be that end of a link."""
        return np.flatnonzero(self.sides == (end if self.kind == TWO_SIDED else EITHER))

    def draw(self, random: np.random.Generator, count: int) -> Ends:
        return np.column_stack([random.choice(self.nodes_at(end), count) for end in range(2)])

    def oriented(self, pairs: Ends) -> Ends:
        """One spelling for each pair: the sources' side first, or else the lower number."""
        if self.kind == UNDIRECTED:
            return np.sort(pairs, axis=1)
        is_turned = (self.sides[pairs[:, 0]] == TARGETS) | (self.sides[pairs[:, 1]] == SOURCES)
        return np.where(is_turned[:, None], pairs[:, ::-1], pairs)

    def unlinked(self, offer: Callable[[int], Ends], graph: Graph, count: int) -> Ends:
        """The first so many of the pairs on offer that are neither links nor one node twice."""
        found = np.zeros((0, 2), np.int32)
        for _ in range(_MOST_ROUNDS):
            if len(found) >= count:
                return found[:count]
            pairs = self.oriented(offer(2 * count + 64)).astype(np.int32)
            is_open = ~are_edges(graph, pairs) & (pairs[:, 0] != pairs[:, 1])
            found = np.vstack([found, pairs[is_open]])
        raise NcgtError("Nearly every pair of nodes is linked, so there are no links to predict.")


def pairs_of(graph: Graph) -> Pairs:
    return Pairs(**graph.of_task)


def with_pairs(graph: Graph, pairs: Pairs) -> Graph:
    schema = dataclasses.replace(graph.schema, kind=pairs.kind)
    return graph.changed(task="links", of_task=pairs._asdict(), schema=schema)


def given_ids(graph: Graph, end: int, rows: Rows | None = None) -> list[str]:
    """As the user wrote them in that column. By default, of all that could be there."""
    pairs = pairs_of(graph)
    rows = pairs.nodes_at(end) if rows is None else rows
    return [graph.ids[row].removeprefix(pairs.prefixes[end]) for row in rows]


def are_edges(graph: Graph, pairs: Ends) -> Bool[np.ndarray, " pairs"]:
    return graph.adjacency[pairs[:, 0], pairs[:, 1]] > 0 if len(pairs) else np.zeros(0, bool)


def linked(rows: Int[np.ndarray, "pairs 3"]) -> Ends:
    """The links among held-out pairs."""
    return rows[rows[:, 2] == 1, :2]


def links_of(graph: Graph) -> Ends:
    """Each once, and no self-loop."""
    edges = (graph.adjacency if pairs_of(graph).kind == DIRECTED else graph.undirected).tocoo()
    ends = np.column_stack([edges.row, edges.col])
    is_spelt_so = (pairs_of(graph).oriented(ends) == ends).all(1)
    return ends[is_spelt_so & (edges.row != edges.col)]


def seen(graph: Graph, *, without: Ends | None = None, adding: Ends | None = None) -> Graph:
    """With each link stored both ways, unless links are directed. Added ones weigh as is usual."""
    is_directed = pairs_of(graph).kind == DIRECTED
    adjacency = graph.adjacency if is_directed else graph.undirected

    def marked(pairs: Ends) -> sp.csr_array:
        both = pairs if is_directed else np.vstack([pairs, pairs[:, ::-1]])
        return sp.csr_array((np.ones(len(both), bool), tuple(both.T)), adjacency.shape)

    if without is not None:
        adjacency = adjacency - adjacency.multiply(marked(without))
    if adding is not None:
        usual = np.median(adjacency.data) if adjacency.nnz else 1
        adjacency = adjacency + (marked(adding) > adjacency.astype(bool)) * np.float32(usual)
    adjacency = sp.csr_array(adjacency, dtype=np.float32)
    adjacency.sort_indices()
    view = dataclasses.replace(graph, adjacency=adjacency)
    if not is_directed:
        vars(view)["undirected"] = adjacency
    return view


def whole(graph: Graph) -> Graph:
    """With every link that the user gave, held out or not."""
    return seen(graph, adding=pairs_of(graph).held_links)
