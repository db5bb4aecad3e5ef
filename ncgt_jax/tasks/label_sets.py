"""Any number of labels a node, each of which may be unknown."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import expit, logit

from ncgt_jax.architectures.outputs import Head, Outputs
from ncgt_jax.config import Config
from ncgt_jax.describe.labels import Known
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph, Rows
from ncgt_jax.tasks import calibration as fitting
from ncgt_jax.tasks import ranking
from ncgt_jax.tasks.interface import Calibration, NodeTask, placed
from ncgt_jax.training.examples import Examples
from ncgt_jax.wording import examples

_LEAST_FOR_A_THRESHOLD = 10  # Validation positives. Rarer labels share one threshold.


class LabelSets(NodeTask):
    noun, loss = "sets of labels", "sigmoid"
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
        self.names = targets.names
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

    @property
    def values(self) -> Float[np.ndarray, "nodes labels"]:
        assert self.graph.targets
        return self.graph.targets.values

    def objective(self) -> Any:
        from ncgt_jax.tasks.objectives import Tagging

        return Tagging(len(self.names), self.choice)

    def losses(self, outputs: Outputs, examples: Examples) -> Float[np.ndarray, " examples"]:
        return np.nansum(np.logaddexp(0, outputs.logits) - outputs.logits * examples.targets, 1)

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
