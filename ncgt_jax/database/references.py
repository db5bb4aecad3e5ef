"""Infers the table that a column refers to, from its name and its values together.

Small integers lie within every key that counts from 1, so their values alone prove nothing.
"""

import functools
from collections.abc import Mapping
from typing import NamedTuple

from ncgt_jax.database import headings
from ncgt_jax.database.headings import Heading, heading, likeness, table_stems
from ncgt_jax.database.profiles import Overlap, Profile, could_be_ids
from ncgt_jax.tables.names import name_key, named_ends
from ncgt_jax.tables.table import Table

_MOST, _NEARLY_ALL = 0.5, 0.9  # Shares of a column that are keys.
_PLACES = "row", "col"  # They name the ends of edges, but also seats.
_GENERIC = {"name", "title", "type", "value", "label", "index"}


class Guess(NamedTuple):
    parent: str = ""
    doubt: str = ""
    matched: str = ""  # The parent's column, if that is not its key.


class Evidence:
    """The tables, with the profile of each column made at most once."""

    def __init__(self, tables: Mapping[str, Table]) -> None:
        self.tables = tables
        self.profile = functools.cache(lambda table, column: Profile(tables[table], column))
        self.could_be_ids = functools.cache(lambda table, name: could_be_ids(tables[table], name))

    def is_unique(self, table: str, column: str) -> bool:
        return self.could_be_ids(table, column) and self.profile(table, column).is_unique

    def overlap(self, table: str, column: str, parent: str, key: str) -> Overlap:
        return self.profile(table, column).within(self.profile(parent, key))


def infer_reference(evidence: Evidence, table: str, column: str, keys: Mapping[str, str]) -> Guess:
    """`keys` are those of one column, by table."""
    if not evidence.could_be_ids(table, column):
        return Guess()
    name = heading(column)
    ranks = {parent: _naming(column, name, parent, key) for parent, key in keys.items()}
    if ranks.get(table, 0) >= 4 or not name.is_id or evidence.is_unique(table, column):
        ranks.pop(table, None)  # Such as customers.customer_code, or legacy_customer_id.
    guess = _by_name(evidence, table, column, keys, ranks) if any(ranks.values()) else Guess()
    if guess.parent and not guess.doubt:
        return guess
    other = _by_values(evidence, table, column, keys)
    return other if other.parent and not (other.doubt and guess.doubt) else guess


def _naming(column: str, name: Heading, parent: str, key: str) -> int:
    """How surely a column is named after a table or its key: 5 or 4 if exactly, down to 0."""
    by_table = likeness(name.stems, table_stems(parent))
    if not name.is_id and (by_table < 3 or headings.is_plural(name.last)):  # As a count of lines.
        by_table = 0
    own = heading(key)
    is_alike = name.is_id or name_key(column) == name_key(key)
    by_key = likeness(name.stems, own.stems) if is_alike and own.last not in _GENERIC else 0
    return max(by_table + (by_table == 4), by_key * (by_key > 2))


def _by_name(
    evidence: Evidence, table: str, column: str, keys: Mapping[str, str], ranks: Mapping[str, int]
) -> Guess:
    """Of the tables that it is named after most surely, and then most fully."""
    order = {p: (rank, len(table_stems(p)) * (rank == 3)) for p, rank in ranks.items()}
    named = [parent for parent in order if order[parent] == max(order.values())]
    is_exact, fitting = ranks[named[0]] >= 4, []
    for parent in named:
        target = _target(evidence, column, parent, keys[parent])
        found = evidence.overlap(table, column, parent, target)
        least = _MOST if is_exact else _NEARLY_ALL
        is_meant = heading(column).is_id or found.is_spread or name_key(column) == name_key(target)
        if is_meant and max(found.rows, found.values) >= least:
            fitting.append(Guess(parent, matched=target * (target != keys[parent])))
    # Of order_types and user_types, orders.type_id means the first.
    own = [each for each in fitting if table_stems(each.parent)[:1] == table_stems(table)[-1:]]
    if len(fitting := own or fitting) > 1:
        return _unsure(column, [each.parent for each in fitting])
    if fitting:
        return fitting[0]
    is_partial = heading(column).is_id and ranks[parent] > 2 and found.rows >= 0.1
    if not is_partial and not (is_exact and (heading(column).is_id or found.rows >= _MOST)):
        return Guess()
    fact = f"only {found.rows:.0%} of its values are in {parent}.{target}"
    fact = "may be an amount" if found.rows >= _NEARLY_ALL else fact
    return Guess(parent, f"{column!r} is named after {parent!r}, but {fact}.")


def _target(evidence: Evidence, column: str, parent: str, key: str) -> str:
    """The key, unless the column is named after another that is unique, as country_code is."""
    table = evidence.tables[parent]
    for name in table.find(column), "code" * name_key(column).endswith("code"):
        if (own := name and table.find(name)) and evidence.is_unique(parent, own):
            return own
    return key


def _by_values(evidence: Evidence, table: str, column: str, keys: Mapping[str, str]) -> Guess:
    profile = evidence.profile(table, column)
    found = {
        parent: evidence.overlap(table, column, parent, key)
        for parent, key in keys.items()
        if len(profile.counts) and (parent, key) != (table, column)
    }
    if profile.is_unique:  # Within its own table's key, it is a copy of that.
        found.pop(table, None)
    telling = {parent: each for parent, each in found.items() if each.is_telling}
    if sure := [p for p, each in telling.items() if each.rows >= 0.8 and each.values >= _MOST]:
        return _one_of(column, sure)
    if partial := [p for p, each in telling.items() if each.rows >= 0.3 and each.values >= 0.3]:
        return _unsure(column, partial)
    within = {parent: each for parent, each in found.items() if each.rows >= _NEARLY_ALL}
    is_end = column in (named_ends(list(evidence.tables[table].columns)) or ())
    guess = _by_role(table, column, within, is_end)
    if not guess.parent and is_end and heading(column).last not in _PLACES:
        return _unsure(column, [p for p, each in found.items() if p != table and each.rows >= 0.3])
    return guess


def _by_role(table: str, column: str, within: Mapping[str, Overlap], is_end: bool) -> Guess:
    """For integers that are named after no table, such as manager_id, source or status_id."""
    name = heading(column)
    is_kin = headings.SAME_TABLE.search(name_key(column))
    if is_kin and table in within and (name.is_id or name.last in ("to", "of", "parent")):
        return Guess(table)
    others = [parent for parent in within if parent != table]
    spread = [each for each in others if within[each].is_spread and within[each].values > 0.8]
    if headings.PERSON_ROLE.fullmatch(name.last):
        is_link = name.is_id or is_end or (name.last in ("by", "to") and len(name.stems) > 1)
        if people := _people(table, column, within, is_link):
            return _one_of(column, people) if is_link else _unsure(column, people)
    elif not is_end:
        return _unsure(column, spread * name.is_id)
    if is_end and name.last not in _PLACES:
        is_plain = name.is_id or name.last in ("source", "target", "src", "dst")
        return _one_of(column, spread or others * is_plain)
    return _unsure(column, spread * (name.is_id or not is_end))


def _people(table: str, column: str, within: Mapping[str, Overlap], is_link: bool) -> list[str]:
    """The tables that an owner or a manager could be in. A few of the staff may be all of them."""
    people = [parent for parent in within if headings.are_people(parent)]
    is_staffing = "manager" in name_key(column) and headings.are_outsiders(table)
    if table in people and headings.SUPERIOR.search(name_key(column)) and not is_staffing:
        return [table]
    staff = [each for each in people if is_link and not headings.are_outsiders(each)]
    return [each for each in people if within[each].is_spread or each in staff]


def _one_of(column: str, parents: list[str]) -> Guess:
    return Guess(parents[0]) if len(parents) == 1 else _unsure(column, parents)


def _unsure(column: str, parents: list[str]) -> Guess:
    if not parents:
        return Guess()
    return Guess(parents[0], f"{column!r} may refer to {' or '.join(map(repr, parents))}, or not.")
