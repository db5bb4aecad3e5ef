"""A network on a graph without training it, for comparing with formulas."""

import numpy as np

from ncgt_jax.architectures.interface import Blueprint
from ncgt_jax.graph.record import Contexts
from ncgt_jax.learners.setup import Setup, architecture_of, select
from ncgt_jax.tasks.classes import Classes


class Unvalidated(Classes):
    """Classes on a graph that needs no validation nodes."""

    def require_splits(self):
        pass


def untrained(graph, config):
    contexts = Contexts.none()
    if architecture_of(config).needs_contexts:
        config, contexts = select(graph, config, np.arange(graph.num_nodes), None)
    return Setup.of(Unvalidated(graph, config), config, contexts)


def blueprint_of(setup):
    return Blueprint.of(setup.network, setup.feed(), np.zeros((1, 1), np.int32))


def random_weights(setup, random, deviation=1.0):
    shapes = blueprint_of(setup).shapes
    return {path: random.normal(0, deviation, shape).astype(np.float32) for path, shape in shapes}
