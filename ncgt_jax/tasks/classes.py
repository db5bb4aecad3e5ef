"""One class a node: cross-entropy, and a threshold where one of two classes is the smaller."""

import dataclasses
import functools
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp
from jaxtyping import Float, Int
from scipy.special import log_softmax, softmax

from ncgt_jax.architectures.outputs import Head, Outputs
from ncgt_jax.config import Config
from ncgt_jax.config.metrics import RANKED, TOP_PERCENTS
from ncgt_jax.describe.labels import Known
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import UNLABELLED, Graph, Rows
from ncgt_jax.tasks import calibration as fitting
from ncgt_jax.tasks import ranking
from ncgt_jax.tasks.interface import Calibration, NodeTask, placed
from ncgt_jax.training.examples import Examples
from ncgt_jax.wording import examples

if TYPE_CHECKING:
    from ncgt_jax.architectures.interface import Feed
    from ncgt_jax.training.problem import Problem

_POSITIVES_VALIDATED = 300  # In every epoch, where validation has so many.
# Shares of the training nodes. Below the first, ROC AUC is mostly about the easy negatives. Below
# the second, a class can be well ranked and yet never the likelier one.
_RARE, _MINORITY = 0.1, 1 / 3


class Classes(NodeTask):
    noun, loss = "classes", "softmax"
    metrics = "accuracy", "macro_f1", *RANKED, "loss"

    def prepare(self, config: Config) -> None:
        graph, self.names = self.graph, self.graph.class_names
        if len(self.names) == 1:
            raise NcgtError(
                f"The target is {self.names[0]!r} on every labelled node: nothing to learn. If the "
                "other nodes are negatives, label them too: an empty cell means unknown."
            )
        if not self.names:
            raise NcgtError(
                "Training needs labels of two or more classes, and the graph has 0. "
                "data.label_column names the column of labels."
            )
        self.require_splits()
        counts = np.bincount(graph.labels[graph.train], minlength=len(self.names))
        self.prior = counts / counts.sum()
        self.head = Head(len(counts), np.log((counts + 0.5) / counts.sum()))
        # Of two classes, the one that a forecast asks about, or else the smaller in training.
        is_asked = bool(config.forecast.events)
        self.positive = int(is_asked or counts[1] <= counts[0]) if len(counts) == 2 else None
        self.class_weights = np.ones(len(counts), np.float32)
        if config.train.class_weights == "balanced":
            self.class_weights *= counts.sum() / (len(counts) * counts.clip(min=1))
        if self.positive is not None and self.prior.min():
            self.least_validated = int(_POSITIVES_VALIDATED / self.prior.min())
        self._can_rank = len(np.unique(graph.labels[graph.val])) > 1
        self._check(config, [self.names[label] for label in np.flatnonzero(counts == 0)])

    def _check(self, config: Config, unseen: list[str]) -> None:
        if config.train.select_by in RANKED and not self._can_rank:
            raise NcgtError(
                f"train.select_by={config.train.select_by} needs validation nodes of two or more "
                "classes."
            )
        if self._is_aimed and self.positive is None:
            raise NcgtError(
                f"task.min_precision and task.min_recall need two classes, not {len(self.names)}."
            )
        if self._is_aimed and (unseen or not self._can_rank):
            split = "training" if unseen else "validation"
            raise NcgtError(
                f"The {split} nodes are all of one class, and a threshold needs both among the "
                f"training and the validation nodes. Move some into {split}."
            )
        if unseen:
            self.warnings.append(f"No training node has {examples(unseen)}, so it is not learnt.")

    @property
    def _is_aimed(self) -> bool:
        return bool(self.settings.min_precision or self.settings.min_recall)

    @property
    def _has_threshold(self) -> bool:
        is_lopsided = self.positive is not None and 0 < self.prior[self.positive] < _MINORITY
        return self._is_aimed or (is_lopsided and self._can_rank)

    def suited_metric(self) -> str:
        if self.positive is None or not self._can_rank:
            return "accuracy"
        return "average_precision" if self.prior[self.positive] < _RARE else "roc_auc"

    def objective(self) -> Any:
        from ncgt_jax.tasks.objectives import Classification

        is_ranked = self.choice.name == "average_precision"
        return Classification(len(self.names), self.choice, self.positive if is_ranked else None)

    def truth(self, rows: Rows) -> Int[np.ndarray, " rows"]:
        return self.graph.labels[rows]

    def examples(self, split: str) -> Examples:
        labels = self.truth(rows := self.rows[split])
        return Examples.of_nodes(rows, labels, self.class_weights[labels] * self.weights_of(rows))

    def losses(self, outputs: Outputs, examples: Examples) -> Float[np.ndarray, " examples"]:
        logs = log_softmax(outputs.logits.astype(np.float64), axis=1)
        return -logs[np.arange(len(logs)), examples.targets]

    def problems(self, network: Any, feed: "Feed", config: Config) -> list["Problem"]:
        from ncgt_jax.training.consistency import Consistency

        (problem,), settings = super().problems(network, feed, config), config.consistency
        consistency = Consistency.of(self.graph, settings)
        is_coupled = bool(consistency and settings.balance)
        return [dataclasses.replace(problem, consistency=consistency, needs_whole_batch=is_coupled)]

    def known(self, graph: Graph, rows: Rows, places: Rows, num_nodes: int) -> Known:
        one_hot = sp.eye_array(len(self.names), format="csr")[graph.labels[rows]]
        return Known("classes", *placed(one_hot, places, num_nodes), self.prior)

    def estimates(
        self, logits: Float[np.ndarray, "seeds rows classes"]
    ) -> Float[np.ndarray, "rows classes"]:
        return softmax(logits.astype(np.float64), axis=2).mean(0)

    def calibrate(self, estimates: Float[np.ndarray, "val classes"]) -> Calibration:
        labels = self.truth(self.rows["val"])
        if not self._has_threshold:
            return {"temperature": fitting.fit_temperature(estimates, labels)}
        assert self.positive is not None
        scores, is_positive = estimates[:, self.positive], labels == self.positive
        line = fitting.fit_line(scores, is_positive)
        threshold, is_met = fitting.fit_threshold(
            fitting.along_line(scores, line), is_positive, self.settings
        )
        return line | {
            "positive": self.names[self.positive],
            "threshold": threshold,
            "is_met": is_met,
        }

    def decided(
        self, estimates: Float[np.ndarray, "rows classes"], calibration: Calibration
    ) -> tuple[Float[np.ndarray, "rows classes"], Int[np.ndarray, " rows"]]:
        """The calibrated probabilities, and each node's label."""
        if "threshold" not in calibration or self.positive is None:
            if "temperature" in calibration:
                estimates = fitting.tempered(estimates, calibration["temperature"])
            return estimates, estimates.argmax(1)
        flagged = fitting.along_line(estimates[:, self.positive], calibration)
        probabilities = np.where(
            np.arange(2) == self.positive, flagged[:, None], 1 - flagged[:, None]
        )
        is_flagged = flagged >= calibration["threshold"]
        return probabilities, np.where(is_flagged, self.positive, 1 - self.positive)

    def main_output(
        self, estimates: Float[np.ndarray, "rows classes"], calibration: Calibration
    ) -> Rows:
        return self.decided(estimates, calibration)[1]

    def columns(
        self, estimates: Float[np.ndarray, "rows classes"], calibration: Calibration
    ) -> dict[str, Any]:
        probabilities, labels = self.decided(estimates, calibration)
        probabilities = probabilities.astype(np.float32)
        return {
            "label": np.array(self.names, object)[labels],
            "confidence": probabilities[np.arange(len(labels)), labels],
            **{
                f"p_{name}": column
                for name, column in zip(self.names, probabilities.T, strict=True)
            },
        }

    def scores(
        self, logits: Float[np.ndarray, "rows classes"], rows: Rows, calibration: Calibration
    ) -> dict[str, float]:
        """The loss is the one that training tallies: weighted, and not calibrated."""
        labels, logs = self.truth(rows), log_softmax(logits.astype(np.float64), axis=1)
        probabilities, predicted = self.decided(np.exp(logs), calibration)
        count = functools.partial(np.bincount, minlength=len(self.names))
        right, actual, guessed = count(labels[predicted == labels]), count(labels), count(predicted)
        f1 = 2 * right / (actual + guessed).clip(min=1)
        found = {"accuracy": right.sum() / len(labels), "macro_f1": f1[actual + guessed > 0].mean()}
        if len(present := np.flatnonzero(actual)) > 1:
            ranked = present if self.positive is None else [self.positive]
            for name, score in zip(
                RANKED, (ranking.roc_auc, ranking.average_precision), strict=True
            ):
                found[name] = np.mean([score(logs[:, each], labels == each) for each in ranked])
        if (positive := self.positive) is not None and calibration:
            found["brier"] = np.mean((probabilities[:, positive] - (labels == positive)) ** 2)
            if "threshold" in calibration and actual[positive]:
                found["precision"] = right[positive] / max(guessed[positive], 1)
                found |= {"recall": right[positive] / actual[positive], "f1": f1[positive]}
                top = ranking.precision_at(
                    logs[:, positive], labels == positive, np.array(TOP_PERCENTS) / 100
                )
                for percent, precision in zip(TOP_PERCENTS, top, strict=True):
                    found[f"precision_top_{percent}"] = precision
                    found[f"lift_top_{percent}"] = precision * len(labels) / actual[positive]
        own = logs[np.arange(len(labels)), labels]
        found["loss"] = -np.average(own, weights=self.class_weights[labels])
        return {name: float(value) for name, value in found.items()}

    def shown(self, rows: Rows) -> list[Any]:
        return [None if label == UNLABELLED else self.names[label] for label in self.truth(rows)]
