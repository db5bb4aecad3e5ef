import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import softmax
from setups import blueprint_of, random_weights, untrained
from synthetic import plain_graph, tangled_links

from ncgt_jax import Config, Model, NcgtError, fit, load
from ncgt_jax.architectures.context_transformer import encoder
from ncgt_jax.architectures.context_transformer.encoder import Context, Encoder, Relations
from ncgt_jax.architectures.interface import as_variables
from ncgt_jax.describe.labels import NearbyLabels
from ncgt_jax.learners.pretrain import Pretrain
from ncgt_jax.learners.train import Train

SLOTS, HIDDEN, HEADS, NODES = 7, 8, 2, 13
ROWS = np.arange(NODES)
CONFIG = Config().updated(
    {
        "context": {"method": "topological", "k": 4},
        "model": {"architecture": "context_transformer", "use_labels": True, "dropout": 0.1},
        "model.hidden_size": HIDDEN,
        "model.mlp_size": 5,
        "train": {"epochs": 20, "learning_rate": 0.02},
    }
)


def a_context(slots=SLOTS, real=SLOTS):
    random = np.random.default_rng(0)
    tokens, edges = random.normal(size=(SLOTS, HIDDEN)), tangled_links(random, SLOTS, 0.4)
    edges[0, 1], edges[1, 0] = 1, 0
    np.fill_diagonal(edges, 0)
    fields = tokens[:slots], edges[:slots, :slots], np.arange(slots) < real
    return Context(*map(jnp.asarray, fields), None)


def with_random_weights(module, *arguments):
    random, shapes = (
        np.random.default_rng(1),
        jax.eval_shape(module.init, jax.random.key(0), *arguments),
    )
    weights = jax.tree.map(
        lambda leaf: random.normal(0, 0.3, leaf.shape).astype(np.float32), shapes
    )
    return functools.partial(jax.jit(module.apply), weights), weights["params"]


@functools.cache
def an_encoder(**model):
    return with_random_weights(Encoder(CONFIG.updated({"model": model}).model), a_context())[0]


@pytest.mark.parametrize("updated", [SLOTS, 3, 1])
def test_a_layer_against_numpy(updated):
    context, is_last = a_context(real=5), updated == 1
    relations = Relations.of(context.edges, context.mask)
    layer = (encoder.TargetLayer if is_last else encoder.Layer)(CONFIG.model)
    arguments = context.tokens, relations.narrowed(updated, SLOTS), None
    apply, weights = with_random_weights(layer, *arguments)

    def dense(name, values):
        return values @ weights[name]["kernel"] + weights[name]["bias"]

    def norm(values):
        return (values - values.mean(-1, keepdims=True)) / values.std(-1, keepdims=True)

    tokens, edges = np.asarray(context.tokens)[:5], np.asarray(context.edges)[:5, :5]
    strength, normed = np.maximum(edges, edges.T), norm(tokens)
    linked = strength > 0
    kinds = [
        linked,
        np.eye(5),
        strength - linked,
        (edges - edges.T) / np.where(linked, strength, 1),
    ]
    counted = encoder._COUNT_GAIN * strength / np.sqrt(strength.sum(1, keepdims=True) + 1)
    if is_last:
        queries, keys, values = np.split(dense("probes", normed), HEADS, 1), *[[normed] * HEADS] * 2
    else:
        queries, keys, values = (
            np.split(dense(name, normed), HEADS, 1) for name in ("query", "key", "value")
        )
    attention = []
    for head in range(HEADS):
        scores = queries[head] @ keys[head].T / keys[head].shape[1] ** 0.5
        scores += encoder._BIAS_GAIN * np.tensordot(weights["relations"][:, head], kinds, 1)
        scores += encoder._LOCALITY * (linked + np.eye(5)) * (head < HEADS - 1)
        attention.append(softmax(scores, axis=1))
    summed = counted @ (normed if is_last else np.hstack(values))
    tokens = tokens + dense("mixed", np.hstack([*map(np.matmul, attention, values), summed]))
    tokens += dense("mlp_out", dense("mlp_in", norm(tokens)).clip(min=0))

    found, paid = apply(*arguments)
    np.testing.assert_allclose(found[:5], tokens[:updated], atol=1e-4)
    np.testing.assert_allclose(paid, [*np.mean(attention, axis=0)[0], 0, 0], atol=1e-5)


def test_masked_slots_are_as_good_as_absent():
    embedding, attention = an_encoder()(a_context(real=4))
    short_embedding, short_attention = an_encoder()(a_context(slots=4))
    np.testing.assert_allclose(embedding, short_embedding, atol=1e-5)
    np.testing.assert_allclose(attention, [*short_attention, 0, 0, 0], atol=1e-5)
    assert not np.allclose(embedding, an_encoder()(a_context())[0], atol=1e-3)


def test_in_a_deep_encoder_the_farthest_slot_counts_unless_it_is_masked():
    def moves(context):
        moved = context._replace(tokens=context.tokens.at[-1].multiply(-1))
        return not np.allclose(
            *(an_encoder(layers=3)(each)[0] for each in (context, moved)), atol=1e-5
        )

    assert moves(a_context()) and not moves(a_context(real=SLOTS - 1))


def test_direction_and_weight_count_and_the_order_of_slots_does_not():
    context, order = a_context(), np.r_[0, SLOTS - 1 : 0 : -1]
    expected = an_encoder()(context)[0]
    for edges in context.edges.T, context.edges.at[0, 1].set(3):
        assert not np.allclose(an_encoder()(context._replace(edges=edges))[0], expected, atol=1e-3)
    turned = context._replace(tokens=context.tokens[order], edges=context.edges[order][:, order])
    np.testing.assert_allclose(an_encoder()(turned)[0], expected, atol=1e-5)


def test_bfloat16_is_near_float32_but_not_it():
    exact, rough = (an_encoder(**kind)(a_context())[0] for kind in ({}, {"precision": "bfloat16"}))
    assert 0 < np.abs(exact - rough).max() < 0.2


def a_setup(settings):
    random = np.random.default_rng(0)
    links, features = sp.csr_array(tangled_links(random, NODES)), random.normal(size=(NODES, 3))
    graph = plain_graph(links, features, ROWS % 3, train=ROWS[:8])
    return untrained(graph, CONFIG.updated(settings))


def logits_of(setup, change=lambda inputs: inputs):
    weights, feed = random_weights(setup, np.random.default_rng(0), 0.3), setup.feed()
    given = jax.tree.map(np.asarray, feed.shared), change(feed.inputs(ROWS[:, None], NODES))
    return jax.jit(setup.network.apply)(as_variables(weights), *given, ROWS[:, None], None).logits


def test_without_use_edges_a_context_has_none():
    found, setup = logits_of(a_setup({"model.use_edges": False})), a_setup({})
    emptied = logits_of(setup, lambda inputs: inputs._replace(edges=0 * inputs.edges))
    np.testing.assert_allclose(found, emptied, atol=1e-5)
    assert not np.allclose(found, logits_of(setup), atol=1e-3)


@pytest.mark.parametrize("layers", [0, 1])
def test_only_layers_read_the_other_slots(layers):
    settings = {"model": {"layers": layers, "use_labels": False}}
    near, similar = (
        logits_of(a_setup(settings | {"context.method": method}))
        for method in ("topological", "semantic")
    )
    assert np.allclose(near, similar, atol=1e-5) == (layers == 0)


def test_it_starts_from_its_declared_initialisers_and_the_classes_rates():
    setup = a_setup({})
    blueprint, head = blueprint_of(setup), setup.task.head
    first, again, second = (
        setup.architecture.initial_weights(seed, blueprint, head) for seed in (0, 0, 1)
    )
    np.testing.assert_equal(first, again)
    np.testing.assert_allclose(softmax(first["head_bias"]), [3 / 8, 3 / 8, 2 / 8], atol=0.02)
    declared = jax.jit(blueprint.declared_weights)(jax.random.key(0))
    for path in declared.keys() - {"head_bias"}:
        np.testing.assert_allclose(first[path], declared[path], atol=1e-6, err_msg=path)
        assert (first[path] != second[path]).all() == path.endswith("kernel"), path


@pytest.fixture(scope="module")
def model(tiny_graph):
    return fit(tiny_graph, CONFIG)


def test_it_embeds_and_explains(model):
    graph, embeddings = model.graph, model.embed()
    centres = [embeddings[graph.train][graph.labels[graph.train] == at].mean(0) for at in range(3)]
    nearest = np.linalg.norm(embeddings[graph.test, None] - np.array(centres), axis=2).argmin(1)
    assert embeddings.shape == (97, HIDDEN) and (nearest == graph.labels[graph.test]).mean() > 0.6

    explanation, (row,) = model.explain("n50"), model.predict(["n50"]).itertuples()
    assert (explanation.label, explanation.confidence) == (row.label, pytest.approx(row.confidence))
    context = explanation.context
    assert context.id[0] == "n50" and context.attention.sum() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("method", ["semantic", "hybrid"])
def test_it_learns_on_other_contexts(model, method):
    other = fit(model.graph, CONFIG.updated({"context.method": method}))
    assert other.evaluate()["guessing"]["is_beaten"] and other.history != model.history


@pytest.mark.gpu
def test_it_learns_with_every_kind_of_noise_in_bfloat16(tiny_graph):
    noise = dict.fromkeys(("input_dropout", "context_dropout", "token_noise", "label_dropout"), 0.1)
    found = fit(tiny_graph, CONFIG.updated({"model": noise | {"precision": "bfloat16"}}))
    assert found.evaluate()["guessing"]["is_beaten"]


def test_it_pretrains_and_hands_its_encoder_over(model, tmp_path):
    graph, settings = model.graph, {"pretrain": {"epochs": 10, "learning_rate": 0.02}}
    source = Pretrain(graph, CONFIG.updated(settings)).run_in(tmp_path)
    losses = [epoch["train_loss"] for epoch in source.history]
    assert losses[9] < losses[0] and losses[19] < losses[10]
    np.testing.assert_array_equal(load(tmp_path).embed(), Model(source).embed())

    tuning = CONFIG.updated({"train.pretrained": tmp_path})
    start = fit(graph, tuning.updated({"train.learning_rate": 0}))._run.predictor.best[0].weights
    for path, array in source.predictor.best[0].weights.items():
        assert np.array_equal(start[path], array) != path.startswith("head"), path
    assert fit(graph, tuning).evaluate()["guessing"]["is_beaten"]
    with pytest.raises(NcgtError, match="architecture is context_transformer there and graph_bert"):
        Train(graph, tuning.updated({"model.architecture": "graph_bert"})).run_in(None)


@pytest.mark.gpu
def test_random_labels_stay_unlearnt_unless_they_leak(monkeypatch):
    random, rows = np.random.default_rng(0), np.arange(600)
    links = sp.csr_array(tangled_links(random, 600, 0.004))
    labels, features = random.permutation(rows % 2), random.normal(size=(600, 1))
    graph = plain_graph(links, features, labels, rows[:300], rows[300:])
    config = CONFIG.updated({"train": {"select_by": "roc_auc", "epochs": 15}})

    history = fit(graph, config).history
    # Four standard errors of ROC AUC on 300 nodes.
    assert all(abs(epoch["val_roc_auc"] - 0.5) < 0.135 for epoch in history)
    assert history[-1]["train_loss"] > 0.4

    def leaking(self, contexts, votes=NearbyLabels.votes):
        own = (contexts.targets < 300) * (2 * labels[contexts.targets] - 1)
        return votes(self, contexts) + own[:, None, None].astype(np.float32)

    monkeypatch.setattr(NearbyLabels, "votes", leaking)
    assert fit(graph, config).history[-1]["train_loss"] < 0.15
