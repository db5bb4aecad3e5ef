"""The next link, learnt from what was known strictly before it, and tested on the latest period."""

import functools
import logging
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float, Int
from scipy import special

from ncgt_jax.architectures.outputs import Head, Outputs
from ncgt_jax.config import Config
from ncgt_jax.config.metrics import TOP, Metric, spread
from ncgt_jax.database.hashing import mixed
from ncgt_jax.database.record import NEVER
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph
from ncgt_jax.links import lists
from ncgt_jax.links.lists import ranks_among
from ncgt_jax.links.timed import reach
from ncgt_jax.links.timed.log import NEXT, PERIOD, Asked, LinkLog, Links
from ncgt_jax.links.timed.questions import (
    Candidates,
    Questions,
    candidates,
    has_repeats,
    horizon_of,
    questions_of,
)
from ncgt_jax.links.timed.splits import with_split
from ncgt_jax.links.timed.summary import LinkSummariser, summariser_of
from ncgt_jax.progress import timed
from ncgt_jax.tasks import calibration as fitting
from ncgt_jax.tasks import ranking
from ncgt_jax.tasks.interface import Calibration, Predictor, Task, chosen_metric
from ncgt_jax.training.examples import Examples

if TYPE_CHECKING:
    from ncgt_jax.architectures.interface import Feed
    from ncgt_jax.training.problem import Problem

_log = logging.getLogger(__name__)
_MOST_SOURCES = {"val": 500, "test": 2500}
_MOST_LINKS, _MOST_VALIDATED = 600, 8192
_NOTHING_TO_SCORE = "No source of the later links had an earlier one, so there is nothing to score."
_SHORTLISTED = 3  # For each suggestion: the trees' best, which the whole blend then ranks.


class NextLinks(Task):
    noun, loss = "links", "sigmoid"
    metrics = "loss", "roc_auc", "average_precision"
    ignores = "train.class_weights", "task.min_", "context.method", "model.use_labels"
    head = Head(1, np.array([-4.0]))
    leaf_penalty = 100.0  # Few of a leaf's candidates are links, so its value is noisy.
    choice: Metric
    graph: LinkLog

    def __init__(self, graph: LinkLog, config: Config) -> None:
        is_new = "cuts" not in graph.of_task
        super().__init__(with_split(graph, config.data), config)
        self._config, self.repeats = config, has_repeats(self.graph, config)
        self.choice = chosen_metric(config, self.metrics, self.metrics[0], self.noun)
        ends = self.graph.links.times.searchsorted([*self.graph.cuts, NEVER], "right")
        sizes = np.diff(ends).clip(max=_MOST_VALIDATED)
        self.rows = {"val": np.arange(sizes[0]), "test": np.arange(sizes[1])}
        if is_new:
            known = "are candidates too" if self.repeats else "are left out"
            _log.info(
                "%s\nKnown partners %s; task.repeats overrides that.", self.graph.notes[-1], known
            )

    def visible(self, graph: Graph) -> Graph:
        """Time is the guard: a pair is described by strictly earlier links."""
        return graph

    def examples(self, split: str) -> Examples:
        found = self._questions.validation if split == "val" else self._questions.training
        if not 0 < found.targets.sum() < found.size:
            raise NcgtError(
                f"There is no {'validation' if split == 'val' else 'training'} link to find, or no "
                "other candidate. Check task.repeats, or give more links."
            )
        return found

    def losses(self, outputs: Outputs, examples: Examples) -> Float[np.ndarray, " examples"]:
        """Of each link among its own rivals, so that a blend is fitted to rank."""
        sources, _, times, modes = Asked.of(examples.anchors)
        questions = np.unique(
            mixed(times.view(np.uint64)) + np.uint64(2 * sources + modes), return_inverse=True
        )[1]
        odds = np.exp(outputs.logits[:, 0].astype(float).clip(-50, 50))
        rivals = np.bincount(questions, odds * examples.weights * (1 - examples.targets))
        return np.log1p(rivals[questions] / odds) * examples.targets

    def problems(self, network: Any, feed: "Feed", config: Config) -> list["Problem"]:
        from ncgt_jax.tasks.objectives import Sampled
        from ncgt_jax.training.problem import Problem

        objective, val = Sampled(self.choice, self.negatives), self.examples("val")
        summariser = summariser_of(self.graph, config, Fitted())
        summariser.training_summary(self.examples("train").anchors)  # Once, for all epochs.
        summariser.summary(val.anchors)
        return [
            Problem(
                network,
                feed,
                objective,
                self.examples("train"),
                val.sample(_MOST_VALIDATED),
                objective,
            )
        ]

    def validation_score(self, predictor: Predictor) -> float:
        val = self.examples("val").sample(_MOST_VALIDATED)
        logits = predictor.logits_by_part(self.graph, val.anchors)[""][0]
        if self.choice.name == "loss":
            losses = np.logaddexp(0, logits[:, 0]) - logits[:, 0] * val.targets
            return float(np.average(losses, weights=val.weights))
        return getattr(ranking, self.choice.name)(logits[:, 0], val.targets == 1)

    def estimates(self, logits: Float[np.ndarray, "seeds rows 1"]) -> Float[np.ndarray, "rows 1"]:
        return special.expit(logits.astype(np.float64).mean(0))

    def columns(
        self, estimates: Float[np.ndarray, "rows 1"], calibration: Calibration
    ) -> dict[str, Any]:
        return {"score": fitting.along_line(estimates[:, 0], calibration)}

    def evaluate(
        self,
        predictor: Predictor,
        most_tested: int | None = None,
        calibrate: bool = True,
        later: LinkLog | None = None,
    ) -> dict[str, Any]:
        """Suggestions made as each period begins, and each link's rank among its candidates.

        In a `later` log, the test is all that follows the last link of training's.
        """
        results: dict[str, Any] = {**predictor.facts(), "metric": self.choice.name}
        results |= {
            "val_sources": 0,
            "test_sources": 0,
            "calibration": {"slope": 1.0, "intercept": 0.0},
        }
        tested = (
            (later, int(self.graph.links.times[-1])) if later else (self.graph, self.graph.cuts[1])
        )
        periods, last = {"val": (self.graph, *self.graph.cuts), "test": (*tested, NEVER)}, None
        horizon = self._config.task.horizon and horizon_of(self.graph, self._config)
        for split, (log, start, end) in periods.items():
            judge = _Judge(self, predictor, log)
            with timed("evaluate"):
                until = min(end, start + horizon) if horizon else end
                most = min(_MOST_SOURCES[split], (split == "test" and most_tested) or NEVER)
                found = judge.suggestions(start, until, most)
            if split == "test":
                results["new_sources"] = judge.new_sources(start, until)
            if not found:
                if later and split == "test":
                    raise NcgtError(_NOTHING_TO_SCORE)
                continue
            offers, by_part, _ = found
            results |= lists.list_results(split, offers, by_part[""])
            if split == "val" and (is_ranked := np.isfinite(by_part[""][0])).any():
                scores = self.estimates(by_part[""][:, is_ranked, None])[:, 0]
                results["calibration"] = fitting.fit_line(scores, offers.is_link[is_ranked])
            last = split, found, judge, log.links.between(start, end)
        if not last:
            _log.warning("Warning: %s", _NOTHING_TO_SCORE)
            return results
        if new := results["new_sources"]:
            _log.info("Sources that first link in the test period are not scored: %s.", f"{new:,}")
        split, found, judge, links = last
        with timed("evaluate"):
            own, peers = judge.next_links(links)
        results |= {f"{split}_next_mrr": spread(own)} if own else {}
        return lists.led_by_lists(results | {"classic": peers}, split, *found)

    @functools.cached_property
    def _questions(self) -> Questions:
        return questions_of(summariser_of(self.graph, self._config, Fitted()), self._config)


def summariser_for(predictor: Predictor, log: LinkLog) -> LinkSummariser:
    """As the model was fitted."""
    return summariser_of(log, predictor.config, predictor.fitted)


def ranked(
    predictor: Predictor, log: LinkLog, asked: Asked, askers: Int[np.ndarray, " pairs"], top: int
) -> dict[str, Float[np.ndarray, "seeds pairs"]]:
    """The logits of candidates, by part. In a blend, those that the trees rank low get -inf."""
    anchors, seeds = asked.as_anchors(), len(predictor.facts()["seeds"])
    if not len(anchors):
        return {"": np.zeros((seeds, 0))}
    if not (predictor.trees and predictor.networks):
        return {
            title: each[..., 0] for title, each in predictor.logits_by_part(log, anchors).items()
        }
    first = predictor.trees.logits_by_part(log, anchors)[""][:seeds, :, 0]
    order = np.lexsort((-first.mean(0), askers))
    kept, found = order[ranks_among(askers[order]) < _SHORTLISTED * max(top, TOP)], {}
    for title, logits in predictor.logits_by_part(log, anchors[kept]).items():
        found[title] = np.full(first.shape, -np.inf)
        found[title][:, kept] = logits[..., 0]
    return found


class _Judge:
    def __init__(self, task: NextLinks, predictor: Predictor, log: LinkLog) -> None:
        self._predictor, self._log, self._repeats = predictor, log, task.repeats
        self._summariser = summariser_for(predictor, log)
        self._questions = Questions(self._summariser, predictor.config)

    def suggestions(
        self, start: int, end: int, most: int
    ) -> tuple[lists.Offers, dict, dict] | None:
        sources, links = self._questions.coming(start, end, most, np.random.default_rng(0))
        if not len(sources):
            return None
        times, size = np.full(len(sources), start + 1), self._log.size(1)
        keys = np.unique(links.sources.astype(np.int64) * size + links.targets)
        offered = candidates(self._summariser, sources, times, self._repeats)
        own = sources[offered.askers]
        is_link = np.isin(own.astype(np.int64) * size + offered.targets, keys)
        wanted = np.bincount(keys // size, minlength=self._log.size(0))[sources]
        offers = lists.Offers(
            offered.askers, is_link, np.array(reach.ORIGINS)[offered.origins], wanted
        )
        asked = Asked(own, offered.targets, times[offered.askers], np.array(PERIOD))
        by_part = ranked(self._predictor, self._log, asked, offered.askers, TOP)
        return offers, by_part, self._rules(sources, start, keys)

    def new_sources(self, start: int, end: int) -> int:
        sources, sent = (
            np.unique(self._log.links.between(start, end).sources),
            self._summariser.sent,
        )
        return int((sent.end(sources, np.full(len(sources), start)) == sent.first(sources)).sum())

    def _rules(self, sources: np.ndarray, start: int, keys: np.ndarray) -> dict[str, np.ndarray]:
        """The most linked lately, and each source's own partners, the recent and frequent first."""
        until, found = np.full(len(sources), start), {}
        nodes = self._summariser.reach.lists(sources, until, 256).nodes
        for title, origins in (
            ("popularity", [reach.POPULAR]),
            ("linking again", [reach.AGAIN, reach.POPULAR]),
        ):
            listed = nodes[:, origins].reshape(len(sources), -1)
            askers, places = np.nonzero(listed >= 0)
            targets = listed[askers, places]
            is_old = self._summariser.count(sources[askers], targets, until[askers]) > 0
            is_open = ~is_old | (self._repeats & (places < nodes.shape[2]))
            is_link = np.isin(sources[askers].astype(np.int64) * self._log.size(1) + targets, keys)
            offers = lists.Offers(askers[is_open], is_link[is_open], targets[is_open], sources)
            found[title] = offers.hits(-places[is_open].astype(float))
        return found if self._repeats else {"popularity": found["popularity"]}

    def next_links(self, links: Links) -> tuple[list[float], dict[str, dict[str, float]]]:
        """Each seed's MRR, and a rule's. A link that is no candidate counts as 0."""
        links = self._questions.wanted(links, links.times - 1)
        links = links.take(
            np.sort(np.random.default_rng(0).permutation(len(links.times))[:_MOST_LINKS])
        )
        offered = candidates(self._summariser, links.sources, links.times, self._repeats)
        sources, times, count = (
            links.sources[offered.askers],
            links.times[offered.askers],
            self._summariser.count,
        )
        is_own = offered.targets == links.targets[offered.askers]
        is_rival = count(sources, offered.targets, times) == count(
            sources, offered.targets, times - 1
        )
        offered, is_own = offered.take(is_own | is_rival), is_own[is_own | is_rival]
        asked = Asked(
            links.sources[offered.askers],
            offered.targets,
            links.times[offered.askers],
            np.array(NEXT),
        )

        def mrr(values: np.ndarray) -> float:
            own = np.full(len(links.times), np.inf)
            own[offered.askers[is_own]] = values[is_own]
            ahead = (values > own[offered.askers]) + (values == own[offered.askers]) / 2
            ranks = 0.5 + np.bincount(offered.askers, ahead, len(own))
            return float(np.where(np.isfinite(own), 1 / ranks, 0).mean())

        if not len(offered.askers):
            return [], {}
        own = list(map(mrr, ranked(self._predictor, self._log, asked, offered.askers, TOP)[""]))
        return own, {
            "the latest partner": {"next_mrr": mrr(self._last_linked(offered, asked))}
        } if self._repeats else {}

    def _last_linked(self, offered: Candidates, asked: Asked) -> Float[np.ndarray, " candidates"]:
        own, found = self._summariser, np.full(len(offered.askers), -np.inf)
        for ends in (asked[:2], asked[1::-1])[: 1 + self._log.is_one_sided]:
            places = own.pairs.latest(own.pair(*ends), asked.times - 1, 1)[:, 0]
            found = np.maximum(found, np.where(places >= 0, own.pairs.times[places], -np.inf))
        return found
