import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.stats import kstest
from setups import blueprint_of, forward, random_weights, untrained
from synthetic import plain_graph

from ncgt_jax.architectures.graph_bert.encoder import Context, Encoder, sinusoids
from ncgt_jax.architectures.layers.noise import dropout
from ncgt_jax.config import Config, ModelConfig

SLOTS, HIDDEN = 5, 6


def encode(config, slots=SLOTS, **changes):
    random = np.random.default_rng(0)
    given = {
        "features": random.normal(size=(SLOTS, HIDDEN)).astype(np.float32),
        "roles": np.array([1, 2, 0, 1, 2]),
        "hops": np.array([0, 1, 1, 2, 99]),
        "mask": np.ones(SLOTS, bool),
        "shares": np.array([0.4, 0.3, 0.2, 0.1, 0.0], np.float32),
    }
    context = Context(*(jnp.asarray(x[:slots]) for x in (given | changes).values()), None, None)
    encoder = Encoder(ModelConfig(hidden_size=HIDDEN, mlp_size=7, **config), num_roles=3)
    shapes = jax.eval_shape(encoder.init, jax.random.key(0), context)
    weights = jax.tree.map(lambda leaf: random.normal(size=leaf.shape).astype(np.float32), shapes)
    return jax.jit(encoder.apply)(weights, context)


@pytest.mark.parametrize("readout", ["mean", "target"])
def test_masked_slots_are_as_good_as_absent(readout):
    config = {"tables": "sinusoidal", "readout": readout}
    embedding, attention = encode(config, mask=np.arange(SLOTS) < 3)
    short_embedding, short_attention = encode(config, slots=3)
    np.testing.assert_allclose(embedding, short_embedding, atol=1e-5)
    np.testing.assert_allclose(attention, [*short_attention, 0, 0], atol=1e-5)
    assert attention.sum() == pytest.approx(1)


@pytest.mark.parametrize(("switch", "field"), [("use_role", "roles"), ("use_hop", "hops")])
def test_an_input_term_counts_only_when_on(switch, field):
    for is_on in True, False:
        changed = encode({switch: is_on}, **{field: np.full(SLOTS, 2)})[0]
        assert np.allclose(changed, encode({switch: is_on})[0]) != is_on


def test_without_positions_the_order_of_slots_is_lost():
    features = np.random.default_rng(1).normal(size=(SLOTS, HIDDEN)).astype(np.float32)
    for is_on in True, False:
        config = {"use_position": is_on, "use_role": False, "use_hop": False}
        forward, backward = (
            encode(config, features=each)[0] for each in (features, features[::-1])
        )
        assert np.allclose(forward, backward, atol=1e-4) != is_on


def test_sinusoids_follow_the_papers_equation():
    angles = [7 / 10_000 ** (column / 4) for column in range(4)]
    expected = [np.sin(angles[0]), np.cos(angles[1]), np.sin(angles[2]), np.cos(angles[3])]
    np.testing.assert_allclose(sinusoids(jnp.array([7]), 4)[0], expected, atol=1e-6)


def test_bfloat16_is_near_float32_but_not_it():
    exact, rough = (encode({"precision": kind, "layers": 1})[0] for kind in ("float32", "bfloat16"))
    assert 0 < np.abs(exact - rough).max() < 0.2


def test_dropout_keeps_the_mean_and_its_masks_are_independent():
    masks = [
        np.asarray(dropout(jnp.ones(100_000), 0.3, jnp.uint32(key), site))
        for key, site in [(0, 0), (0, 1), (1, 0)]
    ]
    for mask in masks:
        assert (mask == 0).mean() == pytest.approx(0.3, abs=0.005)
        assert mask.mean() == pytest.approx(1, abs=0.01)
    assert np.abs(np.corrcoef([*masks, np.roll(masks[0], 1)]) - np.eye(4)).max() < 0.015


@pytest.mark.parametrize(
    "model",
    [{"readout": "target", "layers": 3, "use_labels": True, "feature_gates": True}]
    + [{"architecture": name} for name in ("gcn", "graphsage")],
)
def test_first_weights_have_the_papers_distributions(tiny_graph, model):
    setup = untrained(tiny_graph, Config().updated({"model": model}))
    blueprint, head = blueprint_of(setup), setup.task.head
    seeds = [setup.architecture.initial_weights(seed, blueprint, head) for seed in range(30)]
    for path, shape in blueprint.shapes:
        drawn = np.stack([weights[path] for weights in seeds])
        if path.endswith(("bias", "scale")):
            assert (drawn == path.endswith("scale")).all(), path
            continue
        deviation = (2 / sum(shape)) ** 0.5 if "architecture" in model else 0.02
        assert kstest(drawn.ravel() / deviation, "norm").pvalue > 1e-4, path
        assert len(np.unique(drawn)) > 0.9 * drawn.size, path  # No seed or layer repeats another.


@pytest.mark.parametrize("architecture", ["mlp", "gcn", "graphsage"])
def test_baselines_against_dense_numpy(architecture):
    random, rows = np.random.default_rng(0), np.arange(13)
    links = np.triu(random.random((13, 13)) < 0.25, 1)
    links[0] = False  # An isolated node.
    features = random.normal(size=(13, 7))
    graph = plain_graph(sp.csr_array(links), features, rows % 3, train=rows)
    config = Config().updated({"model": {"architecture": architecture, "hidden_size": 5}})
    setup = untrained(graph, config)
    weights = random_weights(setup, random)

    adjacency = (links | links.T).astype(float)
    scale = (adjacency.sum(1) + 1) ** -0.5

    def dense(name, values):
        return values @ weights[f"{name}/kernel"] + weights[f"{name}/bias"]

    def layer(name, values):
        if architecture == "gcn":
            return scale[:, None] * (adjacency + np.eye(13)) * scale @ dense(name, values)
        if architecture == "graphsage":
            mean = adjacency / adjacency.sum(1, keepdims=True).clip(min=1)
            return dense(name, values) + mean @ dense(f"{name}_neighbours", values)
        return dense(name, values)

    outputs = forward(setup, weights, rows)
    expected = layer("head", layer("layer0", features).clip(min=0))
    np.testing.assert_allclose(outputs.logits[0], expected, atol=1e-4)
