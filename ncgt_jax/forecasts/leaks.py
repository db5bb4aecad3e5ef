"""Finds a column of a database that gives the target away, as one that is filled in later does."""

import numpy as np

from ncgt_jax.config import Config
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.describe.rows.summary import CALENDAR, RowSummariser
from ncgt_jax.describe.rows.windows import LATEST
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.encoding import Encoding, Source
from ncgt_jax.graph.leaks import given_away_by
from ncgt_jax.graph.record import UNLABELLED, Graph
from ncgt_jax.tasks.interface import Task
from ncgt_jax.wording import examples

_MOST_EXAMPLES = 4000


def refuse_leaks(task: Task, config: Config) -> None:
    """Among an example's own row, its parents, its latest children, and those without a time."""
    table, rows = task.graph, np.union1d(task.graph.train, task.graph.val)
    rows = rows[:: len(rows) // _MOST_EXAMPLES + 1]
    summariser = RowSummariser(task.visible(table), config, Fitted(), None)  # type: ignore[arg-type]
    database, columns = summariser.examples.database, {}
    specs = database.schema.tables
    values = summariser.summary(rows[:, None]).rows
    for place, ((name, column, *_), how, _) in enumerate(summariser.inputs):
        own = specs[name].columns.get(column) if name != CALENDAR else None
        is_timeless = database.is_dated and name in specs and not database.tables[name].is_dated
        if own and not own.included and (how in ("", LATEST) or is_timeless):
            columns[f"{place} {name}.{column}"] = values[:, place].astype(float)
        elif is_timeless and how == "count of all":
            columns[f"{place} {name}"] = values[:, place].astype(float)
    if not columns:
        return
    targets = table.targets and table.targets._replace(values=table.targets.values[rows])
    graph = Graph.of_edges(np.zeros((2, 0), int), len(rows)).changed(
        features=np.zeros((len(rows), len(columns)), np.float32),
        columns=columns,
        encoding=Encoding(tuple(Source(name, "number") for name in columns)),
        labels=table.labels[rows] if not targets else np.full(len(rows), UNLABELLED, np.int32),
        class_names=table.class_names,
        targets=targets,
        train=np.arange(len(rows), dtype=np.int32),
    )
    copies, separating = (
        dict.fromkeys(n.partition(" ")[2] for n in each) for each in given_away_by(graph)
    )
    if tables := [name for name in copies if name in specs]:
        raise NcgtError(
            f"The target is given away by which rows {examples(tables, 10)} has. That table has no "
            "time, so its later rows are seen too. Give it one in schema.toml, or remove it."
        )
    if copies:
        raise NcgtError(
            f"The target is given away by {examples(copies, 10)} alone. If that is filled in after "
            "its row's time, list it in data.exclude_columns. If it is truly known by then, list "
            "it in data.include_columns. In Python these go to from_database."
        )
    if separating:
        task.warnings.append(f"{examples(separating, 10)} alone all but decides the target.")
