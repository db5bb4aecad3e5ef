"""Between the schema of a node table and an edge table, and that of the database they become."""

from collections.abc import Mapping

from ncgt_jax.config import DataConfig
from ncgt_jax.database.schema import TableSpec
from ncgt_jax.database.times import time_column_of
from ncgt_jax.errors import NcgtError
from ncgt_jax.schema.record import (
    FEATURE,
    LEFT_OUT,
    NUMBERED_TIMES,
    TIME,
    WEIGHT,
    Column,
    TableSchema,
)
from ncgt_jax.tables.table import Table


def stated_columns(stated: TableSchema) -> dict[str, Column]:
    """All but the keys, ends, targets and splits. In time, a weight is one more number."""
    return {
        name: Column(FEATURE, "number", column.marks) if column.role == WEIGHT else column
        for name, column in stated.columns.items()
        if column.role in ("", FEATURE, LEFT_OUT, TIME, WEIGHT)
    }


def edge_time(edges: Table, others: list[str], stated: TableSchema, config: DataConfig) -> str:
    """The column that dates the edges, among `others`; empty if none does."""
    if name := stated.first(TIME):
        return edges.require(name, "data.schema")
    features = set(map(edges.find, stated.named(FEATURE)))
    cells = {name: edges.columns[name] for name in others if name not in features}
    time = time_column_of(edges.changed(columns=cells), config) if cells else ""
    return unless_left_out(edges, time, stated)


def unless_left_out(edges: Table, time: str, stated: TableSchema) -> str:
    """A schema saved from an undated graph leaves its dates out, which would hide the order."""
    if time and time in map(edges.find, stated.named(LEFT_OUT)):
        raise NcgtError(
            f"{edges.name} is dated by {time!r}, which the schema leaves out. Give it the role "
            f'"{TIME}" there or, if time does not matter, set data.time_column=none.'
        )
    return time


def saved(own: Mapping[str, Column], spec: TableSpec, has_header: bool) -> TableSchema:
    """A table's `own` keys, ends and targets, with the columns that the database has settled."""
    columns = {
        # Their size tells such dates again, and a graph's features have no type for them.
        name: Column(FEATURE) if each.role == FEATURE and each.type in NUMBERED_TIMES else each
        for name, each in spec.columns.items()
        if each.role in (FEATURE, LEFT_OUT, TIME) and name not in own
    }
    return TableSchema({**own, **columns}, has_header)
