"""Which columns of a node table are its ids, targets, split and text. The rest may be features."""

import re
from typing import NamedTuple

import numpy as np

from ncgt_jax.config.data import DataConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.schema.labels import SPLIT_WORDS
from ncgt_jax.schema.numbers import read_numbers
from ncgt_jax.tables.names import bare, name_key
from ncgt_jax.tables.table import Table
from ncgt_jax.wording import listed

_MASK = re.compile(
    r"(?:is_?|in_|mask_)?(train|training|val|valid|validation|dev|test|testing)(_?mask|_set)?"
)


class Roles(NamedTuple):
    """Names of columns, which are empty where there is none."""

    ids: str
    label: str
    label_set: list[str]
    split: str
    masks: dict[str, int]  # The part of the split that each marks.
    texts: list[str]
    idle: list[str]  # A label or masks that others replace. As features they would leak.

    @property
    def reserved(self) -> list[str]:
        names = self.ids, self.label, self.split, *self.label_set, *self.masks, *self.texts
        return [name for name in names if name]

    @property
    def account(self) -> str:
        jobs = {
            "ids": [self.ids],
            "labels": self.label_set or [self.label],
            "split": list(self.masks) or [self.split],
        }
        parts = (f"{job} in {listed(names)}" for job, names in jobs.items() if names[0])
        return f"Columns: {', '.join(parts)}."


def assign_roles(nodes: Table, id_column: str, config: DataConfig) -> Roles:
    label, split = (_special_column(nodes, config, job) for job in ("label", "split"))
    features = set(map(nodes.find, (*config.include_columns, *config.categorical_columns)))
    taken = features | set(map(nodes.find, config.exclude_columns))
    is_label_file = not nodes.has_header and len(nodes.columns) == 2
    if is_label_file and not (label or taken or config.link_kind or config.text_columns):
        label = next(name for name in nodes.columns if name != id_column)
    label_set, idle = _label_columns(nodes, config), list[str]()
    if label_set and label:
        idle, label = [] if label in (*label_set, *features) else [label], ""
    masks = {} if config.link_kind else mask_columns(nodes)
    masks = {name: part for name, part in masks.items() if name not in {label, *label_set} | taken}
    if split:
        idle, masks = idle + [name for name in masks if name != split], {}
    texts = [nodes.require(name, "data.text_columns") for name in config.text_columns]
    roles = Roles(id_column, label, label_set, split, masks, texts, idle)
    reserved = roles.reserved
    if repeated := [name for name in reserved if reserved.count(name) > 1]:
        raise NcgtError(
            f"{nodes.name}: column {repeated[0]!r} can be only one of data.id_column (by default "
            "the first), data.label_column(s), data.split_column and data.text_columns."
        )
    if config.text_model and not texts:
        raise NcgtError("data.text_model has no text to embed: set data.text_columns.")
    return roles


def mask_columns(nodes: Table) -> dict[str, int]:
    """Such as DGL's train_mask. Alone, a flag called train or test could be a feature."""
    found = {name: _MASK.fullmatch(name_key(bare(name))) for name in nodes.columns}
    masks = {
        name: SPLIT_WORDS[match[1]]
        for name, match in found.items()
        if match and nodes.is_plain(name) and ("mask" in match[0] or _is_flag(nodes, name))
    }
    is_sure = len(masks) > 1 or any("mask" in name.casefold() for name in masks)
    return dict(sorted(masks.items(), key=lambda item: item[::-1])) if is_sure else {}


def _is_flag(nodes: Table, name: str) -> bool:
    values, is_word, *_ = read_numbers(nodes, name)
    return not is_word.any() and bool(np.isin(np.nan_to_num(values), (0, 1)).all())


def _special_column(nodes: Table, config: DataConfig, job: str) -> str:
    """The column that the settings name; by default the one called after its job, if any."""
    if name := getattr(config, f"{job}_column"):
        return nodes.require(name, f"data.{job}_column")
    name = "" if config.link_kind else nodes.find(job)  # To links, a label is one more column.
    return "" if name in map(nodes.find, config.exclude_columns) else name


def _label_columns(nodes: Table, config: DataConfig) -> list[str]:
    """In the order given. A name that ends in * stands for all that begin so, in order of name."""
    names = []
    for given in config.label_columns:
        begun = [name for name in nodes.columns if name_key(name).startswith(name_key(given[:-1]))]
        if given.endswith("*") and begun and not nodes.find(given):
            names += sorted(begun, key=lambda name: (len(name), name_key(name)))
        else:
            names.append(nodes.require(given, "data.label_columns"))
    return list(dict.fromkeys(names))
