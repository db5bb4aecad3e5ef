"""A node table's targets, of whichever kind they are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Int

from ncgt_jax.config.data import DataConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import UNLABELLED, Targets
from ncgt_jax.schema.labels import find_classes, read_labels
from ncgt_jax.schema.numbers import read_numbers
from ncgt_jax.schema.roles import Roles
from ncgt_jax.schema.targets import (
    read_amounts,
    read_joined_labels,
    read_label_columns,
    strata,
)
from ncgt_jax.tables.table import Table, as_text
from ncgt_jax.wording import counted, examples


class Labelling(NamedTuple):
    classes: tuple[str, ...]
    labels: Int[np.ndarray, " nodes"]
    targets: Targets | None = None

    @property
    def groups(self) -> Int[np.ndarray, " nodes"]:
        """What a split is drawn within; UNLABELLED for a node without a target."""
        return strata(self.targets) if self.targets else self.labels


def read_labelling(nodes: Table, roles: Roles, config: DataConfig, notes: list[str]) -> Labelling:
    nothing, name = Labelling((), np.full(len(nodes), UNLABELLED, np.int32)), roles.label
    for each in filter(None, (name, *roles.label_set)):
        nodes = without_values(nodes, each, config.unlabelled, notes)
    if roles.label_set:
        return nothing._replace(targets=read_label_columns(nodes, roles.ids, roles.label_set))
    if not name:
        for setting in "label_separator", "unlabelled":
            if getattr(config, setting):
                raise NcgtError(f"data.{setting} has no labels to act on: set data.label_column.")
        return nothing
    if config.label_separator:
        targets = read_joined_labels(nodes, name, config.label_separator, notes)
        return nothing._replace(targets=targets)
    nodes = with_decimal_points(nodes, name)
    if amounts := read_amounts(nodes, roles.ids, name):
        return nothing._replace(targets=amounts)
    classes = find_classes(nodes, name, notes)
    return Labelling(classes, read_labels(nodes, name, classes, notes))


def without_values(nodes: Table, name: str, values: Sequence[str], notes: list[str]) -> Table:
    """Empties the cells that data.unlabelled lists, whatever their letter case."""
    if not values:
        return nodes
    cells, wanted = nodes.text(name), [value.strip().lower() for value in values]
    wanted += [f"{value}.0" for value in wanted]  # As pandas saves whole numbers beside gaps.
    is_listed = pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), pa.array(wanted))
    count = counted(pc.sum(is_listed).as_py(), "node")
    notes.append(f"Read {examples(values, 10)} in {name!r} as no label, on {count}.")
    return nodes.changed(columns=nodes.columns | {name: pc.if_else(is_listed, "", cells)})


def with_decimal_points(nodes: Table, name: str) -> Table:
    """Only where the table shows that it has decimal commas, as 1,2 could also be two labels."""
    has_comma = pc.any(pc.match_substring(nodes.text(name), ",")).as_py()
    if not has_comma or not (nodes.separator == ";" or nodes.decimal_marks.count(",") > 1):
        return nodes
    numbers = read_numbers(nodes, name)
    if numbers.is_word.any():
        return nodes
    return nodes.changed(
        columns=nodes.columns | {name: as_text(pa.chunked_array([numbers.values]))}
    )
