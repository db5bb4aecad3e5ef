"""The rules for reading tables, keys, references and times."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from ncgt_jax.config.data import DataConfig
from ncgt_jax.database import limits
from ncgt_jax.database.reading import from_database, read_database
from ncgt_jax.database.record import ALWAYS, NEVER, NO_ROW
from ncgt_jax.database.schema import DatabaseSchema, read_schema, write_schema
from ncgt_jax.database.storage import open_database, write_database
from ncgt_jax.database.times import (
    parse_duration,
    parse_time,
    read_time_column,
    shown_time,
    time_column_of,
)
from ncgt_jax.errors import NcgtError
from ncgt_jax.tables.read import read_table

DAY = 86_400_000_000
USERS = {"id": [1, 2, 3]}


def ticks(*texts):
    return [pd.Timestamp(text).value // 1000 for text in texts]


def stated(tables, **schema):
    return read_database(tables, DataConfig(), stated=DatabaseSchema.from_json(schema, "schema"))


def visits(**columns):
    return {"users": USERS, "visits": {"user_id": [1, 2, 3], **columns}}


def test_flights_are_as_pandas_joins_them(shared):
    folder = shared / "data/databases/flights"
    database, flights = from_database(folder), pd.read_parquet(folder / "flights.parquet")
    planes, rows = pd.read_parquet(folder / "planes.parquet"), database.tables["flights"]
    link = rows.references["tailnum"]
    assert (link.rows == pd.Index(planes.tailnum).get_indexer(flights.tailnum)).all()
    assert (rows.times == flights.time.astype("datetime64[us]").astype("int64")).all()
    assert (rows.columns["distance"].cells == flights.distance).all()
    assert "  'tailnum' -> planes: 841 empty, 12,562 dangling" in database.lines()
    assert shown_time(database.last_time) == "2013-04-01 20:27:00"


def test_zones_are_compared_in_utc_and_refused_beside_none():
    tables = visits(time=["2024-01-01T01:00+01:00", "2024-01-01T00:00Z", "2023-12-31 19:00-05:00"])
    database = from_database(tables)
    assert database.has_zone
    assert database.tables["visits"].times.tolist() == ticks("2024-01-01") * 3
    tables["users"] = USERS | {"joined": ["2020-01-01"] * 3}
    with pytest.raises(NcgtError, match=r"visits\.time have a time zone.*users\.joined have none"):
        from_database(tables)
    assert stated(tables, users={"columns": {"joined": {"zone": "UTC"}}}).has_zone
    with pytest.raises(NcgtError, match=r"no time zone.*rows '2'"):
        from_database(visits(time=["2024-01-01T00:00Z", "2024-01-01T00:00", None]))


@pytest.mark.parametrize("spell", [int, str])
@pytest.mark.parametrize(("unit", "scale"), [("s", 1), ("ms", 10**3), ("us", 10**6), ("ns", 10**9)])
def test_unix_times(unit, scale, spell):
    numbers = [1_700_000_000 * scale + scale - 1, 1_600_000_000 * scale, None]
    database = from_database(visits(created_at=[each and spell(each) for each in numbers]))
    expected = [each * 10**6 // scale for each in numbers[:2]]
    assert database.tables["visits"].times.tolist() == [*expected, NEVER]
    assert database.schema.tables["visits"].columns["created_at"].type == f"unix_{unit}"


def test_other_numbers_as_times():
    days = from_database(visits(date=[20240131, 20240201, 20240301])).tables["visits"].times
    assert days.tolist() == ticks("2024-01-31", "2024-02-01", "2024-03-01")
    days = from_database(visits(created_at=[45292, 45292.5, 45293])).tables["visits"].times
    assert days.tolist() == ticks("2024-01-01", "2024-01-01 12:00", "2024-01-02")
    for cells in [1, 2, 3], ["1x2024"] * 3:
        with pytest.raises(NcgtError, match="visits: 'time'"):
            from_database(visits(time=cells))
    assert not from_database(visits(lap_time=[91.5, 92.0, 90.1])).is_dated
    with pytest.raises(NcgtError, match="different units"):
        from_database(visits(time=[1_700_000_000, 1_700_000_000_000, 1_700_000_000_001]))


def test_a_row_without_a_time_is_counted_and_never_past():
    database = from_database(visits(time=["2024-01-02", "", "2024-01-01"]))
    assert database.tables["visits"].times[1] == NEVER
    assert database.tables["users"].times.tolist() == [ALWAYS] * 3
    assert [database.last_time] == ticks("2024-01-02")
    assert any("1 row without a time" in line for line in database.lines())
    with pytest.raises(NcgtError, match=r"'visits'.*'time'.*'soon' in rows '2'"):
        from_database(visits(time=["2024-01-02", "soon", "2024-01-01"]))


def test_a_row_is_known_once_it_has_happened_and_is_recorded():
    tables = visits(time=["2024-01-05"] * 3, seen=["2024-01-09", "2024-01-01", None])
    rows = stated(tables, visits={"time": "time", "known_at": "seen"}).tables["visits"]
    assert rows.times.tolist() == [*ticks("2024-01-09", "2024-01-05"), NEVER]
    assert not rows.columns


def test_references_match_across_spellings_and_count_what_is_missing():
    cells = ["1", "2.0", " 3 ", "1e+00", "", None, "NA", "\\N", "9", "01"]
    tables = {"users": USERS, "visits": {"user_id": cells}}
    database = stated(tables, visits={"references": {"user_id": "users"}})
    link = database.tables["visits"].references["user_id"]
    assert link.rows.tolist() == [0, 1, 2, 0] + [NO_ROW] * 6
    assert (link.empty, link.dangling) == (4, 2)
    assert database.rows_of("users", pa.chunked_array([cells])).tolist() == link.rows.tolist()


def test_leading_zeros_are_kept():
    database = from_database({"shops": {"id": ["007", "7", "07"]}, "zips": {"id": ["010", "011"]}})
    assert database.tables["shops"].ids.to_pylist() == ["007", "7", "07"]
    assert database.rows_of("shops", pa.chunked_array([["7", "007"]])).tolist() == [1, 0]
    assert database.rows_of("zips", pa.chunked_array([["11"]])).tolist() == [1]


def test_rows_match_on_both_columns_of_a_key():
    days = {"shop": [1, 1, 2], "day": pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-01"])}
    sales = {"a": [2.0, 1.0, 2.0, None], "b": ["2024-01-01", "2024-01-02", "2024-01-02", None]}
    schema = {"days": {"key": ["shop", "day"]}, "sales": {"references": {"a,b": "days"}}}
    database = stated({"days": days, "sales": sales}, **schema)
    link = database.tables["sales"].references["a,b"]
    assert (link.rows.tolist(), link.empty, link.dangling) == ([2, 1, NO_ROW, NO_ROW], 1, 1)
    assert database.rows_of("days", pa.chunked_array([["2.0\t2024-01-01"]])).tolist() == [2]


def test_duplicate_keys_are_refused_or_dropped():
    tables = {"users": {"id": [1, 2, 3, 4, 5, 3], "age": [9, 8, 7, 6, 5, 4]}}
    with pytest.raises(NcgtError, match=r"'users'.*repeating a key \('3'\) in 'id'"):
        from_database(tables)
    rows = from_database(tables, drop="duplicate_nodes").tables["users"]
    assert rows.columns["age"].cells.tolist() == [9, 8, 7, 6, 5]


def test_one_number_in_two_tables_is_two_rows():
    likes = {"user_id": [1, 1, 3], "film_id": [1, 3, 1]}
    rows = from_database({"users": USERS, "films": {"id": [3, 1]}, "likes": likes}).tables["likes"]
    found = {name: (link.table, link.rows.tolist()) for name, link in rows.references.items()}
    assert found == {"film_id": ("films", [1, 0, 1]), "user_id": ("users", [0, 0, 2])}
    assert rows.ids is None and not rows.columns


def test_types_of_columns():
    columns = {
        "note": ["came back for more", "did not like it", "will come again soon"],
        "country": ["United Kingdom", None, "United Kingdom"],
        "paid": ["True", "false", ""],
        "same": [5, 5, 5],
        "tags": [["a", "b"], [], ["b"]],
        "place": [[1.0, 2.0], None, [3.0, 4.0]],
        "born": ["1970-01-03", None, "1969-12-31"],
        "part": ["train", "val", "test"],
        "nothing": [None] * 3,
    }
    database = from_database(visits(**columns))
    found = database.tables["visits"].columns
    types = dict.fromkeys(("paid", "same"), "number") | dict.fromkeys(
        ("country", "part"), "category"
    )
    types |= {"note": "text", "tags": "categories", "place": "vector", "born": "date"}
    assert {name: values.type for name, values in found.items()} == types
    assert database.schema.tables["visits"].split == "part"
    assert found["tags"].cells.to_pylist() == ["a\nb", None, "b"]
    np.testing.assert_array_equal(found["paid"].cells, [1, 0, np.nan])
    np.testing.assert_array_equal(found["born"].cells, [2, np.nan, -1])
    np.testing.assert_array_equal(found["place"].cells, [[1, 2], [np.nan] * 2, [3, 4]])


def test_settings_name_columns_with_or_without_their_table():
    tables = visits(size=[1, 2, 2], kind=[1, 2, 2]) | {"users": USERS | {"size": [4, 4, 5]}}
    database = from_database(tables, exclude_columns="size", categorical_columns="visits.kind")
    assert not database.tables["users"].columns
    assert [each.type for each in database.tables["visits"].columns.values()] == ["category"]
    assert "size" in from_database(tables, exclude_columns="users.size").tables["visits"].columns
    with pytest.raises(NcgtError, match=r"'users\.kind' \(data.text_columns\)"):
        from_database(tables, text_columns="users.kind")
    with pytest.raises(NcgtError, match="no setting 'label_column'"):
        from_database(tables, label_column="size")


def test_times_are_inherited_from_the_latest_parent():
    tables = {
        "orders": {"id": [1, 2], "time": ["2024-01-01", "2024-01-09"]},
        "items": {"id": [1], "time": ["2024-01-05"]},
        "lines": {
            "id": [1, 2, 3, 4],
            "o": [1, 2, 7, None],
            "i": [1, 1, 1, None],
            "n": [2, 1, 1, 1],
        },
        "notes": {"l": [1, 2, 3, 4, None]},
        "boxes": {"id": [1], "l": [2]},
    }
    lines = {"key": "id", "references": {"o": "orders", "i": "items", "n": "lines", "id": "boxes"}}
    child = {"references": {"l": "lines"}}
    database = stated(tables, lines=lines, notes=child, boxes=child | {"key": "id"})
    expected = [*ticks("2024-01-05", "2024-01-09"), NEVER, ALWAYS]
    assert database.tables["lines"].times.tolist() == expected
    assert database.tables["notes"].times.tolist() == [*expected, NEVER]
    assert database.tables["boxes"].times.tolist() == ticks("2024-01-09")
    assert all(rows.is_dated for rows in database.tables.values())


def test_a_later_database_is_read_by_the_stored_schema():
    tables = visits(time=["13/01/2024"] * 3, size=["1,5", "2", "3"], part=["train", "val", "test"])
    first = from_database(tables)
    later = {"USER_ID": [3], "time": ["01/02/2024"], "size": ["1.500"], "new": [1]}
    database = from_database({"users": USERS, "Visits": later, "more": USERS}, like=first)
    rows = database.tables["visits"]
    assert (rows.times.tolist(), rows.columns["size"].cells[0]) == (ticks("2024-02-01"), 1500)
    assert "'more'" in database.notes[0] and "'new'" in database.notes[1]
    for faulty, message in (
        ({"users": USERS}, "no table 'visits'"),
        (visits(time=[None] * 3), "no column 'size'"),
        (tables | {"visits": later | {"size": ["big"]}}, "'size'.*'big'"),
        (tables | {"visits": later | {"time": ["2024-01-01T00:00Z"]}}, "a time zone"),
    ):
        with pytest.raises(NcgtError, match=message):
            from_database(faulty, like=first)


def test_a_hash_depends_on_its_own_row_alone():
    tables = visits(size=[1.5, -0.0, 3], kind=["a", "b", "a"], time=["2024-01-01"] * 3)
    first = from_database(tables)
    alone = {"user_id": ["2.0"], "size": [0], "kind": ["b"], "time": ["2024-01-01"]}
    later = from_database({"users": {"id": [7]}, "visits": alone}, like=first)
    assert len(set(first.tables["visits"].hashes)) == 3
    assert later.tables["visits"].hashes[0] == first.tables["visits"].hashes[1]
    for name, cells in {"size": [1.5, 3, 0], "time": ["2024-01-02"] * 3}.items():
        changed = tables | {"visits": tables["visits"] | {name: cells}}
        assert from_database(changed).fingerprint != first.fingerprint


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[users\n", "as TOML"),
        ('key = "id"', "must be a table"),
        ('[user]\nkey = "id"', "no table 'user'.*'users'"),
        ('[users]\nkeys = "id"', "no field 'keys'"),
        ('[users]\nkey = "name"', "no column 'name'"),
        ("[users]\nkey = [1]", "in quotes"),
        ('[visits]\nreferences = { user_id = "user" }', "'user', which is no table"),
        ('[users]\n[visits]\nreferences = { user_id = "users" }', "has no key"),
        ('[visits]\nreferences = { "user_id,n" = "users" }', "number of columns"),
        ('[visits]\nkey = "n"', "empty in 1 row"),
        ('[visits.columns.n]\ntype = "integer"', "cannot be 'integer'"),
    ],
)
def test_faults_of_a_schema_file(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(NcgtError, match=message):
        from_database(visits(n=[1, None, 2]), schema=tmp_path / "s.toml")


def test_limits(monkeypatch, tmp_path):
    with pytest.raises(NcgtError, match="201 tables"):
        from_database({f"t{number}": USERS for number in range(201)})
    pd.DataFrame(USERS).to_parquet(tmp_path / "users.parquet")
    (tmp_path / "a.csv").write_bytes(b"\xff\xfe")  # It would be refused, if it were opened.
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    with pytest.raises(NcgtError, match="more than the 2 rows"):
        from_database(tmp_path)


def test_a_stored_copy_is_equal_and_damage_is_refused(tmp_path):
    columns = {"time": ["2024-01-01", None, "2024-01-03"], "kind": ["a", None, "a"]}
    tables = visits(place=[[1.0, 2.0], None, [3.0, 4.0]], size=[1, None, 3], **columns)
    database = from_database(tables | {"../odd name": {"id": []}})
    for _ in range(2):
        write_database(tmp_path / "copy", database)
    copy = open_database(tmp_path / "copy")
    assert [each.name for each in tmp_path.iterdir()] == ["copy"]
    assert (copy.schema, copy.fingerprint) == (database.schema, database.fingerprint)
    assert copy.lines() == database.lines()
    found, expected = copy.tables["visits"].columns, database.tables["visits"].columns
    assert found["kind"] == expected["kind"]
    np.testing.assert_array_equal(found["place"].cells, expected["place"].cells)
    for path in (tmp_path / "copy").iterdir():
        whole = path.read_bytes()
        path.write_bytes(whole[:-9])
        with pytest.raises(NcgtError, match="cannot be read as a stored database"):
            open_database(tmp_path / "copy")
        path.write_bytes(whole)
    with pytest.raises(NcgtError, match="something other"):
        write_database(tmp_path, database)
    write_schema(tmp_path / "s.toml", database.schema)
    assert read_schema(tmp_path / "s.toml") == database.schema


def test_the_time_of_an_edge_table():
    edges = {"a": [1, 2], "dob": ["1990-01-01"] * 2, "timestamp": [0, 36]}
    table = read_table(edges, "edge")
    assert time_column_of(table, DataConfig()) == "timestamp"
    assert read_time_column(table, "timestamp", None, DataConfig())[0].tolist() == [0, 36 * 10**6]
    assert time_column_of(read_table({"a": [1], "b": [2]}, "edge"), DataConfig()) == ""


def test_times_and_durations_that_users_type():
    day = datetime.date(1970, 1, 2)
    for value in "1970-01-02", day, np.datetime64(day), pd.Timestamp(day), "2 Jan 1970":
        assert parse_time(value, "at") == (DAY, False)
    assert parse_time(pd.Timestamp("1970-01-02 01:00", tz="Europe/Paris"), "at") == (DAY, True)
    for value in "soon", "01/02/2024", "2024-02-30", "2024", 5, None, pd.NaT:
        with pytest.raises(NcgtError, match="at must be a date"):
            parse_time(value, "at")
    spans = "30d", "12h", "2w", "90 days", "0d", datetime.timedelta(1), np.timedelta64(2, "D")
    assert [parse_duration(each, "h") / DAY for each in spans] == [30, 0.5, 14, 90, 0, 1, 2]
    for value, message in (
        ("3 months", "Use days"),
        ("1y", "Use days"),
        (30, "unit"),
        ("-1d", "unit"),
    ):
        with pytest.raises(NcgtError, match=message):
            parse_duration(value, "horizon")
