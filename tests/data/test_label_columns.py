"""Targets that are not one class a node, and telling which kind a column holds."""

import logging

import numpy as np
import pytest

from ncgt_jax import Config, NcgtError, from_frames
from ncgt_jax.tasks.choosing import task_for


def from_columns(columns, **settings):
    nodes = len(next(iter(columns.values())))
    return from_frames({"id": [f"{row:04}" for row in range(nodes)]} | columns, [], **settings)


def read(values, copies, **settings):
    return from_columns({"label": [str(value) for value in values] * copies}, **settings)


def task_of(graph, kind):
    return task_for(graph, Config().updated({"task.kind": kind}))


SEMICOLON, BAR = (f"data.label_separator={each!r}" for each in ";|")


@pytest.mark.parametrize(
    ("values", "advice", "automatic"),
    [
        (range(100, 2100, 50), "task.kind=regression", None),
        ([0.5, 1.25, 3, "NA"], None, "regression"),
        (["a", "b", "a;b"], SEMICOLON, None),
        (["a | b", "b | c"], BAR, None),
        (range(40), "task.kind=regression", None),
        ([200, 404, 500], None, "classification"),
        (["0.0", "1.0", "2.0"], None, "classification"),
        (["Rome, Italy", "Milan, Italy", "Luxembourg, Luxembourg"], None, "classification"),
        (["US", "EU"], None, "classification"),
    ],
)
def test_auto_tells_the_task_or_asks_when_in_doubt(values, advice, automatic, caplog):
    graph = read(values, copies=5)
    assert task_of(graph, "classification")[0].graph.class_names
    if not automatic:
        with pytest.raises(NcgtError, match=r"task.kind=classification") as raised:
            task_of(graph, "auto")
        assert advice in str(raised.value)
        return
    with caplog.at_level(logging.INFO, "ncgt_jax"):
        assert task_of(graph, "auto")[1].task.kind == automatic
    assert f"Task: {automatic}, as the target has" in caplog.text


@pytest.mark.parametrize(
    ("values", "ending"),
    [
        ([f"t{n},t{n + 1}" for n in range(150)], "data.label_separator=','."),
        ([f"name {n}" for n in range(150)], "See data.label_column."),
    ],
)
def test_too_many_values_name_the_task_that_fits(values, ending):
    with pytest.raises(NcgtError, match="150 different values") as raised:
        read(values, copies=1)
    assert str(raised.value).endswith(ending)


def test_many_different_numbers_are_amounts():
    values = [*range(148), "1234567890.125", ""]
    graph = read(values, copies=1)
    assert graph.targets.kind == "numbers" and not graph.class_names and graph.ids[7] == "0007"
    np.testing.assert_array_equal(graph.targets.values[:, 0], [*range(148), 1234567890.125, np.nan])
    assert sorted(np.r_[graph.train, graph.val, graph.test]) == list(range(149))
    assert task_of(graph, "auto")[1].task.kind == "regression"
    with pytest.raises(NcgtError, match=r"task.kind is classification.*Set task.kind=regression"):
        task_of(graph, "classification")


def test_few_different_numbers_can_be_predicted_as_numbers_too():
    task, _ = task_of(read([10, 2, "NA", 1], copies=10), "regression")
    assert task.shown(np.arange(4)) == [10, 2, None, 1]
    assert sum(map(len, task.rows.values())) == 30


@pytest.mark.parametrize("numbers", [range(150), [0.5, 1.5, 2.5] * 50])
@pytest.mark.parametrize("word", ["12 kg", "inf"])
def test_text_among_a_targets_numbers_is_named(numbers, word):
    with pytest.raises(NcgtError, match=f"target.* 'label' has .*'{word}'.*data.unlabelled"):
        task_of(read([*numbers, word], copies=1), "regression")


SETS = [[1, 0, 1], [0, 1, 0], [0, 0, 0], [np.nan] * 3]


def test_joined_labels_are_parted():
    graph = read(["c; a", "b;b", ";", ""], copies=10, label_separator=";")
    assert graph.targets.names == ("a", "b", "c")
    np.testing.assert_array_equal(graph.targets.values, SETS * 10)
    assert len(np.r_[graph.train, graph.val, graph.test]) == 30
    task, config = task_of(graph, "auto")
    assert config.task.kind == "multilabel" and task.shown(np.arange(4)) == ["a;c", "b", "", None]


def test_labels_that_another_separator_joins_are_pointed_out(caplog):
    assert read(["10", "9"], copies=5, label_separator=";").targets.names == ("9", "10")
    assert not caplog.messages
    read(["a|b", "b", "a"], copies=5, label_separator=";")
    assert "hold '|'" in caplog.text


@pytest.mark.parametrize("names", [("has_1", "has_2", "has_10"), ("has_*",)])
def test_label_columns_keep_blanks_unknown_and_are_no_features(names):
    columns = {
        "has_10": [1, 0, None, None] * 10,
        "has_1": ["True", "False", "False", ""] * 10,
        "has_2": [0.0, 1.0, 0.0, np.nan] * 10,
        "x": np.linspace(0, 1, 40),
    }
    graph = from_columns(columns, label_columns=names)
    assert graph.targets.names == ("has_1", "has_2", "has_10") and graph.num_features == 1
    np.testing.assert_array_equal(graph.targets.values, [*SETS[:2], [0, 0, np.nan], SETS[3]] * 10)
    assert {row % 4 for row in np.r_[graph.train, graph.val, graph.test]} == {0, 1, 2}
    assert np.isnan(np.delete(graph.visible.targets.values, graph.train, axis=0)).all()


@pytest.mark.parametrize("seed", range(5))
def test_a_drawn_split_trains_on_every_rare_label(seed):
    graph = read(
        ["a"] * 60 + [f"a;rare{n}" for n in range(8)], 1, label_separator=";", split_seed=seed
    )
    assert graph.targets.values[graph.train].any(0).all() and len(graph.val)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"label_columns": ("a", "b")}, "column 'b' has '2', at ids '0001'"),
        ({"label_columns": ("a", "c")}, "data.label_columns"),
        ({"label_columns": ("a",), "label_column": "b"}, "Set only one of the two"),
        ({"label_separator": ";"}, "set data.label_column"),
    ],
)
def test_bad_label_sets_are_refused(settings, message):
    with pytest.raises(NcgtError, match=message):
        from_columns({"a": [0, 1, 0], "b": [1, 2, 0]}, **settings)
