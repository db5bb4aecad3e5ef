"""Which task a graph's target asks for."""

import logging

from ncgt_jax.config import Config
from ncgt_jax.config.registry import TASKS
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import SPLITS, Graph
from ncgt_jax.graph.relabel import with_numbers
from ncgt_jax.graph.targets import kind_of
from ncgt_jax.links.task import Links
from ncgt_jax.tasks.interface import NodeTask

_log = logging.getLogger(__name__)


def task_for(graph: Graph, config: Config) -> tuple[NodeTask | Links, Config]:
    """With the config, in which the kind and the deciding metric are now spelt out."""
    kind = config.task.kind
    if kind != "links" and graph.pairs:
        raise NcgtError(
            "This graph was read for link prediction, as data.link_kind asks, but task.kind is "
            f"{kind}. Use configs/links.py."
        )
    if kind == "auto" or (graph.targets and kind != "links"):
        found, reason = kind_of(graph)
        if kind not in ("auto", found):
            raise NcgtError(
                f"task.kind is {kind}, but the target has {reason}. Set task.kind={found}."
            )
        kind = found
    if kind == "regression" and graph.class_names:
        graph = with_numbers(graph)
        sizes = (len(getattr(graph, split)) for split in SPLITS)
        _log.info(
            "As numbers, the targets are split into %d train, %d validation, %d test.", *sizes
        )
    task: NodeTask | Links = TASKS[kind].load()(graph, config)
    if config.task.kind == "auto":
        _log.info(
            "Task: %s, as the target has %s. %s decides.",
            kind,
            reason,
            f"Validation {task.choice.title}",
        )
    if idle := config.changed(*task.ignores) if task.ignores else None:
        _log.warning("Warning: the task %s ignores %s.", kind, ", ".join(idle))
    for warning in task.warnings:
        _log.warning("Warning: %s", warning)
    return task, config.updated({"task.kind": kind, "train.select_by": task.choice.name})
