"""All that the context transformer is told of an example: typed tokens, their edges, a summary."""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, Int64

from ncgt_jax.config import Config
from ncgt_jax.database.record import ALWAYS, NO_ROW, at
from ncgt_jax.database.ways import Step
from ncgt_jax.describe.interface import Description
from ncgt_jax.describe.memo import Memo
from ncgt_jax.describe.quantiles import Scaler
from ncgt_jax.describe.rows import targets
from ncgt_jax.describe.rows.encoding import Feature
from ncgt_jax.describe.rows.streams import Stream, lookups_of, upward
from ncgt_jax.describe.rows.summary import RowSummariser
from ncgt_jax.describe.rows.timeless import Nearest
from ncgt_jax.graph.record import Anchors, Rows
from ncgt_jax.schema.dates import MICROSECONDS_A_DAY

_DIRECT, _FURTHER = 4.0, 1.0  # Claims to slots.
_AGE_STEPS = np.arange(-6, 9, 1.5, dtype=np.float32)  # Logarithms of days: minutes to years.
_MOST_LOOKED_UP = 64  # Columns of the rows that a token's row refers to.


class Kind(NamedTuple):
    """A type of token."""

    title: str
    table: str
    lookups: list[tuple[Step, ...]]
    stream: Stream | None = None  # Without time, tokens come by PageRank.


class Chosen(NamedTuple):
    """The tokens of one kind."""

    kind: Kind
    rows: Int[np.ndarray, "examples slots"]  # NO_ROW in an empty slot.
    standing: Float[np.ndarray, "examples slots"]  # Its age in days, or its PageRank.


def age_features(days: Float[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape steps"]:
    """A logarithm, and a soft step at each of several scales. NaN gives zeros."""
    logs = np.log(days.astype(np.float32) + 1e-4)[..., None]
    return np.nan_to_num(np.concatenate([logs / 4, np.tanh(logs - _AGE_STEPS)], -1))


class RowDescriber:
    def __init__(self, summariser: RowSummariser, config: Config) -> None:
        self.summariser, self._config, fitted = summariser, config, summariser.fitted
        self._examples, self._pasts = summariser.examples, summariser.pasts
        sample = summariser.sample
        is_fitted = "summary knots" in fitted
        rows = np.zeros((0, 0)) if is_fitted else summariser.summary(sample[:, None]).rows
        self._scaler = Scaler.learn(rows, fitted, "summary")
        slots = fitted.learn("slots", lambda: self._shares(sample[:: len(sample) // 512 + 1]))
        self.kinds = [
            (kind, int(each)) for kind, each in zip(self._kinds, slots, strict=True) if each
        ]
        self._memo = Memo(self._examples.num_nodes)
        if not is_fitted:
            self.describe(sample[:1, None])  # It encodes any table that only tokens read.
        fitted |= self._pasts.fitted

    def describe(self, anchors: Anchors) -> Description:
        """`nodes` are each token's row in its own table."""
        own = self._described(anchors[:, 0])
        if anchors.shape[1] == 1:
            return own
        donors, sources = self._described(anchors[:, 1]), anchors[:, 2]
        tokens, masks, first = {}, [own.mask[:, :1]], 1
        for (kind, slots), name in zip(self.kinds, own.tokens, strict=True):
            is_taken = self._columns_of[name][sources, None]
            tokens[name] = np.where(is_taken, donors.tokens[name], own.tokens[name])
            is_whole = np.array([each == (kind.table, "") for each in self.summariser.sources])
            masks.append(
                np.where(is_whole[sources, None], donors.mask, own.mask)[:, first:][:, :slots]
            )
            first += slots
        summary = self._scaler.apply(self.summariser.summary(anchors).rows).astype(np.float16)
        return own._replace(tokens=tokens, mask=np.hstack(masks), summary={"row": summary})

    def chosen(self, examples: Rows, kinds: list[tuple[Kind, int]] | None = None) -> list[Chosen]:
        """The selector: each stream's latest rows or, without time, each table's nearest."""
        kinds = self.kinds if kinds is None else kinds
        entities, times = self.summariser.entities[examples], self._examples.times[examples]
        if not self._examples.is_timed:
            ranked = self._nearest.ranked(self._examples.entity, entities) if kinds else {}
            return [
                Chosen(kind, *(x[:, :slots] for x in ranked[kind.table])) for kind, slots in kinds
            ]
        found = []
        for kind, slots in kinds:
            assert kind.stream
            history = self._pasts.history(kind.stream.steps)
            places = history.latest(
                self._pasts.owners(kind.stream.owner, entities, times), times, slots
            )
            since = at(history.times, places, ALWAYS)
            ages = np.where(since > ALWAYS, (times[:, None] - since) / MICROSECONDS_A_DAY, np.nan)
            found.append(Chosen(kind, at(history.rows, places, NO_ROW), ages))
        return found

    def _described(self, examples: Rows) -> Description:
        def compute() -> list[np.ndarray]:
            chosen = self.chosen(examples)
            summary = self._scaler.apply(self.summariser.summary(examples[:, None]).rows)
            rows = np.hstack([np.zeros((len(examples), 1), int), *(each.rows for each in chosen)])
            standing = [each.standing.astype(np.float32) for each in chosen]
            edges = self._edges(examples, chosen) > 0
            return [rows.astype(np.int32), edges, summary.astype(np.float16), *standing]

        rows, edges, summary, *standing = self._memo.of(examples, compute)
        own_rows = np.split(rows, np.cumsum([1, *(slots for _, slots in self.kinds)]), axis=1)[1:]
        tokens = {
            f"kind{number}": self._tokens(
                examples, Chosen(kind, own_rows[number], standing[number])
            )
            for number, (kind, _) in enumerate(self.kinds)
        }
        return Description(rows, rows != NO_ROW, edges.astype(np.float32), tokens, {"row": summary})

    @functools.cached_property
    def _kinds(self) -> list[Kind]:
        database = self._examples.database
        if self._examples.is_timed:
            streams = self.summariser.streams
            return [
                Kind(str(each), each.table, lookups_of(database, each), each) for each in streams
            ]
        return [Kind(name, name, upward(database, name)[:2]) for name in database.tables]

    @functools.cached_property
    def _nearest(self) -> Nearest:
        return Nearest(self._examples.database, self.summariser.relations, self._config.context)

    def _shares(self, sample: Rows) -> Int64[np.ndarray, " kinds"]:
        """Slots go in turn to the kind whose next is most often filled, for those that it has."""
        most = self._config.context.k * bool(self._config.model.layers)
        if not most or not self._kinds:
            return np.zeros(len(self._kinds), np.int64)
        offers = []
        for kind, rows, _ in self.chosen(sample, [(kind, most) for kind in self._kinds]):
            claim = _DIRECT if kind.stream and kind.stream.is_direct else _FURTHER
            if not kind.stream and not self._pasts.table(kind.table).features:
                claim *= 1 if kind.table == self._examples.entity else 0.1  # It has little to say.
            filled = np.pad((rows != NO_ROW).mean(0), (0, most - rows.shape[1]))
            offers.append(claim * filled**0.5 / np.arange(1, most + 1))
        best = np.argsort(-np.ravel(offers), kind="stable")[:most]
        return np.bincount(best[np.ravel(offers)[best] > 0] // most, minlength=len(self._kinds))

    def _tokens(self, examples: Rows, chosen: Chosen) -> Float[np.ndarray, "examples slots width"]:
        (kind, rows, standing), times = chosen, self._examples.times[examples, None]
        parts = [self._pasts.table(kind.table).scaled(rows)]
        for lookup, width in self._looked_up(kind):
            parents = self._pasts.parents(lookup, rows, times)
            parts.append(self._pasts.table(lookup[-1].parent).scaled(parents)[..., :width] / 2)
        if self._shows_targets(kind):
            is_other = rows != self.summariser.entities[examples, None]
            parts.append(2 * at(self._labels, np.where(is_other, rows, NO_ROW), 0))
        parts.append(age_features(standing))
        return np.concatenate(parts, -1, dtype=np.float32) * (rows != NO_ROW)[..., None]

    def _looked_up(self, kind: Kind) -> list[tuple[tuple[Step, ...], int]]:
        widths = [len(self._pasts.table(way[-1].parent).scaler.columns) for way in kind.lookups]
        most = _MOST_LOOKED_UP // max(sum(map(bool, widths)), 1)
        return [
            (way, min(each, most)) for way, each in zip(kind.lookups, widths, strict=True) if each
        ]

    def _shows_targets(self, kind: Kind) -> bool:
        return (
            bool(self.summariser.targets)
            and not kind.stream
            and kind.table == self._examples.entity
        )

    @functools.cached_property
    def _labels(self) -> Float[np.ndarray, "entities width_and_one"]:
        return self.summariser.labels_by_entity(self._examples.train)

    @functools.cached_property
    def _columns_of(self) -> dict[str, np.ndarray]:
        """For each kind, which of its tokens' columns belong to each source."""
        found = {}
        for number, (kind, _) in enumerate(self.kinds):
            tables = [(kind.table, None)] + [
                (way[-1].parent, w) for way, w in self._looked_up(kind)
            ]
            features = []
            for name, width in tables:
                table = self._pasts.table(name)
                features += [table.features[place] for place in table.scaler.columns[:width]]
            if self._shows_targets(kind):
                features += [Feature(targets.TABLE, "")] * self._labels.shape[1]
            features += [Feature(kind.table, "")] * (1 + len(_AGE_STEPS))
            found[f"kind{number}"] = self.summariser.are_of(features)
        return found

    def _edges(
        self, examples: Rows, chosen: list[Chosen]
    ) -> Float[np.ndarray, "examples slots slots"]:
        """From the example to each token, and between rows that refer to each other or to one."""
        slots = 1 + sum(each.rows.shape[1] for each in chosen)
        edges = np.zeros((len(examples), slots, slots), np.float32)
        if chosen and not self._examples.is_timed:
            own = self._examples.entity, self.summariser.entities[examples, None]
            edges = self._nearest.among([own, *((each.kind.table, each.rows) for each in chosen)])
        elif chosen:
            edges[:, 0, 1:] = edges[:, 1:, 0] = 1
            names = np.concatenate([self._names(examples, each) for each in chosen], 1)
            for one in names.transpose(2, 0, 1):
                for other in names.transpose(2, 0, 1):
                    edges[:, 1:, 1:] += (one[:, :, None] == other[:, None]) & (one >= 0)[:, :, None]
        return edges * (1 - np.eye(slots, dtype=np.float32)) * self._config.model.use_edges

    def _names(self, examples: Rows, chosen: Chosen) -> Int64[np.ndarray, "examples slots 3"]:
        """Each token's row and two that it refers to, numbered apart from other tables' rows."""
        (kind, rows, _), tables = chosen, list(self._examples.database.tables)
        assert kind.stream
        ways = [kind.stream.steps[:1]] * (len(kind.stream.steps) > 1)
        ways += [way for way in kind.lookups if len(way) == 1]
        names = np.full((*rows.shape, 3), NO_ROW, np.int64)
        for place, way in enumerate([(), *ways[:2]]):
            reached = self._pasts.parents(way, rows, self._examples.times[examples, None])
            table = tables.index(way[0].parent if way else kind.table)
            names[..., place] = np.where(reached == NO_ROW, NO_ROW, reached + np.int64(table << 32))
        return names
