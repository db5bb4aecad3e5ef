"""Predicting for a few entities after new rows have come, without going over the database again."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ncgt_jax.analysis.predict import id_texts
from ncgt_jax.config import DataConfig
from ncgt_jax.database.additions import GrownDatabase, with_additions
from ncgt_jax.database.examples import ExampleTable, unlabelled
from ncgt_jax.database.later import time_asked
from ncgt_jax.database.record import NO_ROW, Database
from ncgt_jax.database.ways import steps_to
from ncgt_jax.describe.rows.grown import FurtherExamples, GrownPasts
from ncgt_jax.describe.rows.summary import RowSummariser
from ncgt_jax.errors import NcgtError
from ncgt_jax.learners.interface import Run


class Server:
    """Making one sorts the database's tables, as any first prediction does."""

    def __init__(self, run: Run, trained: ExampleTable, database: Database) -> None:
        if not (trained.is_timed and database.is_dated):
            raise NcgtError("Without times, give the whole later database: predict(database=...).")
        self.database, self._trained, predictor = database, trained, run.predictor
        view = trained.revealed if predictor.config.task.all_labels else trained
        view = view.changed(database=database)
        summariser = run.task.summariser(view, predictor.config, predictor.fitted)
        assert isinstance(summariser, RowSummariser)
        self._summariser = summariser

    def asked(
        self, rows: Any, ids: Iterable[Any] | None, at: Any, config: DataConfig
    ) -> ExampleTable:
        grown, like, old = (
            with_additions(self.database, rows, config),
            self._trained,
            self._summariser,
        )
        if not (names := _concerned(grown, like.entity) if ids is None else id_texts(ids)):
            raise NcgtError(
                f"No new row refers to a row that {like.entity!r} has. Add it too, or give "
                "the ids to ask about."
            )
        times = np.full(len(names), grown.last_time if at is None else time_asked(at, grown))
        blank, pasts = unlabelled(like, len(names)), GrownPasts(old.pasts, grown)
        found = FurtherExamples.of(
            grown, like.entity, names, times, blank, like.encoding, horizon=like.horizon
        )
        earlier = tuple(pasts.target_stream(each, old.earlier[0]) for each in old.earlier)
        origins = np.full(len(names), NO_ROW)
        return found.changed(
            pasts=pasts, encoded_targets=old.targets, earlier=earlier, origins=origins
        )


def _concerned(grown: GrownDatabase, entity: str) -> list[str]:
    """The new entities, and those that a new row refers to."""
    added, old = grown.added.tables, grown.base.tables[entity].ids
    links = (added[table].references[column].rows for table, column, _ in steps_to(grown, entity))
    rows = np.concatenate([np.zeros(0, int), *links])
    assert old is not None
    distinct = dict.fromkeys(rows[(rows != NO_ROW) & (rows < len(old))].tolist())
    return [old[row].as_py() for row in distinct] + added[entity].ids.to_pylist()  # type: ignore[union-attr]
