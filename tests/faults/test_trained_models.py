"""Faults that show only in training, or in what a model gives back."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from small_tables import (
    IDS,
    MLP,
    RING,
    SIZE,
    case,
    dense,
    nodes_with,
    of_case,
    refusal,
    saved,
)

from ncgt_jax import (
    Config,
    NodeClassifier,
    NodeRegressor,
    fit,
    from_arrays,
    from_frames,
    from_links,
    load,
    load_config,
    load_graph,
)
from ncgt_jax.analysis.export import write_table
from ncgt_jax.config.files import config_for
from ncgt_jax.graph.changed import load_changed_graph
from ncgt_jax.graph.related import as_later
from ncgt_jax.learners.train import Train
from ncgt_jax.runs import inputs
from ncgt_jax.tasks.choosing import task_for

ODD_IDS = ["@ann", "+4915", "=1+1", "-a b", *IDS[4:]]
PEOPLE = nodes_with(id=ODD_IDS, secret=[f"hidden-{row}" for row in range(SIZE)])
FRIENDS = pd.DataFrame({"source": ODD_IDS, "target": np.roll(ODD_IDS, 1), "weight": 2.0})


@pytest.fixture(scope="module")
def model():
    return fit(from_frames(PEOPLE, FRIENDS, exclude_columns=("secret",)), MLP)


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("saved") / "run")
    return path


def task_of(graph, kind="auto"):
    return task_for(graph, Config().updated({"task.kind": kind}))[1].task.kind


def test_new_rows_are_read_with_the_marks_of_training():
    model = fit(of_case(36), MLP)
    new, with_comma = (
        model.predict_new(case(36, name), [("x", "n01")])
        for name in ("new.csv", "new_with_comma.csv")
    )
    typed = model.predict_new({"id": ["x"], "income": [85_000], "rate": [4]}, [("x", "n01")])
    assert new.equals(with_comma) and new.equals(typed)


def test_adding_a_constant_to_a_column_changes_nothing():
    config = {"train.alternatives": [], "model.layers": 0, "train.epochs": 1, "context.k": 2}
    first, second = (
        fit(of_case(35, name), config).predict() for name in ("nodes.csv", "from_zero.csv")
    )
    np.testing.assert_allclose(first.p_early, second.p_early, atol=1e-3)
    assert (first.label == first.known).mean() > 0.8


@pytest.mark.parametrize(
    "copy",
    [
        lambda label: label,
        lambda label: label.map({"a": 3, "b": 8}),
        lambda label: label == "a",
        lambda label: label.map({"a": "2024-01-05", "b": ""}),
        lambda label: label.map({"a": [0.5, 1.0], "b": [0.5, 2.0]}),
        lambda label: label.map({"a": "x|y", "b": "y"}),
    ],
)
def test_a_copy_of_the_label_must_be_excluded_or_included(copy):
    nodes = nodes_with().assign(outcome=lambda table: copy(table.label))
    message = refusal(fit, from_frames(nodes, RING), MLP)
    assert "'outcome'" in message and "data.exclude_columns" in message
    for setting in "exclude_columns", "include_columns":
        assert task_of(from_frames(nodes, RING, **{setting: ("outcome",)})) == "classification"


def test_a_copy_of_the_label_is_refused_among_few_nodes():
    graph = from_frames(nodes_with(label="ab", outcome="ab")[:10], [])
    assert "'outcome'" in refusal(fit, graph, MLP)


def test_text_that_spells_out_the_label_is_refused():
    nodes = nodes_with().assign(note=lambda table: table.label.map({"a": "is ok", "b": "is bad"}))
    assert "'note'" in refusal(fit, from_frames(nodes, RING, text_columns=("note",)), MLP)


@pytest.mark.parametrize(("estimator", "name"), [(NodeClassifier, "topic"), (NodeRegressor, "z")])
def test_estimators_refuse_a_column_that_is_the_target(estimator, name):
    nodes = nodes_with().rename(columns={"label": "topic"})
    assert repr(name) in refusal(estimator(from_frames(nodes, RING), MLP).fit, IDS, nodes[name])


@pytest.mark.parametrize("setting", [{"exclude_columns": ["z"]}, {"decimal_mark": ","}])
def test_settings_of_reading_are_not_ignored_in_training(setting):
    nodes, config = nodes_with(), MLP | {"data": setting}
    graph, name = from_frames(nodes, RING), f"data.{next(iter(setting))}"
    assert name in refusal(fit, graph, config)
    assert name in refusal(NodeClassifier(graph, config).fit, IDS, nodes.label)


@pytest.mark.parametrize("values", [range(40), range(1, 31), range(0, 300, 10)])
def test_counts_could_be_classes_or_amounts(values):
    graph = from_frames(nodes_with(label=values), RING)
    assert "task.kind" in refusal(fit, graph, MLP)
    assert task_of(graph, "regression") == "regression"


def test_a_dictionary_changes_auto():
    assert config_for({"train.seed": 1}) == load_config("auto").updated({"train.seed": 1})


def other_graph(ids):
    """Of other nodes under the same ids, with a column in which most nodes are alike."""

    def graph(seed, **settings):
        random = np.random.default_rng(seed)
        nodes = {"id": ids, "member": random.random(SIZE) < 0.1}
        nodes |= {} if settings else {"label": nodes_with().label}
        return from_frames(nodes, random.choice(ids, (120, 2)), **settings)

    return graph


def test_another_graph_with_the_same_numbers_gets_no_known_label():
    graph = other_graph(np.arange(SIZE))
    assert not as_later(graph(2, like=(first := graph(1))), first, True).is_labelled.any()


def test_the_user_says_whether_named_nodes_are_the_same():
    graph = other_graph([f"{name}x" for name in IDS])
    first = graph(1)
    assert "same_nodes" in refusal(as_later, graph(2, like=first), first, True)
    for answer, expected in ("yes", len(first.train)), ("no", 0):
        assert len(as_later(graph(2, like=first, same_nodes=answer), first, True).train) == expected


def test_new_labels_of_a_changed_graph_are_used():
    nodes = nodes_with()
    first = from_frames(nodes.assign(label=nodes.label[:40]), RING)
    later = as_later(from_frames(nodes, RING, like=first), first, True)
    assert list(later.train) == [*first.train, *range(40, SIZE)]
    assert [later.class_names[each] for each in later.labels[40:]] == list(nodes.label[40:])


def test_new_nodes_need_their_edges(model):
    grown = pd.concat([PEOPLE, PEOPLE[:1].assign(id="new")])
    message = refusal(load_changed_graph, model.graph, nodes=saved(grown))
    assert "'new'" in message and "edge table" in message


def test_a_model_that_had_weights_needs_them(model):
    graph = from_frames(PEOPLE, FRIENDS.drop(columns="weight"), like=model.graph)
    assert "weights" in refusal(model.predict, graph=graph)


def test_the_unit_of_weight_changes_nothing():
    weights, config = np.arange(SIZE) % 3 + 1, MLP | {"model.architecture": "gcn"}
    first, second = (
        fit(from_frames(nodes_with(), RING.assign(weight=weights * unit)), config).predict().p_a
        for unit in (1, 0.001)
    )
    np.testing.assert_allclose(first, second, atol=1e-4)


def test_ids_keep_their_type_and_a_saved_slice_is_stored(monkeypatch):
    monkeypatch.setattr(inputs, "MOST_COPIED_BYTES", 0)
    np.save("all.npy", np.random.default_rng(0).random((2 * SIZE, 1), np.float32))
    features = np.load("all.npy", mmap_mode="r")[SIZE:]
    graph = from_arrays([(0, 1)], features, np.arange(SIZE) % 2 == 0, ids=np.arange(SIZE) + 100)
    fit(graph, MLP).save("run")
    model = load("run")
    assert np.array_equal(dense(model.graph), features)
    table = model.predict()
    assert table.id.tolist() == list(range(100, 160)) and table.label.dtype == bool


def test_a_saved_model_holds_no_column_that_was_left_out(folder):
    for path in filter(Path.is_file, folder.rglob("*")):
        assert b"hidden-7" not in path.read_bytes()
    assert dense(load(folder).graph).shape == (SIZE, 1)


def test_ids_that_begin_with_a_sign_are_written_exactly_or_read_back(model, folder, run_command):
    assert "apostrophe" in write_table(Path("ids.csv"), model.predict(ODD_IDS[:4])[["id"]])[0]
    assert pd.read_csv("ids.csv").id.tolist() == ["@ann", "+4915", "'=1+1", "'-a b"]
    result = run_command("predict", f"--workdir={folder}", "--ids_file=ids.csv", "--output=out.csv")
    assert "apostrophe" in result.stdout
    assert pd.read_csv("out.csv").id.equals(pd.read_csv("ids.csv").id)


def test_the_training_table_of_a_run_made_in_python_is_not_overwritten(folder, run_command):
    before = Path(saved(PEOPLE, "nodes.csv")).read_bytes()
    result = run_command("predict", f"--workdir={folder}", "--output=nodes.csv")
    assert "one of the inputs" in result.stderr and Path("nodes.csv").read_bytes() == before


def test_a_run_of_an_earlier_method_is_not_served(monkeypatch):
    stored = Path(__file__).parents[1] / "stored" / "v2"
    shutil.copytree(stored / "classifier", "classifier")
    for name in "tiny.py", "nodes.csv", "edges.csv":
        shutil.copy(stored / name, name)
    graph = load_graph((config := load_config("tiny.py")).data)
    assert "version" in refusal(fit, graph, config, workdir="classifier")
    name = Train(graph, config).default_folder("tiny")
    monkeypatch.setattr("ncgt_jax.learners.interface.METHOD", 2)
    assert Train(graph, config).default_folder("tiny") != name


def test_similar_nodes_where_both_sides_share_numbers():
    config = load_config("links").updated({"train.learner": "trees", "trees.rounds": 2})
    model = fit(from_links(case(29, "edges.csv")), config)
    assert {"user_id:1", "item_id:1"} <= set(model.similar(top=1).source)
    message = refusal(model.similar, [7])
    assert "user_id:7" in message and "item_id:7" in message
    assert model.similar(["item_id:7"]).target.str.startswith("item_id:").all()
    assert model.suggest([7], top=2).source.tolist() == [7, 7]


@pytest.mark.parametrize(
    "copy",
    [
        lambda label: pd.get_dummies(label, prefix="outcome"),
        lambda label: label.where(np.arange(len(label)) % 5 > 0).rename("outcome"),
        lambda label: label.map(ord).where(np.arange(len(label)) % 5 > 0).rename("outcome"),
    ],
)
def test_dummies_of_the_label_and_a_copy_with_gaps_are_refused(copy):
    nodes = nodes_with(label=np.random.default_rng(0).choice(list("abcd"), SIZE))
    assert "'outcome" in refusal(fit, from_frames(nodes.join(copy(nodes.label)), RING), MLP)


def test_labels_that_training_left_out_stay_out():
    nodes = nodes_with(split=["train", "val", "test", ""])
    first = from_frames(nodes, RING)
    later = as_later(from_frames(nodes.drop(columns="split"), RING, like=first), first, True)
    assert list(later.train) == list(first.train)


def test_an_estimators_model_never_reads_the_graphs_own_labels():
    graph = from_frames(nodes := nodes_with(), RING)
    trained = NodeClassifier(graph, MLP).fit(nodes.id[:30], nodes.label[:30]).model_.graph
    assert list(as_later(graph, trained, True).train) == list(trained.train)


def test_a_later_column_of_unseen_categories_gets_a_warning(caplog):
    first = from_frames(nodes_with(town=["Oslo", "Rome"]), RING)
    from_frames(nodes_with(town=["NO-Oslo", "IT-Rome"]), RING, like=first)
    assert "'NO-Oslo'" in caplog.text
