"""Candidates for a source at a time, and the examples that training makes of past links."""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int, Int64

from ncgt_jax.config import Config
from ncgt_jax.database.record import NO_ROW
from ncgt_jax.database.times import parse_duration
from ncgt_jax.links.lists import ranks_among
from ncgt_jax.links.timed import reach
from ncgt_jax.links.timed.log import NEXT, PERIOD, Asked, LinkLog, Links
from ncgt_jax.links.timed.summary import DEPTH, LinkSummariser
from ncgt_jax.training.examples import Examples

# How many candidates each list gives for ten suggestions, in the order in which they claim one.
_OFFERED = {reach.AGAIN: 100, reach.TOGETHER: 50, reach.NEARBY: 25, reach.WALKED: 20}
_OFFERED |= {reach.POPULAR: 25, reach.ALIKE: 10}
_RECURRING = 0.02  # The share of repeats from which known partners are candidates.
_RIVALS, _RIVALS_IN_A_PERIOD = 8, 40  # Of each sort for a next link; for a source in a period.
_HEAVIEST, _NEW_TARGETS = 6.0, 0.1
_LINKS_A_ROOT, _SOURCES_A_ROOT, _CUTS = 35, 8, 8  # For each square root of the training links.
_VALIDATED_LINKS, _VALIDATED_SOURCES = 600, 300
_WARM_UP = 0.2  # Of the training links: they have too little past to learn from.
_AT_ONCE = 2048


class Candidates(NamedTuple):
    askers: Int[np.ndarray, " candidates"]  # Rising places among the sources that were asked about.
    targets: Int[np.ndarray, " candidates"]
    origins: Int[np.ndarray, " candidates"]

    def take(self, places: np.ndarray) -> "Candidates":
        return Candidates(*(field[places] for field in self))


def has_repeats(log: LinkLog, config: Config) -> bool:
    """Whether enough training links join a pair that was linked at an earlier time."""
    if config.task.repeats != "auto":
        return config.task.repeats == "yes"
    links = log.links.between(log.links.times[0] - 1, log.cuts[0])
    keys = links.sources.astype(np.int64) * log.size(1) + links.targets
    _, firsts, pairs = np.unique(keys, return_index=True, return_inverse=True)
    return bool((links.times > links.times[firsts][pairs]).mean() >= _RECURRING)


def horizon_of(log: LinkLog, config: Config) -> int:
    """The period that suggestions are for: by default as long as validation's."""
    given = config.task.horizon and parse_duration(config.task.horizon, "task.horizon")
    return int(given or log.cuts[1] - log.cuts[0])


def candidates(
    summariser: LinkSummariser,
    sources: Int[np.ndarray, " asked"],
    times: Int64[np.ndarray, " asked"],
    repeats: bool,
    top: int = 10,
) -> Candidates:
    found, scale = [], max(1.0, top / 15)
    depth = max(DEPTH, int(scale * max(_OFFERED.values())))
    for first in range(0, len(sources), _AT_ONCE):
        some, until = sources[first:][:_AT_ONCE], times[first:][:_AT_ONCE] - 1
        lists, parts = summariser.reach.lists(some, until, depth).nodes, []
        for origin, count in _OFFERED.items():
            askers, ranks = np.nonzero(lists[:, origin] != NO_ROW)
            offered = Candidates(askers, lists[askers, origin, ranks], np.full(len(askers), origin))
            is_old = summariser.count(some[askers], offered.targets, until[askers]) > 0
            is_open = is_old & repeats if origin == reach.AGAIN else ~is_old
            is_open &= ~(summariser.log.is_one_sided & (offered.targets == some[askers]))
            offered = offered.take(is_open)
            parts.append(offered.take(ranks_among(offered.askers) < scale * count))
        joined = Candidates(*map(np.concatenate, zip(*parts, strict=True)))
        keys = joined.askers * summariser.log.size(1) + joined.targets
        firsts = np.sort(np.unique(keys, return_index=True)[1])
        joined = joined.take(firsts[np.argsort(joined.askers[firsts], kind="stable")])
        found.append(joined._replace(askers=joined.askers + first))
    nothing = Candidates(*np.zeros((3, 0), np.int64))
    return Candidates(*map(np.concatenate, zip(nothing, *found, strict=True)))


class Questions:
    """Two kinds, for one model: which link is next, and which will come in a period."""

    def __init__(self, summariser: LinkSummariser, config: Config) -> None:
        self._summariser, self._log = summariser, summariser.log
        self.repeats, self._horizon = has_repeats(self._log, config), horizon_of(self._log, config)
        self._train = self._log.links.between(self._log.links.times[0] - 1, self._log.cuts[0])

    @functools.cached_property
    def training(self) -> Examples:
        random, links, end = np.random.default_rng(0), self._train, self._log.cuts[0]
        late, root = (
            links.take(slice(int(_WARM_UP * len(links.times)), None)),
            len(links.times) ** 0.5,
        )
        parts = [self._next_links(late, int(_LINKS_A_ROOT * root), random)]
        horizon = min(self._horizon, (end - int(late.times[0])) // 2)
        cuts = np.unique(np.linspace(late.times[0], end - horizon, _CUTS).astype(np.int64))
        for cut in cuts.tolist():
            most = int(_SOURCES_A_ROOT * root / len(cuts)) + 1
            parts.append(self._period(cut, cut + horizon, most, random))
        return _joined(parts)

    @functools.cached_property
    def validation(self) -> Examples:
        random, cuts = np.random.default_rng(1), self._log.cuts
        coming = cuts[0], min(cuts[1], cuts[0] + self._horizon)
        next_links = self._next_links(self._log.links.between(*cuts), _VALIDATED_LINKS, random)
        return _joined([next_links, self._period(*coming, _VALIDATED_SOURCES, random)])

    def wanted(self, links: Links, until: Int64[np.ndarray, " links"]) -> Links:
        """Those that a model is asked to find: all or, without repeats, the new ones."""
        is_old = self._summariser.count(links.sources, links.targets, until) > 0
        return links if self.repeats else links.take(~is_old)

    def coming(
        self, start: int, end: int, most: int, random: np.random.Generator
    ) -> tuple[np.ndarray, Links]:
        """Some sources that have a link by `start` and another in the period, and those others."""
        links = self._log.links.between(start, end)
        links = self.wanted(links, np.full(len(links.times), start))
        sources = links.sources[np.sort(np.unique(links.sources, return_index=True)[1])]
        sent = self._summariser.sent
        sources = sources[sent.end(sources, np.full(len(sources), start)) > sent.first(sources)]
        return random.permutation(sources)[:most], links

    def _next_links(self, links: Links, most: int, random: np.random.Generator) -> Examples:
        """Each against some of its source's partners, other candidates and random targets."""
        links = self.wanted(links, links.times - 1)
        links = links.take(np.sort(random.permutation(len(links.times))[:most]))
        offered = candidates(self._summariser, links.sources, links.times, self.repeats)
        parts = []
        for is_in in offered.origins == reach.AGAIN, offered.origins != reach.AGAIN:
            parts.append(_thinned(offered.take(is_in), _RIVALS, random))
        askers = np.repeat(np.arange(len(links.times)), _RIVALS)
        drawn = np.where(
            random.random(len(askers)) < _NEW_TARGETS,
            NO_ROW,
            random.choice(self._targets, len(askers)),
        )
        parts.append((Candidates(askers, drawn, askers), np.full(len(askers), _HEAVIEST)))
        askers, targets, _ = map(np.concatenate, zip(*(each for each, _ in parts), strict=True))
        sources, times, count = links.sources[askers], links.times[askers], self._summariser.count
        before = count(sources, targets, times - 1)
        is_rival = count(sources, targets, times) == (before if self.repeats else 0)
        is_rival &= ~(self._log.is_one_sided & (sources == targets))
        rivals = Asked(sources, targets, times, np.array(NEXT)).as_anchors()[is_rival]
        own = Asked(links.sources, links.targets, links.times, np.array(NEXT)).as_anchors()
        weights = np.concatenate([each for _, each in parts]).clip(max=_HEAVIEST)[is_rival]
        return _examples(own, rivals, weights)

    def _period(self, start: int, end: int, most: int, random: np.random.Generator) -> Examples:
        """The candidates of sources that go on to link. A source weighs alike, however busy."""
        sources, _ = self.coming(start, end, most, random)
        times = np.full(len(sources), start + 1)
        offered = candidates(self._summariser, sources, times, self.repeats)
        pairs = sources[offered.askers], offered.targets
        before, after = (
            self._summariser.count(*pairs, np.full(len(pairs[0]), at)) for at in (start, end)
        )
        hits, (rivals, weights) = (
            offered.take(after > before),
            _thinned(offered.take(after == before), _RIVALS_IN_A_PERIOD, random),
        )
        anchors = (
            Asked(
                sources[each.askers], each.targets, times[each.askers], np.array(PERIOD)
            ).as_anchors()
            for each in (hits, rivals)
        )
        found = _examples(next(anchors), next(anchors), weights)
        shares = np.bincount(hits.askers, minlength=len(sources)).clip(min=1) ** -0.5
        return found._replace(
            weights=(found.weights * shares[np.r_[hits.askers, rivals.askers]]).astype(np.float32)
        )

    @functools.cached_property
    def _targets(self) -> Int[np.ndarray, " targets"]:
        """Those of the training period, in the order in which they came."""
        targets = self._train.targets
        return targets[np.sort(np.unique(targets, return_index=True)[1])]


def questions_of(summariser: LinkSummariser, config: Config) -> Questions:
    """Every member of a blend learns from the same ones, which take long to make."""
    key = config.task.repeats, config.task.horizon
    if key not in summariser.questions:
        summariser.questions[key] = Questions(summariser, config)
    return summariser.questions[key]


def _thinned(
    offered: Candidates, most: int, random: np.random.Generator
) -> tuple[Candidates, np.ndarray]:
    """Up to `most` for each source, and how many each then stands for."""
    order = np.lexsort((random.random(len(offered.askers)), offered.askers))
    kept = offered.take(order[ranks_among(offered.askers[order]) < most])
    return kept, np.maximum(1, np.bincount(offered.askers)[kept.askers] / most)


def _examples(links: np.ndarray, rivals: np.ndarray, weights: np.ndarray) -> Examples:
    is_link: Bool[np.ndarray, " examples"] = np.arange(len(links) + len(rivals)) < len(links)
    weights = np.r_[np.ones(len(links)), weights].astype(np.float32)
    return Examples(np.vstack([links, rivals]), is_link.astype(np.float32), weights)


def _joined(parts: list[Examples]) -> Examples:
    return Examples(*map(np.concatenate, zip(*(part[:3] for part in parts), strict=True)))
