"""Categories, classes and labels: their vocabulary, and each cell's place in it."""

import collections
import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Int

from ncgt_jax.schema.lists import read_lists
from ncgt_jax.schema.record import Column
from ncgt_jax.tables.ids import ABSENT, positions
from ncgt_jax.tables.table import Table, distinct
from ncgt_jax.wording import NUMBER, examples

ALWAYS_KEPT = 100  # Among more categories than this, the rare ones get no feature.
_LEAST_ROWS, _MOST_KEPT = 3, 10_000


def read_items(
    table: Table, name: str, column: Column
) -> tuple[Int[np.ndarray, " items"], pa.ChunkedArray]:
    """The row and the text of each category that the cells name."""
    if column.type == "categories":
        return read_lists(table, name, column.separator)
    cells = pc.utf8_trim_whitespace(table.text(name))
    is_filled = np.asarray(pc.not_equal(cells, ""))
    return np.flatnonzero(is_filled), cells.filter(is_filled)


def sizes_of(items: pa.ChunkedArray, name: str, is_exact: bool, notes: list[str]) -> dict[str, int]:
    """The commonest first. Spellings of one category count as the commonest of them."""
    counts = dict(
        zip(*(field.to_pylist() for field in items.value_counts().flatten()), strict=True)
    )
    groups = collections.defaultdict(list)
    for spelling in sorted(counts, key=lambda each: (-counts[each], each)):
        groups[spelling if is_exact else _folded(spelling)].append(spelling)
    if alike := [" / ".join(group) for group in groups.values() if len(group) > 1]:
        notes.append(
            f"Merged values of {name!r} that differ only in spelling: {examples(alike)}. "
            "data.categorical_columns keeps them apart."
        )
    sizes = {group[0]: sum(map(counts.__getitem__, group)) for group in groups.values()}
    return dict(sorted(sizes.items(), key=lambda item: (-item[1], item[0])))


def common(sizes: dict[str, int]) -> list[str]:
    """Those that are worth a feature."""
    if len(sizes) <= ALWAYS_KEPT:
        return list(sizes)
    return [each for each, size in sizes.items() if size >= _LEAST_ROWS][:_MOST_KEPT]


def codes_of(
    items: pa.ChunkedArray, vocabulary: Sequence[str], is_exact: bool
) -> Int[np.ndarray, " items"]:
    """ABSENT if unknown. A number matches the one category that has its value: 1234 is 01234."""
    spellings = distinct(items)
    texts = spellings.to_pylist()
    codes = np.full(len(texts), ABSENT, np.int32)
    for key in str, str if is_exact else _folded, _value:
        if len(unknown := np.flatnonzero(codes == ABSENT)):
            by_key: dict[object, int] = {}
            for code, category in enumerate(vocabulary):
                by_key[key(category)] = ABSENT if key(category) in by_key else code
            codes[unknown] = [by_key.get(key(texts[at]), ABSENT) for at in unknown]
    return codes[positions(items, spellings)]


def in_order(names: Sequence[str]) -> tuple[str, ...]:
    """By value if all are numbers, and otherwise by text."""
    are_numbers = all(re.match(NUMBER, name) for name in names)
    return tuple(sorted(sorted(names), key=float if are_numbers else None))


def _folded(text: str) -> str:
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return re.sub(r"^(-?\d+)\.0+$", r"\1", plain).rstrip(".") or text


def _value(text: str) -> float | str:
    if text.casefold() in ("true", "false"):
        return float(text.casefold() == "true")
    return float(text) if len(text) < 16 and re.match(NUMBER, text) else text
