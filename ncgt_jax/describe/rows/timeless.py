"""A database without time: contexts by PageRank over all its tables, and votes along its paths."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from jaxtyping import Float, Int

from ncgt_jax.config import ContextConfig
from ncgt_jax.database.record import NO_ROW, Database, at
from ncgt_jax.database.ways import steps_from, steps_to
from ncgt_jax.describe.edges import Edges
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.graph.record import Graph
from ncgt_jax.selector.pagerank import PageRank

_CANDIDATES_A_SLOT = 8
_MOST_ENTRIES, _MOST_PATHS = 2e7, 12
_PRIOR_WEIGHT = 0.01


class Relation(NamedTuple):
    title: str
    start: str
    end: str
    matrix: sp.csr_array  # (start's rows, end's rows)


def relations(database: Database) -> Iterator[Relation]:
    """Both ways. A table of two references that nothing refers to is edges between its parents."""
    for name, rows in database.tables.items():
        steps, pairs = steps_from(database, name), []
        ends = [(step.parent, step.column, rows.references[step.column].rows) for step in steps]
        is_link = len(steps) == 2 and not steps_to(database, name)
        if is_link:
            pairs.append((ends[0], ends[1]))
        if not is_link or rows.columns or rows.ids is not None:
            pairs += [((name, "", np.arange(rows.size)), end) for end in ends]
        for (start, one, first), (end, other, second) in pairs:
            is_there = (first != NO_ROW) & (second != NO_ROW)
            shape = database.tables[start].size, database.tables[end].size
            matrix = sp.csr_array(
                (np.ones(is_there.sum()), (first[is_there], second[is_there])), shape
            )
            yield Relation(f"{name}.{other}", start, end, matrix)
            yield Relation(
                f"{name}.{one}" if one else f"{name} by {other}", end, start, matrix.T.tocsr()
            )


class Nearest:
    """The rows of all tables as one graph, numbered by their content so that ties fall alike."""

    def __init__(self, database: Database, links: list[Relation], settings: ContextConfig) -> None:
        self.tables, self._depth = list(database.tables), _CANDIDATES_A_SLOT * settings.k
        sizes = [rows.size for rows in database.tables.values()]
        self._starts = np.cumsum([0, *sizes])
        orders = [np.argsort(rows.hashes, kind="stable") for rows in database.tables.values()]
        self._rows = np.concatenate(orders)
        self._nodes = {
            name: start + np.argsort(order)
            for name, start, order in zip(self.tables, self._starts, orders, strict=False)
        }
        ends = [np.zeros((2, 0), int)]
        for _, start, end, matrix in links:
            first, second = matrix.nonzero()
            ends.append(np.stack([self._nodes[start][first], self._nodes[end][second]]))
        graph = Graph.of_edges(np.hstack(ends), sum(sizes))
        self._pagerank = PageRank(
            graph, ContextConfig("topological", k=min(self._depth, 512), solver="push")
        )
        self._edges = Edges.of(graph, Fitted())

    def ranked(
        self, table: str, rows: Int[np.ndarray, " asked"]
    ) -> dict[str, tuple[Int[np.ndarray, "asked depth"], Float[np.ndarray, "asked depth"]]]:
        """For each table, its nearest rows and their scores. NO_ROW follows the last."""
        nearest = self._pagerank.top(at(self._nodes[table], rows, 0).astype(np.int32), self._depth)
        mask, found = nearest.mask & (rows != NO_ROW)[:, None], {}
        nodes, scores = nearest.nodes, np.where(mask, nearest.scores, 0)
        for name, start, stop in zip(self.tables, self._starts, self._starts[1:], strict=False):
            is_its = mask & (nodes >= start) & (nodes < stop)
            order = np.argsort(~is_its, axis=1, kind="stable")
            own = np.take_along_axis(np.where(is_its, nodes, NO_ROW), order, 1)
            found[name] = at(self._rows, own, NO_ROW), np.take_along_axis(scores * is_its, order, 1)
        return found

    def among(
        self, slots: list[tuple[str, Int[np.ndarray, "asked _"]]]
    ) -> Float[np.ndarray, "asked slots slots"]:
        return self._edges.among(
            np.hstack([at(self._nodes[table], rows, 0) for table, rows in slots])
        )


class Paths:
    """From the entity's table, by one relation or two, and back again."""

    def __init__(self, links: list[Relation], entity: str, fitted: Fitted) -> None:
        first = [each for each in links if each.start == entity]
        paths = list(first)
        for one in first:
            for two in (each for each in links if each.start == one.end):
                title = f"{one.title} → {two.title}"
                size = (one.matrix @ np.diff(two.matrix.indptr)).sum()
                if fitted.learn(f"path {title}", lambda size=size: size <= _MOST_ENTRIES):  # type: ignore[misc]
                    paths.append(Relation(title, entity, two.end, _even(one.matrix) @ two.matrix))
        self._paths = [each._replace(matrix=_even(each.matrix)) for each in paths[:_MOST_PATHS]]

    def votes(
        self,
        labels: Float[np.ndarray, "entities width_and_one"],
        prior: Float[np.ndarray, " width"],
    ) -> Iterator[tuple[str, Float[np.ndarray, "entities width_and_one"]]]:
        """The mean of others' labels, and their weight. The last column marks the labelled."""
        for (title, start, end, walk), back in zip(self._paths, self._ways_back, strict=True):
            found = {
                f"who share {title}": walk @ (back.T @ labels)
                - (walk * back).sum(1)[:, None] * labels
            }
            if start == end:
                found[f"at {title}"] = walk @ labels - walk.diagonal()[:, None] * labels
            for name, sums in found.items():
                weight = sums[:, -1:].clip(min=0)
                means = (sums[:, :-1] + _PRIOR_WEIGHT * prior) / (weight + _PRIOR_WEIGHT)
                # Taking one's own label out leaves a rounding error, which a tree could read.
                yield f"targets of those {name}", np.hstack([means, weight]).round(5)

    @functools.cached_property
    def _ways_back(self) -> list[sp.csr_array]:
        return [sp.csr_array(_even(path.matrix.T.tocsr()).T) for path in self._paths]


def _even(matrix: sp.csr_array) -> sp.csr_array:
    """With rows that add up to 1."""
    return sp.csr_array(sp.diags_array(1 / matrix.sum(axis=1).clip(min=1e-12)) @ matrix)
