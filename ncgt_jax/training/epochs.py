"""Which examples each step of an epoch trains on. It depends on the seed and never on devices."""

import math
import sys

import numpy as np

from ncgt_jax.config import TrainConfig
from ncgt_jax.training.examples import Examples
from ncgt_jax.training.problem import Problem


class Epochs:
    """A step holds a batch of training examples, then the nodes drawn for consistency."""

    def __init__(self, problem: Problem, config: TrainConfig) -> None:
        self.problem, examples = problem, problem.train.size
        steps, wanted, batch = config.max_steps, config.min_epoch_steps, config.batch_size
        self._parts = 1  # Of a pass, where that is longer than the budget lets an epoch be.
        if config.budget:
            grown = math.ceil(config.budget * max(examples, problem.population) ** 0.5)
            steps = min(max(grown, config.epochs * wanted), steps or sys.maxsize)
            wanted = max(wanted, steps // config.epochs)
            self._parts = max(1, examples // (wanted * batch)) if batch else 1
        self._size = examples = examples // self._parts
        self._starts = np.arange(0, examples, batch or examples)
        self._passes = math.ceil(wanted / len(self._starts))

        drawn = problem.consistency.nodes_a_step if problem.consistency else 0
        sizes = np.tile(np.diff(self._starts, append=examples), self._passes) + drawn
        self.examples_a_step, self.step_ends = int(sizes[0]), sizes.cumsum()
        # Whether each is the same single step.
        self.are_alike = len(sizes) == 1 and not drawn and not problem.redraw
        self.are_alike &= self._parts == 1
        self.count = min(config.epochs, math.ceil(steps / len(sizes))) if steps else config.epochs

    def order(self, seed: int, epoch: int) -> Examples:
        random, consistency = np.random.default_rng([seed, epoch]), self.problem.consistency
        train = self.problem.train
        if redraw := self.problem.redraw:
            drawn = (redraw(random).part(0, self._size)[:3] for _ in range(self._passes))
            return Examples(*map(np.concatenate, zip(*drawn, strict=True)))
        passes = [random.permutation(train.size) for _ in range(self._passes)]
        if self._parts > 1:
            number, part = divmod(epoch, self._parts)
            whole = np.random.default_rng([seed, number]).permutation(train.size)
            passes = [whole[part * self._size :][: self._size]]
        if not consistency:
            return train.take(np.concatenate(passes))
        batches = (train.take(at) for places in passes for at in np.split(places, self._starts[1:]))
        parts = []
        for step, batch in enumerate(batches, epoch * len(self.step_ends)):
            rows = random.choice(consistency.pool, consistency.nodes_a_step, replace=False)
            # The step divides by its labelled nodes' weight, which leaves a mean over the drawn.
            weight = consistency.weight_at(step) * batch.weights.sum() / len(rows)
            unlabelled = Examples.of_nodes(rows, np.zeros_like(train.targets, shape=len(rows)), 0)
            parts.append(batch._replace(consistency_weights=np.zeros_like(batch.weights)))
            parts.append(
                unlabelled._replace(consistency_weights=np.full_like(unlabelled.weights, weight))
            )
        return Examples(*map(np.concatenate, zip(*parts, strict=True)))
