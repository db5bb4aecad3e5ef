"""Keys, references and times, where nothing states them."""

import tomllib

import numpy as np
import pandas as pd
import pytest

from ncgt_jax.database.reading import from_database
from ncgt_jax.errors import NcgtError

SHARED = [f"databases/{each}" for each in ("f1", "online_retail", "flights", "dblp", "bitcoin_otc")]
SHARED += ["timed/wikipedia", "timed/college_msg"]


def structure(database):
    found = {}
    for name, spec in database.schema.tables.items():
        fields = {"key": ",".join(spec.key), "time": spec.time, "references": spec.references}
        found[name] = {field: value for field, value in fields.items() if value}
    return found


def draw(among, size=300, seed=0):
    return np.random.default_rng(seed).choice(np.asarray(among), size)


def count(size):
    return np.arange(1, size + 1)


def days(size, start="2024-01-01"):
    return pd.date_range(start, periods=size, freq="7h")


def read(**tables):
    return structure(from_database({name: pd.DataFrame(each) for name, each in tables.items()}))


@pytest.mark.parametrize("name", SHARED)
def test_the_values_give_the_published_schema(shared, name):
    folder = shared / "data" / name
    database = from_database({path.stem: path for path in folder.glob("*.parquet")})
    assert structure(database) == tomllib.loads((folder / "schema.toml").read_text())


def test_an_ordinary_shop_needs_no_question():
    orders = {
        "id": count(300),
        "customer_id": draw([*count(50), 998, 999]),
        "billing_address_id": draw(count(70)),
        "shipping_address_id": draw(count(70), seed=1),
        "created_by": draw([1, 2]),
        "status_id": draw(count(4)),
        "items": draw(count(9)),
        "created_at": days(300),
        "updated_at": days(300, "2024-02-01"),
        "closed_at": days(300, "2024-03-01"),
    }
    found = read(
        customers={"id": count(50), "date_of_birth": days(50, "1980-01-01"), "age": count(50)},
        addresses={"id": count(70), "number": draw(count(70), 70)},
        categories={"id": count(12), "parent_id": [None, None, *draw(count(3), 10)]},
        items={"id": count(40), "category_id": draw(count(12), 40), "sort_order": count(40)},
        users={"id": count(30), "manager_id": [None, *draw(count(4), 29)], "last_login": days(30)},
        orders=orders,
        order_items={"order_id": draw(count(300)), "item_id": draw(count(40)), "qty": 1},
    )
    links = {"customer_id": "customers", "created_by": "users"}
    links |= dict.fromkeys(("billing_address_id", "shipping_address_id"), "addresses")
    assert found == {
        "addresses": {"key": "id"},
        "categories": {"key": "id", "references": {"parent_id": "categories"}},
        "customers": {"key": "id"},
        "items": {"key": "id", "references": {"category_id": "categories"}},
        "order_items": {"references": {"order_id": "orders", "item_id": "items"}},
        "orders": {"key": "id", "time": "created_at", "references": links},
        "users": {"key": "id", "references": {"manager_id": "users"}},
    }


@pytest.mark.parametrize(
    ("parent", "key", "column"),
    [
        ("Customer", "CustomerId", "CustomerId"),
        ("Customers", "ID", "CustomerID"),
        ("customers", "customerid", "customerid"),
        ("dim_customer", "customer_key", "customer_key"),
        ("olist_customers_dataset", "customer_id", "customer_id"),
        ("people", "id", "person_id"),
        ("people", "member_id", "member_id"),
        ("companies", "id", "company_id"),
        ("movies", "id", "movieId"),
        ("statuses", "id", "status_id"),
        ("departments", "id", "dept_id"),
        ("departments", "dept_no", "dept_no"),
        ("customer", "c_custkey", "o_custkey"),
        ("customers", "id", "customer"),
        ("customers", "id", "id_customer"),
        ("customers", "customerNumber", "customerNumber"),
        ("teams", "id", "home_team_id"),
        ("users", "id", "user_id_2"),
        ("users", "id", "author_id"),
        ("Employee", "EmployeeId", "SupportRepId"),
        ("product_categories", "id", "category_id"),
    ],
)
def test_habits_of_naming(parent, key, column):
    events = {column: draw(count(40)), "position": draw(count(40), seed=1), "grid": draw(count(40))}
    found = read(**{parent: {key: count(40)}, "shelves": {"id": count(45)}, "events": events})
    assert found[parent] == {"key": key}
    assert found["events"] == {"references": {column: parent}}


def test_text_and_sparse_numbers_need_no_telling_name():
    codes, sparse = [f"K{each}" for each in count(30)], draw(range(10**6), 60)
    found = read(
        places={"tag": codes, "size": 1},
        things={"serial": sparse},
        grades={"id": list("ABC")},
        moves={"goal": draw(codes), "what": draw(sparse), "class": draw(list("AB"))},
    )
    assert found["moves"] == {"references": {"goal": "places", "what": "things"}}


def test_a_reference_to_a_column_that_is_not_the_key():
    countries = pd.DataFrame({"id": [1, 2, 3], "code": ["FR", "NA", "US"]})
    cities = pd.DataFrame({"id": [1, 2, 3], "country_code": ["US", "NA", "US"]})
    database = from_database({"countries": countries, "cities": cities})
    assert database.tables["cities"].references["country_code"].rows.tolist() == [2, 1, 2]


def test_a_key_of_two_columns_is_found_where_another_table_has_both():
    lines = {"order_id": [1, 1, 2, 2], "line": [1, 2, 1, 2]}
    found = read(orders={"id": [1, 2]}, parts=lines, returns={"order_id": [2, 1], "line": [1, 1]})
    assert found["parts"] == {"key": "order_id,line", "references": {"order_id": "orders"}}
    assert found["returns"]["references"]["order_id,line"] == "parts"


@pytest.mark.parametrize(
    ("columns", "time"),
    [
        (["order_date", "required_date", "shipped_date"], "order_date"),
        (["updatedAt", "createdAt"], "createdAt"),
        (["started_at", "ended_at"], "started_at"),
        (["paid_at"], "paid_at"),
        (["due_date"], ""),
        (["birthday", "as_of"], "as_of"),
    ],
)
def test_the_column_that_dates_events(columns, time):
    dates = {name: days(300, f"202{at}-01-01") for at, name in enumerate(columns)}
    found = read(users={"id": count(9)}, orders={"user_id": draw(count(9)), **dates})
    assert found["orders"].get("time", "") == time


def test_all_doubts_are_asked_at_once_with_lines_that_settle_them(tmp_path):
    tables = {
        "users": {"id": count(40)},
        "shops": {"id": count(40)},
        "links": {"source": draw(count(40)), "target": draw(count(40), seed=1)},
        "visits": {
            "user_id": draw(range(35, 99)),
            "time": days(300),
            "recorded_at": days(300, "2024-01-05"),
        },
    }
    tables = {name: pd.DataFrame(each) for name, each in tables.items()}
    with pytest.raises(NcgtError) as caught:
        from_database(tables)
    question = str(caught.value)
    for part in "'source' may refer to 'shops' or 'users'", "'user_id' is named", "'recorded_at'":
        assert part in question
    (tmp_path / "schema.toml").write_text(question[question.index("\n[") :])
    found = structure(from_database(tables, schema=tmp_path / "schema.toml"))
    assert found["visits"] == {"time": "time", "references": {"user_id": "users"}}


def test_stating_only_a_type_leaves_the_rest_to_be_inferred(tmp_path):
    (tmp_path / "schema.toml").write_text('[users.columns.age]\ntype = "category"\n[visits]\n')
    tables = {"users": {"id": [1, 2], "age": [30, 40]}, "visits": {"user_id": [1, 2, 2]}}
    database = from_database(tables, schema=tmp_path / "schema.toml")
    assert structure(database) == {"users": {"key": "id"}, "visits": {}}
    assert database.tables["users"].columns["age"].type == "category"


def test_the_ends_of_edges():
    for ids in count(50), np.array(list("abcdef")):
        edges = {"source": draw(ids[:3]), "target": draw(ids), "weight": draw(count(5))}
        found = read(nodes={"id": ids}, edges=edges)
        assert found["edges"] == {"references": {"source": "nodes", "target": "nodes"}}
    with pytest.raises(NcgtError, match="'source' may refer to 'nodes'"):
        read(nodes={"id": count(50)}, edges={"source": draw(count(90)), "target": draw(count(50))})
