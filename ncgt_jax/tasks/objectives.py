"""Each task's loss and validation metrics, as the compiled training loop computes them."""

import dataclasses
import math

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from ncgt_jax.architectures.outputs import Outputs
from ncgt_jax.config.metrics import RANKED, Metric
from ncgt_jax.training.devices import Placement
from ncgt_jax.training.problem import Batch

_BINS, _BINS_A_LABEL = 4096, 2048
_LOG_ODDS_LIMIT = 16.0


@dataclasses.dataclass(frozen=True)
class Classification:
    classes: int
    choice: Metric
    positive: int | None = None  # Whose average precision counts; without one, every class's.

    def losses(
        self, outputs: Outputs, batch: Batch, placement: Placement | None = None
    ) -> Float[Array, " batch"]:
        truth = jax.nn.one_hot(batch.truth, self.classes)
        return optax.softmax_cross_entropy(outputs.logits, truth)

    def empty_tally(self) -> dict[str, np.ndarray]:
        shapes = {"loss": (2,), "classes": (3, self.classes)}
        if self.choice.name in RANKED:
            shapes["histograms"] = (2, self.classes, _BINS)
        return {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}

    def tally(self, outputs: Outputs, batch: Batch) -> dict[str, Array]:
        logits, weights = jnp.asarray(outputs.logits), jnp.asarray(batch.weights)
        is_real = (weights > 0)[:, None]
        actual = jax.nn.one_hot(batch.truth, self.classes) * is_real
        predicted = jax.nn.one_hot(logits.argmax(1), self.classes) * is_real
        tally = {
            "loss": jnp.stack([self.losses(outputs, batch) * weights, weights]).sum(1),
            "classes": jnp.stack([actual * predicted, actual, predicted]).sum(1),
        }
        if self.choice.name in RANKED:
            log_probabilities = jax.nn.log_softmax(logits)
            log_odds = log_probabilities - jnp.log(-jnp.expm1(log_probabilities))
            counts = jnp.stack([is_real - actual, actual])
            tally["histograms"] = histograms(log_odds, counts, _BINS)
        return tally

    def measure(self, tally: dict[str, Array]) -> dict[str, Array]:
        right, actual, predicted = tally["classes"]
        metrics = {
            "loss": tally["loss"][0] / tally["loss"][1],
            "accuracy": right.sum() / actual.sum(),
            "macro_f1": jnp.nanmean(2 * right / (actual + predicted)),
        }
        if self.choice.name == "roc_auc":
            metrics["roc_auc"] = jnp.nanmean(running_roc_auc(tally["histograms"]))
        if self.choice.name == "average_precision":
            each = running_average_precision(tally["histograms"])
            counted = each if self.positive is None else each[self.positive]
            metrics["average_precision"] = jnp.nanmean(counted)
        return metrics


@dataclasses.dataclass(frozen=True)
class Regression:
    """The truth is in units of `scale`. If skewed, the output is the logarithm of its mean."""

    choice: Metric
    scale: float
    is_skewed: bool
    outlying: float  # Beyond it, an error counts in proportion and not squared.
    most_logarithm: float

    def _value(self, logits: Float[Array, " batch"]) -> Float[Array, " batch"]:
        most = self.most_logarithm
        return jnp.exp(logits.clip(-most, most)) if self.is_skewed else logits

    def losses(
        self, outputs: Outputs, batch: Batch, placement: Placement | None = None
    ) -> Float[Array, " batch"]:
        logits = jnp.asarray(outputs.logits)[:, 0]
        if not self.is_skewed:
            return optax.huber_loss(logits, batch.truth, delta=self.outlying)
        root = self._value(logits / 2)
        return 2 * (batch.truth**0.5 - root) ** 2 / root

    def empty_tally(self) -> dict[str, np.ndarray]:
        return {"sums": np.zeros(4, np.float32)}

    def tally(self, outputs: Outputs, batch: Batch) -> dict[str, Array]:
        errors = self._value(jnp.asarray(outputs.logits)[:, 0]) - batch.truth
        loss = self.losses(outputs, batch)
        terms = jnp.stack([loss, errors**2, abs(errors), jnp.ones_like(loss)])
        weights = jnp.asarray(batch.weights)[None]
        return {"sums": jnp.where(weights > 0, weights * terms, 0).sum(1)}

    def measure(self, tally: dict[str, Array]) -> dict[str, Array]:
        loss, squared, absolute = tally["sums"][:3] / tally["sums"][3]
        return {"loss": loss, "rmse": self.scale * squared**0.5, "mae": self.scale * absolute}


@dataclasses.dataclass(frozen=True)
class Tagging:
    """The truth is 0, 1, or NaN where it is unknown."""

    labels: int
    choice: Metric

    def losses(
        self, outputs: Outputs, batch: Batch, placement: Placement | None = None
    ) -> Float[Array, " batch"]:
        each = optax.sigmoid_binary_cross_entropy(outputs.logits, jnp.nan_to_num(batch.truth))
        return (each * ~jnp.isnan(batch.truth)).sum(1)

    def empty_tally(self) -> dict[str, np.ndarray]:
        shapes = {"loss": (2,), "histograms": (2, self.labels, _BINS_A_LABEL)}
        return {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}

    def tally(self, outputs: Outputs, batch: Batch) -> dict[str, Array]:
        weights = jnp.asarray(batch.weights)
        counts = jnp.stack([batch.truth == 0, batch.truth == 1]) * weights[None, :, None]
        return {
            "loss": jnp.stack([self.losses(outputs, batch) * weights, weights]).sum(1),
            "histograms": histograms(jnp.asarray(outputs.logits), counts, _BINS_A_LABEL),
        }

    def measure(self, tally: dict[str, Array]) -> dict[str, Array]:
        each, pooled = tally["histograms"], tally["histograms"].sum(1, keepdims=True)
        return {
            "loss": tally["loss"][0] / tally["loss"][1],
            "macro_average_precision": jnp.nanmean(running_average_precision(each)),
            "micro_average_precision": running_average_precision(pooled)[0],
        }


@dataclasses.dataclass(frozen=True)
class Sampled:
    """Positives against drawn negatives. The residual logits correct for how they were drawn."""

    choice: Metric
    negatives: float  # For each positive.

    def losses(
        self, outputs: Outputs, batch: Batch, placement: Placement | None = None
    ) -> Float[Array, " batch"]:
        own = outputs.logits - (0 if outputs.residual_logits is None else outputs.residual_logits)
        odds = own[:, 0] - math.log(self.negatives)
        return optax.sigmoid_binary_cross_entropy(odds, batch.truth)

    def empty_tally(self) -> dict[str, np.ndarray]:
        return {"loss": np.zeros(2, np.float32), "counts": np.zeros((2, 1, _BINS), np.float32)}

    def tally(self, outputs: Outputs, batch: Batch) -> dict[str, Array]:
        logits, weights = jnp.asarray(outputs.logits), jnp.asarray(batch.weights)
        counts = jnp.stack([1 - batch.truth, batch.truth]) * (weights > 0)[None]
        return {
            "loss": jnp.stack([self.losses(outputs, batch) * weights, weights]).sum(1),
            "counts": histograms(logits, counts[..., None], _BINS),
        }

    def measure(self, tally: dict[str, Array]) -> dict[str, Array]:
        return {
            "loss": tally["loss"][0] / tally["loss"][1],
            "roc_auc": running_roc_auc(tally["counts"])[0],
            "average_precision": running_average_precision(tally["counts"])[0],
        }


def histograms(
    log_odds: Float[Array, "batch outputs"], counts: Float[Array, "2 batch outputs"], bins: int
) -> Float[Array, "2 outputs bins"]:
    """Of the negatives and the positives. Histograms add up over batches, and ranks do not."""
    places = ((log_odds / _LOG_ODDS_LIMIT + 1) * (bins / 2)).clip(0, bins - 1).astype(jnp.int32)
    outputs = log_odds.shape[1]
    return jnp.zeros((2, outputs, bins)).at[:, jnp.arange(outputs)[None], places].add(counts)


def running_roc_auc(counts: Float[Array, "2 outputs bins"]) -> Float[Array, " outputs"]:
    negative, positive = counts
    wins = (positive * (negative.cumsum(1) - negative / 2)).sum(1)
    return wins / (positive.sum(1) * negative.sum(1))


def running_average_precision(counts: Float[Array, "2 outputs bins"]) -> Float[Array, " outputs"]:
    """NaN for an output without positives."""
    positive, everyone = counts[1, :, ::-1], counts.sum(0)[:, ::-1]
    precision = positive.cumsum(1) / jnp.maximum(everyone.cumsum(1), 1)
    return (positive * precision).sum(1) / positive.sum(1)
