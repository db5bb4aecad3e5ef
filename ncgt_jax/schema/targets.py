"""Reads targets that are not one class a node: numbers, and sets of labels."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc
from jaxtyping import Int

from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import UNLABELLED, Targets
from ncgt_jax.graph.targets import ALWAYS_PLAUSIBLE_CLASSES, not_numbers
from ncgt_jax.schema.labels import MAX_CLASSES
from ncgt_jax.schema.numbers import read_numbers
from ncgt_jax.tables.ids import positions
from ncgt_jax.tables.limits import most
from ncgt_jax.tables.table import Table, text_column
from ncgt_jax.wording import NUMBER, counted, examples

MAX_LABELS = 2_000


def read_amounts(nodes: Table, id_column: str, name: str) -> Targets | None:
    """None unless the column is numbers that too few nodes share for them to be classes."""
    values, is_word, *_ = read_numbers(nodes, name, only_plain=True)
    filled = values[~np.isnan(values)]
    most_classes = min(MAX_CLASSES, max(ALWAYS_PLAUSIBLE_CLASSES, len(filled) // 2))
    if len(filled) <= is_word.sum() or len(np.unique(filled)) <= most_classes:
        return None
    if (is_faulty := is_word | np.isinf(values)).any():
        words, ids = (examples(nodes.text(each).filter(is_faulty)) for each in (name, id_column))
        raise NcgtError(f"{nodes.name}, column {name!r}: {not_numbers(words, ids)}")
    return Targets("numbers", (name,), values[:, None])


def read_label_columns(nodes: Table, id_column: str, names: Sequence[str]) -> Targets:
    _refuse_too_many(nodes, len(names))
    columns = []
    for name in names:
        values, is_word, *_ = read_numbers(nodes, name)
        if (is_faulty := is_word | ~(np.isnan(values) | np.isin(values, (0, 1)))).any():
            cells, ids = (
                examples(nodes.text(each).filter(is_faulty)) for each in (name, id_column)
            )
            raise NcgtError(
                f"{nodes.name}: the label column {name!r} has {cells}, at ids {ids}. Its cells "
                "must be 0, 1, True, False, or empty for unknown."
            )
        columns.append(values.astype(np.float32))
    return Targets("label_sets", tuple(names), np.column_stack(columns))


def read_joined_labels(nodes: Table, name: str, separator: str, notes: list[str]) -> Targets:
    """An empty cell is unknown, and one with only the separator has no label."""
    cells = pc.utf8_trim_whitespace(nodes.text(name)).combine_chunks()
    lists = pc.split_pattern(cells, separator)
    parts, owners = pc.utf8_trim_whitespace(lists.flatten()), lists.value_parent_indices()
    names = sorted(set(parts.unique().to_pylist()) - {""})
    if all(re.match(NUMBER, label) for label in names):
        names.sort(key=float)
    _refuse_too_many(nodes, len(names))
    if not pc.any(pc.match_substring(cells, separator)).as_py():
        notes.append(f"No cell of {name!r} has the separator {separator!r}, so each has one label.")
    columns = positions(parts, text_column(names))
    values = np.zeros((len(nodes), len(names)), np.float32)
    values[owners.to_numpy()[columns >= 0], columns[columns >= 0]] = 1
    values[pc.equal(cells, "").to_numpy(zero_copy_only=False)] = np.nan
    return Targets("label_sets", tuple(names), values)


def _refuse_too_many(nodes: Table, labels: int) -> None:
    cells = most("labels times nodes")
    if not 0 < labels <= MAX_LABELS or labels * len(nodes) > cells:
        raise NcgtError(
            f"{nodes.name} has {counted(labels, 'label')} on {counted(len(nodes), 'node')}. Sets "
            f"may have 1 to {MAX_LABELS:,} labels, and in this memory {cells:,} labels times nodes."
            f"{' Leave out the rarest.' if labels else ''}"
        )


def strata(targets: Targets) -> Int[np.ndarray, " nodes"]:
    """Groups to draw a split within. A node's is its rarest label, so training gets each."""
    groups = np.zeros(len(targets.values), np.int32)
    if targets.kind == "label_sets":
        is_given = targets.values == 1
        rarest_first = np.argsort(is_given.sum(0), kind="stable")
        groups += is_given.any(1) * (1 + is_given[:, rarest_first].argmax(1))
    return np.where(np.isnan(targets.values).all(1), UNLABELLED, groups)
