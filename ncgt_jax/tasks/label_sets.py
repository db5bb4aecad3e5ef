"""Any number of labels a node, each of which may be unknown."""

import dataclasses
from typing import Any

import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float
from scipy.special import expit, logit

from ncgt_jax.architectures.interface import Head, Outputs
from ncgt_jax.config import Config
from ncgt_jax.config.metrics import Metric
from ncgt_jax.describe.labels import Known
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph, Rows
from ncgt_jax.tasks import calibration as fitting
from ncgt_jax.tasks import ranking
from ncgt_jax.tasks.interface import Calibration, NodeTask, placed
from ncgt_jax.training.devices import Placement
from ncgt_jax.training.problem import Batch
from ncgt_jax.wording import examples

_BINS = 2048
_LEAST_FOR_A_THRESHOLD = 10  # Validation positives. Rarer labels share one threshold.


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
        shapes = {"loss": (2,), "histograms": (2, self.labels, _BINS)}
        return {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}

    def tally(self, outputs: Outputs, batch: Batch) -> dict[str, Array]:
        weights = jnp.asarray(batch.weights)
        counts = jnp.stack([batch.truth == 0, batch.truth == 1]) * weights[None, :, None]
        return {
            "loss": jnp.stack([self.losses(outputs, batch) * weights, weights]).sum(1),
            "histograms": ranking.histograms(jnp.asarray(outputs.logits), counts, _BINS),
        }

    def measure(self, tally: dict[str, Array]) -> dict[str, Array]:
        each, pooled = tally["histograms"], tally["histograms"].sum(1, keepdims=True)
        return {
            "loss": tally["loss"][0] / tally["loss"][1],
            "macro_average_precision": jnp.nanmean(ranking.running_average_precision(each)),
            "micro_average_precision": ranking.running_average_precision(pooled)[0],
        }


class LabelSets(NodeTask):
    noun = "sets of labels"
    metrics = "macro_average_precision", "micro_average_precision", "loss"
    ignores = ("train.class_weights",)

    def prepare(self, config: Config) -> None:
        targets = self.graph.targets
        if not targets or targets.kind != "label_sets":
            raise NcgtError(
                "task.kind=multilabel needs data.label_columns, or data.label_column with "
                "data.label_separator."
            )
        self.require_splits()
        _, self.names, self.values = targets
        for split, name in ("train", "training"), ("val", "validation"):
            if not (self.values[self.rows[split]] == 1).any():
                raise NcgtError(f"No {name} node has any label. Move some into {name}.")
        train = self.values[self.rows["train"]]
        positives = (train == 1).sum(0)
        self.prior = (positives + 0.5) / ((~np.isnan(train)).sum(0) + 1)
        self.prior[positives == 0] = 0.5 / (len(train) + 1)
        self.head = Head(len(self.names), logit(self.prior))
        if unseen := [self.names[label] for label in np.flatnonzero(positives == 0)]:
            self.warnings.append(f"No training node has {examples(unseen)}, so it is not learnt.")
        self._is_learnt = positives > 0

    def objective(self) -> Tagging:
        return Tagging(len(self.names), self.choice)

    def truth(self, rows: Rows) -> Float[np.ndarray, "rows labels"]:
        return self.values[rows]

    def known(self, graph: Graph, rows: Rows, places: Rows, num_nodes: int) -> Known:
        assert graph.targets
        filled = np.where(np.isnan(values := graph.targets.values[rows]), self.prior, values)
        return Known("label_sets", *placed(filled, places, num_nodes), self.prior)

    def estimates(
        self, logits: Float[np.ndarray, "seeds rows labels"]
    ) -> Float[np.ndarray, "rows labels"]:
        return expit(logits.astype(np.float64)).mean(0)

    def calibrate(self, estimates: Float[np.ndarray, "val labels"]) -> Calibration:
        truth = self.truth(self.rows["val"])
        is_known, is_positive = ~np.isnan(truth), truth == 1
        line = fitting.fit_line(estimates[is_known], is_positive[is_known])
        probabilities = fitting.along_line(estimates, line)

        def threshold(labels: Any) -> tuple[float, bool]:
            given = (each[:, labels][is_known[:, labels]] for each in (probabilities, is_positive))
            return fitting.fit_threshold(next(given), next(given), self.settings)

        shared, counts = threshold(slice(None)), is_positive.sum(0)
        fitted = [
            threshold(label) if count >= _LEAST_FOR_A_THRESHOLD else shared
            for label, count in enumerate(counts)
        ]
        thresholds, are_met = zip(*fitted, strict=True)
        return line | {"thresholds": list(thresholds), "is_met": all(are_met)}

    def decided(
        self, estimates: Float[np.ndarray, "rows labels"], calibration: Calibration
    ) -> tuple[Float[np.ndarray, "rows labels"], Bool[np.ndarray, "rows labels"]]:
        """The calibrated probabilities, and which labels each node gets."""
        probabilities = fitting.along_line(estimates, calibration)
        return probabilities, (probabilities >= calibration["thresholds"]) & self._is_learnt

    def columns(
        self, estimates: Float[np.ndarray, "rows labels"], calibration: Calibration
    ) -> dict[str, Any]:
        probabilities, is_given = self.decided(estimates, calibration)
        by_label = zip(self.names, probabilities.astype(np.float32).T, strict=True)
        return {"labels": self._joined(is_given)} | {f"p_{name}": each for name, each in by_label}

    def scores(
        self, logits: Float[np.ndarray, "rows labels"], rows: Rows, calibration: Calibration
    ) -> dict[str, float]:
        truth, logits = self.truth(rows), logits.astype(np.float64)
        is_known, is_positive = ~np.isnan(truth), truth == 1
        found = {}
        if len(present := np.flatnonzero(is_positive.any(0))):
            is_given = self.decided(expit(logits), calibration)[1] & is_known
            right, both = (is_given & is_positive).sum(0), is_given.sum(0) + is_positive.sum(0)
            by_label = [
                ranking.average_precision(
                    logits[is_known[:, at], at], is_positive[is_known[:, at], at]
                )
                for at in present
            ]
            found = {
                "macro_average_precision": np.mean(by_label),
                "micro_average_precision": ranking.average_precision(
                    logits[is_known], is_positive[is_known]
                ),
                "macro_f1": np.mean(2 * right[present] / both[present]),
                "micro_f1": 2 * right.sum() / both.sum(),
            }
        found["loss"] = (np.logaddexp(0, logits) - logits * is_positive)[is_known].sum() / len(rows)
        return {name: float(score) for name, score in found.items()}

    def shown(self, rows: Rows) -> list[Any]:
        truth = self.truth(rows)
        return np.where(np.isnan(truth).all(1), np.array(None), self._joined(truth == 1)).tolist()

    def _joined(self, is_given: Bool[np.ndarray, "rows labels"]) -> np.ndarray:
        separator, names = self.graph.schema.target.separator or ";", np.array(self.names, object)
        return np.array([separator.join(names[row]) for row in is_given], object)
