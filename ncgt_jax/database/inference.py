"""Infers the keys, references and times that nothing states, or asks about all doubts at once."""

import json
import re
from collections.abc import Mapping

from ncgt_jax.config.data import DataConfig
from ncgt_jax.database import keys
from ncgt_jax.database.dating import infer_time
from ncgt_jax.database.headings import PERSON_ROLE, heading, likeness, table_stems
from ncgt_jax.database.references import Evidence, infer_reference
from ncgt_jax.database.schema import TableSpec, parts
from ncgt_jax.database.times import date_type
from ncgt_jax.errors import NcgtError
from ncgt_jax.schema.record import TIME, Column
from ncgt_jax.tables.names import is_row_number_name, name_key, named_ends, words
from ncgt_jax.tables.table import Table

Doubts = dict[str, list[str]]  # By table.


def infer_structure(
    tables: Mapping[str, Table],
    given: Mapping[str, TableSpec],
    config: DataConfig,
    notes: list[str],
) -> dict[str, TableSpec]:
    """Completes those that are not settled. What SQL declares of them is kept."""
    evidence, specs = Evidence(tables), dict(given)
    doubts: Doubts = {name: [] for name, spec in specs.items() if not spec.is_settled}
    # Where SQL declares references, one that it omits is taken only if it is plain.
    asks = not any(specs[name].references for name in doubts)
    tentative = _infer_keys(evidence, specs, doubts)
    single = {name: spec.key[0] for name, spec in specs.items() if len(spec.key) == 1}
    for name in doubts:
        if not given[name].references:
            specs[name], unsure = _with_references(evidence, name, specs, single, asks)
            doubts[name] += unsure * asks
            notes += [f"Table {name!r}: {each} None is declared." for each in unsure * (not asks)]
    referred = {parent for spec in specs.values() for parent in spec.references.values()}
    for name in doubts:
        spec = specs[name].changed(key=()) if name in tentative - referred else specs[name]
        specs[name], doubt = _with_time(tables[name], name, spec, name in referred, config)
        doubts[name] += [doubt] * bool(doubt)
    evidence.profile.cache_clear()
    if any(doubts.values()):
        raise NcgtError(_question(specs, doubts))
    return specs


def _infer_keys(evidence: Evidence, specs: dict[str, TableSpec], doubts: Doubts) -> set[str]:
    """Fills them in, and returns the tables that keep theirs only if something refers to them."""
    found = {}  # Keys that are not named after their table.
    for name in (name for name in doubts if not specs[name].key):
        if key := _named_key(evidence, name) or _pair_key(evidence, name):
            specs[name] = specs[name].changed(key=key)
        elif column := _other_key(evidence, name, specs[name]):
            found[name] = column
    single = {name: spec.key[0] for name, spec in specs.items() if len(spec.key) == 1}
    for name, column in sorted(found.items(), key=lambda item: -len(evidence.tables[item[0]])):
        # If it refers to a table, that table owns it. The larger tables have had their turn.
        guess = infer_reference(evidence, name, column, single)
        is_rival = guess.parent and evidence.tables[guess.parent].find(column)
        if not guess.parent or (guess.doubt and not is_rival):
            specs[name], single[name] = specs[name].changed(key=(column,)), column
        elif guess.parent in found and len(evidence.tables[guess.parent]) == len(
            evidence.tables[name]
        ):
            doubts[name].append(
                f"{column!r} may refer to {guess.parent!r}, or the other way round."
            )
    return {name for name, column in found.items() if not _is_plain_key(evidence, name, column)}


def _free(table: Table, spec: TableSpec) -> list[str]:
    """The columns that nothing has given a part yet."""
    linked = {each for column in spec.references for each in parts(column, table.columns)}
    stated = {name for name, column in spec.columns.items() if column.role not in ("", TIME)}
    return [name for name in table.columns if name not in linked | stated]


def _is_elsewhere(evidence: Evidence, name: str, column: str) -> bool:
    return any(table.find(column) for other, table in evidence.tables.items() if other != name)


def _named_key(evidence: Evidence, name: str) -> tuple[str, ...]:
    """`id`, or `customer_id` in customers. If a few rows repeat it, reading it will say so."""
    ranked = []
    for at, column in enumerate(evidence.tables[name].columns):
        stems, _, is_id = heading(column)
        is_own = is_id and "".join(stems) == "".join(table_stems(name))
        is_bare = is_id and not stems and len(words(column)) == 1
        if (is_own or is_bare) and evidence.could_be_ids(name, column):
            share = evidence.profile(name, column).distinct_share
            is_shared = is_own and _is_elsewhere(evidence, name, column)
            is_strong = name_key(column).endswith("id")
            if share == 1 or (is_strong and share >= (0.5 if is_shared else 0.8)):
                ranked.append((not is_strong, share < 1, not is_shared, at, column))
    return (min(ranked)[-1],) if ranked else ()


def _pair_key(evidence: Evidence, name: str) -> tuple[str, ...]:
    """The first two columns, such as an order and a line's number, if another table has both."""
    table = evidence.tables[name]
    pair = tuple(column for column in table.columns if not is_row_number_name(column))[:2]
    if len(pair) < 2 or not all(evidence.could_be_ids(name, each) for each in pair):
        return ()
    is_link = all(heading(each).is_id and _names_another(evidence, name, each) for each in pair)
    if is_link or named_ends(pair) or any(evidence.is_unique(name, each) for each in pair):
        return ()
    children = [t for t in evidence.tables.values() if t is not table and all(map(t.find, pair))]
    if not children or any(date_type(table, each) for each in pair):
        return ()
    known = keys.encode(table, pair, is_sure=False).text
    for child in children if len(known) == len(table) else ():
        ids = keys.encode(child, [*map(child.find, pair)], is_sure=False)
        is_lesser = len(ids.text) < len(child) or len(ids.text) < len(known)
        if is_lesser and len(child) and (keys.rows_among(ids, known) >= 0).mean() >= 0.9:
            return pair
    return ()


def _names_another(evidence: Evidence, name: str, column: str) -> bool:
    others = (table_stems(other) for other in evidence.tables if other != name)
    return any(likeness(heading(column).stems, stems) == 4 for stems in others)


def _other_key(evidence: Evidence, name: str, spec: TableSpec) -> str:
    """The first column if it is unique, or else a unique id or text that another table has too."""
    table = evidence.tables[name]
    columns = [column for column in table.columns if not is_row_number_name(column)]
    ranked = []
    for at, column in enumerate(columns):
        is_shared, is_id = _is_elsewhere(evidence, name, column), heading(column).is_id
        is_free = column not in spec.references and not (
            is_id and _names_another(evidence, name, column)
        )
        if is_free and (not at or is_shared) and evidence.is_unique(name, column):
            is_text = evidence.profile(name, column).numbers is None
            if (not at or is_id or is_text) and not date_type(table, column):
                ranked.append((not is_id, at, column))
    return min(ranked)[-1] if ranked else ""


def _is_plain_key(evidence: Evidence, name: str, column: str) -> bool:
    """Otherwise it may be unique by chance, as the sources of a few edges may."""
    is_end = column in (named_ends(list(evidence.tables[name].columns)) or ())
    is_role = is_end or PERSON_ROLE.fullmatch(heading(column).last)
    is_own = heading(column).stems == table_stems(name)  # As OrderNo is in orders.
    return (heading(column).is_id or is_own) and not is_role


def _with_references(
    evidence: Evidence,
    name: str,
    specs: Mapping[str, TableSpec],
    single: Mapping[str, str],
    keeps_unsure: bool,
) -> tuple[TableSpec, list[str]]:
    table, spec = evidence.tables[name], specs[name]
    references, doubts = _pair_references(evidence, name, specs), []
    matches: dict[str, str] = {}
    for column in _free(table, spec.changed(references=references)):
        # A key is a reference too only if it is named after another table.
        if spec.key == (column,) and not _names_another(evidence, name, column):
            continue
        guess = infer_reference(evidence, name, column, single)
        if guess.parent and not date_type(table, column):
            doubts += [guess.doubt] * bool(guess.doubt)
            references |= {column: guess.parent} if keeps_unsure or not guess.doubt else {}
            matches |= {column: guess.matched} if guess.matched else {}
    return spec.changed(references=references, matches=matches), doubts


def _pair_references(
    evidence: Evidence, name: str, specs: Mapping[str, TableSpec]
) -> dict[str, str]:
    """To keys of several columns, all of which this table has under the same names."""
    table, spec, references = evidence.tables[name], specs[name], {}
    for parent, other in specs.items():
        own = [*map(table.find, other.key)]
        if len(own) > 1 and all(own) and set(own) != set(spec.key):
            known = keys.encode(evidence.tables[parent], other.key, is_sure=False).text
            ids = keys.encode(table, own, is_sure=False)
            if len(table) and (keys.rows_among(ids, known) >= 0).mean() >= 0.9:
                references[",".join(own)] = parent
    return references


def _with_time(
    table: Table, name: str, spec: TableSpec, is_referred: bool, config: DataConfig
) -> tuple[TableSpec, str]:
    stated = {each: spec.columns.get(each, Column()) for each in table.columns}
    linked = {each for column in spec.references for each in parts(column, table.columns)}
    names = [n for n, column in stated.items() if not column.included and n not in linked]
    names = [n for n in names if stated[n].type not in ("number", "category", "duration", "text")]
    is_event = bool(set(spec.references.values()) - {name}) or not spec.key
    time, doubt = infer_time(table, name, names, config, is_event, is_referred)
    return spec.changed(time=time, is_settled=True), doubt


def _question(specs: Mapping[str, TableSpec], doubts: Doubts) -> str:
    lines = ["The values leave these in doubt:"]
    lines += [f"  {name}: {doubt}" for name, each in doubts.items() for doubt in each]
    lines.append(
        "Put these lines in schema.toml in the database's folder, or in a file named by "
        "data.schema. They are a guess: correct or remove what is wrong."
    )
    for name in (name for name, each in doubts.items() if each):
        lines += ["", f"[{_bare(name)}]"]
        fields = specs[name].changed(columns={}).as_json()
        lines += [f"{field} = {_toml(value)}" for field, value in fields.items()]
    return "\n".join(lines)


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_bare(name)} = {_toml(to)}" for name, to in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)


def _bare(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)
