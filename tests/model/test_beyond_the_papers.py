"""The options behind the accurate recipes, against dense NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import erf, softmax
from setups import forward, random_weights, untrained
from synthetic import plain_graph

from ncgt_jax import Config, NcgtError, fit
from ncgt_jax.architectures.interface import as_variables
from ncgt_jax.config import ModelConfig
from ncgt_jax.describe.neighbours import shares_of
from ncgt_jax.describe.scaling import Scaling
from ncgt_jax.graph.record import Contexts

NODES, FEATURES, HIDDEN, HEADS, CLASSES, TRAINED = 13, 71, 10, 2, 3, 8
ROWS = np.arange(NODES)
MODEL = {
    "residual": "context",
    "readout": "target",
    "layers": 1,
    "hidden_size": HIDDEN,
    "mlp_size": 7,
    "own_share": 0.3,
    "use_role": False,
}


def features():
    random = np.random.default_rng(0)
    values = random.normal(size=(NODES, FEATURES)) * (random.random((NODES, FEATURES)) < 0.1)
    values[-1] = values[:, 2] = 0
    return values.astype(np.float32)


def random_model(form=np.asarray, **model):
    random = np.random.default_rng(1)
    links = np.triu(random.random((NODES, NODES)) < 0.25, 1)
    links[0] = False  # An isolated node.
    graph = plain_graph(sp.csr_array(links), form(features()), ROWS % CLASSES, train=ROWS[:TRAINED])
    settings = {"model": MODEL | model, "context": {"method": "topological", "k": 4}}
    setup = untrained(graph, Config().updated(settings))
    return setup, random_weights(setup, random)


def noisy_outputs(setup, weights, key):
    feed = setup.feed()
    given = feed.shared, feed.inputs(ROWS[:, None], NODES), ROWS[:, None], jnp.uint32(key)
    return setup.network.apply(*jax.tree.map(jnp.asarray, (as_variables(weights), *given)))


def expected_for(node, setup, weights):
    """One node's encoder logits, residual logits and attention, by the textbook formulas."""
    context = setup.inputs.contexts.take(node)
    nodes, hops, _, scores = (field[context.mask] for field in context)
    shares = np.r_[0.3, 0.7 * scores[1:] / scores.sum()] if len(nodes) > 1 else np.ones(1)

    def dense(name, values):
        gated = values * weights.get(f"{name}/scale", 1)
        return gated @ weights[f"{name}/kernel"] + weights[f"{name}/bias"]

    def norm(name, values):
        centred = values - values.mean(-1, keepdims=True)
        standard = centred / centred.std(-1, keepdims=True)
        return standard * weights[f"encoder/{name}/scale"] + weights[f"encoder/{name}/bias"]

    tables = weights["encoder/tokens/position_table"], weights["encoder/tokens/hop_table"]
    own = dense("feature", features()[nodes]) + tables[0][: len(nodes)] + tables[1][hops]
    own[1:] += 3 * weights["label_table"][nodes[1:] % CLASSES] * (nodes[1:] < TRAINED)[:, None]
    tokens, size = norm("tokens/norm", own), HIDDEN // HEADS
    query = dense("encoder/last/query", tokens[0]).reshape(HEADS, size)
    mixed, attention = [], []
    for head in range(HEADS):
        keys, values = (
            tokens @ weights[f"encoder/last/{name}_kernel"][:, head] for name in ("key", "value")
        )
        attention.append(softmax(keys @ query[head] / size**0.5 + np.log(shares)))
        mixed.append(attention[-1] @ values)
    attended = dense("encoder/last/attention_out", np.concatenate(mixed))
    token = norm("last/attention_norm", tokens[0] + attended)
    inner = dense("encoder/last/mlp_in", token)
    outer = dense("encoder/last/mlp_out", inner * (1 + erf(inner / 2**0.5)) / 2)
    return (
        dense("head", norm("last/mlp_norm", token + outer)),
        shares @ dense("residual", features()[nodes]),
        np.pad(np.mean(attention, axis=0), (0, 5 - len(nodes))),
    )


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_the_whole_network_against_numpy(form):
    setup, weights = random_model(form, encoder_weight=0.25, feature_gates=True, use_labels=True)
    found = forward(setup, weights, ROWS)
    for node in ROWS:
        encoder, residual, attention = expected_for(node, setup, weights)
        np.testing.assert_allclose(found.residual_logits[0, node], residual, atol=1e-4)
        np.testing.assert_allclose(found.logits[0, node], encoder / 4 + residual, atol=1e-3)
        token, rest = np.split(found.embedding[0, node], [HIDDEN])
        logits = token @ weights["head/kernel"] + weights["head/bias"] / 4 + rest
        np.testing.assert_allclose(found.logits[0, node], logits, atol=1e-3)
        np.testing.assert_allclose(found.attention[0, node], attention, atol=1e-3)


def test_without_the_encoder_only_the_residual_is_left():
    setup, weights = random_model()
    alone, own_weights = random_model(encoder_weight=0.0)
    assert set(own_weights) == {"residual/kernel", "residual/bias"}
    whole = forward(setup, weights, ROWS)
    found = forward(alone, {path: weights[path] for path in own_weights}, ROWS)
    np.testing.assert_allclose(found.logits, whole.residual_logits, atol=1e-6)


def dense_mixing(setup, residual, steps):
    """The weight of every node's vote for every target."""
    if residual == "context":
        contexts, mixing = setup.inputs.contexts, np.zeros((NODES, NODES))
        np.add.at(mixing, (ROWS[:, None], contexts.nodes), shares_of(contexts, 0.3))
        return mixing
    looped = setup.graph.undirected.toarray() + np.eye(NODES)
    smoothing = looped / np.sqrt(np.outer(looped.sum(0), looped.sum(0)))
    powers = [np.linalg.matrix_power(smoothing, power) for power in range(steps + 1)]
    return smoothing if residual == "graph_raw" else np.mean(powers, axis=0)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("residual", ["context", "graph_raw", "propagated"])
def test_a_residual_with_a_hidden_layer_against_numpy(form, residual):
    setup, weights = random_model(form, residual=residual, residual_size=6, residual_steps=3)
    votes = (features() @ weights["residual/kernel"] + weights["residual/bias"])[:, -6:]
    hidden = dense_mixing(setup, residual, 3) @ votes
    logits = hidden.clip(min=0) @ weights["residual_head/kernel"] + weights["residual_head/bias"]
    found = forward(setup, weights, ROWS[::-1])
    np.testing.assert_allclose(found.residual_logits[0, ::-1], logits, atol=1e-4)
    if residual != "graph_raw":
        np.testing.assert_allclose(found.embedding[0, ::-1, HIDDEN:], hidden, atol=1e-4)


def test_propagation_follows_the_edges_of_a_changed_graph():
    setup, weights = random_model(residual="propagated", residual_steps=3)
    chain = plain_graph(sp.eye_array(NODES, k=1, format="csr"), features(), ROWS % CLASSES)
    changed = setup.covering(chain, ROWS[:2])
    votes = features() @ weights["residual/kernel"] + weights["residual/bias"]
    found = forward(changed, weights, ROWS[:2])
    expected = dense_mixing(changed, "propagated", 3) @ votes
    np.testing.assert_allclose(found.residual_logits[0], expected[:2], atol=1e-4)


def test_a_node_dropped_from_propagation_is_silent_for_all():
    model = {"residual_steps": 1, "context_dropout": 0.4, "encoder_weight": 0.0}
    setup, weights = random_model(residual="propagated", **model)
    votes = features() @ weights["residual/kernel"] + weights["residual/bias"]
    unmix = np.linalg.inv(dense_mixing(setup, "propagated", 1))
    factors = np.array([unmix @ noisy_outputs(setup, weights, key).logits for key in range(12)])
    is_kept = np.abs(factors).max(2, keepdims=True) > 1e-3
    np.testing.assert_allclose(factors, is_kept * votes / 0.6, atol=1e-3)
    assert is_kept.mean() == pytest.approx(0.6, abs=0.1)


def test_a_graph_too_large_to_propagate_over_is_refused():
    nodes = 500_001
    empty = sp.csr_array((nodes, nodes)), np.zeros((nodes, 1), np.float32)
    graph = plain_graph(*empty, np.arange(nodes) % 2, train=ROWS[:4], val=ROWS[4:])
    with pytest.raises(NcgtError, match="up to 500,000 nodes, and the graph has 500,001"):
        fit(graph, Config().updated({"train.alternatives": "model.residual=propagated"}))


def test_a_dropped_node_neither_votes_nor_is_attended_to():
    setup, weights = random_model(context_dropout=0.4, dropout=0.0, attention_dropout=0.0)
    contexts = setup.inputs.contexts
    votes = (features() @ weights["residual/kernel"] + weights["residual/bias"])[contexts.nodes]
    kept_others, kept_targets = [], []
    for key in range(8):
        found = noisy_outputs(setup, weights, key)
        # Attention can underflow to 0, so it is read from a model that attends by shares alone.
        flat = weights | {"encoder/last/key_kernel": 0 * weights["encoder/last/key_kernel"]}
        attended = np.asarray(noisy_outputs(setup, flat, key).attention) > 0
        assert attended[:, 0].all()
        kept_others += list(attended[:, 1:][contexts.mask[:, 1:]])
        fits = []
        for has_target in True, False:
            shares = shares_of(contexts, 0.3) * attended * [has_target, 1, 1, 1, 1]
            mean = (shares[..., None] * votes).sum(1) / (shares.sum(1, keepdims=True) + 1e-12)
            fits.append(np.isclose(found.residual_logits, mean, atol=1e-4).all(1))
        assert (fits[0] | fits[1]).all()
        kept_targets += list(fits[0])
    assert np.mean(kept_others) == pytest.approx(0.6, abs=0.08)
    assert np.mean(kept_targets) == pytest.approx(0.6, abs=0.15)


@pytest.mark.parametrize("residual", ["context", "graph_raw", "propagated"])
def test_dense_and_sparse_features_lose_the_same_entries(residual):
    model = {"residual": residual, "input_dropout": 0.5, "encoder_weight": 0.0}
    dense, sparse = (random_model(form, **model) for form in (np.asarray, sp.csr_array))
    first, second = (noisy_outputs(*dense, key).logits for key in (0, 1))
    np.testing.assert_allclose(noisy_outputs(*sparse, 0).logits, first, atol=1e-5)
    assert not np.allclose(first, second)


def test_shares_ignore_scores_that_are_not_positive():
    scores = np.array([[0, 3, 1, -2], [0, -1, 0, 0], [0, np.nan, 2, 0]], np.float32)
    found = shares_of(Contexts(None, None, None, scores), 0.2)
    np.testing.assert_allclose(found, [[0.2, 0.6, 0.2, 0], [1, 0, 0, 0], [0.2, 0, 0.8, 0]], 1e-6)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("equal", [(), ("rows",), ("columns",), ("columns", "rows")])
def test_scaling_against_numpy(form, equal):
    expected = features().astype(float)
    if "columns" in equal:
        expected /= np.sqrt((expected**2).mean(0) + 0.03 * (expected**2).mean())
    lengths = np.linalg.norm(expected, axis=1, keepdims=True)
    expected *= 3 / (lengths.clip(min=1e-9) if "rows" in equal else np.sqrt((lengths**2).mean()))
    for unit in 1, 1000:
        given = form(features() * unit)
        scaling = Scaling.fit(given, ModelConfig(feature_norm=3.0, normalize=equal))
        np.testing.assert_allclose(sp.csr_array(scaling.apply(given)).toarray(), expected, 1e-5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"normalize": "rows"}, "needs a model.feature_norm"),
        ({"encoder_weight": 0, "residual": "none"}, "leave no model"),
    ],
)
def test_settings_that_cannot_work_together(settings, message):
    with pytest.raises(NcgtError, match=message):
        Config().updated({"model": settings})
