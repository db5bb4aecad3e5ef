"""From what a user asks, such as ids and a time, to examples that a trained model can describe."""

import logging
from collections.abc import Iterable
from typing import Any

import numpy as np

from ncgt_jax.analysis.predict import id_texts
from ncgt_jax.config import DataConfig
from ncgt_jax.database.example_files import read_examples, without_time
from ncgt_jax.database.examples import ExampleTable, unlabelled
from ncgt_jax.database.later import later_database, time_asked
from ncgt_jax.database.record import ALWAYS, NEVER, NO_ROW, Database
from ncgt_jax.database.times import shown_time
from ncgt_jax.errors import NcgtError
from ncgt_jax.tables.table import text_column
from ncgt_jax.wording import counted, examples

_log = logging.getLogger(__name__)


def database_for(trained: ExampleTable, source: Any, config: DataConfig) -> Database:
    later = later_database(trained.database, source, config)
    return later if trained.is_timed else without_time(later)


def from_table(
    trained: ExampleTable, database: Database, source: Any, config: DataConfig
) -> ExampleTable:
    asked = read_examples(database, trained.entity, source, config, trained)
    if len(undated := np.flatnonzero(asked.times == NEVER)):
        raise NcgtError(
            f"The examples have {counted(len(undated), 'row')} without a time, the first being row "
            f"{undated[0] + 1}. Fill it in, or leave the column out to ask about now."
        )
    return asked


def at_one_time(
    trained: ExampleTable, database: Database, ids: Iterable[Any] | None, at: Any
) -> ExampleTable:
    """By default every entity that is known by then, and just after the last row."""
    time, table = _time(trained, database, at), database.tables[trained.entity]
    assert table.ids is not None
    if ids is None:
        names = table.ids.filter(table.times <= time).to_pylist()
        names.sort(key=lambda name: (len(name), name) if name.isdigit() else (np.inf, name))
    else:
        rows = database.rows_of(trained.entity, text_column(given := id_texts(ids)))
        spelt = zip(rows, given, strict=True)
        names = [name if row == NO_ROW else table.ids[row].as_py() for row, name in spelt]
    if not names:
        cause = f"{trained.entity!r} has no row by {shown_time(time)}"
        raise NcgtError(f"{'The list of ids is empty' if ids is not None else cause}.")
    times, blank = np.full(len(names), time), unlabelled(trained, len(names))
    return ExampleTable.of(database, trained.entity, names, times, blank, trained.encoding)


def _time(trained: ExampleTable, database: Database, at: Any) -> int:
    if not trained.is_timed:
        if at is not None:
            raise NcgtError("This model was trained without times, so it takes none.")
        return ALWAYS
    if at is None:
        return database.last_time if database.is_dated else int(trained.times.max())
    return time_asked(at, database)


def warn_of_doubts(trained: ExampleTable, asked: ExampleTable) -> None:
    if len(unknown := asked.unknown(np.arange(asked.num_nodes))):
        _log.warning(
            "Warning: %s about a row that %r lacks at that time, and so without a past: %s.",
            counted(len(unknown), "example"),
            asked.entity,
            examples(asked.ids[each] for each in unknown),
        )
    last, reach = asked.database.last_time, max(trained.horizon, 0)
    if asked.database.is_dated and reach and asked.times.max() > last + reach:
        _log.warning(
            "Warning: the database ends at %s, and what happened from then to %s counts as "
            "nothing. Give a newer database.",
            shown_time(last),
            shown_time(asked.times.max()),
        )


def as_test(trained: ExampleTable, later: ExampleTable, places: np.ndarray) -> ExampleTable:
    """`later` holds training's examples and further ones. Its test is the newly labelled ones."""
    was_labelled = np.append(trained.is_labelled, False)[np.minimum(places, trained.num_nodes)]
    if not len(new := np.unique(places[later.is_labelled[places] & ~was_labelled])):
        _log.info("There is no further labelled example, so training's test is scored.")
        return later
    start = trained.times[np.r_[trained.train, trained.val]].max() + max(trained.horizon, 0)
    if trained.is_timed and (trained.times[trained.test] >= start).all():
        early, new = int((later.times[new] < start).sum()), new[later.times[new] >= start]
        cause = f"before {shown_time(start)}, when the targets that the model learnt from end"
        if not len(new):
            raise NcgtError(f"Every further example is dated {cause}. Give later ones.")
        if early:
            _log.warning("Warning: left out %s dated %s.", counted(early, "example"), cause)
    shown = np.flatnonzero(trained.parts >= 0).astype(np.int32)
    return later.changed(train=shown, val=shown[:0], test=new.astype(np.int32))
