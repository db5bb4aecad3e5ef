"""A network on a graph without training it, for comparing with formulas."""

from types import SimpleNamespace

import numpy as np

from ncgt_jax import Model
from ncgt_jax.architectures.interface import Blueprint
from ncgt_jax.graph.record import Contexts
from ncgt_jax.learners.networks import Networks, Setup, select
from ncgt_jax.links.pair_tables import open_pairs, plain_ids, rows_of_pairs
from ncgt_jax.runs.checkpoints import Best
from ncgt_jax.tasks.classes import Classes


class Unvalidated(Classes):
    """Classes on a graph that needs no validation nodes."""

    def require_splits(self):
        pass


def untrained(graph, config):
    task, contexts = Unvalidated(graph, config), Contexts.none()
    if task.architecture(config).needs_contexts:
        config, contexts = select(graph, config, np.arange(graph.num_nodes), None)
    return Setup.of(task, config, contexts)


def used_columns(graph):
    return [
        each.name
        for each in graph.encoding.sources
        if each.name in graph.schema.nodes.columns and each.type != "text"
    ]


def with_types(table, graph):
    """As a model of this graph would return it."""
    return Model(SimpleNamespace(task=SimpleNamespace(graph=graph)))._typed(table.copy())


def forward(setup, weights, rows):
    networks = Networks(setup, {0: Best(1, 1, weights)})
    (outputs,) = networks.outputs_of(setup.feed(), np.asarray(rows)[:, None])
    return outputs


def outputs_of(run, rows):
    (outputs,) = run.predictor.outputs(run.task.graph, np.asarray(rows)[:, None])
    return outputs


def blueprint_of(setup):
    return Blueprint.of(setup.network, setup.feed(), np.zeros((1, 1), np.int32))


def random_weights(setup, random, deviation=1.0):
    shapes = blueprint_of(setup).shapes
    return {path: random.normal(0, deviation, shape).astype(np.float32) for path, shape in shapes}


def read_pairs(source, graph, config):
    return rows_of_pairs(open_pairs(source, plain_ids(graph), graph.schema.edges, config)[1], graph)
