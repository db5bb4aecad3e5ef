"""The examples of a question about a database: an entity, a time and a target each."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
from jaxtyping import Int, Int32, Int64

from ncgt_jax.config import Config, DataConfig
from ncgt_jax.database.record import ALWAYS, NEVER, NO_ROW, Database, at
from ncgt_jax.database.splits import NO_HORIZON, split_in_time
from ncgt_jax.database.times import parse_duration, shown_time
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.encoding import Encoding
from ncgt_jax.graph.features import structural
from ncgt_jax.graph.record import SPLITS, UNLABELLED, Graph, Rows
from ncgt_jax.graph.splits import NO_SPLIT, with_split
from ncgt_jax.schema.record import Schema
from ncgt_jax.tables.table import text_column
from ncgt_jax.wording import WARNING, counted

MOST_EXAMPLES = 20_000_000
_MOST_PERIODS, _LEAST_IN_A_PERIOD = 6, 100


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ExampleTable(Graph):
    """Examples, with the database that they are about. Get one from `from_examples`.

    To a task it is a graph without edges, whose nodes are the examples, so every task works on it.
    `ids` are the entities', and repeat where one is asked about at several times.
    """

    database: Database = None  # type: ignore[assignment]
    title: ClassVar[str] = "Examples about a database"
    unit: ClassVar[str] = "examples"

    @classmethod
    def of(
        cls,
        database: Database,
        entity: str,
        ids: Sequence[str],
        times: Int64[np.ndarray, " examples"],
        labelling: dict[str, Any],
        encoding: Encoding,
        **fields: Any,
    ) -> "ExampleTable":
        """Without a split. `labelling` has a graph's fields for its targets."""
        count, nothing = len(ids), np.zeros(0, np.int32)
        if count > MOST_EXAMPLES:
            raise NcgtError(f"There are {count:,} examples, and the limit is {MOST_EXAMPLES:,}.")
        own: dict[str, Any] = {"entity": entity, "times": times, "database": database.fingerprint}
        own |= {"horizon": NO_HORIZON, "given_parts": np.zeros(0, np.int8)}
        splits: dict[str, Any] = dict.fromkeys(SPLITS, nothing)
        return cls(
            adjacency=sp.csr_array((count, count), dtype=np.float32),
            features=sp.csr_array((count, 1), dtype=np.float32),
            **splits | labelling,
            ids=tuple(ids),
            schema=fields.pop("schema", Schema()),
            encoding=encoding._replace(sources=(structural.SOURCE._replace(width=1),)),
            notes=tuple(fields.pop("notes", ())),
            task="rows",
            of_task=own | fields,
            database=database,
        )

    @property
    def entity(self) -> str:
        return self.of_task["entity"]

    @property
    def times(self) -> Int64[np.ndarray, " examples"]:
        """ALWAYS where time does not matter, and NEVER where it is missing."""
        return self.of_task["times"]

    @property
    def horizon(self) -> int:
        """Microseconds from an example's time until its target is known, or NO_HORIZON."""
        return self.of_task["horizon"]

    @functools.cached_property
    def is_timed(self) -> bool:
        return bool((self.times != ALWAYS).any())

    @functools.cached_property
    def rows(self) -> Int32[np.ndarray, " examples"]:
        """Each one's row in the entity's table, or NO_ROW."""
        return self.database.rows_of(self.entity, text_column(self.ids))

    def unknown(self, examples: Rows) -> Rows:
        """Those of these that are about an entity that the database lacks at their time."""
        since = at(self.database.tables[self.entity].times, self.rows[examples], NEVER)
        is_late = (since > self.times[examples]) & self.is_timed
        return examples[is_late | (self.rows[examples] == NO_ROW)]

    def changed(self, **fields: Any) -> "ExampleTable":
        copy = dataclasses.replace(self, **fields)
        if "rows" in vars(self) and not fields.keys() & {"ids", "database"}:
            vars(copy)["rows"] = self.rows
        return copy

    def with_horizon(self, horizon: int) -> "ExampleTable":
        """With its split, which depends on how long a target takes to be known."""
        given = self.of_task["given_parts"] if len(self.of_task["given_parts"]) else None
        notes = list(self.notes[: self.of_task.get("read_notes", len(self.notes))])
        own = {**self.of_task, "horizon": horizon, "read_notes": len(notes)}
        if self.is_timed and self.is_labelled.any():
            config = self.encoding.config
            given = split_in_time(self.times, self.is_labelled, given, horizon, config, notes)
        return with_split(self.changed(of_task=own, notes=tuple(notes)), given)  # type: ignore[return-value]

    @property
    def lacks_times(self) -> bool:
        return self.database.is_dated and not self.is_timed

    def prepared(self, config: Config) -> "ExampleTable":
        if self.lacks_times:
            raise NcgtError(
                "The database is dated, but the examples have no time. Name the column that says "
                "when each was asked in data.time_column or, if the targets do not depend on "
                "time, set data.time_column=none."
            )
        horizon = config.task.horizon and parse_duration(config.task.horizon, "task.horizon")
        if horizon in ("", self.horizon):
            return self
        if self.horizon != NO_HORIZON:
            raise NcgtError(f"These examples have another horizon than {config.task.horizon}.")
        return self.with_horizon(int(horizon))

    @functools.cached_property
    def revealed(self) -> Graph:
        """Also with the targets that came after training, each once its window has closed."""
        is_further = self.is_labelled & (self.times < NEVER)
        if self.is_timed:
            is_further &= self.times > self.times[self.train].max(initial=ALWAYS)
        train = np.flatnonzero((self.parts >= 0) | is_further).astype(np.int32)
        if len(train) == len(self.train):
            return self
        return self.changed(train=train, val=train[:0], test=train[:0])

    def groups(self, rows: Rows) -> Int[np.ndarray, " rows"]:
        """One entity's examples are alike at all times."""
        return np.unique(np.array(self.ids, object)[rows].astype(str), return_inverse=True)[1]

    def periods(self, rows: Rows) -> dict[str, Rows]:
        times = self.times[rows]
        if not self.is_timed or not len(rows):
            return {}
        count = int(np.clip(len(rows) // _LEAST_IN_A_PERIOD, 1, _MOST_PERIODS))
        starts = np.unique(np.sort(times)[np.arange(count) * len(rows) // count])
        places = starts.searchsorted(times, "right") - 1
        found = (np.flatnonzero(places == period) for period in range(len(starts)))
        return {_span(times[each]): each for each in found}

    def overview(self) -> list[str]:
        entities, everyone = len(set(self.ids)), np.flatnonzero(self.times != NEVER)
        lines = [f"{counted(self.num_nodes, 'example')} of {entities:,} rows of {self.entity!r}."]
        for split, title in zip(SPLITS, ("Training", "Validation", "Test"), strict=True):
            if self.is_timed and len(rows := getattr(self, split)):
                lines.append(f"{title} times: {_span(self.times[rows])}.")
        if unknown := len(self.unknown(everyone)):
            lines.append(
                f"{WARNING * (2 * unknown > self.num_nodes)}{counted(unknown, 'example')} about a "
                f"row that {self.entity!r} lacks at that time. Each is scored without a past."
            )
        return self.database.lines() + lines


def unlabelled(like: Graph, count: int) -> dict[str, Any]:
    """The fields of so many nodes without a target, with the names of that graph's."""
    targets = like.targets
    targets = targets and targets._replace(values=np.full((count, len(targets.names)), np.nan))
    labels = np.full(count, UNLABELLED, np.int32)
    return {"labels": labels, "class_names": like.class_names, "targets": targets}


def encoding_for(config: DataConfig, **fields: Any) -> Encoding:
    return Encoding(settings=config.changed(), **fields)


def with_further(
    trained: ExampleTable, asked: ExampleTable
) -> tuple[ExampleTable, Int[np.ndarray, " asked"]]:
    """Training's examples on the asked ones' database, then those of them that are new.

    It also gives each asked example's place there. Training's targets so stay among the inputs.
    """
    import pandas as pd

    def keys(table: ExampleTable) -> pd.MultiIndex:
        return pd.MultiIndex.from_arrays([np.array(table.ids, object), table.times])

    old = keys(trained)
    firsts = np.flatnonzero(~old.duplicated())
    places = np.append(firsts, NO_ROW)[old[firsts].get_indexer(keys(asked))]
    new = np.flatnonzero(places == NO_ROW)
    places[new] = trained.num_nodes + np.arange(len(new))
    # An example that training had without a target may have one by now.
    is_given = asked.is_labelled & ~np.r_[trained.is_labelled, np.zeros(len(new), bool)][places]
    labels, targets = np.r_[trained.labels, asked.labels[new]], trained.targets
    labels[places[is_given]] = asked.labels[is_given]
    if targets and asked.targets:
        targets = targets._replace(values=np.vstack([targets.values, asked.targets.values[new]]))
        targets.values[places[is_given]] = asked.targets.values[is_given]
    joined = ExampleTable.of(
        asked.database,
        trained.entity,
        (*trained.ids, *(asked.ids[each] for each in new)),
        np.r_[trained.times, asked.times[new]],
        {"labels": labels, "class_names": trained.class_names, "targets": targets}
        | {split: getattr(trained, split) for split in SPLITS},
        trained.encoding,
        schema=trained.schema,
        horizon=trained.horizon,
    )
    origins = np.r_[np.arange(trained.num_nodes), np.full(len(new), NO_SPLIT)]
    return joined.changed(origins=origins), places


def _span(times: Int64[np.ndarray, " some"]) -> str:
    return " to ".join(dict.fromkeys(map(shown_time, (times.min(), times.max()))))
