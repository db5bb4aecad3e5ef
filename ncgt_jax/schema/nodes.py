"""A node table's schema: what the settings and a schema file state, and the rest inferred."""

from collections.abc import Iterator
from typing import Any

from ncgt_jax.config.data import DataConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.schema.features import infer_feature
from ncgt_jax.schema.numbers import later_marks, respelt, with_marks
from ncgt_jax.schema.record import FEATURE, KEY, LEFT_OUT, SPLIT, TARGET, Column, TableSchema
from ncgt_jax.schema.splits import split_columns
from ncgt_jax.schema.targets import infer_target
from ncgt_jax.tables.header import with_header
from ncgt_jax.tables.names import name_key
from ncgt_jax.tables.read import open_table, read_table
from ncgt_jax.tables.table import Table, text_column
from ncgt_jax.wording import examples

_REPLACED = Column(LEFT_OUT, why="a key, label or split that another replaces")


def open_nodes(source: Any, config: DataConfig, stated: TableSchema, role: str = "node") -> Table:
    """A single row cannot show whether it has a header, so a schema that knows says so."""
    table = open_table(source, role, config.encoding)
    if not table.has_header and stated.columns and not stated.has_header:
        blank = text_column([""] * len(table))  # Empty cells at the end of each row were cut off.
        table = table.changed(columns=dict.fromkeys(stated.columns, blank) | table.columns)
    elif not table.has_header and stated.columns.keys() & set(table.row(0)):
        table = read_table(with_header(table), role)
    else:
        table = read_table(table, role)
    return with_marks(table, config.decimal_mark)


def infer_nodes(
    table: Table, key: str, config: DataConfig, stated: TableSchema, notes: list[str]
) -> TableSchema:
    """Settings win over the schema file, and that over what the values suggest."""
    columns = {table.require(name, "data.schema"): each for name, each in stated.columns.items()}
    if not config.id_column and columns.get(key, Column()).role not in ("", KEY):
        raise NcgtError(f"{table.name}: the ids are in {key!r}. Give another column the role key.")
    settled = _from_settings(table, key, config)
    replaced = {each["role"] for each in settled.values()} - {FEATURE, LEFT_OUT}
    columns = {name: _REPLACED if c.role in replaced else c for name, c in columns.items()} | {
        name: columns.get(name, Column())._replace(**fields) for name, fields in settled.items()
    }
    if not config.link_kind:  # To links, a label is one more column.
        columns |= _usual_target(table, config, columns)
        columns |= _usual_split(table, columns)
    targets = TableSchema(columns).named(TARGET)
    if len(targets) > 1 and any(columns[name].type != "flag" for name in targets):
        raise NcgtError(
            f"{table.name}: only flags can be several targets, not {examples(targets)}."
        )
    for name in targets:
        columns[name] = _target(table, name, columns[name], config, notes)
    for setting in ("label_separator", "unlabelled") if not targets else ():
        if getattr(config, setting):
            raise NcgtError(f"data.{setting} has no labels to act on: set data.label_column.")
    for name in sorted(table.columns, key=lambda name: (name_key(name), name)):
        if (column := columns.get(name, Column())).role in ("", FEATURE):
            if column.type != "text":  # Texts are joined as given, and the rest go by name.
                columns.pop(name, None)
            columns[name] = infer_feature(table, name, column, config.date_order)
            if column.role and (why := columns[name].why):
                raise NcgtError(f"{table.name}: column {name!r} cannot be a feature: {why}.")
    return TableSchema(columns, table.has_header)


def later_nodes(
    table: Table, key: str, config: DataConfig, stored: TableSchema, notes: list[str]
) -> tuple[Table, TableSchema]:
    """A later table's columns under training's names, and the part of the schema that they have."""
    cells, columns = {key: table.columns[key]}, {key: Column(KEY)}
    for name in (stored := respelt(stored, config)).named(FEATURE):
        own = table.require(name, "a feature of training's")
        cells[name], columns[name] = table.columns[own], stored.columns[name]
        if columns[name].type == "number" and not columns[name].marks:
            columns[name] = columns[name]._replace(marks=later_marks(table, own))
    for role, setting in (TARGET, "label_column"), (SPLIT, "split_column"):
        names, given = stored.named(role), getattr(config, setting)
        if given and len(names) < 2:
            found = [table.require(given, f"data.{setting}")]
        else:
            found = [table.find(name) for name in names or [setting.removesuffix("_column")]]
        for name, own in zip(names or found, found, strict=True) if all(found) else ():
            if name not in cells:
                cells[name], column = table.columns[own], stored.columns.get(name, Column(role))
                is_new = role == TARGET and (not names or config.unlabelled)
                columns[name] = _target(table, own, column, config, notes) if is_new else column
    return table.changed(columns=cells), TableSchema(columns, table.has_header)


def _target(
    table: Table, name: str, column: Column, config: DataConfig, notes: list[str]
) -> Column:
    unlabelled = tuple(dict.fromkeys(column.unlabelled + config.unlabelled))
    column = column._replace(unlabelled=unlabelled, classes=config.classes or column.classes)
    if config.label_separator:
        column = column._replace(type="categories", separator=config.label_separator)
    return infer_target(table, name, column._replace(why=""), notes)


def _from_settings(table: Table, key: str, config: DataConfig) -> dict[str, dict[str, Any]]:
    """The fields that they give each column."""
    claims: list[tuple[str, Any, dict[str, Any]]] = [
        ("id_column", [key], {"role": KEY}),
        ("label_column", [config.label_column], {"role": TARGET}),
        ("label_columns", _label_columns(table, config), {"role": TARGET, "type": "flag"}),
        ("split_column", [config.split_column], {"role": SPLIT}),
        ("text_columns", config.text_columns, {"role": FEATURE, "type": "text"}),
        ("exclude_columns", config.exclude_columns, {"role": LEFT_OUT, "why": "excluded"}),
        ("include_columns", config.include_columns, {"role": FEATURE, "included": True}),
    ]
    settled: dict[str, dict[str, Any]] = {}
    for setting, names, fields in claims:
        for given in filter(None, names):
            name = table.require(given, f"data.{setting}")
            if (role := settled.setdefault(name, fields)["role"]) != fields["role"]:
                raise NcgtError(
                    f"{table.name}: column {name!r} cannot be in data.{setting}, as it has the "
                    f"role {role}. By default the first column is the key: see data.id_column."
                )
            settled[name] = settled[name] | fields
    for given in config.categorical_columns:
        name = table.require(given, "data.categorical_columns")
        is_label = name == table.find("label") and not config.label_column
        role = settled.get(name, {}).get("role", TARGET if is_label else FEATURE)
        settled[name] = settled.get(name, {}) | {"role": role, "type": "category", "exact": True}
    return settled


def _label_columns(table: Table, config: DataConfig) -> Iterator[str]:
    """A name that ends in * stands for all that begin so, in order of name."""
    for given in config.label_columns:
        begun = [name for name in table.columns if name_key(name).startswith(name_key(given[:-1]))]
        is_pattern = given.endswith("*") and begun and not table.find(given)
        yield from sorted(begun, key=lambda n: (len(n), name_key(n))) if is_pattern else [given]


def _usual_target(table: Table, config: DataConfig, known: dict[str, Column]) -> dict[str, Column]:
    """The column called label, or the second of two without a header."""
    free = [name for name in table.columns if name not in known]
    is_label_file = not table.has_header and len(table.columns) == 2
    if (name := "".join(free) if is_label_file else table.find("label")) not in free:
        return {}
    if not TableSchema(known).named(TARGET):
        return {name: Column(TARGET)}
    return {name: _REPLACED} if config.label_columns else {}


def _usual_split(table: Table, known: dict[str, Column]) -> dict[str, Column]:
    """Any split but the one that is used is left out, as it could give away the target."""
    free = [name for name in table.columns if name not in known]
    found = split_columns(table, free)
    columns = {name: _REPLACED for each in found for name in each}
    if TableSchema(known).named(SPLIT):
        return columns
    if (name := table.find("split")) in free:
        return columns | {name: Column(SPLIT)}
    if len(found) > 1:
        raise NcgtError(
            f"{table.name} has several splits, in {examples(columns, 10)}. Set data.split_column."
        )
    return found[0] if found else {}
