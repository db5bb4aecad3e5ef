"""Predictions beside the truth. Each task has its own record, and a template of macros to show it.

`errors` says how bad each prediction is, and is 0 where it is right. `figures` gives the plots and
tables that the template shows. A score is NaN where it would divide by zero.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from jaxtyping import Bool, Float, Int
from sklearn.metrics import average_precision_score

from ncgt_jax.analysis.context_statistics import label_counts
from ncgt_jax.analysis.report import task_plots
from ncgt_jax.analysis.report.classes import Classes


@np.errstate(invalid="ignore")
def _precision_recall_f1(right: Any, true: Any, given: Any) -> tuple[Any, Any, Any]:
    return right / given, right / true, 2 * right / (true + given)


class ClassOutcome(NamedTuple):
    classes: Classes
    actual: Int[np.ndarray, " rows"]
    predicted: Int[np.ndarray, " rows"]
    probabilities: Float[np.ndarray, "rows classes"]
    positive: int | None  # Of two classes, the one to find.
    threshold: float  # The probability from which it is predicted.
    template: str = "classes.html"

    @property
    def confidence(self) -> Float[np.ndarray, " rows"]:
        return self.probabilities[np.arange(len(self.predicted)), self.predicted]

    def errors(self) -> Float[np.ndarray, " rows"]:
        return self.confidence * (self.actual != self.predicted)

    def figures(self) -> dict[str, Any]:
        right, nodes, given = (
            label_counts(labels, len(self.classes.names))
            for labels in (self.actual[self.actual == self.predicted], self.actual, self.predicted)
        )
        return {
            "confusion": self.classes.confusion(self.actual, self.predicted).tolist(),
            "scores": _precision_recall_f1(right, nodes, given),
            "nodes": nodes,
            "plot": self._plot(),
        }

    def _plot(self) -> str | None:
        if self.positive is None:
            return task_plots.confidence(self.confidence, self.actual == self.predicted)
        if not (is_positive := self.actual == self.positive).any():
            return None
        return task_plots.two_classes(
            self.probabilities[:, self.positive], is_positive, self.threshold
        )


class LabelScores(NamedTuple):
    """Among the nodes where the label is known."""

    name: str
    nodes: int  # That have it.
    base_rate: float
    average_precision: float
    precision: float
    recall: float
    f1: float
    threshold: float


class SetOutcome(NamedTuple):
    names: tuple[str, ...]
    actual: Float[np.ndarray, "rows labels"]  # NaN where unknown
    probabilities: Float[np.ndarray, "rows labels"]
    is_given: Bool[np.ndarray, "rows labels"]
    thresholds: list[float]
    template: str = "label_sets.html"

    def errors(self) -> Float[np.ndarray, " rows"]:
        """By the likeliest label, if it was given. An explanation is about that label."""
        likeliest = np.arange(len(self.actual)), self.probabilities.argmax(1)
        is_wrong = self.is_given[likeliest] & (self.actual[likeliest] == 0)
        return self.probabilities[likeliest] * is_wrong

    def figures(self) -> dict[str, Any]:
        scores = map(self.scores, range(len(self.names)))
        return {"labels": sorted(scores, key=lambda label: -label.nodes)}

    def true_names(self, place: int) -> list[str]:
        return [self.names[label] for label in np.flatnonzero(self.actual[place] == 1)]

    def scores(self, label: int) -> LabelScores:
        is_known = ~np.isnan(self.actual[:, label])
        has_it, is_given = self.actual[is_known, label] == 1, self.is_given[is_known, label]
        nodes, ranked = int(has_it.sum()), self.probabilities[is_known, label]
        return LabelScores(
            self.names[label],
            nodes,
            has_it.mean() if len(has_it) else math.nan,
            average_precision_score(has_it, ranked) if nodes else math.nan,
            *_precision_recall_f1((has_it & is_given).sum(), nodes, is_given.sum()),
            self.thresholds[label],
        )


class Band(NamedTuple):
    """The nodes whose predictions lie in one range. Without intervals, their figures are NaN."""

    name: str
    least: float
    most: float
    nodes: int
    mae: float
    width: float
    coverage: float


class NumberOutcome(NamedTuple):
    actual: Float[np.ndarray, " rows"]
    value: Float[np.ndarray, " rows"]
    low: Float[np.ndarray, " rows"]
    high: Float[np.ndarray, " rows"]
    is_skewed: bool
    template: str = "numbers.html"

    @property
    def has_intervals(self) -> bool:
        return not np.isnan(self.low).all()

    def errors(self) -> Float[np.ndarray, " rows"]:
        return np.abs(self.value - self.actual)

    def figures(self) -> dict[str, Any]:
        plot = task_plots.numbers(self.actual, self.value, self.low, self.high, self.is_skewed)
        return {"plot": plot, "bands": self.bands()}

    def bands(self) -> list[Band]:
        """By prediction, which a user knows. By true value, even exact intervals would fail."""
        thirds = np.array_split(np.argsort(self.value, kind="stable"), 3)
        named = zip(("Low", "Middle", "High"), thirds, strict=True)
        is_covered = (self.low <= self.actual) & (self.actual <= self.high)
        return [
            Band(
                name,
                least=self.value[rows].min(),
                most=self.value[rows].max(),
                nodes=len(rows),
                mae=self.errors()[rows].mean(),
                width=(self.high - self.low)[rows].mean(),
                coverage=is_covered[rows].mean() if self.has_intervals else np.nan,
            )
            for name, rows in [*named, ("All", np.concatenate(thirds))]
            if len(rows)
        ]


Outcome: TypeAlias = ClassOutcome | SetOutcome | NumberOutcome
