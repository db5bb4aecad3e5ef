"""Trees, blends, the budget, the cap on time, intervals, and which labels a prediction reads."""

import dataclasses
import json
import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from synthetic import BLEND_SETTINGS, tiny_tables

from ncgt_jax import Config, NcgtError, fit, from_arrays, from_frames, load, load_config
from ncgt_jax.analysis.report.gather import run_report
from ncgt_jax.analysis.report.page import render
from ncgt_jax.analysis.scores import shown, summary_lines
from ncgt_jax.architectures.outputs import Outputs
from ncgt_jax.deadline import Deadline
from ncgt_jax.errors import Interrupted
from ncgt_jax.learners import boosting, trees
from ncgt_jax.learners.blend import fit_weights
from ncgt_jax.learners.choosing import learner_for
from ncgt_jax.tasks import ranking
from ncgt_jax.tasks.classes import Classes
from ncgt_jax.training.epochs import Epochs
from ncgt_jax.training.examples import Examples
from ncgt_jax.training.problem import Problem

QUICK = load_config("quick").updated({"trees": BLEND_SETTINGS["trees"]})
BLEND = load_config("auto").updated(BLEND_SETTINGS)


def communities(nodes=600, hidden=0.3, seed=0):
    """Only neighbours' labels tell a node's. Some have none in the table."""
    random = np.random.default_rng(seed)
    labels = np.arange(nodes) % 2
    ends = random.integers(nodes, size=(4 * nodes, 2))
    ends = ends[(labels[ends[:, 0]] == labels[ends[:, 1]]) | (random.random(len(ends)) < 0.1)]
    split = random.choice(["train", "val", "test"], nodes, p=[0.3, 0.35, 0.35])
    table = pd.DataFrame(
        {"id": range(nodes), "truth": np.array(["a", "b"])[labels], "split": split}
    )
    table["label"] = table.truth.where(random.random(nodes) > hidden)
    table["split"] = table.split.where(table.label.notna())
    table["x"] = random.normal(size=nodes)
    return (
        table.drop(columns="truth"),
        pd.DataFrame(ends, columns=["source", "target"]),
        table.truth,
    )


def test_trees_are_text_that_lightgbm_reads_and_damage_is_named(tiny_graph, tmp_path):
    model = fit(tiny_graph, QUICK, workdir=tmp_path)
    path = tmp_path / "candidates/trees/seed-0/0.txt"
    assert lightgbm.Booster(model_file=path).num_model_per_iteration() == 3
    assert pickle.loads(pickle.dumps(model)).predict().equals(model.predict())
    path.write_text(path.read_text()[:-99])
    with pytest.raises(NcgtError, match=r"0\.txt are missing, cut short or changed"):
        load(tmp_path)


def test_trees_say_that_they_have_no_embeddings_and_are_explained_and_reported(tiny_graph):
    model = fit(tiny_graph, QUICK)
    for call in model.embed, model.similar, lambda: model.predict(embeddings=True):
        with pytest.raises(NcgtError, match="only trees, which give no embeddings"):
            call()
    reasons, said = model.explain("n50"), model.predict(["n50"])
    assert (reasons.label, reasons.confidence) == (said.label[0], pytest.approx(said.confidence[0]))
    assert reasons.columns.effect.abs().max() > 0 and len(reasons.context) > 1
    page = render(run_report(model._run, model._findings()))
    assert "boosted trees" in page and "95% interval" in page and "Embedding map" not in page


def test_trees_that_are_stopped_between_stages_go_on_to_the_same(tiny_graph, tmp_path, monkeypatch):
    monkeypatch.setattr(boosting, "_CELLS_A_STAGE", 1)
    expected = fit(tiny_graph, QUICK).predict()

    def write_and_stop(*given, write=trees._write):
        write(*given)
        raise Interrupted("Stopped.")

    with monkeypatch.context() as patched, pytest.raises(Interrupted):
        patched.setattr(trees, "_write", write_and_stop)
        fit(tiny_graph, QUICK, workdir=tmp_path)
    assert list(tmp_path.rglob("*.round-10.txt"))
    assert fit(tiny_graph, QUICK, workdir=tmp_path).predict().equals(expected)
    assert not list(tmp_path.rglob("*.round-*"))


def test_trees_do_not_read_a_label_back_from_the_votes_of_a_hub():
    random = np.random.default_rng(0)
    x = random.normal(size=(900, 1))
    labels = (x[:, 0] + random.normal(size=900) > 0).astype(int)
    star = np.column_stack([np.arange(3, 900), np.arange(3, 900) % 3])
    with_votes, without = (
        fit(from_arrays(star, x, labels), QUICK.updated({"model.use_labels": each})).evaluate()
        for each in (True, False)
    )
    assert with_votes["test_roc_auc"]["mean"] > without["test_roc_auc"]["mean"] - 0.02


@pytest.mark.parametrize(("count", "least", "most"), [(12, 0.3, 0.7), (20_000, 0.95, 1)])
def test_a_blend_is_even_on_few_examples_and_decided_on_many(tiny_graph, count, least, most):
    random, shares = np.random.default_rng(0), []
    for _ in range(5):
        truth = random.normal(size=(count, 3))
        labels = (truth + random.gumbel(size=truth.shape)).argmax(1)
        each = [
            Outputs(z, z[:, :0]) for z in (truth, truth + 0.3 * random.normal(size=truth.shape))
        ]
        examples = Examples.of_nodes(np.arange(count), labels)
        shares.append(fit_weights(Classes(tiny_graph, Config()), each, examples)[0])
    assert least - 0.1 <= np.mean(shares) <= most


def test_a_blend_is_its_members_weighted_and_embeds_as_its_transformer(
    tiny_graph, tmp_path, caplog
):
    with caplog.at_level("INFO"):
        model = fit(tiny_graph, BLEND)
    assert caplog.text.index("Trees: validation") < caplog.text.index("Variant 1")
    blend, anchors = model._run.predictor, tiny_graph.test[:, None]
    own = [Outputs.joined(each.predictor.outputs(tiny_graph, anchors)) for each in blend.members]
    factors = [each.weight * each.scale for each in blend.members]
    (whole,) = blend.outputs(tiny_graph, anchors)
    expected = sum(factor * each.logits for factor, each in zip(factors, own, strict=True))
    np.testing.assert_allclose(whole.logits, expected, atol=1e-5)
    np.testing.assert_equal(whole[1::2], own[1][1::2])
    first, second = summary_lines(model._run.results)[:2]
    assert first.startswith("Test accuracy") and "95% interval" in first
    assert all(name in second for name in ("trees", "transformer", "guessing"))
    model.save(tmp_path / "run")
    assert (loaded := load(tmp_path / "run")).predict().equals(model.predict())
    assert loaded.history == model.history and "attention" in loaded.explain("n50").context
    assert "a blend of trees and networks" in render(run_report(loaded._run, {}))


@pytest.mark.parametrize(
    ("width", "labels", "expected"),
    [(5, 900, 1), (0, 900, 2), (100, 900, 3), (100, 60, 4)],
)
def test_a_candidate_that_cannot_suit_the_data_is_skipped(width, labels, expected):
    random = np.random.default_rng(0)
    features = random.normal(size=(1000, width)) if width else None
    splits = {"train": np.arange(labels), "val": np.arange(950, 1000)}
    graph = from_arrays(
        random.integers(1000, size=(3000, 2)), features, np.arange(1000) % 3, **splits
    )
    assert len(learner_for(graph, load_config("auto")).configs) == expected


def test_the_budget_grows_by_the_root_and_no_example_comes_twice_in_a_pass():
    def plan(count):
        examples = Examples.of_nodes(np.arange(count), np.zeros(count))
        problem = Problem(None, None, None, examples, examples)
        return Epochs(problem, load_config("auto").train)

    steps = [plan(count).count * len(plan(count).step_ends) for count in (100, 10**4, 10**6)]
    assert steps == pytest.approx([840, 2000, 20_000], rel=0.06)
    large = plan(10**6)
    seen = np.concatenate([large.order(0, epoch).anchors for epoch in range(large._parts)])
    assert large.count > 20 and len(np.unique(seen)) == len(seen) > 0.999 * 10**6


@pytest.mark.parametrize("learner", ["network", "trees", "blend"])
def test_a_run_that_is_out_of_time_ends_with_its_best_so_far(tiny_graph, learner, tmp_path):
    config = BLEND.updated({"train": {"learner": learner, "seconds": 1e-3, "num_seeds": 2}})
    config = config.updated({"runtime.checkpoint_seconds": 0})  # The clock is read at each step.
    model = fit(tiny_graph, config, workdir=tmp_path)
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["seeds"] == [0] and results["epochs"] == [1]
    assert "cut this run short" in "".join(summary_lines(results))
    assert load(tmp_path).predict().equals(model.predict())


def test_a_network_is_cut_short_in_a_blend_too(tiny_graph, monkeypatch):
    def is_late_in_training(deadline, seconds):
        deadline.has_cut |= 5 <= seconds < 12
        return 5 <= seconds < 12

    monkeypatch.setattr(Deadline, "is_within", is_late_in_training)
    model = fit(tiny_graph, BLEND)
    assert model._run.results["is_cut_short"] and len(model.history) == 1
    assert set(model._run.results["parts"]) == {"trees", "transformer"}


@pytest.mark.parametrize("positives", [0.5, 0.06])
def test_on_random_labels_the_interval_covers_chance(positives):
    covered = 0
    for seed in range(20):
        random = np.random.default_rng(seed)
        labels = (random.random(800) < positives).astype(int)
        graph = from_arrays(random.integers(800, size=(2000, 2)), random.random((800, 2)), labels)
        results = fit(graph, QUICK.updated({"trees.rounds": 5}))._run.results
        score = results["score"]
        covered += score["low"] <= results["guessing"][score["metric"]] <= score["high"]
        assert score["high"] - score["low"] < 0.5
    assert covered >= 17


def test_digits_follow_the_interval():
    results = {
        "intervals": {"roc_auc": [0.61, 0.84], "accuracy": [0.951, 0.957], "rmse": [700, 1500]}
    }
    found = [
        shown(results, name, x)
        for name, x in zip(results["intervals"], (0.7264, 0.95412, 1071.3), strict=True)
    ]
    assert found == ["0.73", "0.954", "1,100"]


def test_precision_at_the_top_shares_a_tie():
    values, is_positive = np.array([9.0, 5, 5, 5, 5, 1, 0, 0, 0, 0]), np.arange(10) < 2
    found = ranking.precision_at(values, is_positive, [0.1, 0.3, 1])
    np.testing.assert_allclose(found, [1, 1.5 / 3, 0.2])


def test_unlabelled_and_new_nodes_read_every_label_and_scored_nodes_do_not():
    nodes, edges, truth = communities()
    graph, is_open = from_frames(nodes, edges), nodes.label.isna()
    model, strict = (fit(graph, QUICK.updated({"task.all_labels": each})) for each in (True, False))
    said, without = (each.predict(nodes.id) for each in (model, strict))
    assert said[~is_open].equals(without[~is_open])
    right = [(each.label == truth)[is_open].mean() for each in (said, without)]
    assert right[0] > right[1]

    name = nodes.id[is_open].iloc[0]
    assert model.explain(name).confidence == pytest.approx(said.confidence[name])
    friends = nodes.query("split == 'test' and label == 'b'").id[:6]
    new = pd.DataFrame({"id": [999], "x": [0.0]}), pd.DataFrame({"source": 999, "target": friends})
    assert model.predict_new(*new).p_b[0] > strict.predict_new(*new).p_b[0] + 0.01


def test_later_labels_are_used_and_scored_without_training_again():
    nodes, edges, truth = communities(hidden=0.6)
    model, is_open = fit(from_frames(nodes, edges), QUICK), nodes.label.isna()
    later = from_frames(nodes.assign(label=truth), edges, like=model.graph)
    before, after = model.predict(nodes.id[is_open]), model.predict(nodes.id[is_open], graph=later)
    scores = [roc_auc_score(truth[is_open] == "b", each.p_b) for each in (before, after)]
    results = model.evaluate(later)
    assert results["test_nodes"] == is_open.sum() and scores[1] > scores[0]
    assert results["test_roc_auc"]["mean"] == pytest.approx(scores[0])

    own = dataclasses.replace(later, labels=later.labels.copy())
    own.labels[row := own.rows_by_id[str(name := before.id[0])]] ^= 1
    assert own.labels[row] != later.labels[row]
    assert model.predict([name], graph=own).p_b[0] == after.p_b[0]


def test_a_named_architecture_is_trained_alone():
    assert load_config("auto").updated({"model.architecture": "gcn"}).train.learner == "network"
    for name in "cora_hybrid", "pubmed_hybrid", "citeseer_best":
        assert load_config(name).train.learner == "network"
    with pytest.raises(NcgtError, match="Trees take no selector"):
        fit(from_frames(*tiny_tables()), "quick", selector=lambda *given: None)
