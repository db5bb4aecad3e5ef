import copy
import dataclasses
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import log_softmax
from setups import outputs_of
from synthetic import PROPAGATED_SETTINGS, RECIPE_SETTINGS

from ncgt_jax import NcgtError, fit, load
from ncgt_jax.learners.train import Train
from ncgt_jax.tasks import objectives
from ncgt_jax.training import memory, programs
from ncgt_jax.training.loop import InMemory

each_recipe = pytest.mark.parametrize(
    "recipe", [{}, RECIPE_SETTINGS, PROPAGATED_SETTINGS], ids=["paper", "context", "propagated"]
)


def curve(history, name="train_loss", seed=0):
    return [epoch[name] for epoch in history if epoch["seed"] == seed]


@pytest.fixture
def train(tiny_graph, tiny_config):
    def run(settings=(), graph=tiny_graph):
        return Train(graph, tiny_config.updated(dict(settings))).run_in(None)

    return run


@pytest.mark.gpu
def test_it_learns_and_repeats_exactly(train, tiny_run):
    run, stored = train(), load(tiny_run)
    assert run.results["test_accuracy"]["mean"] > 0.75
    assert run.history == stored.history and run.results == stored.evaluate()
    assert curve(run.history, seed=0) != curve(run.history, seed=1)


@pytest.mark.parametrize(
    "settings", [{"train.seed": 1, "train.num_seeds": 1}, {"runtime.seeds_per_device": 2}]
)
@pytest.mark.gpu
def test_a_seed_does_not_depend_on_its_company(train, settings):
    expected = curve(train().history, seed=1)[:8]
    np.testing.assert_allclose(curve(train(settings).history, seed=1)[:8], expected, atol=1e-5)


@each_recipe
def test_pieces_of_a_batch_add_up_dropout_included(train, recipe):
    whole, pieces = train(recipe).history, train(recipe | {"runtime.micro_batch": 14}).history
    for name in "train_loss", "val_loss":
        np.testing.assert_allclose(curve(pieces, name)[:8], curve(whole, name)[:8], atol=1e-5)


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1", "roc_auc", "average_precision", "loss"])
def test_the_first_best_epoch_is_kept_or_the_last_perfect_one(train, metric):
    run = train({"train.select_by": metric})
    values = curve(run.history, f"val_{metric}")
    best = int(np.argmin(values) if metric == "loss" else np.argmax(values))
    if metric != "loss" and values[best] > 1 - 1e-6:
        best = int(np.flatnonzero(np.array(values) > 1 - 1e-6)[-1])
    assert run.predictor.best[0].epoch == best + 1
    assert run.results[f"val_{metric}"]["per_seed"][0] == pytest.approx(values[best], abs=5e-3)


def test_balanced_weights_average_the_classes_losses(train, tiny_graph):
    labels = tiny_graph.labels.copy()
    labels[tiny_graph.val[:12]] = labels[tiny_graph.train[:25]] = 0
    graph = dataclasses.replace(tiny_graph, labels=labels)
    run = train({"train": {"class_weights": "balanced", "select_by": "loss"}}, graph)
    assert run.predictor.best[0].epoch == np.argmin(curve(run.history, "val_loss")) + 1
    outputs = outputs_of(run, graph.val)
    actual = labels[graph.val]
    losses = -log_softmax(outputs.logits[0], axis=1)[np.arange(len(actual)), actual]
    expected = np.average(losses, weights=1 / np.bincount(labels[graph.train])[actual])
    assert curve(run.history, "val_loss")[run.predictor.best[0].epoch - 1] == pytest.approx(
        expected, 1e-4
    )
    assert run.results["val_loss"]["per_seed"][0] == pytest.approx(expected, 1e-4)
    assert curve(run.history) != curve(train(graph=graph).history)


@each_recipe
def test_test_labels_change_no_weight_and_no_prediction(tiny_graph, tiny_config, recipe):
    labels = tiny_graph.labels.copy()
    labels[tiny_graph.test] = np.random.default_rng(0).permutation(labels[tiny_graph.test])
    honest, scrambled = (
        fit(graph, tiny_config.updated(recipe))
        for graph in (tiny_graph, dataclasses.replace(tiny_graph, labels=labels))
    )
    np.testing.assert_equal(honest._run.predictor.best, scrambled._run.predictor.best)
    assert honest.predict().drop(columns="known").equals(scrambled.predict().drop(columns="known"))
    assert honest.evaluate()["test_accuracy"] != scrambled.evaluate()["test_accuracy"]


class Keeping(InMemory):
    def __init__(self, saved=()):
        super().__init__()
        self.saved = list(saved)

    def restore(self):
        return self.saved.pop() if self.saved else super().restore()

    def save(self, snapshot):
        self.saved.append(copy.deepcopy(snapshot))


@pytest.mark.gpu
def test_mini_batches_resume_from_any_piece(tiny_graph, tiny_config):
    settings = {
        "train": {"batch_size": 27, "max_steps": 3},
        "runtime": {"micro_batch": 14, "checkpoint_seconds": 0},
    }
    job = Train(tiny_graph, tiny_config.updated(settings))
    loop = job.loop(job.select())
    expected = loop.run(store := Keeping())
    assert [best.epochs_done for best in expected.values()] == [2, 2]
    cursors = {int(state["cursor"]) for each in store.saved for state in each.latest.values()}
    assert cursors == {0, 14, 27, 40, 50}
    for snapshot in store.saved:
        np.testing.assert_equal(loop.run(Keeping(saved=[snapshot])), expected)


def test_repeated_passes_with_consistency_resume_from_any_piece(tiny_graph, tiny_config):
    settings = {
        "train": {"max_steps": 5, "num_seeds": 1},
        "runtime": {"micro_batch": 14, "checkpoint_seconds": 0},
    }
    job = Train(tiny_graph, tiny_config.updated(RECIPE_SETTINGS).updated(settings))
    loop = job.loop(job.select())
    expected = loop.run(store := Keeping())
    assert store.saved[-1].latest[0]["step"] == 8  # Two epochs of two passes of two batches.
    for snapshot in store.saved:
        np.testing.assert_equal(loop.run(Keeping(saved=[snapshot])), expected)


@pytest.mark.parametrize(("batch_size", "micro_batch"), [(0, 14), (27, 5)])
def test_an_epoch_saved_in_pieces_resumes_on_hardware_that_needs_none(
    tiny_graph, tiny_config, batch_size, micro_batch
):
    def loop(**runtime):
        settings = {"train.epochs": 3, "train.batch_size": batch_size, "runtime": runtime}
        job = Train(tiny_graph, tiny_config.updated(settings))
        return job.loop(job.select())

    loop(micro_batch=micro_batch, checkpoint_seconds=0).run(pieces := Keeping())
    for snapshot in pieces.saved[:10]:
        done = snapshot.epochs_done
        loop().run(resumed := Keeping(saved=[snapshot]))
        assert resumed.history() == [
            pytest.approx(each, abs=1e-5) for each in pieces.history()[done:]
        ]


PATIENCE = 3


@pytest.mark.parametrize(
    "settings",
    [{}, {"runtime.seeds_per_device": 3}, {"train.batch_size": 27}],
    ids=["resident", "stacked", "streamed"],
)
def test_patience_cuts_the_history_short_whatever_the_chunks(tiny_graph, tiny_config, settings):
    def loop(changes):
        config = tiny_config.updated({"model.architecture": "mlp", "train.num_seeds": 3} | settings)
        job = Train(tiny_graph, config.updated(changes))
        return job.loop(job.select())

    def by_seed(history):
        return sorted(history, key=lambda epoch: epoch["seed"])

    loop({}).run(whole := InMemory())
    expected, ends = [], {}
    for seed in range(3):
        scores = curve(whole.history(), "val_accuracy", seed)
        best = [int(np.argmax(scores[:end])) + 1 for end in range(1, 31)]
        end = next(end for end in range(1, 31) if end - best[end - 1] == PATIENCE or end == 30)
        ends[seed] = best[end - 1], end
        expected += [epoch for epoch in whole.history() if epoch["seed"] == seed][:end]
    assert len(set(ends.values())) > 1 and len(expected) < 60

    kept = loop({"train.patience": PATIENCE}).run(in_chunks := InMemory())
    assert {seed: (best.epoch, best.epochs_done) for seed, best in kept.items()} == ends
    assert by_seed(in_chunks.history()) == [pytest.approx(epoch, abs=1e-5) for epoch in expected]

    stepwise = loop({"train.patience": PATIENCE, "runtime.checkpoint_seconds": 0})
    np.testing.assert_equal(stepwise.run(store := Keeping()), kept)
    assert by_seed(store.history()) == by_seed(in_chunks.history())
    for snapshot in store.saved[::2]:
        before = store.history()[: snapshot.epochs_done]
        found = loop({"train.patience": PATIENCE}).run(resumed := Keeping(saved=[snapshot]))
        np.testing.assert_equal(found, kept)
        assert by_seed(before + resumed.history()) == by_seed(store.history())


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits the memory maps")
def test_compiled_programs_do_not_pile_up(train, monkeypatch):
    monkeypatch.setattr(programs, "_MOST_MAPS", 0)
    loaded = []
    for dropout in 0.11, 0.12:
        train({"model.architecture": "mlp", "model.dropout": dropout, "train.epochs": 1})
        loaded.append(len(jax.local_devices()[0].client.live_executables()))
    assert 0 < loaded[1] <= loaded[0]


def test_the_callers_own_programs_stay_while_there_is_room(train, monkeypatch):
    monkeypatch.setattr(programs, "_MOST_MAPS", 65_530)  # Whatever earlier tests have loaded.
    traced = []
    callers_own = jax.jit(lambda value: traced.append(value) or value + 1)
    callers_own(1)
    train({"model.architecture": "mlp", "train.epochs": 1})
    callers_own(1)
    assert len(traced) == 1


def test_a_non_finite_loss_stops_the_run_and_keeps_the_best(
    tiny_graph, tiny_config, tmp_path, monkeypatch
):
    class Poisoned(objectives.Classification):
        def losses(self, *arguments):
            losses = super().losses(*arguments)
            return losses * jnp.where(losses.mean() < 0.5, jnp.nan, 1)

    monkeypatch.setattr(objectives, "Classification", Poisoned)
    for _ in range(2):
        with pytest.raises(NcgtError, match=r"seed 0 stopped being finite.*are kept"):
            fit(tiny_graph, tiny_config, workdir=tmp_path)
    model = load(tmp_path)
    finite = [epoch["val_accuracy"] for epoch in model.history if epoch["train_loss"]]
    assert 1 < len(finite) < len(model.history)
    assert model.evaluate()["val_accuracy"]["mean"] == pytest.approx(max(finite))


def test_a_job_that_cannot_fit_is_refused_early(tiny_graph, tiny_config, tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "device_memory", lambda: 2**20)
    with pytest.raises(NcgtError, match=r"GB a device.*Lower runtime.micro_batch"):
        fit(tiny_graph, tiny_config.updated({"context.k": 40}), workdir=tmp_path)
    assert not (tmp_path / "run.json").exists()


def test_a_linear_schedule_lowers_the_step_evenly(tiny_graph, tiny_config):
    # With a huge decay and small steps, Adam moves a weight towards 0 by the rate in each step.
    settings = {"epochs": 4, "learning_rate": 1e-3, "weight_decay": 1e6, "num_seeds": 1}
    for schedule, steps in ("constant", 4), ("linear", 1 + 3 / 4 + 2 / 4 + 1 / 4):
        job = Train(tiny_graph, tiny_config.updated({"train": settings | {"schedule": schedule}}))
        job.loop(job.select()).run(store := InMemory())
        assert 1 - store.last.latest[0]["weights"].max() == pytest.approx(steps * 1e-3, rel=1e-3)


def test_fifty_layers_train(train):
    losses = curve(train({"model.layers": 50, "train.num_seeds": 1}).history)
    assert losses[-1] < losses[0] / 2


def classmates(graph, rows, k):
    """Would hand every node its own label, if it could read it."""
    order = np.argsort(graph.labels[graph.train] != graph.labels[rows][:, None], 1, kind="stable")
    return graph.train[order[:, :k]], np.ones((len(rows), k)), np.ones((len(rows), k), bool)


def test_a_selector_reads_no_held_out_label(tiny_graph, tiny_config):
    labels, held_out = tiny_graph.labels.copy(), np.r_[tiny_graph.val, tiny_graph.test]
    labels[held_out] = (labels[held_out] + 1) % 3
    config = tiny_config.updated(
        {"model.use_labels": True, "train.epochs": 1, "train.num_seeds": 1}
    )
    honest, scrambled = (
        fit(graph, config, selector=classmates).embed()
        for graph in (tiny_graph, dataclasses.replace(tiny_graph, labels=labels))
    )
    np.testing.assert_array_equal(honest, scrambled)


def test_a_run_whose_selector_read_every_label_still_opens(
    tiny_graph, tiny_config, tmp_path, monkeypatch
):
    with monkeypatch.context() as patched:
        patched.setitem(vars(tiny_graph), "visible", tiny_graph)
        trained = fit(tiny_graph, tiny_config, workdir=tmp_path, selector=classmates)
    assert load(tmp_path, selector=classmates).evaluate() == trained.evaluate()
