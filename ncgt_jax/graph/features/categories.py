"""Columns of categories, as one-hot features."""

import collections
import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ncgt_jax.graph.matrices import indicators
from ncgt_jax.graph.record import Features
from ncgt_jax.tables.ids import ABSENT, positions, text_column
from ncgt_jax.tables.table import Table
from ncgt_jax.wording import counted, examples

ALWAYS_KEPT = 100  # Among more categories than this, the rare ones get no feature.
LEAST_NODES, LEAST_COVERED = 3, 0.1  # Of a category that is not rare, and the rows of all such.
MAX_CATEGORIES, MAX_FORCED_CATEGORIES = 10_000, 100_000
ID_LIKE_SHARE = 0.95  # of a column's values that are distinct
_OVERRIDES = "data.text_columns or data.include_columns overrides this"


def fit_categories(
    nodes: Table, name: str, notes: list[str], *, is_forced: bool, is_exact: bool = False
) -> dict[str, Any] | str:
    """The column's encoding, or the reason to leave it out."""
    counts = pc.utf8_trim_whitespace(nodes.text(name)).value_counts()
    counts = counts.filter(pc.not_equal(counts.field("values"), ""))
    filled = int(counts.field("counts").to_numpy().sum())
    if is_forced and len(counts) > MAX_FORCED_CATEGORIES:
        return f"more than {MAX_FORCED_CATEGORIES:,} categories"
    if not is_forced and len(counts) >= max(3, ID_LIKE_SHARE * filled):
        return f"text that differs on almost every row ({_OVERRIDES})"
    sizes = dict(zip(*(field.to_pylist() for field in counts.flatten()), strict=True))
    said: list[str] = []
    sizes = sizes if is_exact else _merged(name, sizes, said)
    if len(sizes) + (filled < len(nodes)) < 2 and not (is_forced and sizes):
        return "empty or always the same"
    if not is_forced and len(sizes) > ALWAYS_KEPT:
        common = [each for each in _commonest_first(sizes) if sizes[each] >= LEAST_NODES]
        kept = {each: sizes[each] for each in common[:MAX_CATEGORIES]}
        if sum(kept.values()) < LEAST_COVERED * filled:
            return f"{len(sizes):,} categories that few nodes share ({_OVERRIDES})"
        if len(kept) < len(sizes):
            said.append(
                f"Used the {len(kept):,} commonest of {len(sizes):,} categories of {name!r}."
            )
        sizes = kept
    notes.extend(said)
    return {"name": name, "categories": sorted(sizes)}


def one_hot(
    nodes: Table, name: str, categories: list[str], is_exact: bool, notes: list[str]
) -> Features:
    cells = pc.utf8_trim_whitespace(nodes.text(name))
    distinct = pa.chunked_array([cells.unique()])
    codes = positions(distinct, text_column(categories)).copy()
    if not is_exact:
        by_key = {_key(category): code for code, category in enumerate(categories)}
        others = distinct.filter(codes == ABSENT).to_pylist()
        codes[codes == ABSENT] = [by_key.get(_key(other), ABSENT) for other in others]
    codes = codes[positions(cells, distinct)]
    if len(unseen := cells.filter((codes == ABSENT) & pc.not_equal(cells, "").to_numpy())):
        notes.append(
            f"Read {counted(len(unseen), 'value')} of {name!r} as empty, being rare or not having "
            f"been seen in training: {examples(unseen.unique())}."
        )
    rows = np.flatnonzero(codes != ABSENT)
    return indicators(rows, codes[rows], (len(nodes), len(categories)))


def _key(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".") or text


def _commonest_first(sizes: dict[str, int]) -> list[str]:
    return sorted(sizes, key=lambda each: (-sizes[each], each))


def _merged(name: str, sizes: dict[str, int], notes: list[str]) -> dict[str, int]:
    """Those that differ only in case, spacing or a last full stop count as the commonest."""
    groups = collections.defaultdict(list)
    for spelling in _commonest_first(sizes):
        groups[_key(spelling)].append(spelling)
    if alike := [" / ".join(group) for group in groups.values() if len(group) > 1]:
        notes.append(
            f"Merged categories of {name!r} that differ only in spelling: "
            f"{examples(alike)}. data.categorical_columns keeps them apart."
        )
    return {group[0]: sum(map(sizes.__getitem__, group)) for group in groups.values()}
