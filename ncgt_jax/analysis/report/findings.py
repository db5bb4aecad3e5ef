"""The parts of a report that run the model: predictions, their reasons, and embeddings."""

import functools
from typing import Any

import numpy as np
from jaxtyping import Float

from ncgt_jax.analysis.explain import DONORS, explain
from ncgt_jax.analysis.importance import importance
from ncgt_jax.analysis.predict import leading_seed, predict, rows_of
from ncgt_jax.analysis.report import classes as by_class
from ncgt_jax.analysis.report.content import (
    Embeddings,
    Mistake,
    Outcome,
    Predictions,
    Reasons,
    Sample,
)
from ncgt_jax.analysis.report.label_sets import SetOutcome
from ncgt_jax.analysis.report.numbers import NumberOutcome
from ncgt_jax.graph.record import Rows
from ncgt_jax.graph.sources import inputs_of
from ncgt_jax.learners.interface import Run
from ncgt_jax.learners.networks import Networks
from ncgt_jax.tasks.classes import Classes
from ncgt_jax.tasks.interface import Calibration, NodeTask
from ncgt_jax.tasks.label_sets import LabelSets
from ncgt_jax.tasks.numbers import Numbers

_MOST_MAPPED = 1500
_MOST_PERMUTED = 5_000_000  # Nodes times columns: each column costs passes over the graph.
_MOST_MISTAKES = 10
_MOST_WORK = 1_000_000  # Nodes x seeds x reasons, where a reason takes passes over the whole graph.


def findings(run: Run, most_nodes: int) -> dict[str, Any]:
    """As fields of a Report."""
    task, graph, seed = run.task, run.task.graph, run.predictor.facts()["seeds"][leading_seed(run)]
    if not isinstance(task, NodeTask):
        sample = Sample.of(rows_of(graph, None), "node", _MOST_MAPPED)
        return {"embeddings": Embeddings(sample, predict(run, graph, sample.rows).embeddings, seed)}
    test, val = task.rows["test"], task.rows["val"]
    sample = Sample.of(*(test, "test node") if len(test) else (val, "validation node"), most_nodes)
    estimates, vectors = predict(run, graph, sample.rows)
    outcome = _outcome(task, sample.rows, estimates, run.calibration)
    mapped = sample.at_most(_MOST_MAPPED)
    is_affordable = graph.num_nodes * len(inputs_of(graph)) <= _MOST_PERMUTED
    return {
        "predictions": Predictions(sample, outcome, _mistakes(run, sample.rows, outcome.errors())),
        "embeddings": Embeddings(mapped, vectors[np.isin(sample.rows, mapped.rows)], seed),
        "importances": importance(run).to_dict("records") if is_affordable else [],
    }


@functools.singledispatch
def _outcome(
    task: NodeTask,
    rows: Rows,
    estimates: Float[np.ndarray, "rows outputs"],
    calibration: Calibration,
) -> Outcome:
    raise NotImplementedError(f"The report cannot show {task.noun}.")


@_outcome.register
def _(
    task: Classes,
    rows: Rows,
    estimates: Float[np.ndarray, "rows classes"],
    calibration: Calibration,
) -> Outcome:
    probabilities, predicted = task.decided(estimates, calibration)
    classes, threshold = by_class.Classes(task.graph), calibration.get("threshold", 0.5)
    return by_class.ClassOutcome(
        classes, task.truth(rows), predicted, probabilities, task.positive, threshold
    )


@_outcome.register
def _(
    task: Numbers, rows: Rows, estimates: Float[np.ndarray, "rows 1"], calibration: Calibration
) -> Outcome:
    predicted = task.columns(estimates, calibration)
    return NumberOutcome(task.values[rows], **predicted, is_skewed=task.is_skewed)


@_outcome.register
def _(
    task: LabelSets,
    rows: Rows,
    estimates: Float[np.ndarray, "rows labels"],
    calibration: Calibration,
) -> Outcome:
    decided = task.decided(estimates, calibration)
    return SetOutcome(task.names, task.truth(rows), *decided, calibration["thresholds"])


def _mistakes(run: Run, rows: Rows, errors: Float[np.ndarray, " rows"]) -> list[Mistake]:
    graph, worst = run.task.graph, np.argsort(-errors, kind="stable")[:_MOST_MISTAKES]
    worst = worst[errors[worst] > 0]
    mistakes = [Mistake(graph.ids[rows[place]], int(place)) for place in worst]
    explained = rows[worst[: _affordable(run)]]
    for at, found in enumerate(explain(run, graph, explained) if len(explained) else ()):
        tables = found.columns.to_dict("records"), found.context.to_dict("records")
        reasons = Reasons(*tables, found.encoder_logit, found.residual_logit)
        mistakes[at] = mistakes[at]._replace(reasons=reasons)
    return mistakes


def _affordable(run: Run) -> int:
    """How many nodes there is time to explain."""
    if not isinstance(networks := run.predictor, Networks):
        return 0
    if networks.setup.architecture.is_local:
        return _MOST_MISTAKES
    graph = run.task.graph
    reasons = DONORS * len(inputs_of(graph)) + networks.setup.contexts.nodes.shape[1]
    return _MOST_WORK // (graph.num_nodes * len(networks.best) * reasons)
