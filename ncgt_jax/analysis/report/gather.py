"""Gathers what a report says. Whatever imports JAX is imported late: a graph alone needs none."""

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
from ncgt_jax.config.schema import flatten, sections_except
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import UNLABELLED, Graph, Rows
from ncgt_jax.graph.targets import read_for

if TYPE_CHECKING:
    from ncgt_jax.learners.interface import Run

_MOST_TARGETS, _MOST_SLOTS = 5000, 200_000  # Of the context analysis.
_MOST_PREDICTED, _MOST_PASSES = 50_000, 1_000_000  # A pass is one node through one seed's model.


def graph_report(graph: Graph, config: Config, title: str) -> Report:
    if graph.overview():
        raise NcgtError(
            "A report on a database needs a run. Train first; configs/quick.py is fast."
        )
    graph = read_for(graph, config.task.kind)
    contexts = _context_analysis(graph, config.context, np.arange(graph.num_nodes))
    return Report(title, graph, config, _settings(config, "context."), contexts)


def run_report(run: "Run", findings: dict[str, Any]) -> Report:
    """`findings` are the fields that its model fills in."""
    task, config, networks = run.task, run.predictor.config, run.predictor.networks
    results = run.results or task.evaluate(run.predictor, most_predicted(run))
    return Report(
        title=run.path.name if run.path else "Model report",
        graph=task.graph,
        config=config,
        settings=_run_settings(run),
        contexts=_run_contexts(run) if task.graph.task == "auto" and networks else None,
        network=networks[0].config.model if networks else None,
        notices=_notices(run),
        training=Training(task.choice, run.history, results),
        **findings,
    )


def most_predicted(run: "Run") -> int:
    return min(_MOST_PREDICTED, _MOST_PASSES // len(run.predictor.facts()["seeds"]))


def _settings(config: Config, *prefixes: str) -> dict[str, Any]:
    """Most data settings are unset in any one run, so only the changed ones are given."""
    named = flatten(config.as_json()).items()
    chosen = {
        name: value for name, value in named if name.startswith(prefixes) and value not in ("", ())
    }
    return config.changed("data.") | chosen


def _run_settings(run: "Run") -> dict[str, Any]:
    """Only those that act on this kind of run."""
    config = run.predictor.config
    sections: tuple[str, ...] = "context.", "model.", "pretrain.", "train.seed"
    if run.task.metrics and config.train.learner == "trees":
        sections = "task.", "trees.", "forecast.", "train.learner", "train.se"
    elif run.task.metrics:
        sections = sections_except("data", "pretrain", "runtime")
    unused = _unused(config, run.task.graph)
    return {
        name: value
        for name, value in _settings(config, *sections, "train.num_seeds").items()
        if config.model.reads(name) and (name == "context.k" or not name.startswith(unused))
    }


def _unused(config: Config, graph: Graph) -> tuple[str, ...]:
    is_used = {
        "context.": graph.task == "auto",  # Pairs and rows have contexts of their own kinds.
        "consistency.": config.consistency.weight,
        "forecast.": config.forecast.events,
        "trees.": config.train.learner in ("trees", "blend"),
        "task.repeats": config.task.kind == "links",
        "task.min_": config.task.kind not in ("links", "regression"),
    }
    return tuple(prefix for prefix, used in is_used.items() if not used)


def _notices(run: "Run") -> tuple[str, ...]:
    notices, planned = [], run.predictor.config.train.num_seeds
    if run.results is None:
        notices.append(
            f"This run has not finished. The report uses the best weights saved so far, of "
            f"{len(run.predictor.facts()['seeds'])} of its {planned} seeds."
        )
        if run.task.metrics and len(run.task.graph.test) > most_predicted(run):
            notices.append("Its test scores are on a seeded random sample.")
    if selector := run.identity.get("selector"):
        notices.append(
            f"This run's contexts came from its own selector, {selector[0]!r}, "
            "not from context.method."
        )
    return tuple(notices)


def _run_contexts(run: "Run") -> ContextAnalysis:
    setup = run.predictor.networks[0].setup
    graph, config, stored = setup.graph, setup.config, setup.contexts
    has_contexts = setup.architecture.needs_contexts
    if not setup.selector or not has_contexts:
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
