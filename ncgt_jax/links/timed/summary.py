"""Each pair at a time as one row: its own past, its ends' pasts and columns, and their reach."""

import collections
import functools
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np
from jaxtyping import Float, Int, Int64, UInt64

from ncgt_jax.config import Config
from ncgt_jax.database import hashing
from ncgt_jax.database.record import ALWAYS, NEVER, NO_ROW, at, main_span
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.describe.interface import Summariser, Summary
from ncgt_jax.describe.rows.encoding import WIDE, ages
from ncgt_jax.describe.rows.history import History, RunningSums
from ncgt_jax.describe.rows.pasts import Pasts
from ncgt_jax.describe.rows.streams import Owner, streams_of
from ncgt_jax.describe.rows.windows import Windows
from ncgt_jax.graph.record import Anchors
from ncgt_jax.links.timed.log import Asked, LinkLog
from ncgt_jax.links.timed.reach import AGAIN, ORIGINS, Lists, Reach
from ncgt_jax.schema.dates import MICROSECONDS_A_DAY as DAY
from ncgt_jax.selector.kernels import on_all_cores

DEPTH = 256  # Of the lists that give a pair's ranks.
_SHARES = 1 / 2048, 1 / 256, 1 / 32, 1 / 6  # Of the training period: the windows.
_MOST_COLUMNS, _MOST_STREAMS = 24, 2  # Of each end, and of the links' table half as many.
_AT_ONCE, _LEAST_KEPT, _MOST_KEPT = 8192, 1024, 300_000
_Kept = tuple[np.ndarray, np.ndarray]  # Sorted hashes of pairs, and their rows.
_SHARED = weakref.WeakKeyDictionary[LinkLog, "LinkSummariser"]()


def summariser_of(
    log: LinkLog, config: Config, fitted: Fitted, known: None = None
) -> "LinkSummariser":
    """Trees and networks are fitted alike, and share one, with what it has worked out."""
    trained_on = str(fitted.learn("trained on", lambda: log.database.fingerprint))
    key = trained_on, log.cuts, config.model.use_features
    if log not in _SHARED or _SHARED[log].key != key:
        _SHARED[log] = LinkSummariser(weakref.proxy(log), config, Fitted(fitted), key)
    fitted |= _SHARED[log].fitted
    return _SHARED[log]


class LinkSummariser(Summariser):
    def __init__(self, log: LinkLog, config: Config, fitted: Fitted, key: Any = None) -> None:
        self.log, self.fitted, self.key, links = log, fitted, key, log.links
        start, end = fitted.learn(
            "period", lambda: [main_span(links.times)[0], log.cuts[0]]
        ).tolist()
        self._spans = [max(1, int(share * (end - start))) for share in _SHARES]
        given = end, config.model.use_features, log.encoding.config.text_model, fitted
        self.pasts = Pasts.of(log.database, *given)
        self.columns = self.pasts.table(log.table)
        self._keys, pairs = np.unique(self._key(links.sources, links.targets), return_inverse=True)
        self.pairs = History(pairs, links.times, links.hashes, len(self._keys))
        self.received = History(links.targets, links.times, links.hashes, log.size(1))
        self._vectors = [self._unit_rows(side) for side in log.sides]
        count = int(fitted.learn("links", lambda: links.times.searchsorted(end, "right")))
        self.reach = Reach(log, (end - start, count), self._vectors[1])
        if log.base:  # One further source changes too little to fit EASE again.
            self.reach.snapshot = summariser_of(log.base, config, fitted).reach.snapshot
        self.sent = self.reach.sent
        is_repeat = links.times > self.pairs.times[self.pairs.first(pairs)]
        own = at(
            self.columns.values[:, self.columns.kinds != WIDE][:, : _MOST_COLUMNS // 2],
            links.rows,
            np.nan,
        )
        values = np.column_stack([is_repeat, own]).astype(np.float32)
        self._sums = {
            each: RunningSums(each, values) for each in (self.pairs, self.sent, self.received)
        }
        self.questions: dict[tuple[str, str], Any] = {}  # For `questions_of`.
        self._training: list[_Kept] = []
        self._recent = collections.deque[_Kept]()
        first = links.take(slice(1))
        self._computed(Asked(first.sources, first.targets, first.times + 1, first.rows * 0))
        fitted |= self.pasts.fitted

    def pair(
        self, sources: Int[np.ndarray, "*shape"], targets: Int[np.ndarray, "*shape"]
    ) -> Int[np.ndarray, "*shape"]:
        """Each one's number in `pairs`, or NO_ROW if it is never linked."""
        keys = self._key(sources, targets)
        places = self._keys.searchsorted(keys).clip(max=len(self._keys) - 1)
        return np.where(
            (self._keys[places] == keys) & (sources >= 0) & (targets >= 0), places, NO_ROW
        )

    def count(
        self,
        sources: Int[np.ndarray, " pairs"],
        targets: Int[np.ndarray, " pairs"],
        until: Int64[np.ndarray, " pairs"],
    ) -> Int64[np.ndarray, " pairs"]:
        """Of each pair's links until then."""
        pairs = self.pair(sources, targets)
        return self.pairs.end(pairs, until) - self.pairs.first(pairs)

    def summary(self, anchors: Anchors) -> Summary:
        """Large requests are kept, since each learner and each epoch asks for the same again."""
        keys, rows = _hashed(anchors), None
        missing = np.arange(len(keys))
        for known, kept in (*self._training, *self._recent):
            places = known.searchsorted(keys[missing]).clip(max=len(known) - 1)
            if (is_found := known[places] == keys[missing]).any():
                rows = np.empty((len(keys), kept.shape[1]), np.float32) if rows is None else rows
                rows[missing[is_found]], missing = kept[places[is_found]], missing[~is_found]
        if rows is not None and not len(missing):
            return Summary(rows)
        fresh = self._in_blocks(anchors[missing])
        rows = np.empty((len(keys), fresh.shape[1]), np.float32) if rows is None else rows
        rows[missing] = fresh
        if len(missing) >= _LEAST_KEPT:
            order = np.argsort(keys[missing])
            self._recent.appendleft((keys[missing][order], fresh[order]))
            while len(self._recent) > 1 and sum(len(each) for each, _ in self._recent) > _MOST_KEPT:
                self._recent.pop()
        return Summary(rows)

    def training_summary(self, anchors: Anchors) -> Summary:
        """It is kept however large, since a batch alone costs far more than its share."""
        keys, found = _hashed(anchors), self.summary(anchors)
        if not self._training:
            order = np.argsort(keys)
            self._training = [(keys[order], found.rows[order])]
            self._recent.clear()
        return found

    def known(
        self, end: int, rows: Int[np.ndarray, "*shape"], until: Int64[np.ndarray, "#*shape"]
    ) -> Int[np.ndarray, "*shape"]:
        """Those that that side's table has by then."""
        rows = np.where(rows < self.log.size(end) - 1, rows, NO_ROW)
        return self.pasts.known(self.log.sides[end], rows, until)

    def _in_blocks(self, anchors: Anchors) -> Float[np.ndarray, "pairs inputs"]:
        asked = Asked.of(anchors)
        order, parts = np.lexsort((asked.sources, asked.times)), dict[int, np.ndarray]()

        def fill(part: slice) -> None:
            parts[part.start] = self._computed(Asked(*(field[order[part]] for field in asked)))

        if len(order) <= _AT_ONCE:
            fill(slice(0, None))
        else:
            on_all_cores(fill, len(order), _AT_ONCE)
        return np.vstack([parts[start] for start in sorted(parts)])[np.argsort(order)]

    def _computed(self, asked: Asked) -> Float[np.ndarray, "pairs inputs"]:
        until = asked.times - 1
        ends = [self.known(end, rows, until) for end, rows in enumerate(asked[:2])]
        # A node that its table does not have yet has no past either, unless it is the new source.
        is_new = asked.sources == self.log.size(0) - 1
        sources, targets = np.where(is_new, asked.sources, ends[0]), ends[1]
        askers, own_rows, own_until = _distinct(sources, until)
        takers, other_rows, other_until = _distinct(targets, until)
        lists = self.reach.lists(own_rows, own_until, DEPTH)
        parts = [
            asked.modes,
            *self._of_pairs(sources, targets, until),
            *self._of_reach(lists, own_until, askers, targets),
            self._of_ends(0, own_rows, own_until)[askers],
            self._of_ends(1, other_rows, other_until)[takers],
        ]
        if self.log.is_one_sided and self._vectors[0].shape[1]:
            parts.append(
                (at(self._vectors[0], sources, 0) * at(self._vectors[0], targets, 0)).sum(1)
            )
        return np.column_stack(parts).astype(np.float32)

    def _of_pairs(
        self, sources: np.ndarray, targets: np.ndarray, until: np.ndarray
    ) -> Iterator[np.ndarray]:
        """The pair's past, and how it stands among either end's other links."""
        for is_back in range(1 + self.log.is_one_sided):
            pairs = self.pair(targets, sources) if is_back else self.pair(sources, targets)
            first, end = self.pairs.first(pairs), self.pairs.end(pairs, until)
            last = at(self.pairs.times, np.where(end > first, end - 1, NO_ROW), ALWAYS)
            yield self._past(self.pairs, pairs, until, latest=(1, 2, 4))
            for history, rows in (
                (self.sent, sources),
                (self.received, targets),
                (self.reach.around, sources),
            ):
                now = history.end(rows, until)
                yield np.where(end > first, now - history.end(rows, last), np.nan)
                yield (end - first) / (now - history.first(rows)).clip(min=1)

    def _of_reach(
        self, lists: Lists, until: np.ndarray, askers: np.ndarray, targets: np.ndarray
    ) -> Iterator[np.ndarray]:
        size = self.log.size(1) + 1
        for origin in range(len(ORIGINS)):
            keys = (np.arange(len(until))[:, None] * size + lists.nodes[:, origin] + 1).ravel()
            order, wanted = np.argsort(keys), askers * size + targets + 1
            places = order[keys[order].searchsorted(wanted).clip(max=len(keys) - 1)]
            is_listed, scores = (keys[places] == wanted) & (targets >= 0), lists.scores[:, origin]
            yield np.where(is_listed, places % DEPTH, np.nan)
            yield (own := scores.ravel()[places] * is_listed)
            yield own / scores.sum(1)[askers].clip(min=1e-9)
        yield self.reach.together(lists, until, askers, targets)
        yield (self.reach.profiles(lists)[askers] * at(self._vectors[1], targets, 0)).sum(1)
        yield (lists.nodes[:, AGAIN] != NO_ROW).sum(1)[askers]

    def _of_ends(
        self, end: int, rows: np.ndarray, until: np.ndarray
    ) -> Float[np.ndarray, "rows inputs"]:
        side, own = self.log.sides[end], self.known(end, rows, until)
        histories = (self.sent, self.received)[:: -1 if end else 1][: 1 + self.log.is_one_sided]
        parts = [self._past(history, rows, until, latest=(1, 4, 16)) for history in histories]
        parts.append(at(self.pasts.table(side).values, own, np.nan)[:, :_MOST_COLUMNS])
        parts += [days for _, days in ages(self.log.database, side, own, until)]
        for stream in self._streams[end]:
            history, sums = self.pasts.sums(stream.steps)
            windows = Windows.of(history, own, until, self._spans[-2:])
            totals = windows.totals(sums, self.pasts.table(stream.table), is_brief=True)
            blocks = [values for *_, values in (*windows.counts(""), *totals)]
            parts.append(np.hstack(blocks)[:, :_MOST_COLUMNS])
        return np.column_stack(parts)

    def _past(
        self, history: History, owners: np.ndarray, until: np.ndarray, latest: tuple[int, ...]
    ) -> Float[np.ndarray, "owners inputs"]:
        """Counts in each window, ages, the share of repeats, and the columns' means."""
        first, end = history.first(owners), history.end(owners, until)
        parts = [end - first, *(end - history.end(owners, until - span) for span in self._spans)]
        for place in *(np.maximum(first, end - count) for count in latest), first:
            parts.append(
                (until - at(history.times, np.where(end > first, place, NO_ROW), NEVER)) / DAY
            )
            parts[-1][end == first] = np.nan
        sums = self._sums[history].between(first, [first], end)[:, 0]
        return np.column_stack([*parts, sums[:, 0] / np.where(sums[:, 1] > 0, sums[:, 1], np.nan)])

    @functools.cached_property
    def _streams(self) -> list[list]:
        """Of each end: other tables that refer to it."""
        found = (streams_of(self.log.database, [Owner(side)]) for side in self.log.sides)
        return [
            [each for each in own if each.table != self.log.table][:_MOST_STREAMS] for own in found
        ]

    def _unit_rows(self, side: str) -> Float[np.ndarray, "rows width"]:
        """With a last one for a new source."""
        table = self.pasts.table(side)
        scaled = table.scaled(np.r_[np.arange(len(table.values)), NO_ROW])[:, : len(table.features)]
        return scaled / np.linalg.norm(scaled, axis=1, keepdims=True).clip(min=1e-9)

    def _key(self, sources: np.ndarray, targets: np.ndarray) -> Int64[np.ndarray, "*shape"]:
        return sources.astype(np.int64) * self.log.size(1) + targets


def _distinct(rows: np.ndarray, until: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each one's place among the distinct pairs of a time and a row, and those."""
    order = np.lexsort((rows, until))
    is_first = np.r_[True, (np.diff(rows[order]) != 0) | (np.diff(until[order]) != 0)]
    places = np.empty(len(rows), np.int64)
    places[order] = is_first.cumsum() - 1
    return places, rows[order[is_first]], until[order[is_first]]


def _hashed(anchors: Anchors) -> UInt64[np.ndarray, " pairs"]:
    keys = np.zeros(len(anchors), np.uint64)
    for column in anchors.astype(np.int64).view(np.uint64).T:
        keys = hashing.mixed(keys + column)
    return keys
