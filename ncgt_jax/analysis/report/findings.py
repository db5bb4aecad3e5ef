"""The parts of a report that run the model: predictions, their reasons, and embeddings."""

from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Float

from ncgt_jax.analysis.explain import DONORS, explain
from ncgt_jax.analysis.importance import importance
from ncgt_jax.analysis.predict import leading_seed, predict, rows_of
from ncgt_jax.analysis.report import classes as by_class
from ncgt_jax.analysis.report.content import Embeddings, Predictions, Sample
from ncgt_jax.analysis.report.gather import most_predicted
from ncgt_jax.analysis.report.outcomes import ClassOutcome, NumberOutcome, Outcome, SetOutcome
from ncgt_jax.graph.record import Rows
from ncgt_jax.graph.sources import inputs_of
from ncgt_jax.learners.interface import Run
from ncgt_jax.tasks.classes import Classes
from ncgt_jax.tasks.interface import NodeTask
from ncgt_jax.tasks.label_sets import LabelSets
from ncgt_jax.tasks.numbers import Numbers

_MOST_MAPPED = 1500
_MOST_PERMUTED = 5_000_000  # Nodes times columns: each column costs passes over the graph.
_MOST_MISTAKES = 10
_MOST_WORK = 1_000_000  # Nodes x seeds x reasons, where a reason takes passes over the whole graph.


def _explained(run: Run, rows: Rows) -> list[Any]:
    rows = rows[: _affordable(run)]
    return explain(run, run.task.graph, rows) if len(rows) else []


def findings(
    run: Run,
    explained: Callable[[Run, Rows], list[Any]] = _explained,
    importance: Callable[[Run], Any] = importance,
) -> dict[str, Any]:
    """As fields of a Report."""
    task, graph, seed = run.task, run.task.graph, run.predictor.facts()["seeds"][leading_seed(run)]
    if not isinstance(task, NodeTask):
        sample = Sample.of(rows_of(graph, None), "node", _MOST_MAPPED)
        return {"embeddings": Embeddings(sample, predict(run, graph, sample.rows).embeddings, seed)}
    test, val = task.rows["test"], task.rows["val"]
    rows, split = (test, "test") if len(test) else (val, "validation")
    sample = Sample.of(rows, f"{split} {graph.unit[:-1]}", most_predicted(run))
    estimates, vectors = predict(run, graph, sample.rows)
    outcome = _outcome(run, sample.rows, estimates)
    mapped = sample.at_most(_MOST_MAPPED)
    embeddings = Embeddings(mapped, vectors[np.isin(sample.rows, mapped.rows)], seed)
    is_affordable = graph.num_nodes * len(inputs_of(graph)) <= _MOST_PERMUTED
    return {
        "predictions": _predictions(run, sample, outcome, explained),
        "embeddings": embeddings if run.predictor.networks else None,
        "importances": importance(run).to_dict("records") if is_affordable else [],
    }


def _outcome(run: Run, rows: Rows, estimates: Float[np.ndarray, "rows outputs"]) -> Outcome:
    task, calibration = run.task, run.calibration
    match task:
        case Classes():
            probabilities, predicted = task.decided(estimates, calibration)
            classes, threshold = by_class.Classes(task.graph), calibration.get("threshold", 0.5)
            return ClassOutcome(
                classes, task.truth(rows), predicted, probabilities, task.positive, threshold
            )
        case Numbers():
            columns = task.columns(estimates, calibration)
            return NumberOutcome(task.values[rows], **columns, is_skewed=task.is_skewed)
        case LabelSets():
            decided = task.decided(estimates, calibration)
            return SetOutcome(task.names, task.truth(rows), *decided, calibration["thresholds"])
    raise NotImplementedError(f"The report cannot show {task.noun}.")


def _predictions(
    run: Run, sample: Sample, outcome: Outcome, explained: Callable[[Run, Rows], list[Any]]
) -> Predictions:
    errors = outcome.errors()
    worst = np.argsort(-errors, kind="stable")[:_MOST_MISTAKES]
    worst = worst[errors[worst] > 0]
    return Predictions(sample, outcome, worst.tolist(), explained(run, sample.rows[worst]))


def _affordable(run: Run) -> int:
    """How many nodes there is time to explain."""
    if all(each.setup.architecture.is_local for each in run.predictor.networks):
        return _MOST_MISTAKES
    graph, networks = run.task.graph, run.predictor.networks[0]
    reasons = DONORS * len(inputs_of(graph)) + networks.setup.contexts.nodes.shape[1]
    return _MOST_WORK // (graph.num_nodes * len(networks.best) * reasons)
