"""Examples, their splits in time, and those that a forecast makes."""

import numpy as np
import pandas as pd
import pytest
from shop import DAY, START, TIMES, shop_examples, shop_tables

from ncgt_jax import (
    Config,
    NcgtError,
    fit,
    forecast,
    from_database,
    from_examples,
    from_frames,
    load_graph,
)
from ncgt_jax.config import DataConfig, ForecastConfig
from ncgt_jax.database.forecast import forecast_examples
from ncgt_jax.database.times import parse_duration

MONTH = parse_duration("30d", "")


@pytest.fixture(scope="module")
def tables():
    return shop_tables()


@pytest.fixture(scope="module")
def database(tables):
    return from_database(tables)


def frame_of(examples):
    target = examples.targets.values[:, 0] if examples.targets else examples.labels
    times = pd.to_datetime(examples.times, unit="us")
    return pd.DataFrame({"id": examples.ids, "time": times, "target": target})


def times_of(examples, split):
    return set(pd.to_datetime(examples.times[getattr(examples, split)], unit="us"))


def test_without_a_split_the_latest_period_is_the_test_and_ties_stay_together(tables, database):
    frame = shop_examples(tables)[0].sample(frac=1, random_state=0)
    examples = from_examples(database, "customers", frame, horizon="30d")
    found = [times_of(examples, split) for split in ("train", "val", "test")]
    assert found == [set(TIMES[:5]), {TIMES[5]}, {TIMES[6]}]
    again = from_examples(database, "customers", frame.sort_index(), horizon="30d")
    assert again.fingerprint == examples.fingerprint


@pytest.mark.parametrize("is_given", [False, True])
def test_a_window_that_runs_into_a_later_part_is_left_out_and_counted(tables, database, is_given):
    frame = shop_examples(tables)[0]
    if is_given:
        parts = dict(zip(TIMES, ["train"] * 4 + ["val", "val", "test"], strict=True))
        frame["part"] = frame.time.map(parts)
    examples = from_examples(database, "customers", frame, horizon="31d")
    assert times_of(examples, "train") == set(TIMES[:3]) and times_of(examples, "val") == {TIMES[4]}
    assert "Left out 120 examples whose window runs into a later part." in examples.notes


def test_a_split_may_lack_a_test_and_one_that_ignores_time_is_named(tables, database):
    frame = shop_examples(tables)[0]
    by_time = frame.assign(part=np.where(frame.time < TIMES[-1], "train", "val"))
    assert not len(from_examples(database, "customers", by_time).test)
    mixed = frame.assign(part=np.resize(["train", "val", "test", "train"], len(frame)))
    assert "does not go by time" in " ".join(from_examples(database, "customers", mixed).notes)


def test_examples_without_a_time_or_an_entity_are_counted(tables, database):
    frame = shop_examples(tables)[0]
    frame.loc[:2, "time"], frame.loc[415:, "customer_id"] = pd.NaT, "stranger"
    examples = from_examples(database, "customers", frame)
    assert "Left 3 examples without a time out of the split." in examples.notes
    assert len(examples.train) + len(examples.val) + len(examples.test) == len(frame) - 3
    assert "5 examples about a row that 'customers' lacks" in " ".join(examples.overview())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.assign(time=f.time.dt.tz_localize("UTC")), "'time'.* zone, and orders.time"),
        (lambda f: f.assign(customer_id="x"), "no id in 'customer_id'"),
        (lambda f: f.drop(columns="customer_id"), "no column 'customer_id' .* data.id_column"),
        (lambda f: f.assign(time="soon"), "column 'time' has 420 cells with no date"),
        (lambda f: f[:0], "has no rows"),
    ],
)
def test_faulty_examples_are_refused_by_name(tables, database, change, message):
    with pytest.raises(NcgtError, match=message):
        from_examples(database, "customers", change(shop_examples(tables)[0]))


def test_a_dated_database_asks_for_the_time_of_its_labels(tables, database):
    frame = shop_examples(tables)[0][:60].drop(columns="time")
    with pytest.raises(NcgtError, match=r"examples have no time.*data.time_column=none"):
        fit(from_examples(database, "customers", frame), "quick")
    assert not from_examples(database, "customers", frame, time_column="none").database.is_dated


def test_a_target_can_be_a_column_of_the_entity_and_is_then_no_input(tables):
    def read(labels):
        database = from_database(tables | {"customers": tables["customers"].assign(kind=labels)})
        return from_examples(database, "customers", label_column="kind", time_column="none")

    one, other = read(np.resize(["a", "b"], 60)), read(np.resize(["a", "b", "b"], 60))
    assert one.class_names == ("a", "b") and "kind" not in one.database.tables["customers"].columns
    assert one.database.fingerprint == other.database.fingerprint


def nodes_and_edges():
    random = np.random.default_rng(0)
    edges = pd.DataFrame(random.integers(80, size=(900, 2)), columns=["source", "target"])
    edges["rating"] = random.integers(-3, 9, 900)
    edges["time"] = START + DAY * random.integers(200, size=900)
    nodes = pd.DataFrame({"id": range(80), "label": random.choice(["no", "yes"], 80)})
    nodes["born"] = START - DAY * random.integers(5000, 9000, 80)
    return nodes.assign(as_of=START + DAY * random.integers(100, 200, 80)), edges


def test_dated_edges_are_read_and_training_asks_for_the_time_of_the_labels():
    nodes, edges = nodes_and_edges()
    graph = from_frames(nodes := nodes.drop(columns="as_of"), edges)
    with pytest.raises(NcgtError, match=r"edges are dated by 'time'.*data.time_column=none"):
        fit(graph, "quick")
    assert len(fit(from_frames(nodes, edges, time_column="none"), "quick").predict()) == 80


@pytest.mark.parametrize("repeats", [1, 2])
def test_a_node_table_with_a_time_is_the_smallest_database(repeats):
    nodes, edges = nodes_and_edges()
    nodes = pd.concat([nodes.assign(as_of=nodes.as_of - 50 * DAY * at) for at in range(repeats)])
    model = fit(examples := from_frames(nodes, edges), "quick")
    assert max(times_of(examples, "train")) < min(times_of(examples, "val"))
    inputs = " | ".join(map(str, model._run.predictor.summariser(examples).inputs))
    assert "edges.rating < 0" in inputs and ".label" not in inputs
    assert repeats > 1 or "nodes.born age" in inputs
    table = model.predict()
    assert len(table) == len(nodes) and table.known.notna().all()

    # Later edges change nothing, and a node without a time is asked about now.
    more = pd.concat([edges, edges.assign(time=START + 300 * DAY)])
    new = pd.DataFrame({"id": [500], "born": [START], "as_of": pd.NaT})
    later = model.predict(graph=from_frames(pd.concat([nodes, new]), more, like=model.graph))
    assert later.time.iloc[-1] == START + 300 * DAY and later.id.iloc[-1] == 500
    both = later.merge(table, on=["id", "time"])
    np.testing.assert_array_equal(both.p_yes_x, both.p_yes_y)


@pytest.mark.parametrize("measure", ["any", "none", "count", "sum:amount", "mean:amount"])
def test_a_forecast_has_the_targets_that_pandas_finds(tables, database, measure):
    question = ForecastConfig(
        "orders", measure, where="channel = 'web' and amount > 1", active="60d"
    )
    found = frame_of(forecast_examples(database, "customers", question, MONTH, DataConfig()))
    orders = tables["orders"].query("channel == 'web' and amount > 1")
    assert found.time.nunique() == 9 and found.time.max() + 30 * DAY <= tables["orders"].time.max()
    for time, own in found.groupby("time"):
        active = orders[orders.time.between(time - 60 * DAY, time, "right")].customer_id.unique()
        coming = orders[orders.time.between(time, time + 30 * DAY, "right")]
        totals = coming.groupby("customer_id").amount.agg(["size", "sum"]).reindex(active).fillna(0)
        count, total = totals["size"], totals["sum"]
        expected = {"any": count > 0, "none": count == 0, "count": count, "sum:amount": total}
        expected = expected.get(measure, total / count).dropna().sort_index()
        assert list(own.id) == list(expected.index)
        np.testing.assert_allclose(own.target, expected.astype(float))


def test_being_active_can_have_a_condition_of_its_own(database):
    def asked(**question):
        question = ForecastConfig("orders", where="amount > 60", active="60d", **question)
        return forecast_examples(database, "customers", question, MONTH, DataConfig())

    narrow, wide = asked(), asked(active_where="true")
    assert set(narrow.ids) < set(wide.ids) and wide.labels.sum() > narrow.labels.sum()


def test_events_may_reach_the_entity_through_a_parent(tables, database):
    question = ForecastConfig(
        "lines", "sum:quantity", where="product_id = 3", times=("2024-03-01",)
    )
    found = frame_of(forecast_examples(database, "customers", question, MONTH, DataConfig()))
    lines = tables["lines"].merge(tables["orders"]).query("product_id == 3")
    lines = lines[lines.time.between("2024-03-01", "2024-03-31", "right")]
    assert found.target.sum() == lines.quantity[lines.customer_id.isin(found.id)].sum() > 0


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"events": "order"}, "no table 'order'. Did you mean 'orders'"),
        ({"events": "products"}, "'products' has no time"),
        ({"measure": "sum:amont"}, "no column of numbers 'amont'. Did you mean 'amount'"),
        ({"where": "amont > 3"}, "forecast.where cannot be 'amont > 3'"),
        ({"where": "amount > 3; select 1"}, "forecast.where cannot be"),
        ({"times": ("2024-10-20",)}, "targets are not known yet"),
    ],
)
def test_a_faulty_question_is_refused(database, question, message):
    with pytest.raises(NcgtError, match=message):
        asked = ForecastConfig(**{"events": "orders"} | question)
        forecast_examples(database, "customers", asked, MONTH, DataConfig())


def test_a_condition_cannot_read_a_file(database, tmp_path):
    (path := tmp_path / "own.csv").write_text("a\n1\n")
    question = ForecastConfig("orders", where=f"amount > (select max(a) from read_csv('{path}'))")
    with pytest.raises(NcgtError, match="disabled by configuration"):
        forecast_examples(database, "customers", question, MONTH, DataConfig())


@pytest.mark.parametrize(
    ("task", "question"),
    [
        ("churn", {"measure": "none", "where": "not cancellation"}),
        ("spend", {"measure": "sum:amount", "where": "cancellation = false"}),
    ],
)
def test_the_shipped_shop_gives_its_published_examples(shared, task, question):
    settings = {"data": {"database": "online_retail", "entity": "customers"}, "task.horizon": "30d"}
    asked = {"forecast": {"events": "invoices", "active": "180d"} | question}
    found = frame_of(load_graph(Config().updated(settings | asked)))
    given = pd.read_parquet(shared / f"data/databases/online_retail/tasks/{task}.parquet")
    given = given.assign(id=given.customer_id.astype(str)).sort_values(["time", "id"])
    found = found[found.time.isin(given.time)]
    assert list(found.id) == list(given.id) and list(found.time) == list(given.time)
    np.testing.assert_allclose(found.target, given.target, atol=0.006)


def test_a_spreadsheets_day_numbers_are_times(tables, database):
    def numbered(table, name):
        return table.assign(**{name: (table[name] - pd.Timestamp("1899-12-30")).dt.days})

    frame, (nodes, edges) = shop_examples(tables)[0], nodes_and_edges()
    clean, saved = (
        from_examples(database, "customers", each) for each in (frame, numbered(frame, "time"))
    )
    assert np.array_equal(clean.times, saved.times)
    assert from_frames(numbered(nodes, "as_of"), edges).is_timed


def test_examples_from_before_the_database_and_a_condition_that_nothing_meets(tables, database):
    frame = shop_examples(tables)[0]
    with pytest.raises(NcgtError, match="before the database begins"):
        from_examples(database, "customers", frame.assign(time=frame.time - pd.Timedelta(days=999)))
    with pytest.raises(NcgtError, match="no row of 'orders' meets channel = 'Web'"):
        forecast(database, "customers", events="orders", horizon="30d", where="channel = 'Web'")
