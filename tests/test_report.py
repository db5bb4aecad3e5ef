import html
import re

import numpy as np
import pandas as pd
import pytest
import shop
import synthetic
from matplotlib.figure import Figure

from ncgt_jax import Config, fit, forecast, from_database, from_frames, from_links
from ncgt_jax.analysis.report import drawing, findings, page, task_plots
from ncgt_jax.analysis.report.gather import graph_report, run_report
from ncgt_jax.analysis.report.outcomes import NumberOutcome, SetOutcome

NODES, EDGES = synthetic.tiny_tables(150)
NODES = NODES.rename(columns={"x0": "<i>x0"}).drop(columns=["x3", "x4"])
SIGNAL = NODES["<i>x0"] + NODES.x1 / 2
SETTINGS = synthetic.TINY_SETTINGS | {"train.num_seeds": 1}
TREES = {"train.learner": "trees", "trees.rounds": 10, "trees.learning_rate": 0.3}
CLASS_PARTS = "Confusion matrix", "With the target's label", "true class", 'class="class"'


@pytest.fixture(autouse=True)
def _rough_and_short(monkeypatch):
    monkeypatch.setattr(findings, "_MOST_MISTAKES", 2)
    monkeypatch.setattr(drawing, "_DOTS_AN_INCH", 10)
    monkeypatch.setattr(page.plots, "flattened", lambda vectors: vectors[:, :2])


def reported(nodes, settings, **data):
    model = fit(from_frames(nodes, EDGES, **data), Config().updated(SETTINGS | settings))
    text = page.render(run_report(model._run, model._findings()))
    assert "<i>x0" not in text and "<script" not in text and not re.search(r">[+-]?nan<", text)
    return model, model.predict().query("split == 'test'"), text


def section(text, name):
    return text.partition(f'<section id="{name}">')[2].partition("</section>")[0]


def words(text):
    """What a reader sees."""
    return html.unescape(re.sub("<.*?>", " ", text.partition("<body>")[2], flags=re.DOTALL))


def rows(text):
    """The text of each cell of each row of its tables."""
    return [
        [
            html.unescape(re.sub("<.*?>", "", cell)).strip()
            for cell in re.findall(r"<t[hd]\b.*?>(.*?)</t[hd]>", row, re.DOTALL)
        ]
        for row in re.findall(r"<tr\b.*?</tr>", text, re.DOTALL)
    ]


def test_two_classes():
    # The larger class is called 2, so numbering the columns would swap their names.
    label = np.where(SIGNAL + np.random.default_rng(0).normal(0, 0.7, 150) > 1.5, "1", "2")
    model, table, text = reported(NODES.assign(label=label), {"model.architecture": "gcn"})
    above, headings, *matrix = rows(section(text, "confusion"))
    assert above == ["", "Predicted class"] and headings == ["True class", "2", "1"]
    for true, *counts in matrix:
        predicted = table.label[table.known == true]
        assert counts == [str((predicted == name).sum()) for name in headings[1:]]
    assert matrix[0][2] != matrix[1][1]  # Or a transposed matrix would pass.
    results = model.evaluate()
    _, _, guessing, _, _, top, *_ = rows(section(text, "scores"))
    assert guessing[1] == f"{results['guessing']['accuracy']:.2f}" and top[0] == "top 1%"
    assert f"from a probability of {results['calibration']['threshold']:.3f}" in text
    assert "precision-recall" in section(text, "probabilities")
    assert "Main columns" in text and "Main neighbours" not in text


def test_a_number_whose_few_values_were_read_as_classes():
    nodes = NODES.assign(label=(2 ** SIGNAL.round()).round().astype(str))
    nodes.loc[3, "label"] = "NA"
    settings = {"task.kind": "regression", "model.architecture": "context_transformer"}
    model, table, text = reported(nodes, settings | {"model.use_labels": True, "model.layers": 0})
    assert from_frames(nodes, EDGES).class_names and not model.graph.class_names
    assert not [part for part in CLASS_PARTS if part in text]
    assert "on 149 labelled nodes" in text and "axes are logarithmic" in text
    *_, whole = rows(section(text, "predicted"))
    assert (
        whole[3] == "59" and whole[-1] == f"{table.known.between(table.low, table.high).mean():.1%}"
    )
    worst = table.id[(table.value - table.known).abs().idxmax()]
    mistakes, explanation = section(text, "mistakes"), model.explain(worst)
    assert re.search("<b><bdi>(.*?)<", mistakes)[1] == worst
    listed = [row[0] for row in rows(mistakes)]
    others = explanation.context[1:].set_index("id").effect
    assert listed[1:4] == explanation.columns.column.tolist()
    assert listed[4:6] == ["Main neighbours", others.abs().idxmax()]
    inputs = [row[0] for row in rows(section(text, "importance"))[1:]]
    assert inputs == model.explain().source.tolist()

    untrained = page.render(graph_report(model.graph, Config().updated(settings), "graph"))
    assert not [part for part in CLASS_PARTS if part in untrained]


def test_sets_of_labels():
    label = NODES.label + np.where(SIGNAL > 1, ";high", "")
    settings = TREES | {"task.kind": "multilabel"}
    model, table, text = reported(NODES.assign(label=label), settings, label_separator=";")
    assert not [part for part in CLASS_PARTS if part in text]
    by_label = {name: cells for name, *cells in rows(section(text, "labels"))[1:]}
    assert set(by_label) == {*synthetic.CLASSES, "high"}
    has_it, is_given = table.known.str.contains("high"), table.labels.str.contains("high")
    shares = has_it.mean(), has_it[is_given].mean(), is_given[has_it].mean()
    assert by_label["high"][2:5] == [f"{share:.3f}" for share in shares]
    mean = np.mean([float(cells[1]) for cells in by_label.values()])
    expected = model.evaluate()["test_macro_average_precision"]["mean"]
    assert mean == pytest.approx(expected, abs=1e-3)


def test_trees_without_features_speak_of_nothing_that_they_lack():
    bare, settings = NODES[["id", "label", "split"]], TREES | {"train.num_seeds": 2}
    text = words(reported(bare, settings)[2])
    assert "There are no features" in text and not re.search(r"\d features|in that column", text)
    assert "Each seed" in text and not re.search("epoch|attention|embedding", text, re.IGNORECASE)


def test_two_sides_are_joined_by_paths_and_share_no_neighbours():
    users, films = np.nonzero(np.random.default_rng(0).random((20, 15)) < 0.4)
    edges = pd.DataFrame({"user": [f"u{n}" for n in users], "film": [f"<i>{n}" for n in films]})
    table = pd.DataFrame({"film": edges.film.unique(), "year": np.arange(15) % 4 + 0.5})
    text = fit(from_links(edges, target_nodes=table), TREES).report()
    assert "&lt;i&gt;" in text and not re.search(r"<i>\d", text)
    assert "joined in 3 steps" in text and "shared neighbour" not in text.lower()
    assert "There are no features" not in text


def test_a_forecast_of_a_sum_states_its_question_and_speaks_of_no_graph():
    tables = shop.shop_tables(30)
    database = from_database({name: tables[name] for name in ("customers", "orders")})
    question = {"events": "orders", "horizon": "30d", "measure": "sum:amount"}
    text = forecast(database, "customers", **question, config=TREES).report()
    assert "Question: for each row" in text.partition("<nav>")[0] and "forecast.measure" in text
    assert "<ul><li>number: &#39;age&#39;</li></ul>" in section(text, "data")
    assert not re.search("node|graph|epoch|attention|embedding", words(text), re.IGNORECASE)


def test_a_label_that_was_not_given_is_no_mistake():
    probabilities = np.array([[0.2, 0.1]])
    outcome = SetOutcome(
        ("a", "b"), np.zeros((1, 2)), probabilities, probabilities > 0.5, [0.5] * 2
    )
    assert not outcome.errors().any()


def test_an_unknown_label_is_neither_right_nor_wrong():
    actual, probabilities = np.array([[1, 0], [np.nan, 0], [0, 0]]), np.array([[0.8, 0.1]] * 3)
    outcome = SetOutcome(("a", "b"), actual, probabilities, probabilities > 0.5, [0.5, 0.5])
    assert outcome.scores(0)[1:6] == (1, 0.5, 0.5, 0.5, 1)
    assert np.isnan(outcome.scores(1)[3:7]).all() and outcome.errors().tolist() == [0, 0, 0.8]


def test_coverage_is_by_thirds_of_the_predictions():
    value, actual = np.array([5.0, 1, 3, 2, 6, 4]), np.array([9.0, 1, 3, 2, 0, 9])
    outcome = NumberOutcome(actual, value, value - 1, value + 1, is_skewed=False)
    assert [band.coverage for band in outcome.bands()] == [1, 0.5, 0, 0.5]
    without = outcome._replace(low=value * np.nan, high=value * np.nan).figures()
    assert np.isnan([band.coverage for band in without["bands"]]).all()


def test_calibration_keeps_equal_probabilities_together():
    probabilities, is_true = np.repeat([0.1, 0.9], [80, 20]), np.arange(100) >= 60
    task_plots._calibration(axes := Figure().add_subplot(), probabilities, is_true, "")
    np.testing.assert_allclose(axes.lines[-1].get_data(), [[0.1, 0.9], [0.25, 1]])
