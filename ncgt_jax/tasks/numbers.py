"""A number a node, with an interval by split conformal prediction."""

import math
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.special import huber

from ncgt_jax.architectures.outputs import Head, Outputs
from ncgt_jax.config import Config
from ncgt_jax.describe.labels import Known
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph, Rows
from ncgt_jax.tasks.interface import Calibration, NodeTask, placed
from ncgt_jax.training.examples import Examples

_ONE_IN = 20  # So many nodes have one below the interval and one above: it covers 90%.
_BANDS, _LEAST_IN_A_BAND = (9, 6, 3, 1), 60
_SKEWED = 1.0
_OUTLYING = 2.0  # Deviations, beyond which an error counts in proportion and not squared.
_MOST_LOGARITHM = 30.0


class Numbers(NodeTask):
    noun = "a number"
    metrics = "rmse", "mae", "loss"
    ignores = "train.class_weights", "task.min_"

    def prepare(self, config: Config) -> None:
        if not self.graph.targets:
            raise NcgtError("There is no target to predict. data.label_column names its column.")
        self.head = Head(1)
        self.require_splits()
        train = self.values[self.rows["train"]]
        if train.min() == train.max():
            raise NcgtError(f"The target is {train[0]:g} on every training node: nothing to learn.")
        standard = (train - train.mean()) / train.std()
        self.is_skewed = bool(train.min() >= 0 and np.mean(standard**3) > _SKEWED)
        self.loss = "tweedie" if self.is_skewed else "squared"
        if self.is_skewed:
            self.centre, self.scale = 0.0, float(train.mean())
            self._shift = 0.0 if train.min() else float(np.quantile(train[train > 0], 0.1))
        else:
            self.centre, self.scale = float(train.mean()), float(train.std())
        self._evened_moments = self._evened(train).mean(), self._evened(train).std()
        if (count := len(self.rows["val"])) < _ONE_IN - 1:
            self.warnings.append(
                f"A 90% interval needs {_ONE_IN - 1} validation nodes, and there are {count}, so "
                "low and high are left empty."
            )

    @property
    def values(self) -> Float[np.ndarray, " nodes"]:
        assert self.graph.targets
        return self.graph.targets.values[:, 0]

    def suited_metric(self) -> str:
        return "loss" if self.is_skewed else "rmse"  # A few large values would decide the RMSE.

    def objective(self) -> Any:
        from ncgt_jax.tasks.objectives import Regression

        return Regression(self.choice, self.scale, self.is_skewed, _OUTLYING, _MOST_LOGARITHM)

    def _value(self, logits: Float[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
        """In the truth's units."""
        logits = logits.astype(np.float64)
        return np.exp(logits.clip(-_MOST_LOGARITHM, _MOST_LOGARITHM)) if self.is_skewed else logits

    def _losses(
        self, logits: Float[np.ndarray, " rows"], truth: Float[np.ndarray, " rows"]
    ) -> Float[np.ndarray, " rows"]:
        if not self.is_skewed:
            return huber(_OUTLYING, logits - truth)
        # Tweedie's deviance at power 1.5. It allows zeros, and is least at the mean, where a
        # loss on logarithms would aim lower.
        root = self._value(logits / 2)
        return 2 * (truth**0.5 - root) ** 2 / root

    def losses(self, outputs: Outputs, examples: Examples) -> Float[np.ndarray, " examples"]:
        errors = self._value(outputs.logits[:, 0]) - examples.targets
        if self.choice.name == "loss":
            return self._losses(outputs.logits[:, 0], examples.targets)
        return np.abs(errors) if self.choice.name == "mae" else errors**2

    def truth(self, rows: Rows) -> Float[np.ndarray, " rows"]:
        scaled = (self.values[rows] - self.centre) / self.scale
        return (scaled.clip(min=0) if self.is_skewed else scaled).astype(np.float32)

    def _evened(self, values: Float[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
        """On the scale where errors are about equally large."""
        return np.log((values + self._shift).clip(min=1e-300)) if self.is_skewed else values

    def _restored(self, evened: Float[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
        return (np.exp(evened) - self._shift).clip(min=0) if self.is_skewed else evened

    def known(self, graph: Graph, rows: Rows, places: Rows, num_nodes: int) -> Known:
        assert graph.targets
        mean, deviation = self._evened_moments
        standard = ((self._evened(graph.targets.values[rows]) - mean) / deviation).clip(-4, 4)
        return Known("numbers", *placed(standard, places, num_nodes), np.zeros(1))

    def estimates(self, logits: Float[np.ndarray, "seeds rows 1"]) -> Float[np.ndarray, "rows 1"]:
        return self.centre + self.scale * self._value(logits).mean(0)

    def calibrate(self, estimates: Float[np.ndarray, "val 1"]) -> Calibration:
        """Errors differ with the size of a prediction, so each band of sizes has its own."""
        values, truth = estimates[:, 0], self.values[self.rows["val"]]
        if len(values) < _ONE_IN - 1:
            return {}
        count = next(each for each in _BANDS if each == 1 or len(values) >= each * _LEAST_IN_A_BAND)
        cuts = np.unique(np.quantile(values, np.arange(1, count) / count))
        bands = cuts.searchsorted(values)
        if np.bincount(bands, minlength=len(cuts) + 1).min() < _ONE_IN:  # Many are tied.
            cuts, bands = cuts[:0], bands * 0
        margins = [self._margins(values[bands == b], truth[bands == b]) for b in np.unique(bands)]
        below, above = np.transpose(margins).tolist()
        return {
            "cuts": cuts.tolist(),
            "below": below,
            "above": above,
            "is_logarithmic": self.is_skewed,
        }

    def _margins(
        self, values: Float[np.ndarray, " rows"], truth: Float[np.ndarray, " rows"]
    ) -> tuple[float, float]:
        """Where zeros are common the interval starts at zero, and all misses lie above it."""
        errors = np.sort(self._evened(truth) - self._evened(values))
        if self.is_skewed and (truth == 0).mean() > 1 / _ONE_IN:
            return -_MOST_LOGARITHM, max(errors[-(2 * (len(errors) + 1) // _ONE_IN)], 0)
        missed = (len(errors) + 1) // _ONE_IN
        return min(errors[missed - 1], 0), max(errors[-missed], 0)

    def columns(
        self, estimates: Float[np.ndarray, "rows 1"], calibration: Calibration
    ) -> dict[str, Any]:
        evened = self._evened(value := estimates[:, 0])
        bands = np.searchsorted(calibration.get("cuts", []), value)
        low, high = (
            self._restored(evened + np.atleast_1d(calibration.get(end, math.nan))[bands])
            for end in ("below", "above")
        )
        return {"value": value, "low": np.minimum(low, value), "high": np.maximum(high, value)}

    def scores(
        self, logits: Float[np.ndarray, "rows 1"], rows: Rows, calibration: Calibration
    ) -> dict[str, float]:
        truth = self.values[rows]
        value, low, high = self.columns(self.estimates(logits[None]), calibration).values()
        squared = np.mean((value - truth) ** 2)
        found = {"rmse": squared**0.5, "mae": np.abs(value - truth).mean()}
        if truth.min() < truth.max():
            found["r2"] = 1 - squared / truth.var()
        if calibration:
            found["coverage"] = np.mean((low <= truth) & (truth <= high))
        losses = self._losses(logits[:, 0], self.truth(rows))
        return {name: float(score) for name, score in (found | {"loss": np.mean(losses)}).items()}

    def shown(self, rows: Rows) -> list[Any]:
        return [None if math.isnan(value) else value for value in self.values[rows].tolist()]
