"""Which task a graph's target asks for."""

import logging

from ncgt_jax.config import Config
from ncgt_jax.config.registry import SUBJECTS, resolve, task_class
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.leaks import refuse_leaks
from ncgt_jax.graph.record import Graph
from ncgt_jax.graph.splits import with_validation
from ncgt_jax.graph.targets import kind_of, read_for
from ncgt_jax.tasks.interface import Task

_log = logging.getLogger(__name__)


def task_for(graph: Graph, config: Config) -> tuple[Task, Config]:
    """With the config, in which the kind and the deciding metric are now spelt out."""
    kind = config.task.kind
    if (read_as := SUBJECTS[graph.task].kind) not in ("auto", kind):
        raise NcgtError(
            f"This graph was read for {read_as}, but task.kind is {kind}. Use configs/{read_as}.py"
            ", with train.learner=trees for a quick answer."
        )
    if kind in SUBJECTS and kind != "auto" and graph.task == "rows":
        raise NcgtError(f"task.kind={kind} takes an edge table, and these are examples.")
    if kind not in SUBJECTS or kind == "auto":  # The target is the nodes' own.
        graph = with_validation(read_for(graph.prepared(config), kind))
        found, reason = kind_of(graph) if kind == "auto" or graph.targets else (kind, "")
        if kind not in ("auto", found):
            raise NcgtError(
                f"task.kind is {kind}, but the target has {reason}. Set task.kind={found}."
            )
        kind = found
        refuse_leaks(graph)
    task: Task = task_class(graph.task, kind)(graph, config)
    assert task.choice
    if check := SUBJECTS[task.graph.task].check:
        resolve(check)(task, config)
    if config.task.kind == "auto" and not config.data.source:
        _log.info(
            "Task: %s, as the target has %s. Validation %s decides.",
            kind,
            reason,
            task.choice.title,
        )
    if idle := config.changed(*task.ignores) if task.ignores else None:
        _log.warning("Warning: the task %s ignores %s.", kind, ", ".join(idle))
    for warning in task.warnings:
        _log.warning("Warning: %s", warning)
    return task, config.updated({"task.kind": kind, "train.select_by": task.choice.name})
