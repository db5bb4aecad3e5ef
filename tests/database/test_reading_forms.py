"""Folders, workbooks, SQLite and PostgreSQL give one database, and no password gets out."""

import socket
import sqlite3
import traceback
import uuid
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

from ncgt_jax.config.data import DataConfig
from ncgt_jax.database import limits, sql
from ncgt_jax.database.reading import from_database, read_database
from ncgt_jax.errors import NcgtError
from ncgt_jax.urls import without_password

DECLARED = """
CREATE TABLE zone (a INTEGER, b TEXT, mail TEXT UNIQUE, PRIMARY KEY (a, b));
CREATE TABLE "odd name" (y TEXT, x INTEGER, who TEXT REFERENCES zone (mail), "at" TIMESTAMP,
    FOREIGN KEY (y, x) REFERENCES zone (b, a));
INSERT INTO zone VALUES (1, 'p', 'm1'), (1, 'q', 'm2'), (2, 'p', NULL);
INSERT INTO "odd name" VALUES ('p', 2, 'm2', '2024-01-01 10:00:00'), ('q', 1, NULL, NULL)
"""


@pytest.fixture(scope="module")
def frames():
    rng, size = np.random.default_rng(0), 120
    seconds = pd.to_timedelta(rng.integers(10**7, size=size), "s")
    customers = {
        "id": np.arange(1, 41),
        "born": pd.date_range("1960-01-01", periods=40, freq="211D").date,
        "zip": rng.choice(["01001", "02134", "90210"], 40),
        "country": rng.choice(["France", "Côte d'Ivoire", None], 40),
    }
    orders = {
        "id": [str(uuid.UUID(int=int(each) << 64)) for each in rng.integers(2**62, size=size)],
        "customer_id": rng.choice([*range(1, 44), np.nan], size),
        "time": pd.Timestamp("2024-01-01") + seconds.where(rng.random(size) > 0.05),
        "amount": np.where(rng.random(size) > 0.1, rng.random(size).round(4) * 1e3, np.nan).round(
            2
        ),
        "status_id": rng.choice([1, 2, 3, np.nan], size),
        "paid": rng.random(size) > 0.5,
        "note": [f'said "thanks", {each} times\nin all' for each in rng.integers(99, size=size)],
    }
    lines = {"order_id": rng.choice(orders["id"], 300), "quantity": rng.integers(5, size=300)}
    tables = {"customers": customers, "orders": orders, "lines": lines}
    return {name: pd.DataFrame(columns) for name, columns in tables.items()}


def shuffled(frames):
    return {name: frame.sample(frac=1, random_state=1) for name, frame in frames.items()}


def content(database):
    """Every field of every row, in an order that is the rows' own."""
    found = {}
    for name, rows in database.tables.items():
        columns = {"hash": rows.hashes, "time": rows.times}
        columns |= {} if rows.ids is None else {"id": rows.ids.to_pylist()}
        for each, link in rows.references.items():
            ids = np.array([*database.tables[link.table].ids.to_pylist(), ""])
            columns[f"{each} {link.table} {link.empty} {link.dangling}"] = ids[link.rows]
        for each, (kind, cells) in rows.columns.items():
            columns[f"{each} {kind}"] = (
                cells if isinstance(cells, np.ndarray) else cells.to_pylist()
            )
        found[name] = pd.DataFrame(columns).sort_values(["hash", "time"]).to_csv(index=False)
    return found


def assert_same(database, frames):
    expected = from_database(frames)
    assert content(database) == content(expected)
    assert database.fingerprint == expected.fingerprint
    assert expected.tables["lines"].is_dated and len(expected.tables["orders"].columns) == 4


@pytest.mark.parametrize("form", ["csv", "tsv.gz", "european", "parquet", "xlsx", "db", "url"])
def test_every_form_gives_the_same_database(frames, tmp_path, form, monkeypatch):
    monkeypatch.setattr(sql, "_BATCH", 7)
    source, mixed = tmp_path / f"shop.{form}", shuffled(frames)
    if form == "xlsx":
        with pd.ExcelWriter(source) as book:
            for name, frame in mixed.items():
                frame.to_excel(book, sheet_name=name, index=False)
    elif form in ("db", "url"):
        with closing(sqlite3.connect(source)) as connection:
            for name, frame in mixed.items():
                frame.astype({"born": str} if "born" in frame else {}).to_sql(
                    name, connection, index=False
                )
        source = f"sqlite:///{source}" if form == "url" else source
    else:
        source = tmp_path
        spelling = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M:%S"}
        options = {"european": spelling, "tsv.gz": {"sep": "\t", "na_rep": "\\N"}}.get(form, {})
        for name, frame in mixed.items():
            write = frame.to_parquet if form == "parquet" else frame.to_csv
            write(tmp_path / f"{name}.{form.replace('european', 'csv')}", index=False, **options)
    assert_same(from_database(source), frames)


def test_postgres_gives_the_same_database(frames, postgres):
    url, engine = postgres
    types = {"orders": {"id": sa.Uuid(as_uuid=False), "amount": sa.Numeric(9, 2)}}
    for name, frame in shuffled(frames).items():
        frame.to_sql(name, engine, index=False, dtype=types.get(name))
    assert_same(from_database(url), frames)


@pytest.fixture(params=["sqlite", "postgres"])
def server(request, tmp_path):
    """The URL of a database that declares its keys, and what runs statements on it."""
    if request.param == "postgres":
        url, engine = request.getfixturevalue("postgres")
    else:
        engine = sa.create_engine(url := f"sqlite:///{tmp_path}/a.db", poolclass=sa.NullPool)

    def run(script):
        with engine.begin() as connection:
            for statement in script.split(";"):
                connection.exec_driver_sql(statement)

    run("PRAGMA journal_mode=WAL" if request.param == "sqlite" else "SELECT 1")
    run(DECLARED)
    return url, run


def test_declared_keys_are_obeyed_unless_a_file_says_otherwise(server, tmp_path):
    database = from_database(server[0])
    links = database.tables["odd name"].references
    assert {name: link.rows.tolist() for name, link in links.items()} == {
        "who": [1, -1],
        "y,x": [2, 1],
    }
    assert database.schema.tables["zone"].key == ("a", "b")
    assert database.schema.tables["odd name"].time == "at"
    assert from_database(server[0], like=database).fingerprint == database.fingerprint
    (tmp_path / "s.toml").write_text('["odd name"]\n')
    other = from_database(server[0], schema=tmp_path / "s.toml")
    assert not other.tables["odd name"].references and not other.is_dated


def test_all_tables_come_from_one_snapshot_that_cannot_be_written(server, monkeypatch):
    read = sql._table

    def read_then_change(module, inspector, name):
        table = read(module, inspector, name)
        if name == "odd name":
            server[1]("INSERT INTO zone VALUES (9, 'z', NULL)")
        else:
            with (
                pytest.raises(sa.exc.DBAPIError, match=r"read.?only"),
                inspector.bind.begin_nested(),
            ):
                inspector.bind.exec_driver_sql("DELETE FROM zone")
        return table

    monkeypatch.setattr(sql, "_table", read_then_change)
    assert from_database(server[0]).tables["zone"].size == 3


def test_rows_are_counted_before_they_are_read(server, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 4)
    monkeypatch.delattr(sql, "_table")
    with pytest.raises(NcgtError, match="more than the 4 rows"):
        from_database(server[0])


def test_the_types_of_postgres(postgres):
    url, engine = postgres
    with engine.begin() as connection:
        connection.exec_driver_sql(
            "CREATE TYPE mood AS ENUM ('good', 'bad'); CREATE TABLE events (id serial PRIMARY KEY, "
            "at timestamptz, m mood, j jsonb, wait interval, clock time, tags text[], raw bytea);"
            "INSERT INTO events VALUES (1, '1970-01-02 01:00+01', 'good', '[1]', '12 hours', "
            "'06:00', '{a,b}', 'x'), (2, NULL, 'good', '{}', NULL, NULL, NULL, NULL)"
        )
    database = from_database(url)
    rows = database.tables["events"]
    assert database.has_zone and rows.times[0] == 86_400_000_000
    assert [rows.columns[name].cells[0] for name in ("wait", "clock")] == [0.5, 0.25]
    assert [rows.columns[name].cells[0].as_py() for name in ("m", "tags")] == ["good", "a\nb"]


def test_what_in_a_folder_is_a_table(frames, tmp_path):
    for name in "tasks", "orders", "empty":
        (tmp_path / name).mkdir()
    frames["customers"].to_csv(tmp_path / "customers.csv", index=False)
    frames["orders"][:50].to_parquet(tmp_path / "orders/part-0.parquet", index=False)
    frames["orders"][50:].to_parquet(tmp_path / "orders/part-1.parquet", index=False)
    for name in "tasks/churn.parquet", "asked.parquet", ".hidden.parquet":
        frames["lines"].to_parquet(tmp_path / name)
    for name in "README.md", "notes.json":
        (tmp_path / name).write_text("words")
    (tmp_path / "refunds.csv").write_text("order_id,time\n")
    database = read_database(tmp_path, DataConfig(examples=tmp_path / "asked.parquet"))
    assert [rows.size for rows in database.tables.values()] == [40, 120, 0]
    assert "'notes.json'" in database.notes[0]
    frames["orders"].to_csv(tmp_path / "orders.csv")
    with pytest.raises(NcgtError, match="both hold a table 'orders'"):
        from_database(tmp_path)


def test_what_is_no_database(tmp_path):
    for source, message in (
        (tmp_path / "none.db", "There is no database"),
        (f"sqlite:///{tmp_path}/none.db", "There is no file"),
        (tmp_path, "has no tables"),
        (pd.DataFrame({"a": [1]}), "dict from names"),
        ({"a": 5}, "'a'"),
    ):
        with pytest.raises(NcgtError, match=message):
            from_database(source)
    assert not list(tmp_path.iterdir())
    (tmp_path / "bad.db").write_text("words " * 99)
    with pytest.raises(NcgtError, match="file is not a database"):
        from_database(tmp_path / "bad.db")


def refusal(url):
    with pytest.raises(NcgtError) as caught:
        from_database(url)
    return "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:s3cret@{}/shop",
        "postgres://me:s3cret%40x@{}/shop",
        "postgresql://me:a/b:c s3cret@{}/shop",
        "postgresql://me:a@s3cret@{}/shop",
        "postgresql://me@{}/shop?password=s3cret&sslmode=disable",
        "postgresql://me:s3cret@{}x/shop",
        "postgresql:/me:s3cret@{}/shop",
        "postgresql+nothing://me:s3cret@{}/shop",
        "mysql://me:s3cret@{}/shop",
    ],
)
def test_no_password_is_shown(url):
    with socket.socket() as closed:  # It holds a port on which nothing listens.
        closed.bind(("127.0.0.1", 0))
        url = url.format(f"127.0.0.1:{closed.getsockname()[1]}")
        assert "s3cret" not in refusal(url) + without_password(url)


def test_a_wrong_password_is_not_shown(postgres_url):
    secret = uuid.uuid4().hex
    shown = refusal(sa.make_url(postgres_url).set(password=secret).render_as_string(False))
    assert "authentication failed" in shown and secret not in shown


def test_text_without_a_password_is_unchanged():
    for text in "shop/a@b", r"C:\a@b", "postgresql://me@host:5432/shop", "sqlite:///a:b@c.db":
        assert without_password(text) == text
