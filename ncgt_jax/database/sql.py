"""SQLite and PostgreSQL, through SQLAlchemy: read-only, and all tables from one snapshot."""

import contextlib
import os
import sqlite3
import warnings
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from ncgt_jax.database import limits
from ncgt_jax.database.schema import TableSpec
from ncgt_jax.errors import NcgtError
from ncgt_jax.tables.files import existing_file
from ncgt_jax.tables.forms.frames import of_frame
from ncgt_jax.tables.limits import require_room
from ncgt_jax.tables.table import TEXT, Table, as_text, joined
from ncgt_jax.urls import is_url, without_password

_ENDINGS = ".sqlite", ".sqlite3", ".db", ".db3"
_BATCH = 50_000  # Rows held as Python objects at a time.
_CONNECT_SECONDS = 10


def is_sqlite_file(source: Any) -> bool:
    if not isinstance(source, str | os.PathLike):
        return False
    path = Path(source).expanduser()
    return path.suffix.lower() in _ENDINGS and os.path.isfile(path)  # noqa: PTH113


def read_tables(
    source: Any, named: Collection[str], only_named: bool, notes: list[str]
) -> tuple[dict[str, Table], dict[str, TableSpec]]:
    """The tables, and the keys and references that they declare. Views are read if `named`."""
    shown = without_password(str(source))
    try:
        import sqlalchemy as sa
    except ImportError:
        raise NcgtError(f"Reading {shown} needs SQLAlchemy: pip install '.[sql]'.") from None
    secrets: list[str] = []
    try:
        with _snapshot(sa, source, secrets) as connection, warnings.catch_warnings():
            warnings.simplefilter("ignore", sa.exc.SAWarning)  # Of types that are read as text.
            inspector = sa.inspect(connection)
            there = {*inspector.get_table_names(), *set(inspector.get_view_names()) & set(named)}
            names = limits.chosen(there, named, only_named, notes)
            _require_room(sa, inspector, names.values())
            tables = {name: _table(sa, inspector, own) for name, own in names.items()}
            return tables, {name: _declared(inspector, own, names) for name, own in names.items()}
    except (NcgtError, MemoryError):
        raise
    except Exception as error:  # Drivers raise errors of every type, and may quote the URL.
        cause = str(getattr(error, "orig", None) or error).strip() or type(error).__name__
        for secret in filter(None, secrets):
            cause = cause.replace(secret, "***")
        cause = without_password(cause.splitlines()[0].rstrip("."))
    # Raised here, it keeps no link to the driver's error.
    hint = " The drivers come with pip install '.[sql]'." * cause.startswith("No module")
    raise NcgtError(f"{shown} cannot be read as a database: {cause}.{hint}")


@contextlib.contextmanager
def _snapshot(sa: Any, source: Any, secrets: list[str]) -> Iterator[Any]:
    url = _url(sa, source, secrets)
    if url.get_backend_name() == "sqlite":
        path = existing_file((url.database or ":memory:").removeprefix("file:")).resolve()
        uri, opening = f"{path.as_uri()}?mode=ro", ["BEGIN"]
        options: dict[str, Any] = {"creator": lambda: sqlite3.connect(uri, uri=True)}
        url = "sqlite://"
    else:
        opening = ["SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"]
        opening += ["SET LOCAL TIME ZONE 'UTC'"]
        timeout = url.query.get("connect_timeout", _CONNECT_SECONDS)
        options = {"connect_args": {"connect_timeout": timeout}}
    with sa.create_engine(url, poolclass=sa.NullPool, **options).connect() as connection:
        for statement in opening:
            connection.exec_driver_sql(statement)
        yield connection


def _url(sa: Any, source: Any, secrets: list[str]) -> Any:
    if not is_url(source):
        return sa.URL.create("sqlite", database=os.fspath(source))
    url, shown = None, without_password(source)
    with contextlib.suppress(ValueError, sa.exc.ArgumentError):  # Their words quote its parts.
        url = sa.make_url(source.strip())
    # After a stray @, part of the password would be sent out as the name of a host.
    if url is None or (url.password and source.count("@") > 1) or "@" in (url.host or ""):
        raise NcgtError(
            f"{shown} is no URL such as postgresql://user:password@host:5432/name. Write any "
            "other @ in it as %40."
        )
    secrets += [url.password, *url.normalized_query.get("password", ())]
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() not in ("sqlite", "postgresql"):
        raise NcgtError(
            f"{shown}: only SQLite and PostgreSQL are read. Pass the tables as data frames."
        )
    return url


def _require_room(sa: Any, inspector: Any, names: Collection[str]) -> None:
    rows = cells = 0
    for name in names:
        some = sa.select(sa.literal_column("1")).select_from(sa.table(name))
        some = some.limit(limits.MAX_ROWS - rows + 1).subquery()
        count = inspector.bind.scalar(sa.select(sa.func.count()).select_from(some))
        limits.require_rows(rows := rows + count)
        require_room(
            "The database", cells := cells + count * len(inspector.get_columns(name)), "cells"
        )


def _table(sa: Any, inspector: Any, name: str) -> Table:
    """Columns are selected without their types, since SQLite's cells need not fit them."""
    types = {each["name"]: each["type"] for each in inspector.get_columns(name)}
    is_sqlite = inspector.dialect.name == "sqlite"
    selected = (
        sa.column(each) if is_sqlite or _is_usual(sa, kind) else sa.cast(sa.column(each), sa.Text)
        for each, kind in types.items()
    )
    query = sa.select(*selected).select_from(sa.table(name))
    title, parts = f"Table {name!r}", []
    with inspector.bind.execute(query.execution_options(yield_per=_BATCH)) as result:
        for rows in result.partitions():
            cells = dict(zip(types, map(list, zip(*rows, strict=True)), strict=True))
            parts.append(of_frame(title, cells))
    parts = parts or [of_frame(title, {each: [] for each in types})]
    return Table(title, {n: _united([part.columns[n] for part in parts]) for n in parts[0].columns})


def _is_usual(sa: Any, kind: Any) -> bool:
    """Others, such as UUID and JSON, are read as their text."""
    plain = sa.Integer, sa.Numeric, sa.Float, sa.String, sa.Boolean, sa.ARRAY, sa.LargeBinary
    times = sa.Date, sa.DateTime, sa.Time, sa.dialects.postgresql.INTERVAL
    return isinstance(kind, plain + times)


def _united(parts: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    """A batch may hold only gaps, or only whole numbers, and in SQLite also words among numbers."""
    try:
        tables = [pa.table({"cells": part}) for part in parts]
        cells = pa.concat_tables(tables, promote_options="permissive")["cells"]
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        return joined(*map(as_text, parts))
    return cells.cast(TEXT) if pa.types.is_null(cells.type) else cells


def _declared(inspector: Any, name: str, names: Mapping[str, str]) -> TableSpec:
    titles = {own.casefold(): title for title, own in names.items()}
    references, matches = {}, {}
    for link in inspector.get_foreign_keys(name):
        parent = titles.get(link["referred_table"].casefold())
        if parent and link["referred_schema"] in (None, inspector.default_schema_name):
            references[columns := ",".join(link["constrained_columns"])] = parent
            matches[columns] = ",".join(link["referred_columns"])
    key = tuple(inspector.get_pk_constraint(name)["constrained_columns"])
    return TableSpec(key, references=references, matches=matches, is_settled=False)
