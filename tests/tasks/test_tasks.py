"""Scores, thresholds and intervals, on outputs that are made up rather than trained."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn import metrics
from synthetic import plain_graph

from ncgt_jax import Config, NcgtError
from ncgt_jax.analysis.scores import remarks, summary_lines
from ncgt_jax.architectures.outputs import Outputs
from ncgt_jax.config import TaskConfig
from ncgt_jax.config.metrics import spread
from ncgt_jax.graph.record import Targets
from ncgt_jax.tasks.calibration import fit_threshold
from ncgt_jax.tasks.choosing import task_for
from ncgt_jax.training.devices import Placement
from ncgt_jax.training.problem import Batch

NODES = 6000


def task_of(target, settings=(), val=None):
    """A third of the nodes in each split. Integers are classes, and columns a set of labels."""
    rows, third = np.arange(len(target)), len(target) // 3
    splits = rows[:third], rows[third : 2 * third][:val], rows[2 * third :]
    bare = sp.csr_array((len(rows), len(rows))), np.zeros((len(rows), 1))
    if target.dtype.kind == "i":
        graph, kind = plain_graph(*bare, target, *splits), "classification"
    else:
        is_sets = target.ndim == 2
        names = tuple("abcd"[: target.shape[1]]) if is_sets else ("y",)
        targets = Targets(
            "label_sets" if is_sets else "numbers", names, target.reshape(len(rows), -1)
        )
        graph = dataclasses.replace(plain_graph(*bare, None, *splits), targets=targets)
        kind = "multilabel" if is_sets else "regression"
    return task_for(graph, Config().updated({"task.kind": kind} | dict(settings)))[0]


def finished(task, logits):
    """The calibration, then the test nodes' columns and scores."""
    logits, test = logits.astype(np.float32), task.rows["test"]
    calibration = task.calibrate(task.estimates(logits[None, task.rows["val"]]))
    columns = task.columns(task.estimates(logits[None, test]), calibration)
    return calibration, columns, task.scores(logits[test], test, calibration)


def classes(count=4):
    random = np.random.default_rng(0)
    labels = random.choice(count, NODES, p=np.arange(count, 0, -1) / sum(range(count + 1)))
    return labels, random.normal(size=(NODES, count)) + np.eye(count)[labels]


def rare_positives():
    """With logits that rank as the true odds do, but are too sure and too high."""
    random = np.random.default_rng(0)
    log_odds = random.normal(-4.5, 2, NODES)
    labels = (random.random(NODES) < expit(log_odds)).astype(int)
    return labels, np.c_[np.zeros(NODES), 2 * log_odds + 7], expit(log_odds)


def amounts(is_skewed=False):
    random = np.random.default_rng(0)
    signal, noise = random.normal(size=(2, NODES))
    if is_skewed:
        values = 1000 * np.exp(signal + noise / 2)
        return values, (signal + np.log(1000 / values[: NODES // 3].mean()))[:, None]
    return 50 + 10 * signal + 4 * noise, signal[:, None] * 0.9


def label_sets():
    random = np.random.default_rng(0)
    logits = random.normal([0, -1, -3], 1.5, (NODES, 3))
    values = (random.random(logits.shape) < expit(logits)).astype(np.float32)
    values[:, 1:][random.random((NODES, 2)) < 0.3] = np.nan
    return values, logits


@pytest.mark.parametrize("has_ties", [False, True])
def test_classes_against_scikit_learn(has_ties):
    labels, logits = classes()
    if has_ties:
        logits = np.diag([1.0, 2, 3, 4])[logits.argmax(1)]
    task = task_of(labels)
    labels, probabilities = labels[task.rows["test"]], softmax(logits[task.rows["test"]], axis=1)
    predicted = probabilities.argmax(1)
    assert finished(task, logits)[2] == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(labels, predicted),
            "macro_f1": metrics.f1_score(labels, predicted, average="macro"),
            "loss": metrics.log_loss(labels, probabilities),
            "roc_auc": metrics.roc_auc_score(labels, probabilities, multi_class="ovr"),
            "average_precision": metrics.average_precision_score(np.eye(4)[labels], probabilities),
        },
        abs=1e-5,
    )


@pytest.mark.parametrize("positive", [0, 1])
def test_rare_positives_against_scikit_learn(positive):
    is_positive, logits, chances = rare_positives()
    labels = is_positive if positive else 1 - is_positive
    task = task_of(labels, {"train.select_by": "auto"})
    calibration, columns, scores = finished(task, logits if positive else logits[:, ::-1])
    assert task.choice.name == "average_precision" and calibration["positive"] == str(positive)
    test, probabilities = task.rows["test"], columns[f"p_{positive}"]
    truth, flagged = is_positive[test], columns["label"] == str(positive)
    np.testing.assert_array_equal(flagged, probabilities >= calibration["threshold"])
    expected = {
        "roc_auc": metrics.roc_auc_score(truth, chances[test]),
        "average_precision": metrics.average_precision_score(truth, chances[test]),
        "brier": metrics.brier_score_loss(truth, probabilities),
        "precision": metrics.precision_score(truth, flagged),
        "recall": metrics.recall_score(truth, flagged),
        "f1": metrics.f1_score(truth, flagged),
        "accuracy": metrics.accuracy_score(truth, flagged),
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=1e-5)
    assert np.abs(probabilities - chances[test]).mean() < 0.01 and scores["brier"] < truth.var()


def test_a_temperature_undoes_overconfidence():
    random = np.random.default_rng(0)
    logits = random.normal(size=(NODES, 3))
    task = task_of((logits + random.gumbel(size=logits.shape)).argmax(1), {})
    calibration, columns, _ = finished(task, 3 * logits)
    assert calibration == {"temperature": pytest.approx(3, rel=0.1)}
    np.testing.assert_allclose(columns["p_0"], softmax(logits, 1)[task.rows["test"], 0], atol=0.03)


@given(st.integers(0, 2**32 - 1), st.floats(0.05, 1))
def test_thresholds_against_trying_every_one(seed, aim):
    random = np.random.default_rng(seed)
    probabilities = random.integers(1, 20, 60) / 20
    is_positive = np.r_[True, random.random(59) < probabilities[1:] ** 2]

    def outcome(threshold):
        right, flagged = (
            (is_positive & (probabilities >= threshold)).sum(),
            (probabilities >= threshold).sum(),
        )
        return right / flagged, right / is_positive.sum(), 2 * right / (flagged + is_positive.sum())

    def fitted(**settings):
        threshold, is_met = fit_threshold(probabilities, is_positive, TaskConfig(**settings))
        return *outcome(threshold), is_met

    precisions, recalls, f1s = np.array([outcome(each) for each in np.unique(probabilities)]).T
    assert fitted()[2] == pytest.approx(f1s.max())
    precision, recall, _, is_met = fitted(min_precision=aim)
    assert is_met == (precisions >= aim).any()
    assert precision >= min(aim, precisions.max())
    assert not is_met or recall == recalls[precisions >= aim].max()
    precision, recall, _, _ = fitted(min_recall=aim)
    assert recall >= aim and precision == precisions[recalls >= aim].max()


@pytest.mark.parametrize(("aim", "value"), [("precision", 0.6), ("recall", 0.9)])
def test_a_named_precision_or_recall_is_met_on_validation(aim, value):
    labels, logits, _ = rare_positives()
    task = task_of(labels, {f"task.min_{aim}": value})
    calibration, val = finished(task, logits)[0], task.rows["val"]
    assert value <= task.scores(logits[val], val, calibration)[aim] < value + 0.05
    assert not any("Warning" in line for line in remarks({"calibration": calibration}))


def test_a_precision_out_of_reach_is_said_to_be():
    labels, logits, _ = rare_positives()
    calibration = finished(task_of(labels, {"task.min_precision": 0.9}), -logits)[0]
    assert "no threshold reaches" in remarks({"calibration": calibration})[-1]


@pytest.mark.parametrize("is_skewed", [False, True])
def test_numbers_against_scikit_learn(is_skewed):
    values, logits = amounts(is_skewed)
    task = task_of(values)
    (_, columns, scores), truth = finished(task, logits), values[task.rows["test"]]
    value, low, high = columns.values()
    expected = {
        "rmse": metrics.root_mean_squared_error(truth, value),
        "mae": metrics.mean_absolute_error(truth, value),
        "r2": metrics.r2_score(truth, value),
        "coverage": np.mean((low <= truth) & (truth <= high)),
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert scores["r2"] > 0.5 and 0.87 < scores["coverage"] < 0.93
    widths = (high - low)[value.argsort()]
    if is_skewed:
        assert low.min() > 0 and widths[-1] > 10 * widths[0]
        tweedie = metrics.mean_tweedie_deviance(truth / task.scale, value / task.scale, power=1.5)
        assert scores["loss"] == pytest.approx(tweedie / 2, rel=1e-4)
        for third in np.array_split(value.argsort(), 3):
            assert 0.85 < np.mean((low <= truth)[third] & (truth <= high)[third]) < 0.95
    else:
        assert widths.mean() == pytest.approx(2 * 1.645 * 4, rel=0.06)


@pytest.mark.parametrize("val", [19, 30, 39])
def test_few_validation_nodes_still_cover_on_average(val):
    random, coverages = np.random.default_rng(0), []
    task = task_of(random.normal(size=600), val=val)
    for _ in range(400):
        estimates = (task.values + random.standard_t(3, 600))[:, None]
        calibration = task.calibrate(estimates[task.rows["val"]])
        _, low, high = task.columns(estimates, calibration).values()
        coverages.append(((low <= task.values) & (task.values <= high))[task.rows["test"]].mean())
    assert np.mean(coverages) == pytest.approx(1 - 2 * ((val + 1) // 20) / (val + 1), abs=0.01)


def test_each_third_is_covered_where_most_targets_are_zero():
    random, count = np.random.default_rng(0), 12_000
    chances = random.beta(0.9, 2.1, count)
    sizes = 100 * np.exp(2 * chances)
    values = (random.random(count) < chances) * sizes * random.lognormal(size=count)
    task, estimates = task_of(values, val=3000), (chances * sizes * np.exp(0.5))[:, None]
    calibration, test = task.calibrate(estimates[task.rows["val"]]), task.rows["test"]
    value, low, high = task.columns(estimates[test], calibration).values()
    assert np.mean(values == 0) == pytest.approx(0.7, abs=0.02)
    for third in np.array_split(value.argsort(), 3):
        assert 0.87 < ((low <= values[test]) & (values[test] <= high))[third].mean() < 0.94


def test_skewed_amounts_may_be_zero():
    values, logits = amounts(is_skewed=True)
    values[values < 300] = 0
    _, columns, scores = finished(task_of(values), logits)
    assert columns["low"].min() == 0 and np.isfinite(scores["loss"]) and scores["coverage"] > 0.87


def test_label_sets_against_scikit_learn_on_the_known_cells():
    values, logits = label_sets()
    task = task_of(values)
    _, columns, scores = finished(task, logits)
    truth, logits = values[task.rows["test"]], logits[task.rows["test"]]
    is_known = ~np.isnan(truth)
    is_given = np.array([[name in row.split(";") for name in "abc"] for row in columns["labels"]])

    def both(name, score, found):
        each = [score(truth[known, at], found[known, at]) for at, known in enumerate(is_known.T)]
        return {
            f"macro_{name}": np.mean(each),
            f"micro_{name}": score(truth[is_known], found[is_known]),
        }

    loss = metrics.log_loss(truth[is_known], expit(logits[is_known]), normalize=False) / len(truth)
    expected = both("average_precision", metrics.average_precision_score, logits)
    expected |= both("f1", metrics.f1_score, is_given) | {"loss": loss}
    assert scores == pytest.approx(expected, abs=1e-5)
    assert list(columns) == ["labels", "p_a", "p_b", "p_c"] and is_given.any(0).all()


def as_batch(task, rows, weights):
    return Batch(None, rows[:, None], jnp.asarray(task.truth(rows)), jnp.asarray(weights))


def test_an_unknown_cell_teaches_nothing_and_the_nodes_other_labels_do():
    values, logits = label_sets()
    task, rows = task_of(values), np.arange(50)

    def loss(logits):
        batch = as_batch(task, rows, np.ones(50))
        return task.objective().losses(Outputs(logits, logits), batch, Placement(1, 1)).sum()

    expected = np.nan_to_num(expit(logits[:50]) - values[:50])
    np.testing.assert_allclose(jax.jit(jax.grad(loss))(logits[:50]), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("made", "settings"),
    [
        (classes, {"train.select_by": "roc_auc", "train.class_weights": "balanced"}),
        (classes, {"train.select_by": "average_precision"}),
        (rare_positives, {"train.select_by": "average_precision"}),
        (rare_positives, {"train.select_by": "roc_auc"}),
        (amounts, {}),
        (functools.partial(amounts, is_skewed=True), {}),
        (label_sets, {}),
    ],
)
def test_running_metrics_add_up_to_the_exact_ones(made, settings):
    target, logits = made()[:2]
    task, logits = task_of(target, settings), logits.astype(np.float32)
    objective, val = task.objective(), task.examples("val")
    tally, of_piece = objective.empty_tally(), jax.jit(objective.tally)
    for piece in val.part(0, 1200), val.part(1200, 1200):
        rows, weights = (
            np.pad(x, (0, 1200 - piece.size)) for x in (piece.anchors[:, 0], piece.weights)
        )
        added = of_piece(Outputs(logits[rows], logits[rows]), as_batch(task, rows, weights))
        tally = jax.tree.map(np.add, tally, added)
    running, rows = jax.jit(objective.measure)(tally), task.rows["val"]
    calibration = task.calibrate(task.estimates(logits[None, rows]))
    exact = task.scores(logits[rows], rows, {} if "threshold" in calibration else calibration)
    assert task.choice.name in running
    for name, value in running.items():
        is_binned = "roc_auc" in name or "precision" in name
        assert value == pytest.approx(exact[name], rel=1e-2 if is_binned else 1e-4), name


@pytest.mark.parametrize(
    ("shares", "metric"),
    [([0.5, 0.5], "roc_auc"), ([0.97, 0.03], "average_precision"), ([0.9, 0.07, 0.03], "accuracy")],
)
def test_the_deciding_metric_suits_the_classes(shares, metric):
    labels = np.random.default_rng(0).choice(len(shares), 900, p=shares)
    assert task_of(labels).choice.name == metric


def thirds(*parts):
    return np.concatenate([np.resize(part, (30, *np.shape(part)[1:])) for part in parts])


ONE_IN_SIX, AIMED = [0, 0, 0, 0, 0, 1], {"task.min_recall": 0.5}


@pytest.mark.parametrize(
    ("target", "settings", "message"),
    [
        (thirds([2.5], [1.0, 3.0], [2.0]), {}, "target is 2.5 on every training node"),
        (thirds([0], [0], [0]), {}, "target is '0' on every labelled node"),
        (thirds(ONE_IN_SIX, [0], [0, 1]), AIMED, "validation nodes are all of one class"),
        (thirds([0], [0, 1], [0, 1]), AIMED, "training nodes are all of one class"),
        (thirds([0, 1], [0], [0]), {"train.select_by": "roc_auc"}, "validation nodes of two or"),
        (thirds(np.eye(2), [[0.0, 0.0]], np.eye(2)), {}, "No validation node has any label"),
        (np.arange(90) % 3, {"task.min_recall": 0.5}, "need two classes, not 3"),
        (np.arange(90.0), {"train.select_by": "roc_auc"}, "does not apply to a number"),
        (np.arange(90) % 3, {"train.select_by": "rmse"}, "does not apply to classes"),
        (np.arange(90) % 3, {"task.kind": "multilabel"}, "needs data.label_columns"),
        (np.arange(90.0), {"task.kind": "classification"}, "Set task.kind=regression"),
        (np.arange(90) % 2, {"task": {"min_recall": 0.5, "min_precision": 0.5}}, "Set one"),
    ],
)
def test_what_cannot_be_learnt_gets_one_message(target, settings, message):
    with pytest.raises(NcgtError, match=message):
        task_of(target, settings)


def test_a_label_never_seen_in_training_is_named_and_never_given(caplog):
    task = task_of(thirds(np.eye(3)[:2], np.eye(3), np.eye(3)))
    _, columns, scores = finished(task, np.tile([0.0, 0.0, 9.0], (90, 1)))
    assert not any("c" in row for row in columns["labels"]) and scores["macro_f1"] < 2 / 3
    task_of(thirds([0, 1], [0, 1, 2], [2]))
    assert caplog.messages == [
        f"Warning: No training node has {name!r}, so it is not learnt." for name in "c2"
    ]


@pytest.mark.parametrize(
    ("target", "outputs", "expected"),
    [
        (thirds(ONE_IN_SIX, ONE_IN_SIX, [0]), 2, {"accuracy", "macro_f1", "brier", "loss"}),
        (thirds(np.eye(2), np.eye(2), [[0.0, 0.0]]), 2, {"loss"}),
        (thirds([1.0, 2.0], [1.0, 2.0], [3.0]), 1, {"rmse", "mae", "coverage", "loss"}),
    ],
)
def test_a_score_that_the_test_nodes_leave_undefined_is_left_out(target, outputs, expected):
    logits = np.random.default_rng(0).normal(size=(90, outputs))
    scores = finished(task_of(target, AIMED), logits)[2]
    assert scores.keys() == expected and np.isfinite(list(scores.values())).all()


def test_a_summary_says_when_the_test_nodes_cannot_judge():
    results = {"seeds": [0], "best_epochs": [1], "val_nodes": 30, "test_nodes": 30}
    results |= {"metric": "roc_auc", "val_roc_auc": spread([0.9]), "test_accuracy": spread([1.0])}
    results["score"] = {"metric": "roc_auc", "split": "val", "value": 0.9, "low": 0.8, "high": 1}
    lines = summary_lines(results | {"guessing": {"split": "val", "roc_auc": 0.5}})
    assert lines[0].startswith("Validation ROC AUC 0.9") and lines[1].endswith("guessing 0.500")
    assert lines[-1].startswith("Warning: there is no test ROC AUC")


def test_too_few_validation_nodes_leave_the_interval_empty(caplog):
    values, logits = amounts()
    _, columns, scores = finished(task_of(values, val=18), logits)
    assert "needs 19 validation nodes, and there are 18" in caplog.text
    assert np.isnan([columns["low"], columns["high"]]).all() and "coverage" not in scores
    assert np.isfinite(columns["value"]).all()
