import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from ncgt_jax.config import TrainConfig
from ncgt_jax.learners.networks import Networks
from ncgt_jax.learners.train import Train
from ncgt_jax.training import optimiser
from ncgt_jax.training.loop import InMemory
from ncgt_jax.training.optimiser import Optimiser, Rates

STEPS, RATE, DECAY = 60, 0.05, 0.1
RANDOM = np.random.default_rng(0)
START = RANDOM.normal(size=9).astype(np.float32)
# Some are long enough to be clipped, and some are not.
GRADIENTS = (RANDOM.normal(size=(STEPS, 9)) * RANDOM.lognormal(-1, 1, (STEPS, 1))).astype(
    np.float32
)


def ours(**settings):
    """The weights and the usable weights after each step."""
    config = TrainConfig(learning_rate=RATE, weight_decay=DECAY, **settings)
    own, weights, trail = Optimiser.of(config), START, []
    state, update = own.start(START), jax.jit(own.update)
    for gradient in GRADIENTS:
        weights, state = update(weights, gradient, state, Rates.of(config, STEPS))
        trail.append((weights, own.usable(weights, state)))
    return np.array(trail).swapaxes(0, 1)


def by_optax(*parts):
    chain, trail = optax.chain(*parts), [jnp.asarray(START)]
    state, update = chain.init(trail[0]), jax.jit(chain.update)
    for gradient in GRADIENTS:
        change, state = update(gradient, state, trail[-1])
        trail.append(trail[-1] + change)
    return np.array(trail[1:])


@pytest.mark.parametrize("schedule", ["constant", "linear"])
def test_adamw_is_optaxs_with_clipping_and_a_warm_up(schedule):
    def rate(step):
        warmth = jnp.minimum(1, (step + 1) / optimiser._WARM_UP_STEPS)
        return RATE * warmth * (1 - (schedule == "linear") * step / STEPS)

    clip = optax.clip_by_global_norm(optimiser._LONGEST_GRADIENT)
    expected = by_optax(clip, optax.adamw(rate, weight_decay=DECAY))
    np.testing.assert_allclose(ours(optimizer="adamw", schedule=schedule)[0], expected, atol=1e-5)


def test_adam_decays_through_the_gradient_and_keeps_the_weights_as_they_are():
    weights, usable = ours()
    expected = by_optax(optax.add_decayed_weights(DECAY), optax.adam(RATE))
    np.testing.assert_allclose(weights, expected, atol=1e-5)
    np.testing.assert_array_equal(usable, weights)


def test_averaging_is_a_running_mean_that_training_does_not_feel():
    weights, usable = ours(averaging=0.9)
    np.testing.assert_allclose(weights, ours()[0], atol=1e-6)
    mean = START
    for step in range(STEPS):
        mean = mean + max(0.1, 4 / (step + 4)) * (weights[step] - mean)
        np.testing.assert_allclose(usable[step], mean, atol=1e-5)


def test_the_average_is_what_is_validated_and_kept(tiny_graph, tiny_config):
    train = {"averaging": 0.9, "epochs": 8, "num_seeds": 1, "select_by": "loss"}
    job = Train(tiny_graph, tiny_config.updated({"model.architecture": "mlp", "train": train}))
    best = job.loop(setup := job.select()).run(store := InMemory())
    state = store.last.latest[0]
    assert best[0].epoch == 8 and not np.allclose(state["best_weights"], state["weights"])
    np.testing.assert_array_equal(state["best_weights"], state["optimiser"]["average"])
    scored = job.results(Networks(setup, best))["val_loss"]["mean"]
    assert scored == pytest.approx(store.history()[-1]["val_loss"], abs=1e-5)
