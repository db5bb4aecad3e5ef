"""Whether two nodes are linked, learnt from links and from negatives that are drawn afresh."""

import dataclasses
import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import optimize, special

from ncgt_jax.architectures.outputs import Head, Outputs
from ncgt_jax.config import Config
from ncgt_jax.config.metrics import HITS_AT, Metric, spread
from ncgt_jax.describe.edges import Edges
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.graph.record import Graph, Rows
from ncgt_jax.links import lists
from ncgt_jax.links.classic import classic_scores
from ncgt_jax.links.held_out import with_held_out
from ncgt_jax.links.judging import judged
from ncgt_jax.links.negatives import Negatives
from ncgt_jax.links.pairs import Ends, Pairs, linked, links_of, pairs_of, seen, whole, with_pairs
from ncgt_jax.progress import timed
from ncgt_jax.tasks import ranking
from ncgt_jax.tasks.interface import Calibration, Predictor, Task, chosen_metric
from ncgt_jax.tasks.intervals import deviations, with_intervals
from ncgt_jax.training.examples import Examples

if TYPE_CHECKING:
    from ncgt_jax.architectures.interface import Feed
    from ncgt_jax.training.problem import Problem

MISSING_SHARE = 0.1  # Scores take so many more links, for each known one, to be missing.
_NEGATIVES_A_LINK = 2
_MOST_A_PASS = 6144
_MOST_VALIDATED, _VALIDATION_NEGATIVES = 2500, 3000  # In every epoch.
_LEAST_FOR_TREES, _FOR_TREES_A_ROOT = 8000, 100  # Links, drawn again if there are fewer.
_MOST_SOURCES = {"val": 250, "test": 1000}  # For the scores of suggestions.
_MOST_RESAMPLED = 20_000


class Links(Task):
    """Validation pairs are read on the training links, and test pairs on the edges but theirs."""

    noun, loss, negatives = "links", "sigmoid", _NEGATIVES_A_LINK
    metrics = "roc_auc", "average_precision", "loss"
    ignores = "train.class_weights", "task.min_", "context.method", "model.use_labels"
    head = Head(1)
    choice: Metric

    def __init__(self, graph: Graph, config: Config) -> None:
        super().__init__(with_held_out(graph, config.data), config)
        self.pairs = pairs_of(self.graph)
        self._is_drawn = not graph.of_task or not len(pairs_of(graph).held_links)
        self.choice = chosen_metric(config, self.metrics, self.metrics[0], self.noun)
        self.rows = {"val": self.pairs.val, "test": self.pairs.test}

    def visible(self, graph: Graph) -> Graph:
        """Any other graph is a view that this task made, or one that holds nothing out."""
        return self._training_graph if graph is self.graph else graph

    def has_data_of(self, stored: Graph) -> bool:
        def without_negatives(graph: Graph) -> str:
            held: Any = {name: linked(getattr(pairs_of(graph), name)) for name in ("val", "test")}
            return with_pairs(graph, pairs_of(graph)._replace(**held)).fingerprint

        is_alike = self._is_drawn and stored.task == self.graph.task
        return is_alike and without_negatives(stored) == without_negatives(self.graph)

    @functools.cached_property
    def _training_graph(self) -> Graph:
        blind = with_pairs(self.graph, Pairs(*self.pairs[:4]))
        return seen(blind, without=self.pairs.held_links)

    def view(self, split: str) -> Graph:
        """What a split's pairs are described on."""
        return (
            self._training_graph
            if split == "val"
            else seen(self.graph, without=linked(self.pairs.test))
        )

    def examples(self, split: str) -> Examples:
        if split == "val":
            return self._validation
        count = len(self._links)
        wanted = min(max(_LEAST_FOR_TREES, int(_FOR_TREES_A_ROOT * count**0.5)), 4 * count)
        drawn = self._draw(np.random.default_rng(0), min(wanted, count), _NEGATIVES_A_LINK * wanted)
        # Where links are few, each weighs as if it had been drawn again.
        return drawn._replace(
            weights=np.where(drawn.targets, max(1, wanted / count), drawn.weights)
        )

    def losses(self, outputs: Outputs, examples: Examples) -> Float[np.ndarray, " examples"]:
        odds = (outputs.logits - outputs.residual_logits)[:, 0] - math.log(self.negatives)
        return np.logaddexp(0, odds) - odds * examples.targets

    def problems(self, network: Any, feed: "Feed", config: Config) -> list["Problem"]:
        from ncgt_jax.tasks.objectives import Sampled
        from ncgt_jax.training.problem import Problem

        count = min(len(self._links), _MOST_A_PASS // (1 + _NEGATIVES_A_LINK))
        draw = functools.partial(self._draw, links=count, others=_NEGATIVES_A_LINK * count)
        objective, first = Sampled(self.choice, self.negatives), draw(np.random.default_rng(0))
        problem = Problem(network, feed, objective, first, self._validation, objective, redraw=draw)
        return [dataclasses.replace(problem, population=len(self._links))]

    @functools.cached_property
    def _links(self) -> Ends:
        return links_of(self._training_graph)

    @functools.cached_property
    def _negatives(self) -> Negatives:
        return Negatives(self._training_graph, Edges.of(self._training_graph, Fitted()).undirected)

    def _draw(self, random: np.random.Generator, links: int, others: int) -> Examples:
        own = self._links[random.choice(len(self._links), links, replace=False)]
        pairs = np.vstack([own, self._negatives.draw(random, others)])
        is_link = np.arange(len(pairs)) < links
        drawn = Examples(pairs, is_link.astype(np.float32), np.ones(len(pairs), np.float32))
        return drawn.take(random.permutation(len(pairs)))

    @functools.cached_property
    def _validation(self) -> Examples:
        """Random negatives alone would pick a model that cannot yet order the best candidates."""
        random, val_links = np.random.default_rng(1), linked(self.pairs.val)
        held = random.permutation(val_links)[:_MOST_VALIDATED]
        strengths = Edges.of(self._training_graph, Fitted()).undirected
        besides = Negatives(seen(self._training_graph, adding=val_links), strengths)
        others = besides.draw(random, _VALIDATION_NEGATIVES)
        sizes = np.array([len(held), len(others)])
        weights = np.repeat(np.array([1, _NEGATIVES_A_LINK]) * sizes.mean() / sizes, sizes)
        is_link = np.repeat(np.array([1, 0], np.float32), sizes)
        return Examples(np.vstack([held, others]), is_link, weights.astype(np.float32))

    def validation_score(self, predictor: Predictor) -> float:
        val = self._validation
        outputs = Outputs.joined(predictor.outputs(self.graph, val.anchors))
        first = Outputs(*(each if each is None else each[0] for each in outputs))
        loss = float(np.average(self.losses(first, val), weights=val.weights))
        scores = ranking_scores(first.logits[:, 0], val.targets == 1) | {"loss": loss}
        return scores[self.choice.name]

    def evaluate(
        self,
        predictor: Predictor,
        most_tested: int | None = None,
        calibrate: bool = True,
        later: Graph | None = None,
    ) -> dict[str, Any]:
        """Beside the classic scores, on the same pairs. A `later` graph brings its own test."""
        results: dict[str, Any] = {**predictor.facts(), "metric": self.choice.name}
        splits = {split: (self.view(split), rows) for split, rows in self.rows.items()}
        splits |= {"test": (later, pairs_of(later).test)} if later else {}
        results |= {f"{split}_pairs": len(rows) for split, (_, rows) in splits.items()}
        for split, (view, rows) in splits.items():
            if not len(rows):
                continue
            with timed("evaluate"):
                logits = predictor.logits_by_part(view, rows[:, :2])
            by_seed = [_scores(seed[:, 0], rows[:, 2] == 1) for seed in logits[""]]
            for name in by_seed[0]:
                results[f"{split}_{name}"] = spread([seed[name] for seed in by_seed])
            if split == "val":
                results["calibration"] = self.calibrate(self.estimates(logits[""]))
            last = split, view, rows, logits
        results = self._with_peers(results, *last)
        for split, (view, rows) in splits.items():
            results[f"{split}_sources"] = 0
            if len(rows):
                with timed("evaluate"):
                    found = judged(predictor, view, linked(rows), _MOST_SOURCES[split])
                results |= lists.list_results(split, found[0], found[1][""])
        return lists.led_by_lists(results, last[0], *found)

    def _with_peers(
        self,
        results: dict[str, Any],
        split: str,
        view: Graph,
        rows: Int[np.ndarray, "pairs 3"],
        logits: dict[str, np.ndarray],
    ) -> dict[str, Any]:
        own, is_link = logits.pop("")[..., 0], rows[:, 2] == 1
        for title, seeds in logits.items():
            by_seed = [_scores(seed[:, 0], is_link) for seed in seeds]
            means = {name: float(np.mean([each[name] for each in by_seed])) for name in by_seed[0]}
            results.setdefault("parts", {})[title] = means
        classic = classic_scores(view, rows[:, :2]).items()
        results["classic"] = {name: ranking_scores(each, is_link) for name, each in classic}
        # Two standard errors of the ROC AUC of scores that know nothing.
        luck = 2 * ((len(rows) + 1) / (12 * is_link.sum() * (~is_link).sum())) ** 0.5
        is_beaten = bool(results[f"{split}_roc_auc"]["mean"] > 0.5 + luck)
        guessing = _scores(np.zeros(len(rows)), is_link)
        results["guessing"] = {"split": split, "is_beaten": is_beaten} | guessing

        def scores(seed: int, drawn: Rows) -> dict[str, float]:
            return _scores(own[seed, drawn], is_link[drawn]) if np.ptp(rows[drawn, 2]) else {}

        errors = deviations(scores, len(own), np.arange(len(rows)), _MOST_RESAMPLED)
        return with_intervals(results, split, "roc_auc", errors, len(rows))

    def estimates(self, logits: Float[np.ndarray, "seeds rows 1"]) -> Float[np.ndarray, "rows 1"]:
        return logits.astype(np.float64).mean(0)

    def calibrate(self, estimates: Float[np.ndarray, "val 1"]) -> Calibration:
        """A shift that fits validation, and then allows for how few of all pairs are links."""
        is_link = self.pairs.val[:, 2] == 1

        def cost(shift: float) -> float:
            return shift**2 / 2 + len(is_link) * _loss(estimates[:, 0] + shift, is_link)

        links = len(links_of(whole(self.graph)))
        prior = math.log(MISSING_SHARE * links / max(self.pairs.size - links, 1))
        return {"shift": float(optimize.minimize_scalar(cost, bounds=(-5, 5)).x + prior)}

    def columns(
        self, estimates: Float[np.ndarray, "rows 1"], calibration: Calibration
    ) -> dict[str, Any]:
        return {"score": special.expit(estimates[:, 0] + calibration["shift"])}


def pair_logits(
    predictor: Predictor, graph: Graph, pairs: Ends
) -> Float[np.ndarray, "seeds pairs 1"]:
    nothing = np.zeros((len(predictor.facts()["seeds"]), 0, 1))
    return np.concatenate([nothing, *(each.logits for each in predictor.outputs(graph, pairs))], 1)


def ranking_scores(
    values: Float[np.ndarray, " pairs"], is_link: Bool[np.ndarray, " pairs"]
) -> dict[str, float]:
    """Each link is ranked among all the unlinked pairs, and a tie gets the mean of its ranks."""
    others, own = np.sort(values[~is_link]), values[is_link]
    ranks = 1 + len(others) - (others.searchsorted(own) + others.searchsorted(own, "right")) / 2
    return {
        "roc_auc": ranking.roc_auc(values, is_link),
        "average_precision": ranking.average_precision(values.astype(float), is_link),
        "mrr": float(np.mean(1 / ranks)),
        **{f"hits_at_{k}": float(np.mean(ranks <= k)) for k in HITS_AT},
    }


def _scores(
    logits: Float[np.ndarray, " pairs"], is_link: Bool[np.ndarray, " pairs"]
) -> dict[str, float]:
    return ranking_scores(logits, is_link) | {"loss": _loss(logits, is_link)}


def _loss(logits: Float[np.ndarray, " pairs"], is_link: Bool[np.ndarray, " pairs"]) -> float:
    weights = 0.5 / np.where(is_link, is_link.mean(), 1 - is_link.mean())
    return float(np.mean(weights * np.logaddexp(0, np.where(is_link, -logits, logits))))
