"""Each example as one row: the columns of what it refers to, and windows over its pasts."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, Int64

from ncgt_jax.config import Config
from ncgt_jax.database.examples import ExampleTable
from ncgt_jax.database.record import NO_ROW, at
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.describe.interface import Summariser, Summary
from ncgt_jax.describe.labels import Known
from ncgt_jax.describe.rows import targets, timeless
from ncgt_jax.describe.rows.encoding import Feature, ages
from ncgt_jax.describe.rows.grown import FurtherExamples
from ncgt_jax.describe.rows.pasts import Pasts
from ncgt_jax.describe.rows.streams import lookups_of, owners_of, streams_of
from ncgt_jax.describe.rows.windows import Block, Windows
from ncgt_jax.graph.record import Anchors, Rows
from ncgt_jax.schema.dates import MICROSECONDS_A_DAY as DAY
from ncgt_jax.selector.kernels import on_all_cores

CALENDAR = "the calendar"
_MOST_COLUMNS = 1200  # The nearest rows' come first.
_FITTED_ON, _AT_ONCE, _FOLDS = 4096, 2048, 8
_HORIZONS, _SHARES = (1, 3, 6, 12), (1 / 1024, 1 / 128, 1 / 16, 1 / 2)


class Input(NamedTuple):
    """A column of the summary."""

    feature: Feature
    how: str  # Such as "mean of the latest 4".
    where: str  # The stream, or the way to the row.

    def __str__(self) -> str:
        table, column, _, detail = self.feature
        what = " ".join(filter(None, [f"{table}.{column}" if column else table, detail]))
        return ", ".join(filter(None, [what, self.how, self.where]))


class RowSummariser(Summariser):
    """An anchor is an example's number.

    For reasons it may have two more: a donor, and the place in `sources` of what that gives.
    """

    def __init__(
        self, examples: ExampleTable, config: Config, fitted: Fitted, known: Known | None
    ) -> None:
        self.examples, self.fitted, database = examples, fitted, examples.database
        trained = examples.times[examples.train]
        until = int(fitted.learn("until", trained.max))
        self._span = int(fitted.learn("span", lambda: until - trained.min()))
        text_model = examples.encoding.config.text_model
        self.owners = owners_of(database, examples.entity)
        self.streams = streams_of(database, self.owners)
        self._spans = fitted.learn("spans", lambda: self._fitted_spans(until)).tolist()
        self.earlier: Sequence[targets.TargetStream] = ()
        if isinstance(examples, FurtherExamples):
            self.pasts: Pasts = examples.pasts
            self.targets, self.earlier = examples.encoded_targets, examples.earlier
        else:
            self.pasts = Pasts.of(database, until, config.model.use_features, text_model, fitted)
            self.targets = known and targets.encoded_targets(known, fitted)
            if self.targets and examples.is_timed and examples.horizon >= 0:
                self.earlier = [
                    *targets.target_streams(examples, self.owners, self.targets, fitted)
                ]
        self._lags = targets.lags(examples, self._span, until) if self.earlier else examples.times
        self.entities = self.pasts.known(examples.entity, examples.rows, examples.times)
        self._votes = self._votes_of(examples.train)
        self._kept = fitted.learn("kept", self._worth_keeping)
        fitted |= self.pasts.fitted

    @functools.cached_property
    def inputs(self) -> list[Input]:
        everything = [
            Input(feature, how, where)
            for (features, how, _), where in self._blocks(self.sample[:1], self._votes)
            for feature in features
        ]
        return [everything[place] for place in self._kept]

    @property
    def sample(self) -> Rows:
        """Training examples to fit on."""
        train = self.examples.train
        return train[:: len(train) // _FITTED_ON + 1]

    @functools.cached_property
    def sources(self) -> list[tuple[str, str]]:
        """Each table as a whole, with an empty column, and each of its columns."""
        found = {(each.feature.table, each.feature.column) for each in self.inputs}
        return sorted(found | {(table, "") for table, _ in found})

    def are_of(self, features: list[Feature]) -> Bool[np.ndarray, "sources features"]:
        """A table as a whole has all of its columns."""
        is_of = [
            [table == f.table and column in ("", f.column) for f in features]
            for table, column in self.sources
        ]
        return np.array(is_of, bool).reshape(len(self.sources), len(features))

    def summary(self, anchors: Anchors) -> Summary:
        if anchors.shape[1] == 1:
            return Summary(self._rows(anchors[:, 0], self._votes))
        distinct, places = np.unique(anchors[:, :2], return_inverse=True)
        own, donors = self._rows(distinct, self._votes)[places.reshape(-1, 2).T]
        return Summary(np.where(self._inputs_of[anchors[:, 2]], donors, own))

    def training_summary(self, anchors: Anchors) -> Summary:
        """Without time, a whole fold's targets are left out of its votes, as for nodes."""
        if not self._votes:
            return self.summary(anchors)
        found = np.empty((len(anchors), len(self._kept)), np.float32)
        folds = self._hashes[self.entities] % _FOLDS
        for fold in np.unique(folds[anchors[:, 0]]):
            train, is_in = self.examples.train, folds[anchors[:, 0]] == fold
            found[is_in] = self._rows(
                anchors[is_in, 0], self._votes_of(train[folds[train] != fold])
            )
        return Summary(found)

    @functools.cached_property
    def relations(self) -> list[timeless.Relation]:
        return list(timeless.relations(self.examples.database))

    def labels_by_entity(self, shown: Rows) -> Float[np.ndarray, "entities width_and_one"]:
        """Without time. The last column marks those that have one."""
        assert self.targets
        shown = shown[self.entities[shown] != NO_ROW]
        labels = np.zeros((len(self._hashes), self.targets.values.shape[1] + 1))
        labels[self.entities[shown]] = np.c_[self.targets.values[shown], np.ones(len(shown))]
        return labels

    @property
    def _hashes(self) -> np.ndarray:
        return self.examples.database.tables[self.examples.entity].hashes

    @functools.cached_property
    def _inputs_of(self) -> Bool[np.ndarray, "sources inputs"]:
        return self.are_of([each.feature for each in self.inputs])

    @functools.cached_property
    def _paths(self) -> timeless.Paths:
        return timeless.Paths(self.relations, self.examples.entity, self.fitted)

    def _votes_of(self, shown: Rows) -> list[tuple[str, np.ndarray]]:
        if not self.targets or self.examples.is_timed:
            return []
        values = self.targets.values
        prior = self.fitted.learn("prior", lambda: values[self.examples.train].mean(0))
        return list(self._paths.votes(self.labels_by_entity(shown), prior))

    def _fitted_spans(self, until: int) -> Int64[np.ndarray, " spans"]:
        """Multiples of the horizon, or else shares of the time that the data covers."""
        if self.examples.horizon > 0 or not self.examples.is_timed:
            return (
                np.array(_HORIZONS, np.int64)[: 4 * self.examples.is_timed] * self.examples.horizon
            )
        dated = (rows.times for rows in self.examples.database.tables.values())
        first = min(each.min(where=abs(each) < 2**60, initial=until - self._span) for each in dated)
        return (np.array(_SHARES) * max(until - first, 1024)).astype(np.int64)

    def _rows(self, examples: Rows, votes: list) -> Float[np.ndarray, "examples inputs"]:
        found = np.empty((len(examples), len(self._kept)), np.float32)

        def fill(part: slice) -> None:
            found[part] = self._everything(examples[part], votes)[:, self._kept]

        if len(examples) <= _AT_ONCE:
            fill(slice(None))
        else:
            on_all_cores(fill, len(examples), _AT_ONCE)
        return found

    def _everything(self, examples: Rows, votes: list) -> Float[np.ndarray, "examples columns"]:
        blocks = [values for (*_, values), _ in self._blocks(examples, votes)]
        return np.hstack([np.zeros((len(examples), 1)), *blocks], dtype=np.float32)[:, 1:]

    def _worth_keeping(self) -> Int[np.ndarray, " inputs"]:
        """Those that vary among training examples, and repeat no earlier column."""
        sample = np.nan_to_num(self._everything(self.sample, self._votes), nan=-np.pi)
        first_of = {
            column.tobytes(): place for place, column in reversed(list(enumerate(sample.T)))
        }
        kept = sorted(place for place in first_of.values() if np.ptp(sample[:, place]))
        return np.array(kept[:_MOST_COLUMNS] or [0], np.int32)

    def _blocks(self, examples: Rows, votes: list) -> Iterator[tuple[Block, str]]:
        pasts, times, database = self.pasts, self.examples.times[examples], self.examples.database
        owners = {each: pasts.owners(each, self.entities[examples], times) for each in self.owners}
        yield self._calendar(times, self.entities[examples]), ""
        for owner, rows in owners.items():
            table = pasts.table(owner.table)
            yield (table.features, "", at(table.values, rows, np.nan)), str(owner)
            for feature, days in ages(database, owner.table, rows, times) if self._spans else ():
                yield ([feature], "", days[:, None]), str(owner)
        for title, values in votes:
            features = [
                Feature(targets.TABLE, "", detail=str(at + 1)) for at in range(values.shape[1])
            ]
            yield (features, "", at(values, self.entities[examples], np.nan)), title
        for title, owner, history, sums, _ in self.earlier:
            assert self.targets
            windows = Windows.of(history, owners[owner], times - self._lags[examples], self._spans)
            windows = windows._replace(times=times)
            blocks = *windows.counts(targets.TABLE), *windows.totals(sums, self.targets, False)
            yield from (
                (block, title)
                for block in blocks
                if "count of" not in block[1] and "sum of" not in block[1]
            )
        for stream in self.streams:
            spans = self._spans if database.tables[stream.table].is_dated else ()
            lookups = [] if stream.owner.steps else lookups_of(database, stream)
            for lookup in (), *lookups:
                table = pasts.table(lookup[-1].parent if lookup else stream.table)
                history, sums = pasts.sums(stream.steps, lookup)
                windows = Windows.of(history, owners[stream.owner], times, spans)
                where = " → ".join([str(stream), *(step.column for step in lookup)])
                blocks = () if lookup else tuple(windows.counts(stream.table))
                blocks += tuple(windows.totals(sums, table, is_brief=bool(lookup)))
                yield from ((block, where) for block in blocks)

    def _calendar(self, times: Int64[np.ndarray, " asked"], entities: Rows) -> Block:
        """Only cycles that training has seen several times. Any other would stand for a trend."""
        found = {"is known": entities != NO_ROW}
        for title, period in (
            ("hour", DAY),
            ("weekday", 7 * DAY),
            ("day of the year", 365.2425 * DAY),
        ):
            if self._span >= 3 * period:
                found[title] = times % int(period) // (DAY // 24 if period == DAY else DAY)
        return (
            [Feature(CALENDAR, "", detail=title) for title in found],
            "",
            np.column_stack([*found.values()]).astype(np.float32),
        )
