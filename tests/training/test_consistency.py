import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import softmax
from synthetic import RECIPE_SETTINGS

from ncgt_jax import fit
from ncgt_jax.graph.record import UNLABELLED
from ncgt_jax.learners.train import Train
from ncgt_jax.training import consistency
from ncgt_jax.training.consistency import Agreement
from ncgt_jax.training.devices import Placement
from ncgt_jax.training.epochs import Epochs


@pytest.fixture
def config(tiny_config):
    return tiny_config.updated(RECIPE_SETTINGS)


@pytest.mark.parametrize("balance", [0, 0.5])
def test_the_loss_and_its_gradient_against_numpy(balance):
    logits = np.random.default_rng(0).normal(size=(2, 7, 3)).astype(np.float32) * 2
    probabilities = softmax(logits, axis=2)
    mean = probabilities.mean(0)
    consistency_weights = np.array([0, 0, 3, 3, 3, 3, 3], np.float32)
    aim = (mean / mean[2:].mean(0) ** balance) ** 4
    aim /= aim.sum(1, keepdims=True)
    counts = consistency_weights * (mean.max(1) > 0.6)
    assert 0 < np.count_nonzero(counts) < 5

    def losses(given):
        return Agreement(0.25, 0.6, balance).losses(
            jnp.asarray(given), jnp.asarray(consistency_weights), Placement(1, 1)
        )

    np.testing.assert_allclose(
        losses(logits), ((probabilities - aim) ** 2).sum(2).mean(0) * counts, atol=1e-6
    )
    # The aim is held fixed, and this is the derivative of a softmax.
    outer = probabilities * (probabilities - aim)
    gradient = (outer - probabilities * outer.sum(2, keepdims=True)) * counts[:, None]
    found = jax.grad(lambda given: losses(given).sum())(logits)
    np.testing.assert_allclose(found, gradient, atol=1e-6)


def test_each_step_draws_other_nodes_with_a_rising_weight(tiny_graph, config):
    (problem,) = Train(tiny_graph, config).select().problems()
    epochs = Epochs(problem, config.train)
    weights, seen = [], []
    for epoch in range(2):
        order = epochs.order(0, epoch)
        assert order.size == epochs.step_ends[-1]
        by_step = (
            np.split(x, epochs.step_ends[:-1])
            for x in (order.anchors[:, 0], order.consistency_weights)
        )
        for rows, consistency_weights in zip(*by_step, strict=True):
            is_labelled = np.isin(rows, tiny_graph.train)
            assert len(set(rows)) == len(rows) == is_labelled.sum() + 11
            assert (consistency_weights[is_labelled] == 0).all()
            weights.append(consistency_weights.sum() / is_labelled.sum())
            seen += list(rows[is_labelled])
    assert weights == pytest.approx([0.4, 0.8, 1.2, 1.6, 2, 2, 2, 2])
    assert sorted(seen) == sorted(4 * list(tiny_graph.train))


def test_the_loss_changes_training_but_never_reads_a_label(tiny_graph, config):
    def losses(graph, **settings):
        history = fit(graph, config.updated({"consistency": settings})).history
        return [epoch["train_loss"] for epoch in history]

    labels = tiny_graph.labels.copy()
    labels[tiny_graph.val] = (labels[tiny_graph.val] + 1) % 3
    labels[tiny_graph.test] = UNLABELLED
    other = dataclasses.replace(tiny_graph, labels=labels, test=tiny_graph.test[:0])
    assert losses(tiny_graph) == losses(other) != losses(tiny_graph, weight=0.5)


def test_a_large_graph_needs_contexts_for_a_sample_only(tiny_graph, config, monkeypatch):
    monkeypatch.setattr(consistency, "_MOST_POOLED", 5)
    graph = dataclasses.replace(tiny_graph, test=tiny_graph.test[:0])
    job, splits = Train(graph, config), len(graph.train) + len(graph.val)
    assert splits < len(job.rows()) <= splits + 5
    assert job.run_in(None).results["val_accuracy"]["mean"] > 0.6
