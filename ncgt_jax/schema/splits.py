"""The columns that say which nodes are for training, validation and the test."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow.compute as pc
from jaxtyping import Int

from ncgt_jax.errors import NcgtError
from ncgt_jax.schema.numbers import plain_numbers
from ncgt_jax.schema.record import SPLIT, Column
from ncgt_jax.tables.ids import positions
from ncgt_jax.tables.names import bare, name_key
from ncgt_jax.tables.table import TEXT, Table, text_column
from ncgt_jax.wording import GAPS, counted, examples

_PARTS = "train", "val", "test"
_WORDS = {
    **dict.fromkeys(GAPS, -1),
    **dict.fromkeys(("train", "training"), 0),
    **dict.fromkeys(("val", "valid", "validation", "dev"), 1),
    **dict.fromkeys(("test", "testing"), 2),
}
_MASK = re.compile(rf"(?:is_?|in_|mask_)?({'|'.join(list(_WORDS)[len(GAPS) :])})(_?mask|_set)?")
_HEADING = re.compile(r"split|fold|(^|_)(part|partition|(sub|data)?set)$")


def split_columns(table: Table, names: Iterable[str]) -> list[dict[str, Column]]:
    """Each split that these columns hold: one of words such as train, or several of flags."""
    found, masks = [], {}
    for name in filter(table.is_plain, names):
        match = _MASK.fullmatch(name_key(bare(name)))
        if match and ("mask" in match[0] or not _strange_flags(table, name).any()):
            masks[name] = Column(SPLIT, "flag", part=_PARTS[_WORDS[match[1]]])
        elif _holds_parts(table, name):
            found.append({name: Column(SPLIT)})
    # Alone, a flag called train or test could be a feature.
    is_sure = len(masks) > 1 or any("mask" in name.casefold() for name in masks)
    return found + [masks] * is_sure


def read_split(table: Table, key: str, columns: Mapping[str, Column]) -> Int[np.ndarray, " nodes"]:
    """Each node's place in train, val and test, or -1."""
    parts = np.full(len(table), -1, np.int8)
    for name, column in sorted(columns.items(), key=lambda item: _WORDS[item[1].part]):
        if not column.part:
            return _named_parts(table, name)
        is_marked = plain_numbers(table, name).values == 1
        for is_faulty, fault in (
            (_strange_flags(table, name), "holds more than True, False, 1 and 0"),
            (is_marked & (parts >= 0), "marks nodes that another mask has"),
        ):
            if is_faulty.any():
                raise NcgtError(
                    f"{table.name}: the mask {name!r} {fault}, at ids "
                    f"{examples(table.text(key).filter(is_faulty))}. Correct it, or list the "
                    "masks in data.exclude_columns to have a split drawn."
                )
        parts[is_marked] = _WORDS[column.part]
    return parts


def _holds_parts(table: Table, name: str) -> bool:
    """A few other words beside train and test are then refused, and do not make it a feature."""
    if getattr(table.columns[name].type, "value_type", table.columns[name].type) != TEXT:
        return False
    if len(table.sample(name).unique()) > 12:
        return False
    cells = pc.utf8_lower(pc.utf8_trim_whitespace(table.text(name)))
    places = positions(cells, text_column(list(_WORDS)))
    parts = np.array(list(_WORDS.values()))[places[places >= 0]]
    # A department may be called training, and another dev.
    is_meant = (places < 0).mean() < 0.1 or _HEADING.search(name_key(name))
    return bool(is_meant and 0 in parts and parts.max() > 0)


def _strange_flags(table: Table, name: str) -> np.ndarray:
    values, is_word = plain_numbers(table, name)
    return is_word | ~np.isin(np.nan_to_num(values), (0, 1))


def _named_parts(table: Table, name: str) -> Int[np.ndarray, " nodes"]:
    cells = pc.utf8_trim_whitespace(table.text(name))
    places = positions(pc.utf8_lower(cells), text_column(list(_WORDS)))
    if len(strange := cells.filter(places < 0)):
        raise NcgtError(
            f"{table.name}: the split column {name!r} has {counted(len(strange), 'value')} other "
            f"than train, val, test or empty: {examples(strange.unique())}. Correct them, name "
            "another column in data.split_column, or list this one in data.exclude_columns."
        )
    return np.array(list(_WORDS.values()), np.int8)[places]
