"""Which task a graph's target asks for, and the same graph with its target read for another."""

import dataclasses
import re
from typing import Any

import numpy as np

from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import UNLABELLED, Graph, Targets
from ncgt_jax.graph.splits import with_split
from ncgt_jax.schema.record import LEFT_OUT, TARGET, TableSchema
from ncgt_jax.wording import NUMBER, counted, examples

_MOST_CLASSES = 100  # Among numbers that were read as amounts.


def kind_of(graph: Graph) -> tuple[str, str]:
    """A `task.kind`, and what the target has that suggests it. An ambiguous one is refused."""
    if graph.targets and graph.targets.kind == "label_sets":
        return "multilabel", f"sets of {counted(len(graph.targets.names), 'label')}"
    if graph.targets:
        return "regression", "amounts"
    column, names = graph.schema.target, graph.class_names
    if column.type == "integer":
        raise NcgtError(
            f"The target's {len(names):,} different whole numbers ({examples(names)}) could be "
            "amounts or classes. Set task.kind=regression or task.kind=classification."
        )
    if column.separator and not column.exact:
        raise NcgtError(
            f"The target has values such as {examples(n for n in names if column.separator in n)}. "
            f"If they are joined labels, set data.label_separator={column.separator!r}, and if "
            "they are classes, task.kind=classification."
        )
    return "classification", f"{len(names):,} different values"


def read_for(graph: Graph, kind: str) -> Graph:
    """A graph is read before its task is known, and a few numbers can be classes or amounts."""
    if kind == "regression" and graph.class_names:
        return as_numbers(graph)
    if kind == "classification" and graph.schema.target.type == "integer":
        return _retyped(graph, type="category")
    if kind == "classification" and graph.targets and graph.targets.kind == "numbers":
        values = graph.targets.values[:, 0]
        distinct = np.unique(values[graph.is_labelled])
        if len(distinct) <= min(_MOST_CLASSES, graph.is_labelled.sum() / 2):
            labels = np.where(graph.is_labelled, distinct.searchsorted(values), UNLABELLED)
            names = tuple(np.format_float_positional(each, trim="-") for each in distinct)
            changed = graph.changed(labels=labels.astype(np.int32), class_names=names, targets=None)
            return _split_again(_retyped(changed, type="category"))
    return graph


def as_numbers(graph: Graph) -> Graph:
    names, column = graph.class_names, graph.schema.nodes.first(TARGET)
    if words := [name for name in names if not re.match(NUMBER, name) or "inf" in name]:
        raise NcgtError(
            f"The target {column!r} has values that are no finite number: {examples(words)}. "
            "Correct them, or list them in data.unlabelled."
        )
    values = np.array([*map(float, names), np.nan])[graph.labels, None]
    targets = Targets("numbers", (column,), values)
    changed = graph.changed(
        labels=np.full_like(graph.labels, UNLABELLED), class_names=(), targets=targets
    )
    return _split_again(_retyped(changed, type="number"))


def without_target(graph: Graph) -> Graph:
    labels = np.full_like(graph.labels, UNLABELLED)
    encoding = graph.encoding._replace(label_type="large_string")
    blank = graph.changed(labels=labels, class_names=(), targets=None, encoding=encoding)
    return _retyped(blank, role=LEFT_OUT, type="")


def _split_again(graph: Graph) -> Graph:
    """A split within classes would give every rare amount, and so the whole tail, to training."""
    return with_split(graph) if graph.encoding.is_split_drawn else graph


def _retyped(graph: Graph, **fields: Any) -> Graph:
    nodes = graph.schema.nodes
    changed = {name: nodes.columns[name]._replace(**fields) for name in nodes.named(TARGET)}
    table = TableSchema({**nodes.columns, **changed}, nodes.has_header)
    return graph.changed(schema=dataclasses.replace(graph.schema, nodes=table))
