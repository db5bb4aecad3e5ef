"""A graph's features by their type: numbers, flags, and wide sparse ones such as words."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from jaxtyping import Bool, Float

from ncgt_jax.describe.fitted import Fitted, sample_rows
from ncgt_jax.describe.quantiles import fit_knots, normal_scores
from ncgt_jax.graph.matrices import MAX_SPARSE_DENSITY
from ncgt_jax.graph.record import Features, Graph

MOST_NARROW = 64  # More columns than this get no bins, and neighbours give a summary of them.
_COMPONENTS = 48


class Columns(NamedTuple):
    binned: Float[np.ndarray, "nodes binned"]  # Normal scores, which the network cuts into bins.
    plain: Float[np.ndarray, "nodes plain"]
    wide: sp.csr_array | None  # Rows of length 1.
    summary: Float[np.ndarray, "nodes summary"]  # What is averaged over neighbours.

    @classmethod
    def none(cls, nodes: int) -> "Columns":
        empty = np.zeros((nodes, 0), np.float32)
        return cls(empty, empty, None, empty)


def encode_columns(graph: Graph, fitted: Fitted) -> Columns:
    if graph.encoding.structural:  # They are degrees, which the structure's input has.
        return Columns.none(graph.num_nodes)
    is_wide = fitted.learn("is_wide", lambda: _are_wide(graph))
    values, wide = _numbers(graph, is_wide), None
    if is_wide.any():
        wide, lengths = _unit_rows(sp.csr_array(graph.features[:, is_wide]), fitted)
        values = np.column_stack([values, lengths])
    knots = fitted.learn("knots", lambda: fit_knots(values))
    scores = normal_scores(values, knots)
    gaps = np.isnan(values[:, fitted.learn("has_gaps", lambda: np.isnan(values).any(0))])
    is_binned = (np.diff(knots) > 0).sum(1) > 1
    is_binned &= is_binned.sum() <= MOST_NARROW
    plain = [scores[:, ~is_binned], gaps.astype(np.float32)]
    if scores.shape[1] + gaps.shape[1] <= MOST_NARROW:  # A mean of squares shows the spread.
        summary = [scores, plain[1], np.square(scores[:, is_binned]) - 1]
    else:
        summary = [_components(scores, fitted, "numbers")]
    if wide is not None:
        summary.append(_components(wide, fitted, "wide"))
        plain.append(summary[-1] / 4)
    return Columns(scores[:, is_binned], np.hstack(plain), wide, np.hstack(summary))


def _are_wide(graph: Graph) -> Bool[np.ndarray, " features"]:
    """True for the features of each source that is both wide and sparse."""
    is_wide, sample = np.zeros(graph.num_features, bool), sample_rows(graph.num_nodes)
    filled = np.asarray((graph.features[sample] != 0).sum(0)).ravel() / len(sample)
    for _, places in graph.sources:
        is_wide[places] = len(places) > MOST_NARROW and filled[places].mean() <= MAX_SPARSE_DENSITY
    return is_wide


def _numbers(
    graph: Graph, is_wide: Bool[np.ndarray, " features"]
) -> Float[np.ndarray, "nodes numbers"]:
    """A table's numbers as they were read: scaling hides gaps, and an outlier flattens the rest."""
    values = graph.features[:, ~is_wide] if is_wide.any() else graph.features
    values = values if isinstance(values, np.ndarray) else values.toarray()
    if not graph.columns or graph.encoding.transform != "none":
        return values
    values, narrow_place = values.astype(np.float64), np.cumsum(~is_wide) - 1
    for source, places in graph.sources:
        if source.name in graph.columns:
            values[:, narrow_place[places[0]]] = graph.columns[source.name]
    return values


def _unit_rows(wide: sp.csr_array, fitted: Fitted) -> tuple[sp.csr_array, np.ndarray]:
    """With their lengths before. Values far above the usual one count by their logarithm."""
    usual = fitted.learn("wide_unit", lambda: np.median(np.abs(wide.data) if wide.nnz else [1.0]))
    values = np.arcsinh(wide.data / (2 * np.float64(usual)))
    owners = np.repeat(np.arange(wide.shape[0]), np.diff(wide.indptr))
    lengths = np.sqrt(np.bincount(owners, values**2, wide.shape[0]))
    unit = (values / lengths[owners]).astype(np.float32)
    return sp.csr_array((unit, wide.indices, wide.indptr), wide.shape), lengths.astype(np.float32)


def _components(values: Features, fitted: Fitted, name: str) -> Float[np.ndarray, "nodes parts"]:
    """Along the main directions, centred, with a variance of 1 on average."""

    def axes_and_centre() -> np.ndarray:
        from sklearn.utils.extmath import randomized_svd

        sample = values[sample_rows(values.shape[0])]
        _, _, axes = randomized_svd(
            sample, min(_COMPONENTS, *sample.shape), n_iter=3, random_state=0
        )
        parts = sample @ axes.T
        return np.vstack([axes.T, parts.mean(0)]) / (np.sqrt(parts.var(0).mean()) or np.float32(1))

    stored = fitted.learn(f"{name}_components", axes_and_centre)
    return (values @ stored[:-1] - stored[-1]).clip(-5, 5).astype(np.float32)
