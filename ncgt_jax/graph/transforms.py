"""Transforms of a graph's features."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.matrices import compact_features
from ncgt_jax.graph.record import Features, Graph


def transform_features(graph: Graph, name: str) -> Graph:
    """The graph with `none`, `binary` or `row_normalized` applied, and noted in its encoding."""
    applied = graph.encoding.transform
    if applied != "none" and name in ("none", applied):
        return graph
    if applied != "none":
        raise NcgtError(f"The features are already {applied}, so they cannot be made {name}.")
    encoding = graph.encoding._replace(transform=name)
    return graph.changed(features=TRANSFORMS[name](graph.features), encoding=encoding)


def _row_normalized(features: Features) -> Features:
    """Absolute values of a row sum to one. Rows of zeros stay as they are."""
    totals = abs(features).sum(axis=1, dtype=np.float64)
    return compact_features(sp.diags_array(1 / np.where(totals > 0, totals, 1)) @ features)


TRANSFORMS: dict[str, Callable[[Features], Features]] = {
    "none": lambda features: features,
    "binary": lambda features: compact_features(features != 0),
    "row_normalized": _row_normalized,
}
