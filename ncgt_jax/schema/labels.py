"""Reads the label and split columns."""

import collections
import re
import shlex
import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Int

from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import UNLABELLED
from ncgt_jax.graph.splits import NO_SPLIT, TEST, TRAIN, VAL
from ncgt_jax.graph.targets import ALWAYS_PLAUSIBLE_CLASSES, other_task
from ncgt_jax.schema.numbers import read_numbers
from ncgt_jax.tables.ids import positions
from ncgt_jax.tables.table import Table, text_column
from ncgt_jax.wording import GAPS, NUMBER, counted, examples

MAX_CLASSES = 10_000
NO_LABEL = re.compile(
    r"-1(\.0)?|-9{2,}|\?+|-+|unk|un(known|labell?ed|defined|assigned|classified|specified|set)|missing"
    r"|#.*[!?]"
    r"|tbd|n\.a\.?|nil|pending|no[ _-]?(label|data)|not[ _-](available|known|labell?ed|set)"
)
SPLIT_WORDS = {
    **dict.fromkeys(GAPS, NO_SPLIT),
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), VAL),
    **dict.fromkeys(("test", "testing"), TEST),
}


def find_classes(nodes: Table, name: str, notes: list[str]) -> tuple[str, ...]:
    """The distinct labels: in numeric order if they are numbers, else by text."""
    cells = _trimmed(nodes, name)
    cells = cells.filter(pc.not_equal(cells, ""))
    distinct = cells.unique()
    if (count := len(distinct)) > min(MAX_CLASSES, max(ALWAYS_PLAUSIBLE_CLASSES, len(cells) // 2)):
        hint = other_task(distinct[:MAX_CLASSES].to_pylist())
        raise NcgtError(
            f"{nodes.name}: the label column {name!r} has {count:,} different values on "
            f"{counted(len(cells), 'node')}. Labels must be classes that nodes share, "
            f"{MAX_CLASSES:,} at most.{hint or ' Merge some, or see data.label_column.'}"
        )
    classes = sorted(distinct.to_pylist())
    if all(re.match(NUMBER, label) for label in classes):
        classes.sort(key=float)
    notes.extend(_doubts(classes))
    counts = cells.value_counts()
    single = counts.field("values").filter(pc.equal(counts.field("counts"), 1))
    if 0 < len(single) <= len(classes) / 2:
        notes.append(f"Only one node each has the class {examples(sorted(single.to_pylist()))}.")
    return tuple(classes)


def _doubts(classes: list[str]) -> list[str]:
    doubts = []
    gaps = [
        c
        for c in classes
        if c.casefold() in GAPS or NO_LABEL.fullmatch(c.casefold().strip("()<>[]"))
    ]
    if gaps and not other_task(classes):
        doubts.append(
            f"Read {examples(gaps)} as a class. If that means no label, set "
            f"data.unlabelled={shlex.quote(','.join(gaps))}."
        )
    spellings = collections.defaultdict(list)
    for label in classes:
        plain = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
        spellings[float(plain) if re.match(NUMBER, plain) else plain].append(label)
    if alike := [" / ".join(group) for group in spellings.values() if len(group) > 1]:
        doubts.append(f"Kept apart classes that differ only in spelling: {examples(alike)}.")
    return doubts


def read_labels(
    nodes: Table, name: str, classes: Sequence[str], notes: list[str]
) -> Int[np.ndarray, " nodes"]:
    cells = _trimmed(nodes, name)
    labels = positions(cells, text_column(classes)).astype(np.int32)
    unseen = cells.filter((labels == UNLABELLED) & pc.not_equal(cells, "").to_numpy())
    if len(unseen):
        notes.append(
            f"Left {counted(len(unseen), 'node')} unlabelled, of classes that the model does not "
            f"know: {examples(unseen.unique())}."
        )
    return labels


def read_split(nodes: Table, name: str) -> Int[np.ndarray, " nodes"]:
    cells = _trimmed(nodes, name)
    words = positions(pc.utf8_lower(cells), text_column(list(SPLIT_WORDS)))
    if len(strange := cells.filter(words < 0)):
        raise NcgtError(
            f"{nodes.name}: the split column {name!r} has {counted(len(strange), 'value')} other "
            f"than train, val, test or empty: {examples(strange.unique())}. Correct them, or name "
            "another column in data.split_column."
        )
    return np.array(list(SPLIT_WORDS.values()), np.int8)[words]


def read_masks(nodes: Table, id_column: str, masks: dict[str, int]) -> Int[np.ndarray, " nodes"]:
    """`masks` gives the part of the split that each column marks."""
    parts = np.full(len(nodes), NO_SPLIT, np.int8)
    for name, part in masks.items():
        values, is_word, *_ = read_numbers(nodes, name)
        is_strange = is_word | ~np.isin(np.nan_to_num(values), (0, 1))
        for is_faulty, fault in (
            (is_strange, "holds more than True, False, 1 and 0"),
            ((values == 1) & (parts != NO_SPLIT), "marks nodes that another mask has"),
        ):
            if is_faulty.any():
                raise NcgtError(
                    f"{nodes.name}: the mask {name!r} {fault}, at ids "
                    f"{examples(nodes.text(id_column).filter(is_faulty))}. Correct it, or list the "
                    "masks in data.exclude_columns to have a split drawn."
                )
        parts[values == 1] = part
    return parts


def _trimmed(nodes: Table, name: str) -> pa.ChunkedArray:
    return pc.utf8_trim_whitespace(nodes.text(name))
