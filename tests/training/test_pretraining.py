import dataclasses

import numpy as np
import pytest
import scipy.sparse as sp
import synthetic
from setups import outputs_of

from ncgt_jax import NcgtError, fit, from_frames, load
from ncgt_jax.learners.pretrain import Pretrain
from ncgt_jax.learners.train import Train
from ncgt_jax.training.loop import InMemory

# With no step and no dropout, an epoch's loss is that of the weights that the run returns.
FROZEN = {
    "pretrain": {"epochs": 1, "learning_rate": 0, "entries": 96},
    "model": {"dropout": 0, "attention_dropout": 0},
    "train.num_seeds": 1,
}


def frozen_loss_and_outputs(graph, config, task):
    run = Pretrain(graph, config.updated(FROZEN).updated({"pretrain.tasks": task})).run_in(None)
    outputs = outputs_of(run, np.arange(graph.num_nodes))
    return run.history[0]["train_loss"], outputs


def test_the_structure_loss_is_the_dense_formula(tiny_graph, tiny_config):
    in_pieces = tiny_config.updated({"runtime.micro_batch": 14})  # Which pairs must ignore.
    loss, outputs = frozen_loss_and_outputs(tiny_graph, in_pieces, "structure")
    links = tiny_graph.undirected.toarray().astype(float)
    scale = links.sum(0).clip(min=1) ** -0.5
    intimacy = 0.15 * np.linalg.inv(np.eye(97) - 0.85 * scale[:, None] * links * scale)
    unit = outputs.embedding[0] / np.linalg.norm(outputs.embedding[0], axis=1, keepdims=True)
    errors = (intimacy - unit @ unit.T)[~np.eye(97, dtype=bool)]
    assert loss == pytest.approx((errors**2).mean(), rel=1e-5)


def test_the_attribute_loss_is_the_mean_squared_error(tiny_graph, tiny_config):
    loss, outputs = frozen_loss_and_outputs(tiny_graph, tiny_config, "attributes")
    errors = outputs.logits[0] - sp.csr_array(tiny_graph.features).toarray()
    assert loss == pytest.approx((errors**2).mean(), rel=1e-5)


@pytest.fixture(scope="module")
def encoder(tiny_graph, tiny_config, tmp_path_factory):
    nothing = tiny_graph.train[:0]
    unlabelled = dataclasses.replace(
        tiny_graph, labels=np.full(97, -1), train=nothing, val=nothing, test=nothing, class_names=()
    )
    settings = {"pretrain": {"epochs": 15, "batch_size": 50, "learning_rate": 0.02}}
    job = Pretrain(unlabelled, tiny_config.updated(settings))
    return job.run_in(tmp_path_factory.mktemp("encoder"))


def test_both_tasks_learn_in_mini_batches_without_labels(encoder):
    losses = [epoch["train_loss"] for epoch in encoder.history if epoch["seed"] == 0]
    assert len(losses) == 30 and losses[14] < losses[0] and losses[29] < losses[15]
    table = load(encoder.path).predict(["007"])
    assert list(table) == ["id", *(f"embedding_{number}" for number in range(6))]


def test_fine_tuning_starts_from_the_pretrained_weights(encoder, tiny_graph, tiny_config):
    def initial(pretrained):
        settings = {"pretrained": pretrained, "learning_rate": 0, "epochs": 1}
        job = Train(tiny_graph, tiny_config.updated({"train": settings}))
        return job.loop(job.select()).run(InMemory())

    tuned, fresh = initial(encoder.path), initial("")
    for seed in 0, 1:
        for path, array in tuned[seed].weights.items():
            source = fresh if path.startswith(("head", "residual")) else encoder.predictor.best
            np.testing.assert_array_equal(array, source[seed].weights[path])
        assert (
            tuned[seed].weights["feature/kernel"] != fresh[seed].weights["feature/kernel"]
        ).all()


def test_an_encoder_of_another_shape_is_refused(encoder, tiny_graph, tiny_config):
    config = tiny_config.updated({"train.pretrained": encoder.path, "model.hidden_size": 8})
    with pytest.raises(NcgtError, match=r"does not fit: model.hidden_size is 6 there and 8 here"):
        Train(tiny_graph, config).run_in(None)


def test_an_encoder_of_other_columns_is_refused(encoder, tiny_config):
    nodes, edges = synthetic.tiny_tables()
    graph = from_frames(nodes.rename(columns={"x4": "y"}), edges)
    with pytest.raises(NcgtError, match=r"the features 'y', 'x4' are not encoded alike"):
        fit(graph, tiny_config.updated({"train.pretrained": encoder.path}))
