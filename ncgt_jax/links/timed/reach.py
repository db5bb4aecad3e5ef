"""The nodes that a source is likely to link to, by what was known at a time.

Each list is ranked. They give both the candidates for suggestions and inputs of a pair.
"""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from jaxtyping import Float, Float32, Int, Int32, Int64

from ncgt_jax.database.record import NO_ROW, at
from ncgt_jax.describe.rows.history import History
from ncgt_jax.links.timed.log import LinkLog
from ncgt_jax.selector.kernels import inlined, kernel

AGAIN, NEARBY, WALKED, POPULAR, TOGETHER, ALIKE = range(6)
ORIGINS = "again", "nearby", "nearby", "popular", "together", "alike"
_OWN, _FIRST, _ONWARD, _WIDEST, _RECENT = 1024, 48, 24, 64, 4096  # Links that are followed.
_MOST_ITEMS, _SNAPSHOTS, _KEPT_SNAPSHOTS = 3000, 10, 12
_PENALTY = 5.0  # Times the mean number of sources of a target.
_HALF_LIFE = 0.15  # Of the training period.


class Lists(NamedTuple):
    nodes: Int32[np.ndarray, "asked lists depth"]  # Targets; NO_ROW after the last.
    scores: Float32[np.ndarray, "asked lists depth"]


class Snapshot(NamedTuple):
    """EASE (Steck 2019) among the targets that were most linked at some time."""

    items: Int32[np.ndarray, " items"]
    places: Int32[np.ndarray, " targets"]  # Among the items, or one past them.
    weights: Float32[np.ndarray, "items_and_one items_and_one"]


class Reach:
    def __init__(
        self, log: LinkLog, trained: tuple[int, int], vectors: Float[np.ndarray, "targets _"]
    ) -> None:
        """`trained` is training's length and its links. `vectors` are the targets' unit rows."""
        self._links, self._vectors = (links := log.links), vectors
        self._half_life, self._trained = max(trained[0] * _HALF_LIFE, 1), trained[1]
        self._sizes = log.size(0), log.size(1)
        self._offset = 0 if log.is_one_sided else log.size(0)  # Walks number both sides together.
        self.sent = History(links.sources, links.times, links.hashes, log.size(0))
        ends = np.r_[links.sources, links.targets + self._offset].astype(np.int32)
        doubled = np.tile(links.times, 2), np.r_[links.hashes, links.hashes + np.uint64(1)]
        self.around = History(ends, *doubled, self._offset + log.size(1))
        self.others = np.roll(ends, len(links.times))[self.around.rows]
        self._partners = (links.targets + self._offset).astype(np.int32)[self.sent.rows]
        hashes = (np.append(log.database.tables[side].hashes, np.uint64(0)) for side in log.sides)
        # Ties go by a node's content, and so not by the order of a file.
        self._nudges = 1 + 1e-7 * np.concatenate([*hashes][log.is_one_sided :]) / 2.0**64
        self.snapshot = functools.lru_cache(_KEPT_SNAPSHOTS)(self._fitted_on)

    def lists(
        self, sources: Int[np.ndarray, " asked"], until: Int64[np.ndarray, " asked"], depth: int
    ) -> Lists:
        nodes = np.full((len(sources), len(ORIGINS), depth), NO_ROW, np.int32)
        scores = np.zeros(nodes.shape, np.float32)
        own = (
            self.sent.first(sources),
            self.sent.end(sources, until),
            self._partners,
            self.sent.times,
        )
        around = self.around.starts, self.around.times, self.others
        recent = self._links.times.searchsorted(until, "right"), self._links.targets
        settings = self._offset, float(self._half_life), self._nudges
        _walk(sources.astype(np.int32), until, *own, *around, *recent, *settings, nodes, scores)
        found = Lists(nodes, scores)
        for snapshot, asked in self._snapshots(until):
            if not len(snapshot.items):
                continue
            partners = self._partners_among(snapshot, nodes[asked, AGAIN], scores[asked, AGAIN])
            profiles = self.profiles(found, asked)
            is_new = partners[:, :-1].toarray() == 0
            tables = (
                (partners @ snapshot.weights)[:, :-1],
                profiles @ self._vectors[snapshot.items].T,
            )
            for origin, table in zip((TOGETHER, ALIKE), tables, strict=True):
                if table.any():
                    table = table * is_new * self._nudges[snapshot.items + self._offset]
                    count = min(depth, table.shape[1])
                    best = np.argpartition(-table, count - 1, axis=1)[:, :count]
                    best = np.take_along_axis(
                        best, np.argsort(-np.take_along_axis(table, best, 1)), 1
                    )
                    values = np.take_along_axis(table, best, 1)
                    nodes[asked, origin, :count] = np.where(
                        values > 0, snapshot.items[best], NO_ROW
                    )
                    scores[asked, origin, :count] = values.clip(min=0)
        return found

    def together(
        self,
        lists: Lists,
        until: Int64[np.ndarray, " asked"],
        askers: Int[np.ndarray, " pairs"],
        targets: Int[np.ndarray, " pairs"],
    ) -> Float32[np.ndarray, "pairs 3"]:
        """EASE's score of each pair: from recent partners, from all alike, and the largest part."""
        found = np.full((len(askers), 3), np.nan, np.float32)
        for snapshot, asked in self._snapshots(until):
            is_in = np.isin(askers, asked) & (snapshot.places[targets] < len(snapshot.items))
            partners = snapshot.places[lists.nodes[:, AGAIN]], np.log1p(lists.scores[:, AGAIN])
            given = askers[is_in].astype(np.int64), snapshot.places[targets[is_in]]
            found[is_in] = _products(*partners, snapshot.weights, *given)
        return found

    def profiles(
        self, lists: Lists, asked: np.ndarray | slice = slice(None)
    ) -> Float[np.ndarray, "some width"]:
        """The weighted mean of the columns of each source's partners."""
        partners, weights = (
            lists.nodes[asked, AGAIN, :_WIDEST],
            np.log1p(lists.scores[asked, AGAIN, :_WIDEST]),
        )
        sums = (at(self._vectors, partners, 0) * weights[..., None]).sum(1)
        return sums / weights.sum(1, keepdims=True).clip(min=1e-9)

    def _partners_among(
        self, snapshot: Snapshot, nodes: np.ndarray, scores: np.ndarray
    ) -> sp.csr_array:
        asked, places = np.nonzero(nodes != NO_ROW)
        entries = np.log1p(scores[asked, places]), (asked, snapshot.places[nodes[asked, places]])
        return sp.csr_array(entries, (len(nodes), len(snapshot.weights)), np.float32)

    def _snapshots(
        self, until: Int64[np.ndarray, " asked"]
    ) -> Iterator[tuple[Snapshot, np.ndarray]]:
        """One at each tenth of training's links, and then whenever they grow by a tenth."""
        later = (1 + 1 / _SNAPSHOTS) ** np.arange(200)
        grid = (self._trained * np.r_[np.arange(_SNAPSHOTS) / _SNAPSHOTS, later]).astype(np.int64)
        counts = grid[
            grid.searchsorted(self._links.times.searchsorted(until, "right"), "right") - 1
        ]
        for each in np.unique(counts):
            yield self.snapshot(int(each)), np.flatnonzero(counts == each)

    def _fitted_on(self, count: int) -> Snapshot:
        sources, targets, times, *_ = self._links.take(slice(count))
        recency = 0.5 ** ((times[-1:] - times) / self._half_life) + 1e-3
        fame = np.bincount(targets, recency, self._sizes[1]) * self._nudges[self._offset :]
        items = np.argsort(-fame, kind="stable")[: min(_MOST_ITEMS, np.count_nonzero(fame))]
        places = np.full(self._sizes[1], len(items), np.int32)
        places[items] = np.arange(len(items))
        shape, weights = (
            (self._sizes[0], len(items) + 1),
            np.zeros((len(items) + 1,) * 2, np.float32),
        )
        linked = sp.csr_array((np.ones(count, bool), (sources, places[targets])), shape)[
            :, :-1
        ].astype(np.float32)
        if len(items):
            gram = (linked.T @ linked).toarray()
            gram[np.diag_indices_from(gram)] += _PENALTY * gram.diagonal().mean()
            inverse = scipy.linalg.inv(gram, overwrite_a=True, check_finite=False)
            weights[:-1, :-1] = -inverse / inverse.diagonal()
            np.fill_diagonal(weights, 0)
        return Snapshot(items.astype(np.int32), places, weights)


@kernel
def _products(
    partners: Int32[np.ndarray, "asked depth"],
    recency: Float32[np.ndarray, "asked depth"],
    weights: Float32[np.ndarray, "items items"],
    askers: Int64[np.ndarray, " pairs"],
    targets: Int32[np.ndarray, " pairs"],
) -> Float32[np.ndarray, "pairs 3"]:
    found = np.zeros((len(askers), 3), np.float32)
    for pair in range(len(askers)):
        for place in range(partners.shape[1]):
            if recency[askers[pair], place] == 0:
                break
            weight = weights[partners[askers[pair], place], targets[pair]]
            found[pair, 0] += weight * recency[askers[pair], place]
            found[pair, 1] += weight
            found[pair, 2] = max(found[pair, 2], weight)
    return found


@inlined
def _add(totals: np.ndarray, touched: np.ndarray, count: int, node: int, amount: float) -> int:
    if totals[node] == 0:
        touched[count] = node
        count += 1
    totals[node] += amount
    return count


@kernel
def _best(
    totals: np.ndarray,
    touched: np.ndarray,
    nudges: np.ndarray,
    nodes: np.ndarray,
    scores: np.ndarray,
) -> int:
    """Writes the largest totals, and clears all."""
    keys = np.empty(len(touched))
    for place in range(len(touched)):
        keys[place] = -totals[touched[place]] * nudges[touched[place]]
    order, count = np.argsort(keys, kind="mergesort"), min(len(touched), len(nodes))
    for rank in range(count):
        nodes[rank], scores[rank] = touched[order[rank]], totals[touched[order[rank]]]
    for node in touched:
        totals[node] = 0
    return count


@kernel
def _step(
    nodes: np.ndarray,
    scores: np.ndarray,
    until: int,
    most: int,
    source: int,
    starts: np.ndarray,
    times: np.ndarray,
    others: np.ndarray,
    totals: np.ndarray,
    touched: np.ndarray,
) -> int:
    """Spreads each node's score over its latest links, of which the later count more."""
    count = 0
    for place in range(len(nodes)):
        first, end, right = starts[nodes[place]], starts[nodes[place]], starts[nodes[place] + 1]
        while end < right:
            middle = (end + right) // 2
            end, right = (middle + 1, right) if times[middle] <= until else (end, middle)
        share = scores[place] / np.sqrt(1 + end - first)
        for rank in range(min(most, end - first)):
            if others[end - 1 - rank] != source:
                count = _add(totals, touched, count, others[end - 1 - rank], share * 8 / (8 + rank))
    return count


@kernel
def _walk(
    sources: Int32[np.ndarray, " asked"],
    until: Int64[np.ndarray, " asked"],
    own_first: Int64[np.ndarray, " asked"],
    own_end: Int64[np.ndarray, " asked"],
    partners: Int32[np.ndarray, " links"],
    own_times: Int64[np.ndarray, " links"],
    starts: Int64[np.ndarray, " nodes_and_two"],
    times: Int64[np.ndarray, " ends"],
    others: Int32[np.ndarray, " ends"],
    recent_end: Int64[np.ndarray, " asked"],
    targets: Int32[np.ndarray, " links"],
    offset: int,
    half_life: float,
    nudges: Float[np.ndarray, " nodes"],
    nodes: Int32[np.ndarray, "asked lists depth"],
    scores: Float32[np.ndarray, "asked lists depth"],
) -> None:
    totals, touched = np.zeros(len(nudges)), np.empty(_RECENT + _WIDEST * _FIRST, np.int32)
    front, shares = np.empty(_WIDEST, np.int32), np.empty(_WIDEST, np.float32)
    for asked in range(len(sources)):
        found, values, count = nodes[asked], scores[asked], 0
        for place in range(max(own_first[asked], own_end[asked] - _OWN), own_end[asked]):
            weight = 0.5 ** ((until[asked] - own_times[place]) / half_life) + 1e-3
            count = _add(totals, touched, count, partners[place], weight)
        _best(totals, touched[:count], nudges, found[AGAIN], values[AGAIN])
        if asked and recent_end[asked] == recent_end[asked - 1]:
            for rank in range(found.shape[1]):
                earlier = nodes[asked - 1, POPULAR, rank]
                found[POPULAR, rank] = earlier + offset * (earlier != NO_ROW)
                values[POPULAR, rank] = scores[asked - 1, POPULAR, rank]
        else:
            count = 0
            for place in range(max(0, recent_end[asked] - _RECENT), recent_end[asked]):
                count = _add(totals, touched, count, targets[place] + offset, 1.0)
            _best(totals, touched[:count], nudges, found[POPULAR], values[POPULAR])
        front[0], shares[0], width = sources[asked], 1, int(sources[asked] != NO_ROW)
        for steps in range(1, 4):
            most = _FIRST if steps == 1 else _ONWARD
            walking = sources[asked], starts, times, others, totals, touched
            count = _step(front[:width], shares[:width], until[asked], most, *walking)
            if steps == 1 or (steps == 2 and offset):  # Two steps end among the sources.
                width = _best(totals, touched[:count], nudges, front, shares)
                continue
            origin = NEARBY if steps == 2 else WALKED
            width = min(
                _WIDEST, _best(totals, touched[:count], nudges, found[origin], values[origin])
            )
            for rank in range(width):
                front[rank], shares[rank] = found[origin, rank], values[origin, rank]
        for origin in range(TOGETHER):
            for rank in range(found.shape[1]):
                found[origin, rank] -= offset * (found[origin, rank] != NO_ROW)
