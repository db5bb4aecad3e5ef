"""Which PageRank solver a graph gets, and how fine. Nothing here depends on the rows asked for."""

import dataclasses

from ncgt_jax.config import ContextConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph

MAX_EXACT_NODES = 50_000  # LU factors can fill in to n×n.
_EPSILON_TIMES_RANKED = 1e-3  # Keeps recall of the ranked nodes above 0.99 on PubMed.


def with_solver(graph: Graph, config: ContextConfig) -> ContextConfig:
    """The config with its automatic solver and ε filled in."""
    nodes, solver = graph.num_nodes, config.solver
    if solver == "auto":
        is_small = nodes <= 1000 or (nodes <= 5000 and graph.undirected.nnz <= 20_000)
        solver = "exact" if is_small else "push"
    if solver == "exact" and nodes > MAX_EXACT_NODES:
        raise NcgtError(
            f"context.solver=exact takes up to {MAX_EXACT_NODES:,} nodes, and this graph has "
            f"{nodes:,}. Use context.solver=push."
        )
    epsilon = config.epsilon or epsilon_for(config.candidates)
    return dataclasses.replace(config, solver=solver, epsilon=epsilon if solver == "push" else 0.0)


def epsilon_for(ranked: int) -> float:
    return _EPSILON_TIMES_RANKED / ranked


def ranked_by_epsilon(epsilon: float) -> int:
    """How many nodes this ε is meant to rank. Any count up to it gives a prefix of one ranking."""
    return round(_EPSILON_TIMES_RANKED / epsilon)
