"""From a folder, a workbook, a dictionary or a SQL database to its tables."""

import os
import re
import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import pyarrow.parquet

from ncgt_jax.config.data import DataConfig
from ncgt_jax.database import sql
from ncgt_jax.database.limits import chosen, require_rows
from ncgt_jax.database.schema import SCHEMA_FILE, TableSpec
from ncgt_jax.errors import NcgtError, did_you_mean
from ncgt_jax.schema.numbers import with_marks
from ncgt_jax.tables.files import COMPRESSED, SAVE_AGAIN, ending, reading, require_extra
from ncgt_jax.tables.forms.arrow import is_parquet
from ncgt_jax.tables.header import with_header
from ncgt_jax.tables.read import READERS, open_table
from ncgt_jax.tables.table import Table
from ncgt_jax.urls import is_url, without_password
from ncgt_jax.wording import examples

_WORKBOOKS = ".xlsx", ".xlsm"
_TABLES = {".csv", ".tsv", ".tab", ".psv", *READERS} - {".graphml"}
_NO_DATA = re.compile(r"(?i)[._~]|readme|licen[cs]e|.*\.(md|toml)$")
_PART = r"(?i)(part|data|chunk|shard|batch|{})?[-_.]?[\da-f]*\d|[^=]+="

Place = tuple[Any, str]  # What holds a table, and the name of its sheet if that is a workbook.


def schema_file(source: Any) -> Path | None:
    """The one that lies in a database's folder."""
    if not isinstance(source, str | os.PathLike) or is_url(source):
        return None
    path = Path(source).expanduser() / SCHEMA_FILE
    return path if os.path.isfile(path) else None  # noqa: PTH113 (a name may be too long)


def open_tables(
    source: Any, config: DataConfig, named: Collection[str], only_named: bool, notes: list[str]
) -> tuple[dict[str, Table], dict[str, TableSpec]]:
    """The tables in order of name, and what a SQL database declares about them.

    Those that a schema has `named` must be there.
    """
    if is_url(source) or sql.is_sqlite_file(source):
        tables, declared = sql.read_tables(source, named, only_named, notes)
    else:
        places = _places(source, config, named, notes)
        places = {n: places[own] for n, own in chosen(places, named, only_named, notes).items()}
        require_rows(sum(_stated_rows(place) for place, _ in places.values()))
        tables, declared = {}, {}
        for name, place in places.items():
            tables[name] = _opened(name, place, config)
            require_rows(sum(map(len, tables.values())))
    notes.extend(note for table in tables.values() for note in table.notes)
    return {n: with_marks(table, config.decimal_mark) for n, table in tables.items()}, declared


def _places(
    source: Any, config: DataConfig, named: Collection[str], notes: list[str]
) -> dict[str, Place]:
    if isinstance(source, Mapping) and all(isinstance(name, str) for name in source):
        return {name: (each, "") for name, each in source.items()}
    forms = "a folder of tables, a workbook, a SQLite file, a SQLAlchemy URL"
    if not isinstance(source, str | os.PathLike) or not os.fspath(source):
        raise NcgtError(f"A database is {forms}, or a dict from names to data frames.")
    shown = without_password(os.fspath(source))
    if not os.path.exists(path := Path(source).expanduser()):  # noqa: PTH110 (as above)
        siblings = (each.name for each in path.parent.glob("*")) if shown == str(source) else ()
        raise NcgtError(f"There is no database {shown}.{did_you_mean(path.name, siblings)}")
    if path.is_dir():
        return _in_folder(path, config, named, notes)
    if ending(path) in _WORKBOOKS:
        return {sheet: (path, sheet) for sheet in _sheets(path)}
    raise NcgtError(f"{shown} is no database. Give {forms}.")


def _in_folder(
    folder: Path, config: DataConfig, named: Collection[str], notes: list[str]
) -> dict[str, Place]:
    others = [
        Path(each).expanduser().resolve() for each in (config.examples, config.schema) if each
    ]
    places: dict[str, Place] = {}
    skipped = []
    for path in sorted(folder.iterdir()):
        name = (path.with_suffix("") if path.suffix in COMPRESSED else path).stem
        if name not in named and (_NO_DATA.match(path.name) or path.resolve() in others):
            continue
        if not _is_table(path, name in named):
            skipped += [path.name] * path.is_file()
            continue
        sheets = _sheets(path) if ending(path) in _WORKBOOKS else []
        for title, sheet in [(each, each) for each in sheets] if sheets[1:] else [(name, "")]:
            if title in places:
                raise NcgtError(
                    f"{places[title][0]} and {path} both hold a table {title!r}. Keep one."
                )
            places[title] = path, sheet
    if skipped:
        notes.append(f"Skipped {examples(skipped, 10)} in {folder}: they are not read as tables.")
    return places


def _is_table(path: Path, is_named: bool) -> bool:
    """A folder is one if its files are named as parts are, and not if they are other tables."""
    if not path.is_dir():
        return ending(path) in _TABLES or is_parquet(path) or (is_named and ending(path) == ".txt")
    names = [each.name for each in path.iterdir() if not _NO_DATA.match(each.name)]
    are_parts = all(re.match(_PART.format(re.escape(path.name)), name) for name in names)
    return (are_parts or is_named or path.suffix == ".parquet") and is_parquet(path)


def _sheets(path: Path) -> list[str]:
    """Those that are shown and hold something."""
    openpyxl = require_extra("openpyxl", path)
    with (
        reading(path, "a workbook", SAVE_AGAIN),
        path.open("rb") as file,
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")  # They are about styles, which are not read.
        sheets = openpyxl.load_workbook(file, True, data_only=True).worksheets
        for sheet in sheets:
            sheet.reset_dimensions()
        shown = (sheet for sheet in sheets if sheet.sheet_state == "visible")
        return [sheet.title.strip() for sheet in shown if any(map(any, sheet.values))]


def _stated_rows(place: Any) -> int:
    """What Parquet tells without being read."""
    if not isinstance(place, str | os.PathLike):
        return 0
    path = Path(place).expanduser()
    with reading(path, "Parquet", SAVE_AGAIN):
        files = (each for each in (path, *path.rglob("*")) if each.is_file() and is_parquet(each))
        return sum(pyarrow.parquet.read_metadata(each).num_rows for each in files)


def _opened(name: str, place: Place, config: DataConfig) -> Table:
    source, sheet = place
    table = open_table(source, sheet.casefold() or repr(name), config.encoding)
    return table if table.has_header else with_header(table)
