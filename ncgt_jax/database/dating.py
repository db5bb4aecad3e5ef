"""Which column dates a table, and the times that a table without one takes from its parents."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Int64
from scipy.sparse import csgraph

from ncgt_jax.config.data import DataConfig
from ncgt_jax.database import headings
from ncgt_jax.database.record import ALWAYS, NEVER, NO_ROW, Appended, Rows, at
from ncgt_jax.database.times import date_type, read_time_column
from ncgt_jax.schema.dates import MICROSECONDS_A_DAY, time_type
from ncgt_jax.schema.numbers import plain_numbers
from ncgt_jax.tables.names import name_key
from ncgt_jax.tables.table import Table, matches
from ncgt_jax.wording import examples


def infer_time(
    table: Table,
    title: str,
    names: Sequence[str],
    config: DataConfig,
    is_event: bool,
    is_referred: bool = False,
) -> tuple[str, str]:
    """The likeliest of these columns, if any, and what leaves it in doubt, if anything.

    Events refer to other rows. Any date may be theirs, but a thing's must be named as its start.
    """
    names = [name for name in names if table.columns[name].null_count < max(len(table), 1)]
    ranks = {name: headings.time_rank(name, title) for name in names if date_type(table, name)}
    best = min(ranks.values(), default=headings.NO_EVENT)
    if best > (headings.CHANGED if is_event else headings.BEGAN):
        return _unread_time(table, title, names) if is_event else ("", "")
    first, *others = found = [name for name, rank in ranks.items() if rank == best]
    if best == headings.CHANGED and not is_referred:
        return first, f"{first!r} may be when each row happened, or only when it last changed."
    if is_referred and best > headings.BEGAN:  # Films refer to a studio, and are things too.
        doubt = f"{first!r} may be when each row came to be known, or one of its features."
        return (first, doubt) if best == headings.OTHER else ("", "")
    if not others:
        return first, ""
    if finest := _finest(table, found, config):
        return finest, ""
    hint = " known_at can name one that says when they were recorded." * bool(title)
    likeliest = min(found, key=headings.is_recording_name)
    return likeliest, f"Any of {examples(found, 10)} could date the rows.{hint}"


def _unread_time(table: Table, title: str, names: Sequence[str]) -> tuple[str, str]:
    """One that is named as the time but holds no dates. To ignore it would show the future."""
    for name in names:
        is_named = headings.is_time_name(name) and headings.time_rank(name, title) == headings.OWN
        if not is_named or not table.is_plain(name) or time_type(table, name):
            continue
        if matches(table.sample(name), r"\d").any():
            if plain_numbers(table, name).is_word.any():
                return name, f"{name!r} is named as a time, but is not written as 2024-01-31 is."
            doubt = f"{name!r} may be the rows' times in seconds, or an amount."
            return name, doubt * (name_key(name) != "timestamp")
    return "", ""


def _finest(table: Table, names: Sequence[str], config: DataConfig) -> str:
    """Of columns that all give the same day, the one that is never earlier than another."""
    times = np.stack([read_time_column(table, name, None, config)[0] for name in sorted(names)])
    if np.ptp(times // MICROSECONDS_A_DAY, axis=0).any():
        return ""
    is_latest = (times == times.max(axis=0)).all(axis=1)
    return sorted(names)[is_latest.argmax()] if is_latest.any() else ""


def with_inherited_times(
    tables: Mapping[str, Rows],
    empties: Mapping[tuple[str, str], Bool[np.ndarray, " rows"]],
    earlier: Mapping[str, Rows] | None = None,
) -> dict[str, Rows]:
    """An order's lines are not known before the order is. `empties` are by table and reference.

    The rows of any `earlier` tables are numbered before these.
    """
    sources, done = _dating_references(tables), dict(tables)
    referred = {link.table for rows in tables.values() for link in rows.references.values()}

    def times_of(name: str) -> Int64[np.ndarray, " rows"]:
        rows = done[name]
        if rows.is_dated or not sources[name]:
            return rows.times
        times, is_orphan = rows.times, np.ones(rows.size, bool)
        for column in sources[name]:
            link, is_empty = rows.references[column], empties[name, column]
            parents: Any = times_of(link.table)
            parents = Appended(earlier[link.table].times, parents) if earlier else parents
            inherited = at(parents, link.rows, NEVER)
            is_empty = is_empty & (link.rows == NO_ROW)
            times = np.maximum(times, np.where(is_empty, ALWAYS, inherited))
            is_orphan &= is_empty
        times[is_orphan] = ALWAYS if name in referred else NEVER
        done[name] = rows._replace(times=times, is_dated=True)
        return times

    for name in tables:
        times_of(name)
    return done


def _dating_references(tables: Mapping[str, Rows]) -> dict[str, list[str]]:
    """Those that lead to a dated table. In a cycle, only those that lead nearer to one."""
    number = {name: at for at, name in enumerate(tables)}
    links = np.zeros((len(tables), len(tables)), bool)
    for name, rows in tables.items():
        for link in () if rows.is_dated else rows.references.values():
            links[number[name], number[link.table]] = True
    steps = csgraph.shortest_path(links, unweighted=True)
    is_dated = np.array([rows.is_dated for rows in tables.values()])
    distance = steps.min(axis=1, where=is_dated, initial=np.inf)

    def dates(child: int, parent: int) -> bool:
        is_cycle = np.isfinite(steps[parent, child])
        return bool(distance[parent] < (distance[child] if is_cycle else np.inf))

    return {
        name: [c for c, link in rows.references.items() if dates(number[name], number[link.table])]
        for name, rows in tables.items()
    }
