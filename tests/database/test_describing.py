"""What a model is told of a row in time: against pandas, and the guard against the future."""

import jax
import numpy as np
import pandas as pd
import pytest
from shop import DAY, START, shop_examples, shop_tables

from ncgt_jax import fit, from_database, from_examples, load_config
from ncgt_jax.config import DataConfig
from ncgt_jax.database.examples import with_further
from ncgt_jax.database.reading import read_database
from ncgt_jax.database.schema import DatabaseSchema, TableSpec
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.describe.rows.describer import RowDescriber
from ncgt_jax.describe.rows.history import History, RunningSums
from ncgt_jax.forecasts.serving import Server
from ncgt_jax.tasks.classes import Classes

CONFIG = load_config("auto").updated({"context.k": 12})
QUICK = load_config("quick").updated({"trees.rounds": 2})


def describer_of(examples, fitted=None, trained=None):
    fitted = Fitted() if fitted is None else fitted
    task = Classes(trained or examples, CONFIG)
    return RowDescriber(task.summariser(examples, CONFIG, fitted), CONFIG)


def told(describer, rows):
    """All but the tokens' row numbers, which no model reads."""
    anchors = np.asarray(rows)[:, None]
    return describer.describe(anchors)[1:], describer.summariser.summary(anchors).rows


def random_database(random):
    """Tables with and without times, with ties, gaps, dangling references and late parents."""
    tables, specs, sizes = {}, {}, [25, *random.integers(20, 150, random.integers(2, 5))]
    for number, size in enumerate(sizes):
        columns = {"id": np.arange(size), "amount": random.lognormal(size=size).round(2)}
        columns["amount"][random.random(size) < 0.1] = np.nan
        columns["kind"] = random.choice(["a", "b", "c"], size)
        columns["closed"] = START + DAY * random.integers(100, size=size)
        columns["note"] = [" ".join(random.choice(list("uvwxyz"), 5)) for _ in range(size)]
        parents = [] if not number else [number - 1, *random.integers(number + 1, size=number % 2)]
        parents += [len(sizes) - 1] * (number == 0 and random.random() < 0.3)
        for place, parent in enumerate(parents):
            ids = random.integers(sizes[parent] + 2, size=size).astype(float)
            columns[f"to{place}"] = np.where(random.random(size) < 0.05, np.nan, ids)
        if is_dated := number == 1 or random.random() < 0.6:
            days = random.integers(100 if number else 60, size=size)
            columns["time"] = pd.Series(START + DAY * days).where(random.random(size) > 0.03)
        references = {f"to{place}": f"t{parent}" for place, parent in enumerate(parents)}
        tables[f"t{number}"] = pd.DataFrame(columns)
        specs[f"t{number}"] = TableSpec(("id",), "time" * bool(is_dated), references=references)
    return tables, DatabaseSchema(specs)


def with_another_future(tables, database, time, random):
    """Later rows are deleted or changed, later dates move, and all rows are shuffled."""
    changed = {}
    for name, table in tables.items():
        is_later = database.tables[name].times > time.value // 1000
        table = table.copy()
        table.loc[is_later, "amount"] = 1e15
        table.loc[is_later, ["kind", "note"]] = "new", "other words come into use"
        is_kept = ~is_later | (random.random(len(table)) < 0.5)
        changed[name] = table[is_kept].sample(frac=1, random_state=0)
    return changed


@pytest.mark.parametrize("seed", range(8))
def test_no_row_after_a_time_changes_a_description_at_that_time(seed):
    random = np.random.default_rng(seed)
    tables, schema = random_database(random)
    database = read_database(tables, DataConfig(), stated=schema)
    days = np.repeat(np.arange(30, 100, 10), 25)
    frame = pd.DataFrame({"id": np.tile(np.arange(25), 7), "time": START + DAY * days})
    frame["target"] = random.choice(["no", "yes"], len(frame))
    examples = from_examples(database, "t0", frame, horizon="10d")
    describer = describer_of(examples)
    fitted, until = describer.summariser.fitted, examples.times[examples.train].max()
    assert len(describer.summariser.inputs) > 20 and describer.kinds

    for day in 30, 50, 70, 90:
        time = START + DAY * day
        rows = np.flatnonzero(examples.times == time.value // 1000)
        later = from_database(with_another_future(tables, database, time, random), like=database)
        is_open = frame.time + 10 * DAY > time
        flipped = frame.assign(target=frame.target.mask(is_open, frame.target[::-1].to_numpy()))
        other = from_examples(later, "t0", flipped, horizon="10d")
        # From the end of training on, even what is fitted must come out the same.
        is_refitted = time.value // 1000 >= until + examples.horizon
        again = describer_of(other, None if is_refitted else Fitted(fitted), examples)
        np.testing.assert_equal(told(again, rows), told(describer, rows))
    assert not np.array_equal(told(describer, rows)[1], told(describer, rows - 100)[1], True)


def with_some_held_back(tables, schema, random):
    """The old rows and the new, of any time. No old row refers to a new one."""
    is_new = {name: random.random(len(table)) < 0.3 for name, table in tables.items()}
    for name, spec in list(schema.tables.items()) * 20:
        for column, parent in spec.references.items():
            is_new[parent] &= (
                ~tables[parent].id.isin(tables[name][column][~is_new[name]]).to_numpy()
            )
    return [{n: t[is_new[n] == side] for n, t in tables.items()} for side in (False, True)]


@pytest.mark.parametrize("seed", range(8))
def test_added_rows_give_the_descriptions_of_the_rebuilt_database(seed):
    random = np.random.default_rng(seed)
    tables, schema = random_database(random)
    ends = random.integers(29, size=(2, 60))
    tables["t0"] = pd.concat([tables["t0"], tables["t0"][:4].assign(id=range(27, 31))])
    times = START + DAY * random.integers(100, size=60)
    tables["links"] = pd.DataFrame({"id": range(60), "a": ends[0], "b": ends[1], "time": times})
    link = TableSpec(("id",), "time", references={"a": "t0", "b": "t0"})
    schema = DatabaseSchema({**schema.tables, "links": link})
    old, new = with_some_held_back(tables, schema, random)
    frame = old["t0"][["id"]].merge(
        pd.Series(START + DAY * np.arange(30, 100, 10), name="time"), "cross"
    )
    frame["target"] = random.choice(["no", "yes"], len(frame))
    database = read_database(old, DataConfig(), stated=schema)
    model = fit(from_examples(database, "t0", frame, horizon="10d"), QUICK)
    fitted, trained = Fitted(model._run.predictor.fitted), model.graph
    describer_of(trained, fitted)
    ids, at = tables["t0"].id, "2024-04-20"
    served = Server(model._run, trained, database).asked(new, ids, at, DataConfig())
    rebuilt, places = model._asked(ids, at, database=tables)
    found, expected = (
        jax.tree.leaves(told(describer_of(graph, fitted, trained), rows))
        for graph, rows in ((served, np.arange(len(ids))), (rebuilt.revealed, places))
    )
    # A link that is dated before its pair's first leaves the far end's targets in their order.
    names = map(str, describer_of(trained, fitted).summariser.inputs)
    is_kept = ["earlier targets of" not in name or "mean of all" in name for name in names]
    found, expected = ([*each[:-2], each[-1][:, is_kept]] for each in (found, expected))
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-3, atol=1e-3)
    before = told(describer_of(model._asked(ids, at)[0], fitted, trained), places)[1]
    assert not np.allclose(found[-1], before[:, is_kept], equal_nan=True)


def test_running_sums_are_those_of_plain_sums():
    random = np.random.default_rng(0)
    owners = np.where(random.random(2000) < 0.6, 0, random.integers(-1, 30, 2000))
    times, values = random.integers(50, size=2000), random.normal(size=(2000, 3)).astype("f4")
    values[random.random(values.shape) < 0.2] = np.nan
    history = History(owners, times, random.integers(2**63, size=2000).astype(np.uint64), 31)
    asked, until = np.r_[0, 0, -1, 30, random.integers(30, size=50)], random.integers(55, size=54)
    starts = history.end(asked, until - 7)
    found = RunningSums(history, values).between(
        history.first(asked), [starts], history.end(asked, until)
    )
    for (sums,), owner, time in zip(found, asked, until, strict=True):
        own = values[(owners == owner) & (owner >= 0) & (times > time - 7) & (times <= time)]
        np.testing.assert_allclose(sums, [np.nansum(own, 0), np.isfinite(own).sum(0)], atol=1e-4)


@pytest.fixture(scope="module")
def shop():
    tables = shop_tables()
    examples = from_examples(
        from_database(tables), "customers", shop_examples(tables)[0], horizon="30d"
    )
    return tables, examples, describer_of(examples)


def test_the_summary_reaches_through_children_and_parents(shop):
    tables, examples, describer = shop
    rows, summariser = examples.test[:25], describer.summariser
    found = pd.DataFrame(
        summariser.summary(rows[:, None]).rows, columns=map(str, summariser.inputs)
    )
    lines = tables["lines"].merge(tables["orders"]).merge(tables["products"])
    for place, row in enumerate(rows):
        time, name = pd.Timestamp(examples.times[row], unit="us"), examples.ids[row]
        past, bought = (
            each[(each.customer_id == name) & (each.time <= time)].sort_values("time")
            for each in (tables["orders"], lines)
        )
        expected = {
            "orders, count of 90 days, orders by customer_id": (past.time > time - 90 * DAY).sum(),
            "orders.amount, mean of the latest 4, orders by customer_id": past.amount[-4:].mean(),
            "orders, days back to the latest, orders by customer_id": (time - past.time.max())
            / DAY,
            "lines.quantity, sum of 30 days, lines by order_id → customer_id": bought.quantity[
                bought.time > time - 30 * DAY
            ].sum(),
            "products.price, mean of all, lines by order_id → customer_id → product_id": bought.price.mean(),  # noqa: E501
        }
        own = found.loc[place, list(expected)].to_numpy(float)
        np.testing.assert_allclose(own, pd.to_numeric(pd.Series(expected), "coerce"), rtol=1e-5)


def test_tokens_are_the_latest_rows_and_edges_join_an_order_to_its_lines(shop):
    tables, examples, describer = shop
    orders = tables["orders"]
    row = next(at for at in examples.test if (orders.customer_id == examples.ids[at]).sum() > 20)
    chosen = {each.kind.table: each.rows[0] for each in describer.chosen(np.array([row]))}
    time = pd.Timestamp(examples.times[row], unit="us")
    past = orders[(orders.customer_id == examples.ids[row]) & (orders.time <= time)]
    assert list(chosen["orders"]) == list(past.time.nlargest(len(chosen["orders"])).index)
    edges = describer.describe(np.array([[row]])).edges[0]
    ids = [tables[name].order_id[rows].to_numpy() for name, rows in chosen.items()]
    first = len(ids[0])
    np.testing.assert_equal(edges[1 : 1 + first, 1 + first :] > 0, ids[0][:, None] == ids[1])


def test_an_earlier_target_is_an_input_only_once_its_window_has_closed(shop):
    _tables, examples, describer = shop
    last = pd.Timestamp(examples.times[examples.train].max(), unit="us")
    times = [last + 30 * DAY - pd.Timedelta(seconds=1), last + 30 * DAY]
    asked = pd.DataFrame({"customer_id": "c1", "time": times})
    asked = from_examples(examples.database, "customers", asked, like=examples)
    later, places = with_further(examples, asked)
    summariser = describer_of(later, describer.summariser.fitted, examples).summariser
    place = list(map(str, summariser.inputs)).index(
        "earlier targets, days back to the latest, earlier targets"
    )
    ages = summariser.summary(places[:, None]).rows[:, place]
    np.testing.assert_allclose(ages, [30, 0], atol=1e-3)


def test_without_time_no_input_depends_on_an_examples_own_target():
    tables = shop_tables()
    tables["orders"] = tables["orders"].drop(columns="time")
    database, ids = from_database(tables), tables["customers"].customer_id
    labels = np.random.default_rng(0).choice(["a", "b", "c"], len(ids))
    frame = pd.DataFrame({"customer_id": ids, "target": labels})
    examples = from_examples(database, "customers", frame)
    describer, own = describer_of(examples), examples.train[:1]
    changed = examples.labels.copy()
    changed[own] = (changed[own] + 1) % 3
    other = describer_of(examples.changed(labels=changed), describer.summariser.fitted, examples)
    np.testing.assert_equal(told(other, own), told(describer, own))
    assert not np.array_equal(told(other, examples.val)[1], told(describer, examples.val)[1], True)
    assert {"orders", "lines"} <= {kind.table for kind, _ in describer.kinds}
