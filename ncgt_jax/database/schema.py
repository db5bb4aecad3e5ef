"""A database's schema, and its TOML file. docs/databases.md describes the fields."""

import dataclasses
import os
import tomllib
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from ncgt_jax.errors import NcgtError
from ncgt_jax.schema.record import (
    FEATURE,
    LEFT_OUT,
    NUMBERED_TIMES,
    SPLIT,
    TIME,
    UTC,
    Column,
    check_fields,
    filled,
)
from ncgt_jax.storage import write_text
from ncgt_jax.tables.files import existing_file, reading

SCHEMA_FILE = "schema.toml"
_COLUMN_CHOICES = {
    "role": (FEATURE, LEFT_OUT, TIME, SPLIT),
    "type": (
        *("number", "category", "categories", "date", "duration", "text", "vector"),
        *NUMBERED_TIMES,
    ),
    "zone": ("given", "none", UTC),
}
_FIELDS: dict[str, Any] = {"key": [], "time": "", "known_at": "", "split": ""}
_FIELDS |= {"references": {}, "matches": {}, "columns": {}}


@dataclasses.dataclass(frozen=True)
class TableSpec:
    key: tuple[str, ...] = ()
    time: str = ""
    known_at: str = ""
    # From a column, or columns joined with a comma, to a table.
    references: Mapping[str, str] = dataclasses.field(default_factory=dict)
    # All but the key's and the references' columns.
    columns: Mapping[str, Column] = dataclasses.field(default_factory=dict)
    split: str = ""  # A column of train, val and test, which is no feature.
    # For a reference that does not go to its table's key, the columns that it does go to.
    matches: Mapping[str, str] = dataclasses.field(default_factory=dict)
    is_settled: bool = True  # Otherwise its key, time and references are yet to be inferred.

    @property
    def time_columns(self) -> list[str]:
        return [name for name in (self.time, self.known_at) if name]

    def changed(self, **fields: Any) -> "TableSpec":
        return dataclasses.replace(self, **fields)

    def as_json(self) -> dict[str, Any]:
        content = {name: value for name in _FIELDS if (value := getattr(self, name))}
        if self.columns:
            content["columns"] = {name: filled(column) for name, column in self.columns.items()}
        key = {"key": self.key[0] if len(self.key) == 1 else list(self.key)}
        return key | content | key if self.is_settled else content


@dataclasses.dataclass(frozen=True)
class DatabaseSchema:
    tables: Mapping[str, TableSpec] = dataclasses.field(default_factory=dict)

    def zones(self) -> dict[str, str]:
        """For `given` and for `none`, a time column that is so. Unix times are neither."""
        found = {
            spec.columns.get(name, Column()).zone.replace(UTC, "given"): f"{table}.{name}"
            for table, spec in reversed(list(self.tables.items()))
            for name in spec.time_columns
        }
        return {zone: name for zone, name in found.items() if zone}

    def as_json(self) -> dict[str, Any]:
        """Also the content of the TOML file."""
        return {name: spec.as_json() for name, spec in self.tables.items()}

    @classmethod
    def from_json(cls, content: Mapping[str, Any], where: str) -> "DatabaseSchema":
        return cls({name: _spec(fields, f"{where}, [{name}]") for name, fields in content.items()})


def parts(columns: str, names: Container[str]) -> list[str]:
    """The columns of a reference, among a table's `names`. One's own name may hold a comma."""
    return [columns] if columns in names else [name.strip() for name in columns.split(",")]


def read_schema(name: str | os.PathLike) -> DatabaseSchema:
    """An empty name gives a schema that states nothing."""
    if not name:
        return DatabaseSchema()
    with reading(path := existing_file(name), "TOML"):
        content = tomllib.loads(path.read_text("utf-8-sig"))
    return DatabaseSchema.from_json(content, str(path))


def write_schema(path: str | os.PathLike, schema: DatabaseSchema) -> None:
    write_text(Path(path), tomli_w.dumps(schema.as_json()))


def _spec(fields: Any, where: str) -> TableSpec:
    if isinstance(fields, dict) and isinstance(key := fields.get("key"), str):
        fields = fields | {"key": [key] * bool(key)}
    check_fields(fields, _FIELDS, where)
    links = (name for field in ("references", "matches") for name in fields.get(field, {}).values())
    if not all(isinstance(name, str) for name in (*fields.get("key", []), *links)):
        raise NcgtError(
            f'{where}: write names in quotes, as in key = "id" and '
            'references = { customer_id = "customers" }.'
        )
    if stray := fields.get("matches", {}).keys() - fields.get("references", {}).keys():
        raise NcgtError(f"{where}: {min(stray)!r} is in matches, but not in references.")
    columns = {
        name: _column(each, f"{where}, column {name!r}")
        for name, each in fields.get("columns", {}).items()
    }
    # To state a column's type is not to say that the table has no key.
    is_settled = not fields or not fields.keys() <= {"columns", "split"}
    own = {"key": tuple(fields.get("key", ())), "columns": columns, "is_settled": is_settled}
    return TableSpec(**fields | own)


def _column(fields: Any, where: str) -> Column:
    unused = "unlabelled", "classes", "part", "prefix"
    defaults = {name: each for name, each in Column._field_defaults.items() if name not in unused}
    check_fields(fields, defaults, where, **_COLUMN_CHOICES)
    return Column(**fields)
