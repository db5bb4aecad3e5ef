"""The four pure pieces of an epoch, for one seed on one device."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from ncgt_jax.architectures.interface import Weights, as_variables
from ncgt_jax.architectures.layers.noise import fold
from ncgt_jax.training.consistency import Agreement
from ncgt_jax.training.devices import Placement
from ncgt_jax.training.optimiser import Optimiser, Rates
from ncgt_jax.training.problem import Batch, Objective, Validation
from ncgt_jax.training.weights import WeightLayout

_PERFECT = 1 - 1e-6  # Of a score such as ROC AUC. The signed score of an error is never above 0.


class State(NamedTuple):
    """One seed's progress. It is the same on every shard, so it restores on any devices.

    Checkpoints store these fields by name, so a change to them needs a migration.
    """

    seed: Any  # uint32
    epoch: Any  # int32: epochs finished
    step: Any  # int32: optimiser steps taken
    cursor: Any  # int32: examples of this epoch that are done, training then validation
    weights: Any  # (weights,)
    optimiser: dict[str, Any]
    gradient: Any  # (weights,): summed over this step's pieces so far
    step_weight: Any  # the examples' weights behind `gradient`
    epoch_loss: Any  # (2,): this epoch's weighted loss, and its weight
    tally: dict[str, Any]  # this epoch's validation statistics
    best_weights: Any  # (weights,)
    best_score: Any
    best_epoch: Any  # int32: 0 until an epoch has finished
    diverged: Any  # bool

    def with_zero(self, *fields: str) -> "State":
        zeros = {name: jax.tree.map(np.zeros_like, getattr(self, name)) for name in fields}
        return self._replace(**zeros)


class Shared(NamedTuple):
    """What every device holds whole."""

    arrays: Any
    rates: Rates


@dataclasses.dataclass(frozen=True)
class Step:
    network: Any
    objective: Objective
    layout: WeightLayout
    placement: Placement
    optimiser: Optimiser
    validation: Validation | None = None
    agreement: Agreement | None = None
    patience: int = 0

    def start(self, seed: int, weights: Weights) -> State:
        vector = self.layout.pack(weights)
        assert isinstance(vector, np.ndarray)
        return State(
            seed=np.uint32(seed),
            epoch=np.int32(0),
            step=np.int32(0),
            cursor=np.int32(0),
            weights=vector,
            optimiser=self.optimiser.start(vector),
            gradient=np.zeros_like(vector),
            step_weight=np.float32(0),
            epoch_loss=np.zeros(2, np.float32),
            tally=self.validation.empty_tally() if self.validation else {},
            best_weights=vector,
            best_score=np.float32(-np.inf),
            best_epoch=np.int32(0),
            diverged=np.False_,
        )

    def has_given_up(self, state: State) -> Any:
        """Such a seed may train on beside others, but nothing that it then does counts."""
        return (state.epoch - state.best_epoch >= self.patience) & bool(self.patience)

    @jax.named_scope("accumulate")
    def accumulate(self, state: State, shared: Shared, batch: Batch) -> State:
        """Adds a piece of a batch to the gradient."""
        keys = [
            fold(fold(state.seed, view), state.step) for view in range(1 + bool(self.agreement))
        ]

        def weighted_loss(weights: Weights) -> Array:
            views = [self._apply(weights, shared, batch, key) for key in keys]
            by_view = [self.objective.losses(view, batch, self.placement) for view in views]
            losses = jnp.stack(by_view).mean(0) * batch.weights
            if self.agreement:
                logits = jnp.stack([view.logits for view in views])
                losses += self.agreement.losses(
                    logits, jnp.asarray(batch.consistency_weights), self.placement
                )
            return jnp.sum(losses)

        loss, gradient = jax.value_and_grad(weighted_loss)(self.layout.unpack(state.weights))
        gradient, sums = self.placement.total(
            (self.layout.pack(gradient), jnp.stack([loss, jnp.sum(batch.weights)]))
        )
        return state._replace(
            gradient=state.gradient + gradient,
            step_weight=state.step_weight + sums[1],
            epoch_loss=state.epoch_loss + sums,
        )

    @jax.named_scope("update")
    def update(self, state: State, shared: Shared) -> State:
        weights, optimiser = self.optimiser.update(
            state.weights, state.gradient / state.step_weight, state.optimiser, shared.rates
        )
        return state._replace(
            step=state.step + 1,
            weights=weights,
            optimiser=optimiser,
            gradient=jnp.zeros_like(weights),
            step_weight=jnp.zeros_like(state.step_weight),
        )

    @jax.named_scope("validate")
    def validate(self, state: State, shared: Shared, batch: Batch) -> State:
        assert self.validation
        weights = self.layout.unpack(self.optimiser.usable(state.weights, state.optimiser))
        outputs = self._apply(weights, shared, batch, None)
        tally = self.placement.total(self.validation.tally(outputs, batch))
        return state._replace(tally=jax.tree.map(jnp.add, state.tally, tally))

    @jax.named_scope("close_epoch")
    def close_epoch(self, state: State) -> tuple[State, dict[str, Array]]:
        """Keeps the first epoch of best score, and never one at or after a non-finite loss."""
        metrics = {"train_loss": state.epoch_loss[0] / state.epoch_loss[1]}
        losses, score = metrics["train_loss"], state.epoch.astype(jnp.float32)
        if self.validation:
            measured, choice = self.validation.measure(state.tally), self.validation.choice
            metrics |= {f"val_{name}": value for name, value in measured.items()}
            losses, score = losses + measured["loss"], choice.signed(measured[choice.name])
        counts = ~self.has_given_up(state)
        diverged = state.diverged | (counts & ~jnp.isfinite(losses))
        # A few nodes are all ranked right long before the model is good, so of perfect scores
        # the last is kept.
        is_best = counts & ((score > state.best_score) | (score >= _PERFECT)) & ~diverged
        usable = self.optimiser.usable(state.weights, state.optimiser)
        closed = state._replace(
            epoch=state.epoch + 1,
            epoch_loss=jnp.zeros_like(state.epoch_loss),
            tally=jax.tree.map(jnp.zeros_like, state.tally),
            best_weights=jnp.where(is_best, usable, state.best_weights),
            best_score=jnp.where(is_best, score, state.best_score),
            best_epoch=jnp.where(is_best, state.epoch + 1, state.best_epoch),
            diverged=diverged,
        )
        return closed, metrics

    def _apply(self, weights: Weights, shared: Shared, batch: Batch, key: Array | None) -> Any:
        return self.network.apply(
            as_variables(weights), shared.arrays, batch.inputs, batch.anchors, key
        )
