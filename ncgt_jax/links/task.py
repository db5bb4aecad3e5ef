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

from ncgt_jax.architectures.interface import Feed, Head, Outputs
from ncgt_jax.config import Config
from ncgt_jax.config.metrics import HITS_AT, Metric
from ncgt_jax.describe.edges import Edges
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.graph.record import Graph
from ncgt_jax.links.held_out import with_held_out
from ncgt_jax.links.negatives import Negatives
from ncgt_jax.links.pairs import LinkSet, Universe, linked, links_of, pairs_of, seen, whole
from ncgt_jax.tasks import ranking
from ncgt_jax.tasks.interface import Calibration, Task, chosen_metric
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
        self, outputs: Outputs, batch: Batch, placement: Placement
    ) -> Float[Array, " batch"]:
        return _drawn_losses(outputs, batch)

    def empty_tally(self) -> dict[str, np.ndarray]:
        return {"loss": np.zeros(2, np.float32), "counts": np.zeros((2, 1, _BINS), np.float32)}

    def tally(self, outputs: Outputs, batch: Batch) -> dict[str, Array]:
        logits, weights = jnp.asarray(outputs.logits), jnp.asarray(batch.weights)
        counts = jnp.stack([1 - batch.truth, batch.truth]) * (weights > 0)[None]
        return {
            "loss": jnp.stack([_drawn_losses(outputs, batch) * weights, weights]).sum(1),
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
    head = Head(1, arity=2)
    choice: Metric

    def __init__(self, graph: Graph, config: Config) -> None:
        super().__init__(with_held_out(graph, config.data), config)
        self.pairs, self.warnings = pairs_of(self.graph), list[str]()
        self.choice = chosen_metric(config, self.metrics, self.metrics[0], self.noun)
        self.rows = {"val": self.pairs.val, "test": self.pairs.test}

    def visible(self, graph: Graph) -> Graph:
        return self._taught

    @functools.cached_property
    def _taught(self) -> Graph:
        nothing = self.pairs.val[:0]
        blind = dataclasses.replace(
            self.graph, pairs=self.pairs._replace(val=nothing, test=nothing)
        )
        return seen(blind, without=linked(np.vstack([self.pairs.val, self.pairs.test])))

    def view(self, split: str) -> Graph:
        """What a split's pairs are described on."""
        return self._taught if split == "val" else seen(self.graph, without=linked(self.pairs.test))

    @functools.cached_property
    def whole(self) -> Graph:
        return whole(self.graph)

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
            return Examples(random.permutation(pairs), np.ones(len(pairs), np.float32))

        def truth_among(graph: Graph) -> Any:
            known = LinkSet.of(graph.adjacency)
            return lambda anchors: known.holds(anchors).astype(np.float32)

        # Random negatives alone would pick an epoch that cannot yet order the best candidates.
        random, with_val = (
            np.random.default_rng(1),
            seen(self._taught, adding=linked(self.pairs.val)),
        )
        held = random.permutation(linked(self.pairs.val))[:_MOST_VALIDATED]
        others = Negatives(with_val, strengths).draw(random, _VALIDATION_NEGATIVES)
        sizes = np.array([len(held), len(others)])
        weights = np.repeat(np.array([1, _NEGATIVES_A_LINK]) * sizes.mean() / sizes, sizes)
        objective = LinkPrediction(self.choice)
        problem = Problem(
            network,
            feed,
            objective,
            truth_among(self._taught),
            draw(np.random.default_rng(0)),
            Examples(np.vstack([held, others]).astype(np.int32), weights.astype(np.float32)),
            objective,
            redraw=draw,
            val_truth=truth_among(with_val),
        )
        return [problem]

    def estimates(self, logits: Float[np.ndarray, "seeds rows 1"]) -> Float[np.ndarray, "rows 1"]:
        return logits.astype(np.float64).mean(0)

    def calibrate(self, estimates: Float[np.ndarray, "val 1"]) -> Calibration:
        """A shift that fits validation, and then allows for how few of all pairs are links."""
        is_link = self.pairs.val[:, 2] == 1

        def cost(shift: float) -> float:
            return shift**2 / 2 + len(is_link) * _loss(estimates[:, 0] + shift, is_link)

        links = len(links_of(self.whole))
        prior = math.log(MISSING_SHARE * links / max(Universe.of(self.graph).size - links, 1))
        return {"shift": float(optimize.minimize_scalar(cost, bounds=(-5, 5)).x + prior)}

    def columns(
        self, estimates: Float[np.ndarray, "rows 1"], calibration: Calibration
    ) -> dict[str, Any]:
        return {"score": special.expit(estimates[:, 0] + calibration["shift"])}

    def scores(self, logits: Float[np.ndarray, " pairs"], split: str) -> dict[str, float]:
        is_link = self.rows[split][:, 2] == 1
        return ranking_scores(logits, is_link) | {"loss": _loss(logits, is_link)}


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


def _drawn_losses(outputs: Outputs, batch: Batch) -> Float[Array, " batch"]:
    """Against negatives as `Negatives` draws them."""
    assert outputs.residual_logits is not None
    odds = (outputs.logits - outputs.residual_logits)[:, 0] - math.log(_NEGATIVES_A_LINK)
    return optax.sigmoid_binary_cross_entropy(odds, batch.truth)


def _loss(logits: Float[np.ndarray, " pairs"], is_link: Bool[np.ndarray, " pairs"]) -> float:
    weights = 0.5 / np.where(is_link, is_link.mean(), 1 - is_link.mean())
    return float(np.mean(weights * np.logaddexp(0, np.where(is_link, -logits, logits))))
