"""Turns a node table's columns into features, fitting their encoding unless it is given."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.encoding import Source
from ncgt_jax.graph.features.matrix import finite_features
from ncgt_jax.graph.features.scaling import fit_scale, scaled
from ncgt_jax.graph.matrices import LARGEST_VALUE, indicators
from ncgt_jax.graph.record import Features
from ncgt_jax.schema.categories import codes_of, common, read_items, sizes_of
from ncgt_jax.schema.dates import MICROSECONDS_A_DAY, read_times
from ncgt_jax.schema.lists import read_vectors
from ncgt_jax.schema.numbers import read_numbers
from ncgt_jax.schema.record import PLAIN, Column
from ncgt_jax.tables.table import Table
from ncgt_jax.wording import WARNING, counted, drop_hint, examples

_MOST_INCLUDED = 100_000  # Categories.
_OR_LIST = "Correct them, or list the column in data.categorical_columns or data.exclude_columns."


class Encoded(NamedTuple):
    source: Source
    features: Features
    raw: Float[np.ndarray, " nodes"] | None = None  # A numeric column before it was scaled.


class ColumnEncoder(NamedTuple):
    nodes: Table
    key: str
    drop: Sequence[str]
    notes: list[str]

    def encode(self, name: str, column: Column, fitted: Source | None) -> Encoded:
        if column.type in ("category", "categories"):
            return self._categories(name, column, fitted)
        if column.type == "vector":
            return self._vectors(name, fitted)
        values = (
            self._numbers(name, column) if column.type == "number" else self._days(name, column)
        )
        if not fitted:  # From the middle, or float32 could not tell the minutes of a day apart.
            is_dated = column.type == "date" and not np.isnan(values).all()
            origin = float(np.nanmedian(values)) if is_dated else 0.0
            scale = fit_scale(name, values - origin, self.notes)
            fitted = Source(name, column.type, origin=origin, **scale)
        if missing := int(np.isnan(values).sum()):
            self.notes.append(f"{counted(missing, 'missing value')} in {name!r}.")
        values = values - fitted.origin
        return Encoded(fitted, scaled(values, fitted)[:, None], values)

    def _categories(self, name: str, column: Column, fitted: Source | None) -> Encoded:
        (rows, items), is_later = read_items(self.nodes, name, column), bool(fitted)
        if not fitted:
            is_whole = column.exact or column.included
            if is_whole and len(items.unique()) > _MOST_INCLUDED:
                raise NcgtError(
                    f"{self.nodes.name}: column {name!r} cannot be a feature, as it has more than "
                    f"{_MOST_INCLUDED:,} categories."
                )
            sizes = sizes_of(items, name, column.exact, self.notes)
            kept = tuple(sorted(sizes if is_whole else common(sizes)))
            fitted = Source(name, column.type, len(kept), kept)
        codes = codes_of(items, fitted.categories, column.exact)
        if len(unseen := items.filter(codes < 0)):
            opening = f"{WARNING}read" if is_later and 2 * len(unseen) > len(items) else "Read"
            self.notes.append(
                f"{opening} {counted(len(unseen), 'value')} of {name!r} as empty, being rare or "
                f"not having been seen in training: {examples(unseen.unique())}."
            )
        shape = len(self.nodes), fitted.width
        return Encoded(fitted, indicators(rows[codes >= 0], codes[codes >= 0], shape))

    def _vectors(self, name: str, fitted: Source | None) -> Encoded:
        ids = self.nodes.text(self.key)
        matrix, missing = read_vectors(self.nodes, name, fitted.width if fitted else 0, ids)
        if len(missing):
            self.notes.append(f"{counted(len(missing), 'missing vector')} in {name!r}: now zeros.")
        where = f"Column {name!r} of {self.nodes.name}"
        features = finite_features(where, matrix, ids, self.drop, self.notes)
        return Encoded(Source(name, "vector", matrix.shape[1]), features)

    def _numbers(self, name: str, column: Column) -> Float[np.ndarray, " nodes"]:
        values, is_word = read_numbers(self.nodes, name, column.marks)
        advice = f"{_OR_LIST} For other marks, set data.decimal_mark."
        self._refuse(name, is_word, f"not written as a number like {column.marks or PLAIN}", advice)
        is_infinite = np.abs(values) > LARGEST_VALUE
        if "infinite_values" not in self.drop:
            self._refuse(name, is_infinite, "of infinite size", drop_hint("infinite_values"))
        elif count := int(is_infinite.sum()):
            self.notes.append(f"Dropped {counted(count, 'infinite value')} in column {name!r}.")
        return np.where(is_infinite, np.nan, values)

    def _days(self, name: str, column: Column) -> Float[np.ndarray, " nodes"]:
        ticks, is_known, is_word, has_zone = read_times(self.nodes, name, column)
        like = f"with the {column.order.replace('_', ' ')}" if column.order else "like 2024-01-31"
        advice = _OR_LIST + " For the other order, set data.date_order." * bool(column.order)
        like = like if column.type == "date" else "like 26:30:00"
        self._refuse(name, is_word, f"not written as a {column.type} {like}", advice)
        if column.type == "date" and column.zone:
            with_zone = column.zone == "given"
            fault = f"{'without' if with_zone else 'with'} a time zone, unlike its other times"
            advice = "Give all of them a zone, or none, in training and in later tables."
            self._refuse(name, is_known & (has_zone != with_zone), fault, advice)
        return np.where(is_known, ticks / MICROSECONDS_A_DAY, np.nan)

    def _refuse(
        self, name: str, is_faulty: Bool[np.ndarray, " nodes"], fault: str, advice: str
    ) -> None:
        if is_faulty.any():
            cells, ids = (self.nodes.text(each).filter(is_faulty) for each in (name, self.key))
            raise NcgtError(
                f"{self.nodes.name}: column {name!r} has {counted(len(cells), 'value')} {fault}: "
                f"{examples(cells.unique())}, at ids {examples(ids)}. {advice}"
            )
