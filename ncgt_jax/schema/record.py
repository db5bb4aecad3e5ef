"""The schema: the role, type and spelling of every column. It needs no Arrow."""

import collections
import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

from ncgt_jax.errors import NcgtError, did_you_mean
from ncgt_jax.wording import listed

KEY, TARGET, SPLIT, FEATURE, LEFT_OUT = "key", "target", "split", "feature", "left out"
SOURCE, DESTINATION, WEIGHT, LINKED = "source", "destination", "weight", "linked"
TIME = "time"  # The role of a column that dates its table.
UTC = "UTC"  # As a column's zone: its times have none, and are to be taken as UTC.
# The types of times that are written as numbers.
UNIX_TYPES = "unix_s", "unix_ms", "unix_us", "unix_ns"
NUMBERED_TIMES = *UNIX_TYPES, "excel", "yyyymmdd", "year"
PLAIN, GROUPED, COMMA = "1234.5", "1,234.5", "1.234,5"  # Ways to write a number.
DAY_FIRST, MONTH_FIRST = "day_first", "month_first"
UNDIRECTED, DIRECTED, TWO_SIDED, ONE_SIDED = "undirected", "directed", "two_sided", "one_sided"
_ROLES = {
    "nodes": (KEY, TARGET, SPLIT, TIME, FEATURE, LEFT_OUT),
    "edges": (SOURCE, DESTINATION, WEIGHT, LINKED, TIME, FEATURE, LEFT_OUT),
}
_TYPES = {
    FEATURE: ("number", "category", "categories", "date", "duration", "text", "vector"),
    TARGET: ("number", "category", "categories", "vector", "flag", "integer"),
    TIME: ("date", *NUMBERED_TIMES),
}
_CHOICES = {
    "marks": (PLAIN, GROUPED, COMMA),
    "order": (DAY_FIRST, MONTH_FIRST),
    "zone": ("given", "none"),
    "part": ("train", "val", "test"),
    "kind": (UNDIRECTED, DIRECTED, TWO_SIDED, ONE_SIDED),
}


class Column(NamedTuple):
    """docs/schema.md describes the fields. An empty one has not been decided, or does not apply."""

    role: str = ""
    type: str = ""
    marks: str = ""
    order: str = ""
    first_year: int = 0
    zone: str = ""
    separator: str = ""
    exact: bool = False
    unlabelled: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    part: str = ""
    prefix: str = ""
    included: bool = False
    why: str = ""


@dataclasses.dataclass(frozen=True)
class TableSchema:
    columns: Mapping[str, Column] = dataclasses.field(default_factory=dict)
    has_header: bool = True

    def named(self, role: str) -> list[str]:
        return [name for name, column in self.columns.items() if column.role == role]

    def first(self, role: str) -> str:
        return next(iter(self.named(role)), "")

    def lines(self) -> list[str]:
        """For people: a line for each group of columns that are read alike."""
        groups = collections.defaultdict(list)
        for name, column in self.columns.items():
            groups[column].append(name)
        return [f"  {listed(names)}: {_shown(column)}" for column, names in groups.items()]


@dataclasses.dataclass(frozen=True)
class Schema:
    nodes: TableSchema = TableSchema()
    edges: TableSchema = TableSchema()
    kind: str = ""  # What the edges join: one kind of node or two, and in which direction.

    @property
    def target(self) -> Column:
        return self.nodes.columns.get(self.nodes.first(TARGET), Column())

    def as_json(self) -> dict[str, Any]:
        """Also the content of the TOML file."""
        tables = {
            name: {"has_header": table.has_header}
            | {"columns": {each: filled(column) for each, column in table.columns.items()}}
            for name, table in (("nodes", self.nodes), ("edges", self.edges))
        }
        return tables | {"edges": {"kind": self.kind} | tables["edges"]}

    @classmethod
    def from_json(cls, content: Any, where: str) -> "Schema":
        check_fields(content, {"nodes": {}, "edges": {}}, where)
        tables = {}
        for name, table in content.items():
            known = {"has_header": True, "columns": {}} | ({"kind": ""} if name == "edges" else {})
            check_fields(table, known, f"{where}, [{name}]")
            columns = {
                heading: _column(fields, name, f"{where}, column {heading!r}")
                for heading, fields in table.get("columns", {}).items()
            }
            tables[name] = TableSchema(columns, table.get("has_header", True))
            for role in KEY, SOURCE, DESTINATION, WEIGHT, LINKED, TIME:
                if len(names := tables[name].named(role)) > 1:
                    raise NcgtError(f"{where}: only one of {listed(names)} can be the {role}.")
        return cls(**tables, kind=content.get("edges", {}).get("kind", ""))


def filled(record: Any) -> dict[str, Any]:
    """The fields of a named tuple that differ from their defaults."""
    defaults = record._field_defaults
    return {name: each for name, each in record._asdict().items() if each != defaults.get(name)}


def _shown(column: Column) -> str:
    details = [
        f"{name} {listed(value) if isinstance(value, tuple) else value}".removesuffix(" True")
        for name, value in filled(column._replace(role="", type="", why="")).items()
    ]
    return ", ".join(filter(None, [column.role, column.type, *details, column.why]))


def _column(fields: Any, table: str, where: str) -> Column:
    types = _TYPES.get(str(fields.get("role", FEATURE)), ()) if isinstance(fields, dict) else ()
    defaults: dict[str, Any] = Column._field_defaults | {"unlabelled": [], "classes": []}
    zones = {"zone": (*_CHOICES["zone"], UTC)} if types == _TYPES[TIME] else {}
    check_fields(fields, defaults, where, role=_ROLES[table], type=types, **zones)
    lists = {name: tuple(map(str, each)) for name, each in fields.items() if isinstance(each, list)}
    return Column(**fields | lists)


def check_fields(
    given: Any, defaults: dict[str, Any], where: str, **choices: tuple[str, ...]
) -> None:
    if not isinstance(given, dict):
        raise NcgtError(f"{where} must be a table of {listed(defaults)}.")
    for name, value in given.items():
        if name not in defaults:
            hint = did_you_mean(name, defaults) or f" There are {listed(defaults)}."
            raise NcgtError(f"{where}: there is no field {name!r}.{hint}")
        if not isinstance(value, type(defaults[name])):
            raise NcgtError(f"{where}: {name} must be a {type(defaults[name]).__name__}.")
        if value and (allowed := (_CHOICES | choices).get(name)) and value not in allowed:
            raise NcgtError(f"{where}: {name} cannot be {value!r}. Choose from {listed(allowed)}.")
