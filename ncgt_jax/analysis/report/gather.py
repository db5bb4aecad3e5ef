"""Gathers what a report says. Whatever imports JAX is imported late: a graph alone needs none."""

import contextlib
import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

from ncgt_jax.analysis.context_statistics import ContextStatistics, compare_methods, obstacles
from ncgt_jax.analysis.report.content import (
    OWN_SELECTOR,
    ContextAnalysis,
    Report,
    Sample,
    Training,
)
from ncgt_jax.config import Config, ContextConfig
from ncgt_jax.config.schema import flatten
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import UNLABELLED, Graph, Rows
from ncgt_jax.graph.relabel import with_numbers
from ncgt_jax.graph.targets import kind_of

if TYPE_CHECKING:
    from ncgt_jax.learners.run import Run

_MOST_TARGETS, _MOST_SLOTS = 5000, 200_000  # Of the context analysis.
_MOST_PREDICTED, _MOST_PASSES = 50_000, 1_000_000  # A pass is one node through one seed's model.


def graph_report(graph: Graph, config: Config, title: str) -> Report:
    graph = _as_meant(graph, config)
    contexts = _context_analysis(graph, config.context, np.arange(graph.num_nodes))
    return Report(title, graph, config, _settings(config, "context."), contexts)


def run_report(run: "Run") -> Report:
    from ncgt_jax.analysis.report.findings import findings

    graph = _as_meant(run.setup.graph, run.setup.config)
    return Report(
        title=run.path.name if run.path else "run",
        graph=graph,
        config=run.setup.config,
        settings=_run_settings(run),
        contexts=None if graph.pairs else _run_contexts(run, graph),
        notices=_notices(run),
        training=Training(run.setup.task.choice, run.history, run.results or _results_so_far(run)),
        **findings(run, _most_predicted(run)),
    )


def _as_meant(graph: Graph, config: Config) -> Graph:
    """Without classes if the target is a number. One that training would refuse stays as it is."""
    with contextlib.suppress(NcgtError):
        kind = kind_of(graph)[0] if config.task.kind == "auto" else config.task.kind
        return with_numbers(graph) if kind == "regression" else graph
    return graph


def _settings(config: Config, *prefixes: str) -> dict[str, Any]:
    """Most data settings are unset in any one run, so only the changed ones are given."""
    named = flatten(dataclasses.asdict(config)).items()
    chosen = {name: value for name, value in named if name.startswith(prefixes) and value != ""}
    return config.changed("data.") | chosen


def _run_settings(run: "Run") -> dict[str, Any]:
    from ncgt_jax.learners.pretrain import Pretrain
    from ncgt_jax.learners.train import Train

    config, job = run.setup.config, Train if run.setup.task.metrics else Pretrain
    named = _settings(config, *job.sections)
    return {name: value for name, value in named.items() if config.model.reads(name)}


def _notices(run: "Run") -> tuple[str, ...]:
    notices = []
    if run.results is None:
        notices.append(
            f"This run has not finished. The report uses the best weights saved so far, of "
            f"{len(run.best)} of its {run.setup.config.train.num_seeds} seeds."
        )
        if run.setup.task.metrics and len(run.setup.graph.test) > _most_predicted(run):
            notices.append("Its test scores are on a seeded random sample.")
    if run.setup.selector:
        notices.append(
            f"This run's contexts came from its own selector, {run.setup.selector.name!r}, "
            "not from context.method."
        )
    return tuple(notices)


def _results_so_far(run: "Run") -> dict[str, Any]:
    """On as many test nodes as there is time to pass through every seed."""
    from ncgt_jax.learners.scoring import evaluate

    if run.setup.graph.pairs:
        return evaluate(run.setup, run.best)
    rows = getattr(run.setup.task, "rows", {}).get("test", run.setup.graph.test)
    return evaluate(run.setup, run.best, Sample.of(rows, "node", _most_predicted(run)).rows)


def _most_predicted(run: "Run") -> int:
    return min(_MOST_PREDICTED, _MOST_PASSES // len(run.best))


def _run_contexts(run: "Run", graph: Graph) -> ContextAnalysis:
    has_contexts = run.setup.architecture.needs_contexts
    config, stored = run.setup.config, run.setup.contexts
    if not run.setup.selector or not has_contexts:
        analysis = _context_analysis(graph, config.context, np.arange(graph.num_nodes))
        return analysis._replace(used=config.context.method if has_contexts else None)
    # A user's selector may not be at hand, so all methods get targets whose contexts are stored.
    analysis = _context_analysis(graph, config.context, stored.targets)
    own = stored.take(np.flatnonzero(np.isin(stored.targets, analysis.sample.rows)))
    methods = analysis.methods | {OWN_SELECTOR: ContextStatistics.of(graph, own)}
    return analysis._replace(methods=methods, used=OWN_SELECTOR)


def _context_analysis(graph: Graph, settings: ContextConfig, rows: Rows) -> ContextAnalysis:
    """Labelled targets if there are any: a sample of all nodes might hold too few of them."""
    labelled = rows[graph.labels[rows] != UNLABELLED]
    targets, noun = (labelled, "labelled node") if len(labelled) else (rows, "node")
    sample = Sample.of(targets, noun, min(_MOST_TARGETS, _MOST_SLOTS // settings.k))
    methods = compare_methods(graph, settings, sample.rows)
    return ContextAnalysis(sample, methods, obstacles(graph, settings))
