"""What a prediction rests on, and which tables and columns matter. Both swap in others' values."""

import dataclasses
import math
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from ncgt_jax.analysis.predict import leading_seed
from ncgt_jax.architectures.outputs import Outputs
from ncgt_jax.database.examples import ExampleTable
from ncgt_jax.database.record import NO_ROW, Database
from ncgt_jax.database.times import as_times
from ncgt_jax.describe.rows.describer import RowDescriber
from ncgt_jax.describe.rows.summary import RowSummariser
from ncgt_jax.graph.record import Rows
from ncgt_jax.learners.interface import Run
from ncgt_jax.schema.dates import MICROSECONDS_A_DAY
from ncgt_jax.tasks.interface import NodeTask

_DONORS = 8
_MOST_PASSES, _LEAST_PERMUTED, _MOST_PERMUTED = 60_000, 500, 3000


@dataclasses.dataclass(frozen=True)
class RowExplanation:
    """Why an entity got its prediction at a time.

    Attributes:
        id: The entity's id.
        time: When it was asked about; NaT in a database without time.
        label: Its class or its likeliest label; empty for a number.
        confidence: The probability of that; NaN for a number.
        value: The predicted number; otherwise NaN.
        columns: `table`, `column` and `effect`, the largest first. An empty column is the table as
            a whole. An effect is the confidence or the value, less what it would be if that came
            from other examples' pasts.
        rows: The rows in its context: `table`, how it was `reached`, its `id` if it has one, its
            `time`, its `values`, and the `attention` that the transformer paid it.
    """

    id: str
    time: pd.Timestamp
    label: str
    confidence: float
    value: float
    columns: pd.DataFrame
    rows: pd.DataFrame


def explain(run: Run, table: ExampleTable, example: int) -> RowExplanation:
    """`table` has the targets that this example may read."""
    task, describer = run.task, describer_of(run, table)
    assert isinstance(task, NodeTask)
    sources, val = describer.summariser.sources, task.rows["val"]
    outputs = Outputs.joined(run.predictor.outputs(table, np.array([[example]])))
    label = task.names[task.main_output(task.estimates(outputs.logits), run.calibration)[0]]

    def answers(logits: Float[np.ndarray, "seeds rows outputs"]) -> np.ndarray:
        found = task.columns(task.estimates(logits), run.calibration)
        return found[f"p_{label}" if label else "value"].astype(float)

    donors = np.random.default_rng(0).choice(val, _DONORS, replace=len(val) < _DONORS)
    trials = _trials(np.full(_DONORS, example), donors, len(sources))
    swapped = answers(Outputs.joined(run.predictor.outputs(table, trials)).logits)
    answer = float(answers(outputs.logits)[0])
    columns = pd.DataFrame(sources, columns=["table", "column"])
    columns["effect"] = answer - swapped.reshape(len(sources), -1).mean(1)
    rows = _context(describer, table.database, example)
    if outputs.attention is not None and len(rows):
        rows["attention"] = outputs.attention[:, 0].mean(0)[rows.index]
        rows = rows.sort_values("attention", ascending=False)
    return RowExplanation(
        id=table.ids[example],
        time=as_times(table.times[[example]], table.database)[0],
        label=label,
        confidence=answer if label else math.nan,
        value=math.nan if label else answer,
        columns=columns.sort_values("effect", key=lambda each: -abs(each), ignore_index=True),
        rows=rows.reset_index(drop=True),
    )


def importance(run: Run) -> pd.DataFrame:
    """What the deciding metric loses on validation when examples get each other's values."""
    task, random = run.task, np.random.default_rng(0)
    assert isinstance(task, NodeTask) and isinstance(task.graph, ExampleTable)
    sources = describer_of(run, task.graph).summariser.sources
    count = np.clip(_MOST_PASSES // len(sources), _LEAST_PERMUTED, _MOST_PERMUTED)
    predictor, name = run.predictor.only(leading_seed(run)), task.choice.name
    rows = random.permutation(task.rows["val"])[:count]
    if name not in task.scores(np.tile(task.guess(), (len(rows), 1)), rows, run.calibration):
        rows = task.rows["val"]

    def scores(anchors: np.ndarray) -> list[float]:
        logits = Outputs.joined(predictor.outputs(task.graph, anchors)).logits[0]
        parts = np.split(logits, len(anchors) // len(rows))
        return [
            task.choice.signed(task.scores(each, rows, run.calibration)[name]) for each in parts
        ]

    (best,), trials = scores(rows[:, None]), _trials(rows, random.permutation(rows), len(sources))
    found = [
        (f"{table}.{column}" if column else table, "column" if column else "table", best - score)
        for (table, column), score in zip(sources, scores(trials), strict=True)
    ]
    table = pd.DataFrame(found, columns=["source", "kind", "importance"])
    return table.sort_values("importance", ascending=False, ignore_index=True, kind="stable")


def describer_of(run: Run, table: ExampleTable) -> RowDescriber:
    """The leading network's or, for trees alone, one that selects the same rows."""
    if networks := run.predictor.networks:
        return networks[0].setup.moved_to(table).feed().describer
    summariser = run.predictor.trees.summariser(table)
    assert isinstance(summariser, RowSummariser)
    return RowDescriber(summariser, run.predictor.config)


def _trials(examples: Rows, donors: Rows, sources: int) -> np.ndarray:
    numbers = np.repeat(np.arange(sources), len(examples))
    return np.column_stack([np.tile(examples, sources), np.tile(donors, sources), numbers])


def _context(describer: RowDescriber, database: Database, example: int) -> pd.DataFrame:
    """Indexed by slot."""
    found, slot = {}, 0
    for kind, (rows,), _ in describer.chosen(np.array([example])):
        table = database.tables[kind.table]
        for row, time in zip(rows, as_times(table.times[rows], database), strict=True):
            slot += 1
            if row != NO_ROW:
                name = None if table.ids is None else table.ids[row].as_py()
                found[slot] = kind.table, kind.title, name, time, _values(database, kind.table, row)
    return pd.DataFrame.from_dict(
        found, "index", columns=["table", "reached", "id", "time", "values"]
    )


def _values(database: Database, table: str, row: int) -> dict[str, Any]:
    """A row's references and columns, but for those that are missing."""
    rows, found = database.tables[table], dict[str, Any]()
    for name, link in rows.references.items():
        ids = database.tables[link.table].ids
        found[name] = (
            None if ids is None or link.rows[row] == NO_ROW else ids[link.rows[row]].as_py()
        )
    for name, (kind, cells) in rows.columns.items():
        if not isinstance(cells, np.ndarray):
            found[name] = cells[row].as_py()
        elif kind != "vector" and not np.isnan(cells[row]):
            ticks = np.array([round(cells[row] * MICROSECONDS_A_DAY / 1000) * 1000])
            found[name] = as_times(ticks, database)[0] if kind == "date" else float(cells[row])
    return {name: value for name, value in found.items() if value is not None}
