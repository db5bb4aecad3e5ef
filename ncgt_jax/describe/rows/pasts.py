"""A database made ready for look-ups in time. Every one leaves out the rows that come later."""

import weakref
from typing import NamedTuple

import numpy as np
from jaxtyping import Int, Int32, Int64

from ncgt_jax.database.record import NEVER, NO_ROW, Database, at
from ncgt_jax.database.ways import Step, followed
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.describe.rows.encoding import Encoded, TableEncoder
from ncgt_jax.describe.rows.history import History, RunningSums
from ncgt_jax.describe.rows.streams import Owner
from ncgt_jax.storage import fingerprint

_SHARED = weakref.WeakKeyDictionary[Database, dict[str, "Pasts"]]()


class Sums(NamedTuple):
    history: History
    sums: RunningSums


class Pasts:
    """Each table is encoded, and each history sorted, once it is first needed."""

    def __init__(self, database: Database, settings: tuple[int, bool, str], fitted: Fitted) -> None:
        self._database = weakref.ref(database)  # Or the cache would keep every database alive.
        self.settings = settings
        self._until, self._use_features, self._text_model = settings
        self.fitted = Fitted({name: each for name, each in fitted.items() if _is_of_table(name)})
        self._tables: dict[str, Encoded] = {}
        self._histories: dict[tuple[Step, ...], History] = {}
        self._sums: dict[tuple[tuple[Step, ...], ...], Sums] = {}

    @classmethod
    def of(
        cls, database: Database, until: int, use_features: bool, text_model: str, fitted: Fitted
    ) -> "Pasts":
        """Models that were fitted alike share one. `until` is the end of the training period."""
        settings = until, use_features, text_model
        key = fingerprint(settings, str(fitted.learn("trained on", lambda: database.fingerprint)))
        if key not in (known := _SHARED.setdefault(database, {})):
            known.clear()
            known[key] = cls(database, settings, fitted)
        return known[key]

    @property
    def database(self) -> Database:
        database = self._database()
        assert database
        return database

    def table(self, name: str) -> Encoded:
        if name not in self._tables:
            self._tables[name] = self.encoded(self.database, name)
        return self._tables[name]

    def encoded(self, database: Database, name: str) -> Encoded:
        """A table of this database or another, by what has been fitted here."""
        encoder = TableEncoder(database, name, self._until, self.fitted, self._text_model)
        return encoder.encode(self._use_features)

    def history(self, steps: tuple[Step, ...]) -> History:
        """Of the first step's table, by the row that the steps lead to."""
        if steps not in self._histories:
            self._histories[steps] = self._sorted(steps, *followed(self.database, steps))
        return self._histories[steps]

    def sums(self, steps: tuple[Step, ...], lookup: tuple[Step, ...] = ()) -> Sums:
        """Of the rows' own columns, or of those of the rows that `lookup` leads to."""
        if (steps, lookup) not in self._sums:
            history, table, rows = self.history(steps), steps[0].table, None
            if lookup:
                owners, times = followed(self.database, steps)
                rows, later = followed(self.database, lookup, must_be_known=True)
                if (later > times).any():  # A row tells of its parent only once that is known.
                    history = self._sorted(steps, owners, np.maximum(times, later))
                table, rows = lookup[-1].parent, rows[history.rows]
            sums = RunningSums(history, self.table(table).values, rows)
            self._sums[steps, lookup] = Sums(history, sums)
        return self._sums[steps, lookup]

    def known(
        self, table: str, rows: Int[np.ndarray, "*shape"], times: Int64[np.ndarray, "#*shape"]
    ) -> Int[np.ndarray, "*shape"]:
        """NO_ROW for the rows that come later than their time."""
        return np.where(at(self.database.tables[table].times, rows, NEVER) <= times, rows, NO_ROW)

    def parents(
        self,
        steps: tuple[Step, ...],
        rows: Int[np.ndarray, "*shape"],
        times: Int64[np.ndarray, "#*shape"],
    ) -> Int[np.ndarray, "*shape"]:
        for step in steps:
            link = self.database.tables[step.table].references[step.column]
            rows = self.known(step.parent, at(link.rows, rows, NO_ROW), times)
        return rows

    def owners(
        self, owner: Owner, entities: Int[np.ndarray, " asked"], times: Int64[np.ndarray, " asked"]
    ) -> Int[np.ndarray, " asked"]:
        if owner.latest_of:
            history = self.history((owner.latest_of,))
            entities = at(history.rows, history.latest(entities, times, 1)[:, 0], NO_ROW)
        return self.parents(owner.steps, entities, times)

    def _sorted(
        self,
        steps: tuple[Step, ...],
        owners: Int32[np.ndarray, " rows"],
        times: Int64[np.ndarray, " rows"],
    ) -> History:
        tables = self.database.tables
        return History(owners, times, tables[steps[0].table].hashes, tables[steps[-1].parent].size)


def _is_of_table(name: str) -> bool:
    return name.startswith("table ")
