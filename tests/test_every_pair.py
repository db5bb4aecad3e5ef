"""What every registered task must do on every registered architecture, and with every learner."""

import dataclasses
import functools
import itertools
import os
import pickle
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from shop import ROW_SETTINGS, shop_examples, shop_tables
from synthetic import (
    BLEND_SETTINGS,
    LINK_SETTINGS,
    TIMED_LINK_SETTINGS,
    timed_links,
    tiny_links,
    tiny_task,
)

from ncgt_jax import (
    Config,
    NcgtError,
    fit,
    from_database,
    from_examples,
    from_frames,
    from_links,
    load,
    load_config,
)
from ncgt_jax.analysis.predict import predict
from ncgt_jax.config.metrics import METRICS
from ncgt_jax.config.registry import ARCHITECTURES, TASKS
from ncgt_jax.errors import Interrupted
from ncgt_jax.learners import trees
from ncgt_jax.runs.folder import RunFolder
from ncgt_jax.training.step import Step

LINKS = "links", "context_transformer"
PAIRS = [pair for pair in itertools.product(TASKS, ARCHITECTURES) if pair[0] != "links"] + [LINKS]
IN_TIME = " in time"  # After a task that is asked of a database.
OTHERS = [
    *itertools.product(TASKS, ("trees", "blend")),
    ("classification" + IN_TIME, "blend"),
    ("regression" + IN_TIME, "trees"),
    ("multilabel" + IN_TIME, "trees"),
    ("links" + IN_TIME, "blend"),
]
SETTINGS = {
    "context": {"method": "topological", "k": 4},
    "model": {"hidden_size": 8, "mlp_size": 7, "layers": 1, "dropout": 0.1, "use_labels": True},
    "model.input_dropout": 0.1,
    "train": {"epochs": 25, "learning_rate": 0.04, "averaging": 0.5, "select_by": "loss"},
}


@functools.cache
def trained(task, learner):
    """`learner` is trees, a blend, or an architecture alone."""
    own = {"model.architecture": learner}
    if learner not in ARCHITECTURES:  # A blend's network is then the same as the one alone.
        own = {"model.architecture": "context_transformer", "train.learner": learner}
        own |= {"trees": BLEND_SETTINGS["trees"]}
    if task == "links":
        return fit(from_links(tiny_links()), load_config("links").updated(LINK_SETTINGS | own))
    if task == "links" + IN_TIME:
        return fit(
            from_links(timed_links()), load_config("links").updated(TIMED_LINK_SETTINGS | own)
        )
    if task.endswith(IN_TIME):
        frame, reading = shop_examples(tables := shop_tables(), task.removesuffix(IN_TIME))
        examples = from_examples(
            from_database(tables), "customers", frame, horizon="30d", **reading
        )
        return fit(examples, load_config("auto").updated(ROW_SETTINGS | own))
    nodes, edges, reading = tiny_task(task)
    return fit(
        from_frames(nodes, edges, **reading), Config().updated(SETTINGS | {"task.kind": task} | own)
    )


def weights(model):
    predictor = model._run.predictor
    trees = predictor.trees and [
        [each.text for each in seed] for seed in predictor.trees.grown.values()
    ]
    shares = [member[2:] for member in getattr(predictor, "members", ())]
    return trees, [networks.best for networks in predictor.networks], shares


def curve(model, name):
    return [epoch[name] for epoch in model.history]


def numbers(table):
    return table.drop(columns="known").select_dtypes("number").to_numpy()


def with_wrong_targets(graph, rows):
    labels, targets = graph.labels.copy(), graph.targets
    if targets:
        targets = targets._replace(values=targets.values.copy())
        targets.values[rows] = 1 - targets.values[rows]
    else:
        labels[rows] = (labels[rows] + 1) % len(graph.class_names)
    return dataclasses.replace(graph, labels=labels, targets=targets)


def check_learning(model):
    results, metric = model._run.results, model._run.task.metrics[0]
    assert results["test_loss"]["mean"] < 0.9 * results["guessing"]["loss"]
    lead = results[f"test_{metric}"]["mean"] - results["guessing"][metric]
    assert METRICS[metric].signed(lead) > 0


def check_resuming(model, workdir, monkeypatch):
    def save_and_stop(folder, snapshot, save=RunFolder.save):
        if snapshot.epochs_done == 3:
            save(folder, snapshot)
            raise Interrupted("Stopped.")

    def write_and_stop(part, seed, number, grown, write=trees._write):
        if number:
            raise Interrupted("Stopped.")
        write(part, seed, number, grown)

    with monkeypatch.context() as patched, pytest.raises(Interrupted):
        patched.setattr(RunFolder, "save", save_and_stop)
        if not model.history:
            patched.setattr(trees, "_write", write_and_stop)
        fit(model.graph, model.config.updated({"runtime.checkpoint_seconds": 0}), workdir=workdir)
    started = []
    with monkeypatch.context() as patched:
        patched.setattr(Step, "start", lambda *given: started.append(given))
        resumed = fit(model.graph, model.config, workdir=workdir)
    assert not started and resumed.history == model.history
    assert resumed._run.results == model._run.results
    np.testing.assert_equal(weights(resumed), weights(model))


def check_predicting(model, loaded, task):
    table = model.predict()
    assert loaded.predict().equals(table) and np.isfinite(numbers(table)).all()
    nodes, edges, _ = tiny_task(task)
    assert list(table.columns[-2:]) == ["split", "known"] and table.known.notna().all()
    assert dict(zip(table.id, table.split, strict=True)) == nodes.set_index("id").split.to_dict()

    # An island changes nothing for the rest, although the new tables hold no target.
    nodes = nodes.filter(regex="^(id|x.)$")
    island = nodes[:3].assign(id=["a", "b", "c"], x0=[50, 0, -1])
    edges = pd.concat([edges, pd.DataFrame({"source": ["a"], "target": ["b"]})])
    grown = from_frames(pd.concat([nodes, island]), edges, like=loaded.graph)
    found = loaded.predict([*table.id, *island.id], graph=grown)
    old, new = found[: len(table)], found[len(table) :]
    np.testing.assert_allclose(numbers(old), numbers(table), rtol=1e-5, atol=1e-5)
    assert list(old.known) == list(table.known) and new[["split", "known"]].isna().all(axis=None)
    assert np.isfinite(numbers(new)).all() and not np.allclose(*numbers(new)[1:])


def check_held_out_targets(model):
    graph = model.graph
    other = fit(with_wrong_targets(graph, graph.test), model.config)
    np.testing.assert_equal(weights(other), weights(model))
    np.testing.assert_equal(
        *(predict(each._run, each.graph, graph.test) for each in (other, model))
    )
    assert other._run.calibration == model._run.calibration
    assert other._run.results["test_loss"]["mean"] > model._run.results["test_loss"]["mean"]

    if model.config.train.learner != "network":  # Validation also stops trees and weighs blends.
        return
    other = fit(with_wrong_targets(graph, graph.val), model.config)
    assert curve(other, "train_loss") == curve(model, "train_loss")
    assert curve(other, "val_loss")[-1] > curve(model, "val_loss")[-1]


def check_held_out_links(model):
    edges, far = tiny_links(), [(f"n{number}", f"n{number + 40}") for number in range(2, 30)]
    near, edges = (edges[::15], edges[1::15]), edges[np.arange(len(edges)) % 15 > 1]
    own, other_test, other_val = (
        fit(from_links(edges, val_pairs=val, test_pairs=test), model.config)
        for val, test in (near, (near[0], far), (far, near[1]))
    )
    np.testing.assert_equal(weights(other_test), weights(own))
    assert other_test._run.results["test_loss"]["mean"] > own._run.results["test_loss"]["mean"]
    assert curve(other_val, "train_loss") == curve(own, "train_loss")
    assert other_val._run.results["val_loss"]["mean"] > own._run.results["val_loss"]["mean"]


def check_later_links(model):
    edges, results = timed_links(), model._run.results
    assert results["test_ndcg_at_10"]["mean"] > 2 * results["classic"]["popularity"]["ndcg_at_10"]
    edges.loc[1350:, "target"] = (
        (edges.source[1350:].str[1:].astype(int) + 30).mod(60).map("u{}".format)
    )
    other = fit(from_links(edges), model.config)
    np.testing.assert_equal(weights(other), weights(model))
    assert other._run.results["test_ndcg_at_10"]["mean"] < 0.1
    assert other.suggest(at=edges.time[1350]).equals(model.suggest(at=edges.time[1350]))


def marked(task, architecture):
    """A GPU is spared the baselines' other tasks."""
    is_baseline = architecture in ("mlp", "gcn", "graphsage")
    is_on_gpu = architecture != "trees" and (task == "classification" or not is_baseline)
    return pytest.param(task, architecture, marks=[pytest.mark.gpu] * is_on_gpu)


@pytest.mark.parametrize(("task", "architecture"), [marked(*pair) for pair in PAIRS + OTHERS])
def test_it_learns_resumes_predicts_and_reads_no_held_out_target(
    task, architecture, tmp_path, monkeypatch
):
    model = trained(task, architecture)
    check_resuming(model, tmp_path, monkeypatch)
    if task == "links" + IN_TIME:
        assert load(tmp_path).suggest().equals(model.suggest())
        return check_later_links(model)
    check_learning(model)
    if task == "links":
        assert load(tmp_path).suggest().equals(model.suggest())
        check_held_out_links(model)
    elif task.endswith(IN_TIME):
        assert load(tmp_path).predict().equals(model.predict())
        check_held_out_targets(model)
    else:
        check_predicting(model, load(tmp_path), task)
        check_held_out_targets(model)


@pytest.mark.parametrize("architecture", sorted(ARCHITECTURES.keys() - LINKS))
def test_links_name_the_architecture_that_they_need(architecture):
    with pytest.raises(NcgtError, match=r"links need model\.architecture=context_transformer"):
        trained("links", architecture)


# A task's loss and an architecture's inputs are sharded apart, so each needs one turn.
SHARDED = [
    *zip(itertools.cycle(("classification", "regression", "multilabel")), ARCHITECTURES),
    LINKS,
    ("classification" + IN_TIME, "blend"),
]


def outcome(task, architecture):
    model = trained(task, architecture)
    losses = [curve(model, name) for name in ("train_loss", "val_loss")]
    return np.append(losses, model._run.results["test_loss"]["mean"])


def test_two_devices_give_what_one_does(tmp_path):
    """One process serves every pair, since starting it costs more than a pair does."""
    devices = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    subprocess.run(
        [sys.executable, __file__, tmp_path / "two"], env=os.environ | devices, check=True
    )
    on_two = pickle.loads((tmp_path / "two").read_bytes())
    for pair in SHARDED:
        np.testing.assert_allclose(on_two[pair], outcome(*pair), atol=2e-4, err_msg=str(pair))


if __name__ == "__main__":
    assert jax.device_count() == 2
    Path(sys.argv[1]).write_bytes(pickle.dumps({pair: outcome(*pair) for pair in SHARDED}))
