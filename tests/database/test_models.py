"""Trained models of a database: asking them, their reasons, their report and their commands."""

import json
import sqlite3

import numpy as np
import pandas as pd
import pytest
from shop import DAY, ROW_SETTINGS, START, TIMES, shop_examples, shop_tables
from sklearn.metrics import roc_auc_score

from ncgt_jax import NcgtError, fit, forecast, from_database, from_examples, load, load_config
from ncgt_jax.analysis.report.gather import run_report
from ncgt_jax.analysis.report.page import render

QUICK = load_config("quick").updated({"trees": ROW_SETTINGS["trees"]})
CHURN = {"events": "orders", "measure": "none", "horizon": "30d", "config": QUICK}


@pytest.fixture(scope="module")
def tables():
    return shop_tables()


@pytest.fixture(scope="module")
def model(tables):
    frame = shop_examples(tables)[0]
    examples = from_examples(from_database(tables), "customers", frame, horizon="30d")
    return fit(examples, load_config("auto").updated(ROW_SETTINGS))


def test_the_printed_score_is_what_predict_gets_on_the_database_of_that_day(tables, model):
    test = shop_examples(tables)[0].query(f"time >= '{TIMES[-1]}'").sample(frac=1, random_state=0)
    orders = tables["orders"].query(f"time <= '{TIMES[-1]}'")
    lines = tables["lines"][tables["lines"].order_id.isin(orders.order_id)]
    then = tables | {"orders": orders, "lines": lines}
    said = model.predict(examples=test[["customer_id", "time"]], database=then)
    assert list(said.columns[:3]) == ["id", "time", "label"] and list(said.id) == list(
        test.customer_id
    )
    score = roc_auc_score(test.target == "goes", said.p_goes)
    assert score == pytest.approx(model._run.results["test_roc_auc"]["mean"]) and score > 0.8


def test_it_answers_for_any_time_and_for_entities_that_came_later(tables, model, caplog):
    now = model.predict()
    assert len(now) == 60 and (now.time == tables["orders"].time.max()).all()
    new = tables["orders"].query("customer_id == 'c1'").assign(customer_id="new")
    new["order_id"] += 10_000
    today = tables | {
        "customers": pd.concat(
            [tables["customers"], pd.DataFrame({"customer_id": ["new"], "age": 30})]
        ),
        "orders": pd.concat([tables["orders"], new]),
    }
    said = model.predict(["new", "c2", "nobody"], at="2024-09-15", database=today, embeddings=True)
    assert said.p_goes.notna().all() and said.p_goes.nunique() == 3 and "embedding_7" in said
    assert said.p_goes[1] == pytest.approx(model.predict(["c2"], at="2024-09-15").p_goes[0])
    assert "1 example about a row that 'customers' lacks" in caplog.text
    assert len(model.similar(["c2"], top=3)) == 3
    with pytest.raises(NcgtError, match=r"like=model.database"):
        model.predict(database=from_database(tables, exclude_columns=["age"]))


def test_new_rows_give_the_answer_of_the_rebuilt_database(tables, model):
    time = tables["orders"].time.max() + DAY
    orders = tables["orders"][:3].assign(
        order_id=[1, 2, 3], customer_id=["c2", "c2", "new"], time=time
    )
    new = {"orders": orders, "lines": tables["lines"][:2].assign(order_id=1)}
    new["customers"] = pd.DataFrame({"customer_id": ["new"], "age": 30})
    said = model.predict_new(new)
    today = {name: pd.concat([table, new.get(name)]) for name, table in tables.items()}
    pd.testing.assert_frame_equal(said, model.predict(["c2", "new"], database=today), atol=1e-3)
    assert abs(said.p_goes[0] - model.predict(["c2"], at=time).p_goes[0]) > 0.002
    for rows, message in (
        ({"order": orders}, "no table 'order'. Did you mean 'orders'"),
        ({"orders": tables["orders"][:1]}, "'orders' already has '1000'"),
        ({"orders": orders.drop(columns="amount")}, "no column 'amount'"),
        (orders, "Give the new rows by table"),
    ):
        with pytest.raises(NcgtError, match=message):
            model.predict_new(rows)


def test_a_prediction_rests_on_past_rows_and_the_report_shows_them(tables, model):
    busiest = tables["orders"].customer_id.mode()[0]
    reasons = model.explain(busiest, at="2024-06-15")
    said = model.predict([busiest], at="2024-06-15")
    assert (reasons.label, reasons.confidence) == (said.label[0], pytest.approx(said.confidence[0]))
    orders = reasons.rows.query("table == 'orders'")
    past = tables["orders"].query("customer_id == @busiest and time <= '2024-06-15'")
    assert set(orders.id.astype(int)) == set(past.nlargest(len(orders), "time").order_id) != set()
    assert 0 < reasons.rows.attention.sum() <= 1 and reasons.columns.effect.abs().max() > 0.01
    findings = model._findings()
    assert {"orders", "lines", "earlier targets"} & {
        each["source"] for each in findings["importances"][:2]
    }
    page = render(run_report(model._run, findings))
    assert "By period" in page and "tables and their references" in page and "Rows in its" in page


def test_with_targets_that_only_later_rows_could_tell_the_score_is_chance():
    random, count = np.random.default_rng(0), 1500
    times = START + DAY * random.integers(300, size=count)
    is_fraud = random.random(count) < 0.5
    ids = pd.DataFrame({"account_id": np.arange(count)})
    tables = {
        "accounts": ids.assign(closed_at=pd.Series(times + DAY).where(is_fraud)),
        "flags": ids.assign(time=times + pd.Timedelta(seconds=1), level=is_fraud * 5.0),
        "visits": ids.assign(time=times - DAY, pages=random.integers(9, size=count)),
        "chargebacks": ids.assign(time=times + 3 * DAY)[is_fraud],
    }
    frame = ids.assign(time=times, target=is_fraud)
    score = fit(from_examples(from_database(tables), "accounts", frame), QUICK).evaluate()["score"]
    assert score["low"] < 0.5 < score["high"]
    told = from_examples(from_database(tables), "accounts", frame.assign(time=times + 9 * DAY))
    with pytest.raises(NcgtError, match=r"given away by .*'flags.level'"):
        fit(told, QUICK)


def test_a_column_that_was_filled_in_later_is_refused_by_name(tables):
    frame = shop_examples(tables)[0].groupby("customer_id").sample(1, random_state=0)
    customers = tables["customers"].merge(frame[["customer_id", "target"]])
    leaky = tables | {"customers": customers.rename(columns={"target": "status"})}
    with pytest.raises(NcgtError, match=r"given away by 'customers.status'.*exclude_columns"):
        fit(from_examples(from_database(leaky), "customers", frame), QUICK)
    database = from_database(leaky, include_columns=["customers.status"])
    assert fit(from_examples(database, "customers", frame), QUICK).evaluate()["score"]["value"] == 1


def test_a_forecast_is_scored_on_a_later_database(tables):
    early = tables | {"orders": tables["orders"].query("time < '2024-08-01'")}
    model = forecast(from_database(early), "customers", **CHURN)
    later = model.evaluate(database=tables)
    periods = [each["period"] for each in later["periods"] if each["split"] == "test"]
    assert periods[0] > "2024-07-01" and later["test_examples"] > 100
    assert later["val_roc_auc"] == model.evaluate()["val_roc_auc"] and later["score"]["low"] > 0.6


def saved(tables, write):
    for name, table in tables.items():
        write(name, table.sample(frac=1, random_state=1))


def test_csv_and_sqlite_give_the_predictions_of_frames(tables, tmp_path):
    (folder := tmp_path / "shop").mkdir()
    saved(tables, lambda name, table: table.to_csv(folder / f"{name}.csv", index=False))
    connection = sqlite3.connect(tmp_path / "shop.db")
    saved(tables, lambda name, table: table.to_sql(name, connection, index=False))
    connection.close()
    expected, *others = (
        forecast(from_database(source), "customers", **CHURN).predict()
        for source in (tables, folder, f"sqlite:///{tmp_path}/shop.db")
    )
    assert all(each.equals(expected) for each in others)


def test_postgresql_gives_them_too_and_its_password_is_kept_nowhere(
    tables, postgres, tmp_path, run_command
):
    url, engine = postgres
    saved(tables, lambda name, table: table.to_sql(name, engine, index=False))
    settings = {"data.database": url, "data.entity": "customers", "task.horizon": "30d"}
    settings |= {"forecast.events": "orders", "forecast.measure": "none"}
    flags = [
        f"--config.{name}={value}" for name, value in (settings | QUICK.changed("trees.")).items()
    ]
    done = run_command("train", "--config=quick", *flags, f"--workdir={tmp_path}", "--verbose")
    model, password = load(tmp_path), engine.url.password
    expected = forecast(from_database(tables), "customers", **CHURN).predict()
    assert model.predict().equals(expected) and model.predict(database=url).equals(expected)
    page = render(run_report(model._run, {}))
    assert password and password not in done.stdout + done.stderr + page + repr(model.config)
    assert not any(password.encode() in each.read_bytes() for each in tmp_path.rglob("*.*"))


def test_the_commands_go_from_a_folder_to_predictions_without_jax(tables, tmp_path, run_command):
    (tmp_path / "shop").mkdir()
    saved(tables, lambda name, table: table.to_parquet(tmp_path / f"shop/{name}.parquet"))
    frame = shop_examples(tables)[0]
    frame.to_csv(tmp_path / "churn.csv", index=False)
    frame[["customer_id", "time"]][::-40].to_parquet(tmp_path / "ask.parquet")
    data = "--config.data.database=shop", "--config.data.entity=customers"
    question = "--config.data.examples=churn.csv", "--config.task.horizon=30d", "--workdir=run"

    def run(*arguments):
        done = run_command(*arguments, cwd=tmp_path, PYTHONPROFILEIMPORTTIME="1")
        assert done.returncode == 0 and "| jax\n" not in done.stderr.replace("  ", "").replace(
            "|j", "| j"
        ), done.stderr[-999:]
        return done.stdout

    assert "customers" in run("check", data[0], "--output=schema.toml")
    assert "95% interval" in run("train", "--config=quick", *data, *question, "--output=now.csv")
    run(
        "predict",
        "--workdir=run",
        "--database=shop",
        "--examples=ask.parquet",
        "--output=said.parquet",
    )
    assert list(pd.read_parquet(tmp_path / "said.parquet").id) == list(frame.customer_id[::-40])
    assert len(pd.read_csv(tmp_path / "now.csv")) == 60
    assert next(iter(json.loads((tmp_path / "run/results.json").read_text()))) == "score"
