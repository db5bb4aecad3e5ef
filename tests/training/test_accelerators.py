"""The branches that are taken off the CPU. They run on any device, once told that it is a GPU."""

import dataclasses
import gc
from unittest import mock

import jax
import numpy as np
import pytest
import scipy.sparse as sp
from synthetic import PROPAGATED_SETTINGS, RECIPE_SETTINGS

from ncgt_jax import NcgtError, fit
from ncgt_jax.architectures import hardware, packing
from ncgt_jax.architectures.layers.features import Entries
from ncgt_jax.config import RuntimeConfig
from ncgt_jax.graph.encoding import Encoding
from ncgt_jax.learners.train import Train
from ncgt_jax.training import memory, schedules
from ncgt_jax.training.loop import InMemory
from ncgt_jax.training.weights import WeightLayout

NODES, WIDTH = 97, 301
MODELS = {
    "graph_bert": {"model.residual": "context"},
    "context_transformer": {"model": {"architecture": "context_transformer", "use_labels": True}},
    "mlp": {"model.architecture": "mlp"},
}
each_model = pytest.mark.parametrize("model", MODELS)
each_form = pytest.mark.parametrize("form", ["dense", "sparse"])


@pytest.fixture
def pretend(monkeypatch):
    return lambda backend: monkeypatch.setattr(jax, "default_backend", lambda: backend)


@pytest.fixture(scope="module")
def graphs(tiny_graph):
    def with_features(features):
        return dataclasses.replace(tiny_graph, features=features, encoding=Encoding(), columns={})

    def words(width, density):
        return sp.random_array((NODES, width), density=density, format="csr", dtype="f4", rng=0)

    return {
        "dense": with_features(np.random.default_rng(0).random((NODES, WIDTH), np.float32)),
        "sparse": with_features(words(WIDTH, 0.05)),
        "very_sparse": with_features(words(30_000, 0.0005)),  # No device makes these rows dense.
    }


@pytest.fixture
def config_of(tiny_config):
    def config(model, settings=()):
        short = {"train": {"epochs": 4, "num_seeds": 1}, "model.input_dropout": 0.2}
        return tiny_config.updated(short).updated(MODELS[model]).updated(dict(settings))

    return config


def nbytes(tree):
    return sum(np.asarray(leaf).nbytes for leaf in jax.tree.leaves(tree))


def assert_same_on_both(graph, config, pretend):
    def outcome(backend):
        pretend(backend)
        run = Train(graph, config).run_in(None)
        return sorted(run.history, key=lambda epoch: epoch["seed"]), run.results["test_loss"][
            "mean"
        ]

    (history, loss), (expected, expected_loss) = outcome("gpu"), outcome("cpu")
    assert history == [pytest.approx(epoch, abs=1e-4) for epoch in expected]
    assert loss == pytest.approx(expected_loss, abs=1e-4)


@pytest.mark.gpu
@each_model
@each_form
def test_tables_on_the_device_give_the_same(graphs, config_of, model, form, pretend):
    assert_same_on_both(graphs[form], config_of(model, {"train.batch_size": 27}), pretend)


@pytest.mark.gpu
@pytest.mark.parametrize("fits", [True, False])
def test_very_sparse_rows_give_the_same(graphs, config_of, fits, pretend, monkeypatch):
    monkeypatch.setattr(packing, "device_memory", lambda: fits * 2**30)
    assert_same_on_both(graphs["very_sparse"], config_of("mlp"), pretend)


@pytest.mark.parametrize(
    "recipe",
    [
        {},
        {"model.architecture": "gcn"},
        RECIPE_SETTINGS,
        pytest.param(PROPAGATED_SETTINGS, marks=pytest.mark.gpu),
    ],
    ids=["paper", "gcn", "context", "propagated"],
)
def test_the_recipes_give_the_same(tiny_graph, tiny_config, recipe, pretend):
    assert_same_on_both(tiny_graph, tiny_config.updated(recipe | {"train.epochs": 6}), pretend)


def test_rows_are_made_dense_by_a_scatter_to_distinct_places(monkeypatch):
    rows, columns = np.array([[0, 1, 2, 2], [2, 0, 3, 3]], np.int32)  # The last two are padding.
    entries, kernel = Entries(np.arange(1, 5, dtype="f4"), rows, columns, (2, 3)), np.eye(3)
    assert "unique_indices = true" in jax.jit(Entries.times).lower(entries, kernel).as_text()
    np.testing.assert_array_equal(entries.times(jax.numpy.eye(3)), [[0, 0, 1], [2, 0, 0]])

    zeros = mock.MagicMock()
    monkeypatch.setattr(jax.numpy, "zeros", lambda _: zeros)
    zeros.at.__getitem__.return_value.set.return_value = np.zeros((2, 3), "f4")
    entries.times(jax.numpy.eye(3))
    assert np.unique(zeros.at.__getitem__.call_args.args[0], axis=1).shape == (2, 4)


def test_in_python_repeating_needs_every_flag(pretend, monkeypatch):
    pretend("gpu")
    monkeypatch.setenv("XLA_FLAGS", hardware.REPEATABLE_FLAGS[0])
    with pytest.raises(NcgtError, match="autotune_level=0"):
        hardware.require_runtime(RuntimeConfig(repeatable=True))
    monkeypatch.setenv("XLA_FLAGS", " ".join(hardware.REPEATABLE_FLAGS))
    hardware.require_runtime(RuntimeConfig(repeatable=True))


def test_a_gpu_without_statistics_is_not_given_the_hosts_memory(monkeypatch):
    gpu = mock.Mock(platform="gpu", memory_stats=lambda: None)
    monkeypatch.setattr(jax, "local_devices", lambda: [gpu])
    monkeypatch.setattr(hardware, "host_memory", lambda: 10**12)
    assert hardware.device_memory() == 4 * 10**9


def problem_of(graph, config):
    job = Train(graph, config)
    (problem,) = job.select().problems()
    return problem


@each_model
def test_a_batch_carries_no_feature_rows_and_sparse_stays_sparse(graphs, config_of, model, pretend):
    pretend("gpu")
    problems = {form: problem_of(graph, config_of(model)) for form, graph in graphs.items()}
    sent = {nbytes(each.batch(each.train.part(0, 16), 16)) for each in problems.values()}
    assert len(sent) == 1 and sent.pop() < 16 * WIDTH * 4
    assert nbytes(problems["dense"].feed.shared) >= NODES * WIDTH * 4
    assert nbytes(problems["very_sparse"].feed.shared) < NODES * 30_000 * 4 / 20


@each_model
def test_features_that_do_not_fit_come_with_each_batch(
    graphs, config_of, model, pretend, monkeypatch
):
    pretend("gpu")
    monkeypatch.setattr(packing, "device_memory", lambda: 0)
    dense, sparse = (
        problem_of(graphs[form], config_of(model)) for form in ("dense", "very_sparse")
    )
    assert nbytes(dense.feed.shared) == nbytes(sparse.feed.shared) == 0
    assert nbytes(dense.batch(dense.train.part(0, 16), 16)) > 16 * WIDTH * 4
    assert nbytes(sparse.batch(sparse.train.part(0, 16), 16)) < 16 * 30_000 * 4 / 10


@each_model
@each_form
def test_features_are_uploaded_once_a_training(
    graphs, config_of, model, form, pretend, monkeypatch
):
    pretend("gpu")
    settings = {"train.batch_size": 27, "runtime.checkpoint_seconds": 0}
    job, uploads, calls = Train(graphs[form], config_of(model, settings)), [], []
    loop = job.loop(setup := job.select())

    def counting(arrays, *rest, put=jax.device_put, **named):
        uploads.append(nbytes(arrays))
        return put(arrays, *rest, **named)

    def watching(self, *given, run=schedules.Streamed._run):
        calls.append(jax.tree.leaves(self._shared.arrays))
        return run(self, *given)

    monkeypatch.setattr(jax, "device_put", counting)
    monkeypatch.setattr(schedules.Streamed, "_run", watching)
    loop.run(InMemory())
    assert uploads == [nbytes(setup.feed().shared)] and len(calls) > 4
    assert calls[0] and all(isinstance(leaf, jax.Array) for leaves in calls for leaf in leaves)


def test_resident_batches_are_placed_once(graphs, config_of, pretend, monkeypatch):
    pretend("gpu")
    calls = []

    def watching(self, *given, run=schedules.Resident._run):
        calls.append(jax.tree.leaves(self._batches))
        return run(self, *given)

    monkeypatch.setattr(schedules.Resident, "_run", watching)
    fit(graphs["dense"], config_of("mlp", {"runtime.checkpoint_seconds": 0}))
    assert len(calls) > 4 and all(isinstance(leaf, jax.Array) for leaf in calls[0])
    assert len({tuple(map(id, leaves)) for leaves in calls}) == 1


def test_a_comparison_holds_one_variants_features_at_a_time(
    graphs, config_of, pretend, monkeypatch
):
    pretend("gpu")
    copies = []

    def count():
        tables = (each for each in jax.live_arrays() if each.shape == (NODES, WIDTH))
        return len({each.unsafe_buffer_pointer() for each in tables})

    def watching(self, *given, run=schedules.Resident._run):
        copies.append(count())
        return run(self, *given)

    monkeypatch.setattr(schedules.Resident, "_run", watching)
    variants = [f"train.learning_rate={rate}" for rate in (0.1, 0.2, 0.3)]
    config = config_of("mlp", {"model.feature_norm": 2, "train.alternatives": variants})
    gc.collect()
    model = fit(graphs["dense"], config)
    assert len(model._run.results["variants"]) == 4 and set(copies) == {1} and count() == 0


@each_form
def test_the_refusal_counts_the_features_that_a_device_holds(graphs, config_of, form, pretend):
    pretend("gpu")
    config = config_of("mlp", {"runtime.micro_batch": 8})
    problem = problem_of(graphs[form], config)
    layout = WeightLayout(problem.blueprint.shapes)
    needed = nbytes(problem.feed.shared) + memory.seed_bytes(problem, layout, 8)
    assert memory.examples_at_once(problem, layout, config.runtime, 40, needed) == 8
    with pytest.raises(NcgtError, match="GB a device"):
        memory.examples_at_once(problem, layout, config.runtime, 40, needed - 1)


def test_processes_go_by_the_least_memory(graphs, config_of, pretend, monkeypatch):
    pretend("gpu")
    config = config_of("graph_bert", {"context.k": 20})
    job = Train(graphs["dense"], config)
    setup = job.select()

    def piece(own, other):
        monkeypatch.setattr(memory, "device_memory", lambda: own << 20)
        monkeypatch.setattr(memory, "from_all", lambda mine: np.stack([mine, [other, mine[1]]]))
        return getattr(job.loop(setup)._schedules[0], "_train_count", None)

    assert piece(1000, 2) == piece(2, 1000) == piece(2, 2) != piece(1000, 1000)


def test_unequal_numbers_of_devices_are_refused(tiny_graph, tiny_config, monkeypatch):
    monkeypatch.setattr(memory, "from_all", lambda mine: np.array([[mine[0], 2], [mine[0], 1]]))
    with pytest.raises(NcgtError, match="same number of devices, and they have 2, 1") as raised:
        fit(tiny_graph, tiny_config)
    assert "\n" not in str(raised.value)
