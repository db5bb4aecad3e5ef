"""A peer: LightGBM on a node's columns, its neighbours' means and the training labels nearby."""

import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import lightgbm
import numpy as np
import scipy.sparse as sp
from jaxtyping import Float, Int

from ncgt_jax import Graph
from ncgt_jax.machine import usable_cores

_ROUNDING = 1e-12


def estimates(
    graph: Graph, columns: Any, settings: Mapping[str, Any], seeds: range
) -> Float[np.ndarray, "seeds nodes outputs"]:
    """Probabilities, or numbers. `columns` is an array, with NaN for gaps, or a sparse matrix."""
    classes = len(graph.class_names)
    if graph.targets:  # One model for each label of a set.
        known, targets = graph.targets.values[graph.train], list(graph.targets.values.T)
        objective = {"objective": "l2" if graph.targets.kind == "numbers" else "binary"}
    else:
        known, targets = np.eye(classes)[graph.labels[graph.train]], [graph.labels]
        several = {"objective": "multiclass", "num_class": classes}
        objective = {"objective": "binary"} if classes == 2 else several
    table = inputs(graph, columns, known)

    # A model's threads wait for each other at every split, so the cores go to whole models first.
    cores = int(os.environ.get("OMP_NUM_THREADS") or usable_cores())
    at_once = min(cores, len(seeds) * len(targets))
    shared = {**settings, **objective, "num_threads": cores // at_once}
    with ThreadPoolExecutor(at_once) as pool:
        fits = [
            [pool.submit(boost, graph, table, each, shared | {"seed": seed}) for each in targets]
            for seed in seeds
        ]
    found = np.stack([np.column_stack([fit.result() for fit in seed]) for seed in fits])
    return np.concatenate([1 - found, found], axis=2) if classes == 2 else found


def inputs(graph: Graph, columns: Any, known: Float[np.ndarray, "train outputs"]) -> sp.csr_matrix:
    """What the trees see. `known` holds the training nodes' targets, of whatever kind."""
    links = sp.csr_array(graph.undirected > 0, dtype=np.float64)
    links = links - sp.diags_array(links.diagonal())
    degrees = links.sum(axis=1)
    mean = sp.diags_array(1 / np.maximum(degrees, 1)) @ links

    gapless = columns
    if not sp.issparse(columns):
        gapless = np.where(np.isnan(columns), np.nanmean(columns, axis=0), columns)
    one_hop = mean.astype(np.float32) @ gapless
    two_hops = mean.astype(np.float32) @ one_hop

    blocks = columns, one_hop, two_hops, degrees[:, None], *_nearby(links, mean, graph.train, known)
    return sp.hstack([sp.csr_matrix(block, dtype=np.float32) for block in blocks], format="csr")


def _nearby(
    links: sp.csr_array,
    mean: sp.csr_array,
    train: Int[np.ndarray, " train"],
    known: Float[np.ndarray, "train outputs"],
) -> Iterator[Float[np.ndarray, "nodes _"]]:
    """At one hop and at two: the mean training target, and how much weight stands behind it."""
    weighted = np.zeros((links.shape[0], 1 + known.shape[1]))
    weighted[train, 0], weighted[train, 1:] = 1, known
    coming_back = (mean * mean.T).sum(axis=1)[:, None]
    far = mean @ (mean @ weighted) - coming_back * weighted
    # A tree can split on the rounding error of that subtraction, which marks the node's own label.
    far[np.abs(far) < _ROUNDING] = 0
    for sums in links @ weighted, far:
        weight = sums[:, :1]
        yield sums[:, 1:] / np.where(weight > 0, weight, np.nan)
        yield weight


def boost(
    graph: Graph,
    table: sp.csr_matrix,
    target: Float[np.ndarray, " nodes"] | Int[np.ndarray, " nodes"],
    settings: Mapping[str, Any],
) -> Float[np.ndarray, "nodes *classes"]:
    """Fits one target with the objective in `settings`, until the validation loss stops falling."""
    parameters = {"verbosity": -1, "deterministic": True, "force_col_wise": True, **settings}
    rounds, patience = parameters.pop("max_steps"), parameters.pop("patience")
    train = lightgbm.Dataset(table[graph.train], target[graph.train])
    val = train.create_valid(table[graph.val], target[graph.val])
    stop = lightgbm.early_stopping(patience, verbose=False)
    return lightgbm.train(parameters, train, rounds, [val], callbacks=[stop]).predict(table)
