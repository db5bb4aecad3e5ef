"""A table's columns as numbers. Whatever is fitted uses the rows of the training period alone."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Float, Float32, Int, Int64, Shaped

from ncgt_jax.database import headings
from ncgt_jax.database.record import ALWAYS, NEVER, Database, Values, at
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.describe.quantiles import Scaler
from ncgt_jax.describe.rows.text import main_directions, sentence_vectors, word_vectors
from ncgt_jax.schema.dates import MICROSECONDS_A_DAY

NUMBER, FLAG, WIDE = "number", "flag", "wide"  # Wide columns come many at a time.
_MOST_SAMPLED = 50_000
_MOST_NAMED = 32  # Rows of a table whose ids are categories.
_WIDE_CELLS, _LEAST_WIDE, _MOST_WIDE = 4e7, 3, 16  # For one column of the user's.
_COMMON_VALUE, _RARE_FLAG = 0.1, 0.005


class Feature(NamedTuple):
    table: str
    column: str  # Empty for what a table's rows say by being there.
    kind: str = NUMBER
    detail: str = ""


class Encoded:
    """One table as a matrix, with NaN for what is missing."""

    def __init__(
        self,
        name: str,
        parts: list[tuple[Feature, Shaped[np.ndarray, " rows"]]],
        size: int,
        sample: Int[np.ndarray, " sampled"],
        fitted: Fitted,
    ) -> None:
        self.name, self._sample, self._fitted = name, sample, fitted
        self.features = [feature for feature, _ in parts]
        self.values = np.empty((size, len(parts)), np.float32)
        for place in reversed(range(len(parts))):
            self.values[:, place] = parts.pop()[1]  # Each is freed as it is copied.
        self.scaler = Scaler.learn(self.values[sample], fitted, f"table {name}")

    @functools.cached_property
    def kinds(self) -> np.ndarray:
        return np.array([feature.kind for feature in self.features], str)

    def scaled(self, rows: Int[np.ndarray, "*shape"]) -> Float32[np.ndarray, "*shape scaled"]:
        """For a network. NO_ROW gives zeros."""
        flat = self.scaler.apply(at(self.values, rows.ravel(), np.nan))
        return flat.reshape(*rows.shape, flat.shape[1])


class TableEncoder:
    def __init__(
        self, database: Database, name: str, until: int, fitted: Fitted, text_model: str
    ) -> None:
        self._database, self._name, self._fitted = database, name, fitted
        self._rows, self._text_model = database.tables[name], text_model
        past = np.flatnonzero(self._rows.times <= until)
        hashes = self._rows.hashes[past]
        if len(past) > _MOST_SAMPLED:
            smallest = np.argpartition(hashes, _MOST_SAMPLED)[:_MOST_SAMPLED]
            past, hashes = past[smallest], hashes[smallest]
        self._sample = past[np.argsort(hashes)]
        count = int(self._learn("", "rows", lambda: (self._rows.times <= until).sum()))
        self._width = int(np.clip(_WIDE_CELLS // max(count, 1), _LEAST_WIDE, _MOST_WIDE))
        self._is_named = self._rows.ids is not None and count <= _MOST_NAMED

    def encode(self, use_features: bool) -> Encoded:
        parts = list(self._parts()) if use_features else []
        return Encoded(self._name, parts, self._rows.size, self._sample, self._fitted)

    def _parts(self) -> Iterator[tuple[Feature, Shaped[np.ndarray, " rows"]]]:
        links = (
            each for rows in self._database.tables.values() for each in rows.references.values()
        )
        is_named = self._is_named and any(link.table == self._name for link in links)
        if is_named and self._rows.ids is not None:
            yield from self._categories("id", self._rows.ids.dictionary_encode(), _MOST_NAMED, 1)
        for name, (kind, cells) in self._rows.columns.items():
            if name == self._database.schema.tables[self._name].split:
                continue
            if kind == "category":
                yield from self._categories(name, cells, self._width, 2)
            elif kind in ("text", "categories", "vector"):
                yield from () if is_named else self._vectors(name, Values(kind, cells))
            else:
                yield from self._numbers(name, self._days(name) if kind == "date" else cells)

    def _learn(self, column: str, what: str, compute: Callable[[], Any]) -> np.ndarray:
        return self._fitted.learn(f"table {self._name} {column!r} {what}", compute)

    def _days(self, name: str) -> Float[np.ndarray, " rows"]:
        """From the row's own time. A later date was filled in since, unless it is a plan."""
        days, times = self._rows.columns[name].cells, self._rows.times
        is_dated = (times > ALWAYS) & (times < NEVER)
        if not self._rows.is_dated and is_known_ahead(self._database, self._name, name):
            return days
        ahead = np.where(is_dated, days - times / MICROSECONDS_A_DAY, np.nan)
        is_known = is_known_ahead(self._database, self._name, name) | (ahead <= 0)
        return np.where(is_known, ahead, np.nan)

    def _numbers(
        self, name: str, values: Float[np.ndarray, " rows"]
    ) -> Iterator[tuple[Feature, Shaped[np.ndarray, " rows"]]]:
        """With flags, whose means are shares: of gaps, of negatives, and of common values."""
        values = values.astype(np.float32)
        sample = values[self._sample]
        distinct, counts = np.unique(sample[~np.isnan(sample)], return_counts=True)

        def is_mixed(what: str, holds: Bool[np.ndarray, " sampled"]) -> bool:
            share = holds.mean() if len(holds) else 0
            return bool(self._learn(name, what, lambda: _RARE_FLAG < share < 1 - _RARE_FLAG))

        def common() -> np.ndarray:
            order = np.argsort(-counts, kind="stable")[: 3 * (len(distinct) > 2)]
            return distinct[order[counts[order] >= _COMMON_VALUE * len(sample)]]

        def flag(detail: str, holds: Bool[np.ndarray, " rows"]) -> tuple[Feature, np.ndarray]:
            return Feature(self._name, name, FLAG, detail), holds

        if (kinds := int(self._learn(name, "distinct", lambda: min(len(distinct), 3)))) > 1:
            yield Feature(self._name, name, NUMBER if kinds > 2 else FLAG), values
        if is_mixed("has gaps", np.isnan(sample)):
            yield flag("is missing", np.isnan(values))
        if is_mixed("has signs", sample < 0) and kinds > 2:
            yield flag("< 0", values < 0)
        for value in self._learn(name, "common", common):
            yield flag(f"= {value:g}", values == value)

    def _categories(
        self, name: str, cells: pa.DictionaryArray, most: int, least_rows: int
    ) -> Iterator[tuple[Feature, Bool[np.ndarray, " rows"]]]:
        def common() -> np.ndarray:
            seen = np.array(cells.take(self._sample).drop_null().to_pylist(), str)
            distinct, counts = np.unique(seen, return_counts=True)
            order = np.argsort(-counts, kind="stable")[:most]
            return distinct[
                order[(counts[order] >= least_rows) & (counts[order] < len(self._sample))]
            ]

        kept = self._learn(name, "categories", common)
        codes = cells.indices.fill_null(-1).to_numpy()
        wanted = pa.array(kept.tolist(), cells.dictionary.type)
        own = pc.index_in(wanted, cells.dictionary).fill_null(-2).to_numpy()
        for rank, (value, code) in enumerate(zip(kept, own, strict=True)):
            is_main = rank < _LEAST_WIDE and least_rows > 1
            yield Feature(self._name, name, FLAG if is_main else WIDE, f"= {value}"), codes == code

    def _vectors(
        self, name: str, values: Values
    ) -> Iterator[tuple[Feature, Shaped[np.ndarray, " rows"]]]:
        learn, (kind, cells) = functools.partial(self._learn, name), values
        width = self._width * (1 if self._database.is_dated else 3)  # Then text is all there is.
        if isinstance(cells, np.ndarray):
            matrix, rows = main_directions(cells, self._sample, width, learn), slice(None)
        else:
            codes = cells.indices.fill_null(-1).to_numpy()
            texts, sampled = cells.dictionary.to_pylist(), codes[self._sample]
            if kind == "text" and self._text_model:
                vectors = sentence_vectors(texts, f"{self._name}.{name}", self._text_model, learn)
            else:
                vectors = word_vectors(texts, sampled[sampled >= 0], kind == "categories", learn)
            matrix = main_directions(vectors, sampled[sampled >= 0], width, learn)
            matrix, rows = (
                np.vstack([matrix, np.full((1, matrix.shape[1]), np.nan, np.float32)]),
                codes,
            )
        for place, column in enumerate(matrix.T):
            yield Feature(self._name, name, WIDE, f"direction {place + 1}"), column[rows]


def is_known_ahead(database: Database, table: str, column: str) -> bool:
    """Whether a date is known before it comes, as a due date is, or a date included by name."""
    return headings.is_plan(column, table) or database.schema.tables[table].columns[column].included


def ages(
    database: Database,
    table: str,
    rows: Int[np.ndarray, " asked"],
    times: Int64[np.ndarray, " asked"],
) -> Iterator[tuple[Feature, Float[np.ndarray, " asked"]]]:
    """In days: of the rows themselves, and of their dates. One that has yet to come is missing."""
    own = database.tables[table]
    if own.is_dated:
        since = at(own.times, rows, ALWAYS)
        age = np.where(since > ALWAYS, (times - since) / MICROSECONDS_A_DAY, np.nan)
        yield Feature(table, "", NUMBER, "age"), age
    for name, (kind, cells) in own.columns.items():
        if kind == "date":
            age = times / MICROSECONDS_A_DAY - at(cells, rows, np.nan)
            is_known = is_known_ahead(database, table, name) | (age >= 0)
            yield Feature(table, name, NUMBER, "age"), np.where(is_known, age, np.nan)
