"""Finds dated links in a database: the rows that join one table to another."""

import itertools

from ncgt_jax.config import DataConfig
from ncgt_jax.database import headings
from ncgt_jax.database.examples import encoding_for
from ncgt_jax.database.record import Database
from ncgt_jax.database.ways import Step, shortest_ways, shown_way, steps_from
from ncgt_jax.errors import NcgtError, did_you_mean
from ncgt_jax.links.timed.log import LinkLog
from ncgt_jax.schema.record import (
    DIRECTED,
    TWO_SIDED,
    UNDIRECTED,
)
from ncgt_jax.wording import examples, listed


def on_database(like: LinkLog, database: Database) -> LinkLog:
    question = {name: each for name, each in like.of_task.items() if name != "database"}
    log = LinkLog.of(database, like.encoding, (), **question)
    return log.changed(schema=like.schema)  # type: ignore[return-value]


def log_of_database(database: Database, config: DataConfig) -> LinkLog:
    """From `data.entity` to `data.target_entity`, by the rows of `data.link_table`."""
    for setting in "entity", "target_entity", "link_table":
        if (name := getattr(config, setting)) and name not in database.tables:
            hint = did_you_mean(name, database.tables) or f" It has {listed(database.tables)}."
            raise NcgtError(f"data.{setting}: the database has no table {name!r}.{hint}")
    dated = [name for name, rows in database.tables.items() if rows.is_dated]
    if not dated or (config.link_table and config.link_table not in dated):
        raise NcgtError(
            "Links in a database need a table with a time. For links without one, give that table "
            "as data.edges."
        )
    found = [
        ways
        for name in ([config.link_table] if config.link_table else dated)
        for ways in _ends(database, name, config)
    ]
    found = [
        ways for ways in found if sum(map(len, ways)) == min(sum(map(len, each)) for each in found)
    ]
    if len(found) != 1:
        choices = (
            f"{one[0].table}: {shown_way(one)} to {shown_way(other)}" for one, other in found
        )
        raise NcgtError(
            (
                f"The links could be {examples(choices, 6)}. "
                if found
                else "No dated table joins these two. "
            )
            + "Name the sources' table in data.entity, the targets' in data.target_entity, and "
            "the one that joins them in data.link_table. data.edge_columns names its two columns."
        )
    ways = [[list(step) for step in way] for way in found[0]]
    is_two_sided = found[0][0][-1].parent != found[0][1][-1].parent
    kind = TWO_SIDED if is_two_sided else UNDIRECTED if config.link_kind == UNDIRECTED else DIRECTED
    return LinkLog.of(
        database, encoding_for(config), (), ways=ways, where=config.link_where, kind=kind
    )


def _ends(database: Database, table: str, config: DataConfig) -> list[tuple[tuple[Step, ...], ...]]:
    """The pairs of ways from a table that the settings allow."""
    by, options = [*config.edge_columns[:2], "", ""], []
    for side, column in zip((config.entity, config.target_entity), by, strict=False):
        direct = [(step,) for step in steps_from(database, table) if column in ("", step.column)]
        options.append(shortest_ways(database, table, side, column) if side else direct)
    found = [(one, other) for one, other in itertools.product(*options) if one[0] != other[0]]
    # Of the two ways round, that in which a source or a person comes first, if just one does.
    leading = [ways for ways in found if _leads(ways[0]) > _leads(ways[1])]
    return [ways for ways in found if ways[::-1] not in leading or ways[::-1] not in found]


def _leads(way: tuple[Step, ...]) -> int:
    words = set(headings.words(way[-1].column))
    is_first = bool(
        words & {"source", "src", "from", "sender", "origin", "caller", "payer", "follower"}
    )
    return 2 * is_first + headings.are_people(way[-1].parent)
