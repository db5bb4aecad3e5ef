"""Whether two nodes are linked, learnt from links and from negatives that are drawn afresh."""

import dataclasses
import functools
import math
from typing import Any

import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float
from scipy import optimize, special

from ncgt_jax.architectures.interface import Architecture, Feed, Head, Outputs
from ncgt_jax.config import Config
from ncgt_jax.config.metrics import HITS_AT, Metric, spread
from ncgt_jax.describe.edges import Edges
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.graph.record import Graph
from ncgt_jax.links.classic import classic_scores
from ncgt_jax.links.held_out import with_held_out
from ncgt_jax.links.negatives import Negatives
from ncgt_jax.links.network import PairArchitecture
from ncgt_jax.links.pairs import Ends, Pairs, linked, links_of, pairs_of, seen, whole, with_pairs
from ncgt_jax.progress import timed
from ncgt_jax.tasks import ranking
from ncgt_jax.tasks.interface import Calibration, Predictor, Task, chosen_metric
from ncgt_jax.training.devices import Placement
from ncgt_jax.training.problem import Batch, Examples, Problem

MISSING_SHARE = 0.1  # Scores take so many more links, for each known one, to be missing.
_NEGATIVES_A_LINK = 2
_MOST_A_PASS = 6144
_MOST_VALIDATED, _VALIDATION_NEGATIVES = 2500, 3000  # In every epoch.
_BINS = 4096


@dataclasses.dataclass(frozen=True)
class LinkPrediction:
    choice: Metric

    def losses(
        self, outputs: Outputs, batch: Batch, placement: Placement | None = None
    ) -> Float[Array, " batch"]:
        """Against negatives as `Negatives` draws them."""
        assert outputs.residual_logits is not None
        odds = (outputs.logits - outputs.residual_logits)[:, 0] - math.log(_NEGATIVES_A_LINK)
        return optax.sigmoid_binary_cross_entropy(odds, batch.truth)

    def empty_tally(self) -> dict[str, np.ndarray]:
        return {"loss": np.zeros(2, np.float32), "counts": np.zeros((2, 1, _BINS), np.float32)}

    def tally(self, outputs: Outputs, batch: Batch) -> dict[str, Array]:
        logits, weights = jnp.asarray(outputs.logits), jnp.asarray(batch.weights)
        counts = jnp.stack([1 - batch.truth, batch.truth]) * (weights > 0)[None]
        return {
            "loss": jnp.stack([self.losses(outputs, batch) * weights, weights]).sum(1),
            "counts": ranking.histograms(logits, counts[..., None], _BINS),
        }

    def measure(self, tally: dict[str, Array]) -> dict[str, Array]:
        return {
            "loss": tally["loss"][0] / tally["loss"][1],
            "roc_auc": ranking.running_roc_auc(tally["counts"])[0],
            "average_precision": ranking.running_average_precision(tally["counts"])[0],
        }


class Links(Task):
    """Validation pairs are read on the training links, and test pairs on the edges but theirs."""

    noun = "links"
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

    def architecture(self, config: Config) -> type[Architecture]:
        return PairArchitecture

    def visible(self, graph: Graph) -> Graph:
        """Any other graph is a view that this task made, or one that holds nothing out."""
        return self._taught if graph is self.graph else graph

    def has_data_of(self, stored: Graph) -> bool:
        def without_negatives(graph: Graph) -> str:
            held: Any = {name: linked(getattr(pairs_of(graph), name)) for name in ("val", "test")}
            return with_pairs(graph, pairs_of(graph)._replace(**held)).fingerprint

        is_alike = self._is_drawn and stored.task == self.graph.task
        return is_alike and without_negatives(stored) == without_negatives(self.graph)

    @functools.cached_property
    def _taught(self) -> Graph:
        blind = with_pairs(self.graph, Pairs(*self.pairs[:4]))
        return seen(blind, without=self.pairs.held_links)

    def view(self, split: str) -> Graph:
        """What a split's pairs are described on."""
        return self._taught if split == "val" else seen(self.graph, without=linked(self.pairs.test))

    def misfit(self, config: Config) -> str:
        if config.model.architecture != "context_transformer":
            return "links need model.architecture=context_transformer, as configs/links.py sets"
        if config.train.pretrained:
            return "a model of links cannot start from train.pretrained"
        return "consistency.weight needs classes" if config.consistency.weight else ""

    def problems(self, network: Any, feed: Feed, config: Config) -> list[Problem]:
        links = links_of(self._taught)
        strengths = Edges.of(self._taught, Fitted()).undirected
        negatives = Negatives(self._taught, strengths)
        count = min(len(links), _MOST_A_PASS // (1 + _NEGATIVES_A_LINK))

        def draw(random: np.random.Generator) -> Examples:
            taught = links[random.choice(len(links), count, replace=False)]
            pairs = np.vstack([taught, negatives.draw(random, _NEGATIVES_A_LINK * count)])
            is_link = np.arange(len(pairs)) < count
            drawn = Examples(pairs, is_link.astype(np.float32), np.ones(len(pairs), np.float32))
            return drawn.take(random.permutation(len(pairs)))

        random, val_links = np.random.default_rng(1), linked(self.pairs.val)
        held = random.permutation(val_links)[:_MOST_VALIDATED]
        # Random negatives alone would pick an epoch that cannot yet order the best candidates.
        besides = Negatives(seen(self._taught, adding=val_links), strengths)
        others = besides.draw(random, _VALIDATION_NEGATIVES)
        sizes = np.array([len(held), len(others)])
        weights = np.repeat(np.array([1, _NEGATIVES_A_LINK]) * sizes.mean() / sizes, sizes)
        is_link = np.repeat(np.array([1, 0], np.float32), sizes)
        val = Examples(np.vstack([held, others]), is_link, weights.astype(np.float32))
        objective, first = LinkPrediction(self.choice), draw(np.random.default_rng(0))
        return [Problem(network, feed, objective, first, val, objective, redraw=draw)]

    def evaluate(
        self, predictor: Predictor, most_tested: int | None = None, calibrate: bool = True
    ) -> dict[str, Any]:
        """Beside the classic scores, on the same pairs."""
        results: dict[str, Any] = {**predictor.facts(), "metric": self.choice.name}
        for split, rows in self.rows.items():
            results[f"{split}_pairs"] = len(rows)
            if not len(rows):
                continue
            view, pairs, is_link = self.view(split), rows[:, :2], rows[:, 2] == 1
            with timed("evaluate"):
                logits = pair_logits(predictor, view, pairs)
            by_seed = [self.scores(seed[:, 0], split) for seed in logits]
            for name in by_seed[0]:
                results[f"{split}_{name}"] = spread([seed[name] for seed in by_seed])
            if split == "val":
                results["calibration"] = self.calibrate(self.estimates(logits))
            if split == "test" or not len(self.rows["test"]):
                classic = classic_scores(view, pairs).items()
                results["classic"] = {name: ranking_scores(each, is_link) for name, each in classic}
                # Two standard errors of the ROC AUC of scores that know nothing.
                luck = 2 * ((len(rows) + 1) / (12 * is_link.sum() * (~is_link).sum())) ** 0.5
                is_beaten = bool(results[f"{split}_roc_auc"]["mean"] > 0.5 + luck)
                guessing = self.scores(np.zeros(len(rows)), split)
                results["guessing"] = {"split": split, "is_beaten": is_beaten} | guessing
        return results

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

    def scores(self, logits: Float[np.ndarray, " pairs"], split: str) -> dict[str, float]:
        is_link = self.rows[split][:, 2] == 1
        return ranking_scores(logits, is_link) | {"loss": _loss(logits, is_link)}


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


def _loss(logits: Float[np.ndarray, " pairs"], is_link: Bool[np.ndarray, " pairs"]) -> float:
    weights = 0.5 / np.where(is_link, is_link.mean(), 1 - is_link.mean())
    return float(np.mean(weights * np.logaddexp(0, np.where(is_link, -logits, logits))))
