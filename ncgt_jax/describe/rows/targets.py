"""Earlier examples' targets, as streams of rows that are dated by the end of their windows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from jaxtyping import Int, Int64, UInt64

from ncgt_jax.database import hashing
from ncgt_jax.database.examples import ExampleTable
from ncgt_jax.database.record import NEVER, NO_ROW, at
from ncgt_jax.database.ways import Step, followed, steps_from, steps_to
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.describe.labels import Known
from ncgt_jax.describe.rows.encoding import FLAG, Encoded, Feature
from ncgt_jax.describe.rows.history import History, RunningSums
from ncgt_jax.describe.rows.streams import Owner

TABLE = "earlier targets"
_MOST_COLUMNS = 32  # The commonest classes or labels.
_MOST_LINKED = 5_000_000  # Pairs of a link and a target, in the training period.


class TargetStream(NamedTuple):
    title: str
    owner: Owner
    history: History
    sums: RunningSums
    link: tuple[Step, Step] | None = None  # To the owner, and to those whose targets these are.


def encoded_targets(known: Known, fitted: Fitted) -> Encoded:
    """A row for each example."""
    commonest = np.sort(np.argsort(-known.prior, kind="stable")[:_MOST_COLUMNS])
    commonest = commonest[-1:] if known.form == "classes" and len(commonest) == 2 else commonest
    values = np.where(known.is_known[:, None], known.values[:, commonest].toarray(), np.nan)
    parts = [(Feature(TABLE, "", FLAG, str(at + 1)), each) for at, each in enumerate(values.T)]
    return Encoded(TABLE, parts, len(values), np.flatnonzero(known.is_known), fitted)


def target_streams(
    examples: ExampleTable, owners: list[Owner], targets: Encoded, fitted: Fitted
) -> Iterator[TargetStream]:
    """Of the entity itself, of those that share a parent with it, and of those linked to it."""
    known, entity = examples.train, examples.database.tables[examples.entity]
    rows = examples.rows[known]
    closed = np.maximum(
        examples.times[known] + max(examples.horizon, 1), at(entity.times, rows, NEVER)
    )
    hashes = _hashes(examples)[known]

    def stream(title: str, owner: Owner, *parts: np.ndarray) -> TargetStream:
        own_rows, times, places = parts
        history = History(
            own_rows, times, hashes[places], examples.database.tables[owner.table].size
        )
        sums = RunningSums(history, targets.values, known[places][history.rows].astype(np.int32))
        return TargetStream(title, owner, history, sums)

    everyone = np.arange(len(known))
    yield stream(TABLE, owners[0], rows, closed, everyone)
    for owner in owners:
        if len(owner.steps) == 1 and not owner.latest_of:
            parents, since = followed(examples.database, owner.steps)
            times = np.maximum(closed, at(since, rows, NEVER))
            yield stream(
                f"{TABLE} with its {owner}", owner, at(parents, rows, NO_ROW), times, everyone
            )
    for near in steps_to(examples.database, examples.entity):
        for far in steps_from(examples.database, near.table):
            if far != near and far.parent == examples.entity:
                title = f"{TABLE} of {far.column} in {near.table} by {near.column}"
                links = first_links(
                    *(followed(examples.database, (step,), True) for step in (near, far))
                )
                counts = np.bincount(rows[rows >= 0], minlength=entity.size)[links[1]]
                size = counts[links[2] <= fitted["until"]].sum()
                if fitted.learn(f"{title} fit", lambda size=size: size <= _MOST_LINKED):  # type: ignore[misc]
                    by_row = np.argsort(rows, kind="stable")
                    repeated = np.repeat(np.arange(len(counts)), counts)
                    ranks = np.arange(len(repeated)) - (counts.cumsum() - counts)[repeated]
                    places = by_row[rows[by_row].searchsorted(links[1])[repeated] + ranks]
                    times = np.maximum(links[2][repeated], closed[places])
                    found = stream(title, owners[0], links[0][repeated], times, places)
                    yield found._replace(link=(near, far))


def first_links(
    near: tuple[np.ndarray, np.ndarray], far: tuple[np.ndarray, np.ndarray]
) -> tuple[Int[np.ndarray, " pairs"], Int[np.ndarray, " pairs"], Int64[np.ndarray, " pairs"]]:
    """Each distinct pair of ends, and when it was first linked."""
    times = np.maximum(near[1], far[1])
    order = np.flatnonzero((times < NEVER) & (near[0] != far[0]))
    order = order[np.argsort(times[order])]
    order = order[
        np.unique(near[0][order].astype(np.int64) << 32 | far[0][order], return_index=True)[1]
    ]
    return near[0][order], far[0][order], times[order]


def lags(examples: ExampleTable, span: int, until: int) -> Int64[np.ndarray, " examples"]:
    """How far behind the earlier targets of each training example are.

    After training they go stale, so half of the examples learn to do with stale ones.
    """
    share = _hashes(examples) / 2.0**64
    is_trained = (examples.parts == 0) & (examples.times <= until)
    return ((share - 0.5).clip(min=0) * span * is_trained).astype(np.int64)


def _hashes(examples: ExampleTable) -> UInt64[np.ndarray, " examples"]:
    """Of the id and the time alone, since the entity's row may come later."""
    ids = hashing.of_values("", "text", pa.array(examples.ids))
    return hashing.mixed(ids + examples.times.view(np.uint64))
