"""What an export knows of the future never reaches an example, and stray dates do no harm."""

import numpy as np
import pandas as pd
import pytest

from ncgt_jax import NcgtError, fit, forecast, from_database, from_examples, load_config

QUICK = load_config("quick").updated({"trees.rounds": 30})
CHURN = {"events": "orders", "measure": "none", "horizon": "30d", "config": QUICK}
START, DAY = pd.Timestamp("2023-01-01"), pd.Timedelta(days=1)


@pytest.fixture
def tables():
    """Orders at random, so that nothing can foretell them."""
    random, count = np.random.default_rng(0), 2400
    orders = pd.DataFrame(
        {"order_id": range(count), "customer_id": random.integers(300, size=count)}
    )
    orders["time"] = START + DAY * random.integers(360, size=count)
    orders["amount"] = random.lognormal(size=count).round(2)
    customers = pd.DataFrame({"customer_id": range(300), "age": random.integers(18, 90, 300)})
    return {"customers": customers, "orders": orders}


def monthly(months, start=START + 90 * DAY):
    times = [start + 30 * DAY * month for month in range(months)]
    asked = pd.merge(
        pd.DataFrame({"customer_id": range(300)}), pd.Series(times, name="time"), "cross"
    )
    return asked.assign(target=np.random.default_rng(months).integers(2, size=len(asked)))


def test_columns_filled_in_from_later_orders_are_left_out(tables):
    own = tables["orders"].groupby("customer_id")
    filled = {"seen": own.time.max(), "n": own.size(), "worth": own.amount.sum()}
    filled |= {"plan_changed_at": own.time.max() + 40 * DAY, "expires": own.time.max() + 90 * DAY}
    filled |= {
        "idle": (START + 400 * DAY - own.time.max()).dt.days,
        "gross": own.amount.sum() * 1.25,
    }
    tables["customers"] = tables["customers"].assign(**filled, joined_list=own.time.min())
    database = from_database(tables)
    assert set(database.tables["customers"].columns) <= {"age", "joined_list"}
    assert "'n' follows the count of its orders" in " ".join(database.lines())
    model = forecast(database, "customers", **CHURN)
    assert model.evaluate()["test_roc_auc"]["mean"] < 0.58
    assert model.predict(database=tables).equals(model.predict())
    assert "n" in from_database(tables, include_columns=["n"]).tables["customers"].columns


def test_an_orders_total_of_its_own_lines_stays(tables):
    lines = pd.concat(
        [tables["orders"][["order_id"]].assign(price=tables["orders"].amount / 2)] * 2
    )
    assert "amount" in from_database(tables | {"lines": lines}).tables["orders"].columns


def test_a_table_without_times_that_gives_the_target_away_is_named(tables):
    asked = monthly(1)
    tables["cancellations"] = asked.query("target == 1")[["customer_id"]].assign(fee=5.0)
    examples = from_examples(from_database(tables), "customers", asked, horizon="30d")
    with pytest.raises(NcgtError, match="which rows 'cancellations' has"):
        fit(examples, QUICK)


@pytest.mark.parametrize("stray", ["2099-12-31", "1900-01-01", "2024-06-01"])
def test_a_stray_date_moves_no_window(tables, stray):
    clean = forecast(from_database(tables), "customers", **CHURN)
    tables["orders"].loc[0, "time"] = pd.Timestamp(stray)
    model = forecast(from_database(tables), "customers", **CHURN)
    assert set(model.graph.times) == set(clean.graph.times)
    assert "1 stray row" in " ".join(model.graph.notes)
    assert model.predict([1]).time[0].year < 2025


def test_later_examples_are_scored_only_after_the_training_period(tables, caplog):
    database, asked = from_database(tables), monthly(6)
    split = np.where(asked.time < asked.time.max(), "train", "val")  # There is no test.
    model = fit(
        from_examples(database, "customers", asked.assign(split=split), horizon="30d"), QUICK
    )
    moved = asked.assign(time=asked.time + pd.Timedelta(seconds=1))
    with pytest.raises(NcgtError, match="Every further example is dated before"):
        model.evaluate(examples=moved)
    later = monthly(2, asked.time.max() + 30 * DAY)
    assert model.evaluate(examples=pd.concat([moved, later]))["test_examples"] == 600
    assert "left out 1,800 examples" in caplog.text
    close = pd.concat([later[::2], later[::2].assign(time=later.time[0] + 7 * DAY)])
    assert model.evaluate(from_examples(database, "customers", close, like=model.graph))["score"]


def test_targets_that_come_later_are_inputs_but_never_to_themselves(tables):
    liking = np.random.default_rng(1).integers(2, size=300)
    asked = monthly(6).assign(target=lambda table: liking[table.customer_id])
    asked = asked.query("customer_id >= 50")
    model = fit(from_examples(from_database(tables), "customers", asked, horizon="30d"), QUICK)
    known = pd.DataFrame(
        {"customer_id": range(50), "time": START + 280 * DAY, "target": liking[:50]}
    )
    question = known.assign(time=START + 320 * DAY, target=None)
    said = model.predict(examples=pd.concat([known, question]))
    assert (said.label[50:].to_numpy() == liking[:50]).all()
    assert said.p_1[:50].equals(model.predict(examples=known.drop(columns="target")).p_1)


def test_labels_filled_in_since_training_are_the_test(tables):
    things = tables["customers"].assign(old=lambda table: (table.age > 50) ^ (table.index % 7 == 0))
    partly = things.assign(old=things.old.astype("boolean").where(things.index >= 60))
    database = from_database({"customers": partly})
    model = fit(from_examples(database, "customers", label_column="old"), QUICK)
    assert model.predict(database=database).equals(model.predict())
    assert model.evaluate(examples=things[["customer_id", "old"]])["test_examples"] == 60


def test_an_order_that_is_sent_again_is_not_counted_twice(tables):
    tables["orders"] = tables["orders"].rename(columns={"order_id": "OrderNo"})
    model = forecast(from_database(tables), "customers", **CHURN)
    with pytest.raises(NcgtError, match="'orders' already has"):
        model.predict_new({"orders": tables["orders"][-2:]})
