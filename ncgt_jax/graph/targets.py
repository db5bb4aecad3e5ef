"""What kind of target a graph has. Few distinct values are read as classes, whatever they mean."""

import re
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph
from ncgt_jax.wording import GAPS, NUMBER, counted, examples

ALWAYS_PLAUSIBLE_CLASSES = 100
MOST_PLAUSIBLE_CODES = 20  # More whole numbers than this are likelier amounts than classes.
SEPARATORS = ";|,"


def kind_of(graph: Graph) -> tuple[str, str]:
    """A `task.kind`, and what the target has that suggests it. An ambiguous one is refused."""
    if graph.targets and graph.targets.kind == "label_sets":
        return "multilabel", f"sets of {counted(len(graph.targets.names), 'label')}"
    if graph.targets:
        return "regression", "numbers that few nodes share"
    names = graph.class_names
    values = _amounts(names)
    if len(values) and not _could_be_codes(values):
        return "regression", f"{len(values):,} different amounts"
    if hint := other_task(names):
        raise NcgtError(
            f"task.kind=auto cannot tell what the target's {len(names):,} different values are."
            f"{hint} If they are classes, set task.kind=classification."
        )
    return "classification", f"{len(names):,} different values"


def numbers_of(graph: Graph) -> Float[np.ndarray, " nodes"]:
    """Each node's target as a number; NaN where it is unknown."""
    if graph.targets:
        return graph.targets.values[:, 0]
    if not graph.class_names:
        raise NcgtError("There is no target to predict. data.label_column names its column.")
    names = [name.casefold() for name in graph.class_names]
    values = np.array(
        [*(float(name) if re.match(NUMBER, name) else np.nan for name in names), np.nan]
    )
    faulty = [
        at for at, name in enumerate(names) if name not in GAPS and not np.isfinite(values[at])
    ]
    if faulty:
        ids = (graph.ids[row] for row in np.flatnonzero(np.isin(graph.labels, faulty)))
        raise NcgtError(
            not_numbers(examples(graph.class_names[at] for at in faulty), examples(ids))
        )
    return values[graph.labels]


def not_numbers(words: str, ids: str) -> str:
    return (
        f"The target has values that are no plain, finite number: {words}, at ids {ids}. Correct "
        "them, or empty those cells."
    )


def other_task(labels: Sequence[str]) -> str:
    """Sentences to append to a message, if these distinct labels do not look like classes."""
    if len(_amounts(labels)):
        return " The values look like amounts: to predict a number, set task.kind=regression."
    for separator in SEPARATORS:
        if joined := _joined(labels, separator):
            return (
                f" Values such as {examples(joined[:1])} look like joined labels: to predict "
                f"each, set task.kind=multilabel and data.label_separator={separator!r}."
            )
    return ""


def _amounts(labels: Sequence[str]) -> Float[np.ndarray, " amounts"]:
    """The distinct numbers, if the labels look like amounts with at most a few stray words."""
    filled = [label.casefold() for label in labels if label.casefold() not in GAPS]
    values = np.unique([float(label) for label in filled if re.match(NUMBER, label)])
    if len(values) <= 0.8 * len(filled):
        return values[:0]
    if (values != values.round()).any():
        return values if len(values) > 2 else values[:0]
    is_codes = len(values) <= ALWAYS_PLAUSIBLE_CLASSES and _is_numbering(values)
    return values[:0] if len(values) <= MOST_PLAUSIBLE_CODES or is_codes else values


def _could_be_codes(values: Float[np.ndarray, " amounts"]) -> bool:
    is_whole = (values == values.round()).all()
    return bool(is_whole and (len(values) <= ALWAYS_PLAUSIBLE_CLASSES or _is_numbering(values)))


def _is_numbering(values: Float[np.ndarray, " amounts"]) -> bool:
    return bool(len(values) and values[0] in (-1, 0, 1) and (np.diff(values) == 1).all())


def _joined(labels: Sequence[str], separator: str) -> list[str]:
    """Those with a later part that elsewhere comes first: `a;b` beside `b`, not `Rome, Italy`."""
    parts = {label: [part.strip() for part in label.split(separator)] for label in labels}
    firsts = {first for first, *_ in parts.values()}
    return [label for label, (first, *rest) in parts.items() if firsts & set(rest) - {first}]
