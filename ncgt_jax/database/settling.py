"""A schema for these tables: from the settings, the schema file, SQL's declarations, the values."""

from collections.abc import Mapping
from typing import Any

from ncgt_jax.config.data import DataConfig
from ncgt_jax.database.columns import infer_column, split_names
from ncgt_jax.database.inference import infer_structure
from ncgt_jax.database.schema import DatabaseSchema, TableSpec, parts
from ncgt_jax.errors import NcgtError, did_you_mean
from ncgt_jax.schema.numbers import later_marks, respelt
from ncgt_jax.schema.record import FEATURE, LEFT_OUT, SPLIT, TIME, Column, TableSchema
from ncgt_jax.tables.table import Table
from ncgt_jax.wording import examples

COLUMN_SETTINGS: dict[str, dict[str, Any]] = {
    "text_columns": {"role": FEATURE, "type": "text"},
    "categorical_columns": {"role": FEATURE, "type": "category", "exact": True},
    "include_columns": {"role": FEATURE, "included": True},
    "exclude_columns": {"role": LEFT_OUT, "why": "excluded"},
}


def settle(
    tables: Mapping[str, Table],
    stated: DatabaseSchema,
    declared: Mapping[str, TableSpec],
    config: DataConfig,
    notes: list[str],
) -> dict[str, TableSpec]:
    """Each table's key, time and references, and what has been stated about its columns."""
    specs, settings = {}, _from_settings(tables, config)
    for name, table in tables.items():
        own = stated.tables.get(name, unsettled := TableSpec(is_settled=False))
        spec = own if own.is_settled else declared.get(name, unsettled)
        spec = _as_headed(table, spec.changed(columns=own.columns, split=own.split))
        columns = dict(spec.columns)
        for column, fields in settings[name].items():
            columns[column] = columns.get(column, Column())._replace(why="")._replace(**fields)
        excluded = {each for each, fields in settings[name].items() if fields["role"] == LEFT_OUT}
        references = {each: to for each, to in spec.references.items() if each not in excluded}
        specs[name] = spec.changed(columns=columns, references=references)
    specs = infer_structure(tables, specs, config, notes)
    return {name: _with_targets(name, tables, specs) for name in specs}


def with_columns(table: Table, spec: TableSpec, config: DataConfig) -> TableSpec:
    """With a role and a type for each column that is in no key or reference."""
    linked = {each for column in spec.references for each in parts(column, table.columns)}
    columns = {n: spec.columns.get(n, Column())._replace(role=TIME) for n in spec.time_columns}
    free = sorted(table.columns.keys() - {*spec.key, *linked, *columns})
    unstated = [name for name in free if spec.columns.get(name, Column()).role in ("", SPLIT)]
    worded, flags = split_names(table, unstated if len(table) else [])
    split = spec.split if spec.split in unstated else next(iter(worded), "")
    for name in free:
        column = spec.columns.get(name, Column())
        if name == split:
            columns[name] = Column(SPLIT, "category")
        elif name in worded or name in flags:
            columns[name] = Column(LEFT_OUT, why="a split")
        elif column.role == LEFT_OUT:
            columns[name] = column
        else:
            columns[name] = infer_column(table, name, column, config)
    return spec.changed(columns=columns, split=split)


def as_stored(
    tables: Mapping[str, Table], stored: DatabaseSchema, config: DataConfig, notes: list[str]
) -> tuple[dict[str, Table], dict[str, TableSpec]]:
    """Later tables under the stored names of their columns. Only a split may have gone."""
    renamed, specs = {}, {}
    for name, table in tables.items():
        spec = stored.tables[name]
        columns = dict(respelt(TableSchema(spec.columns), config).columns)
        if spec.split and not table.find(spec.split):
            del columns[spec.split]
            spec = spec.changed(split="")
        links = [*spec.references]
        for child in stored.tables.values():
            links += [
                to for column, to in child.matches.items() if child.references[column] == name
            ]
        needed = [*spec.key, *(each for link in links for each in parts(link, table.columns))]
        needed += [each for each, column in columns.items() if column.role != LEFT_OUT]
        own = {each: table.require(each, "which the schema has") for each in needed}
        if extra := sorted(table.columns.keys() - {*own.values(), *map(table.find, columns)}):
            notes.append(f"{table.name}: ignored the new columns {examples(extra, 10)}.")
        renamed[name] = table = table.changed(columns={n: table.columns[own[n]] for n in own})
        for each, column in columns.items():
            if column.role == FEATURE and column.type == "number" and not column.marks:
                columns[each] = column._replace(marks=later_marks(table, each))
        specs[name] = spec.changed(columns=columns)
    return renamed, specs


def _from_settings(
    tables: Mapping[str, Table], config: DataConfig
) -> dict[str, dict[str, dict[str, Any]]]:
    """The fields that they give each column of each table."""
    settled: dict[str, dict[str, dict[str, Any]]] = {name: {} for name in tables}
    for setting, fields in COLUMN_SETTINGS.items():
        for given in getattr(config, setting):
            found = {n: table.find(given.removeprefix(f"{n}.")) for n, table in tables.items()}
            if not any(found.values()):
                known = [f"{name}.{each}" for name in tables for each in tables[name].columns]
                known += [each for table in tables.values() for each in table.columns]
                raise NcgtError(
                    f"No table has the column {given!r} (data.{setting})."
                    + did_you_mean(given, known)
                )
            for name, column in ((name, column) for name, column in found.items() if column):
                if settled[name].setdefault(column, fields)["role"] != fields["role"]:
                    raise NcgtError(f"{name}.{column} is excluded, and also named as a feature.")
                settled[name][column] = settled[name][column] | fields
    return settled


def _headed(table: Table, columns: str) -> str:
    return ",".join(
        table.require(each, "named in the schema") for each in parts(columns, table.columns)
    )


def _as_headed(table: Table, spec: TableSpec) -> TableSpec:
    """With the names of columns as the table spells them."""
    single = {field: getattr(spec, field) for field in ("time", "known_at", "split")}
    columns = {n: c for n, c in spec.columns.items() if c.role != LEFT_OUT or table.find(n)}
    return spec.changed(
        key=tuple(n for each in spec.key for n in parts(_headed(table, each), table.columns)),
        references={_headed(table, each): parent for each, parent in spec.references.items()},
        matches={_headed(table, each): to for each, to in spec.matches.items()},
        columns={_headed(table, each): column for each, column in columns.items()},
        **{field: _headed(table, name) for field, name in single.items() if name},
    )


def _with_targets(
    name: str, tables: Mapping[str, Table], specs: Mapping[str, TableSpec]
) -> TableSpec:
    """Checks what the references go to. `matches` keeps only those that go to no key."""
    spec = specs[name]
    matches: dict[str, str] = {}
    for column, parent in spec.references.items():
        where = f"The reference {name}.{column} goes to {parent!r}"
        if parent not in tables:
            raise NcgtError(f"{where}, which is no table.{did_you_mean(parent, tables)}")
        key, matched = ",".join(specs[parent].key), spec.matches.get(column)
        if not (target := _headed(tables[parent], matched) if matched else key):
            raise NcgtError(f"{where}, which has no key. Give it one in schema.toml.")
        if len(parts(target, tables[parent].columns)) != len(parts(column, tables[name].columns)):
            raise NcgtError(f"{where}, whose key {target!r} has another number of columns.")
        matches |= {column: target} if target != key else {}
    return spec.changed(references=dict(sorted(spec.references.items())), matches=matches)
