"""What the readers of published forms share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from ncgt_jax.graph.matrices import compact_features
from ncgt_jax.graph.record import UNLABELLED, Graph


def published_graph(
    adjacency: sp.csr_array,
    features: Any,
    labels: np.ndarray,
    split: Sequence[np.ndarray] = (),
    ids: Sequence[str] = (),
    class_names: Sequence[str] = (),
) -> Graph:
    """Labels are class numbers, negative or NaN for none. Absent features have no columns."""
    num_nodes = adjacency.shape[0]
    features = sp.csr_array((num_nodes, 0)) if features is None else features
    if labels.shape != (num_nodes,) or features.shape[0] != num_nodes:
        raise ValueError(f"{num_nodes} nodes have labels {labels.shape}, features {features.shape}")
    known = labels >= 0
    if (labels[known] % 1).any() or labels[known].max(initial=0) > max(num_nodes, len(class_names)):
        raise ValueError("its labels are not class numbers")
    labels = np.where(known, labels, UNLABELLED).astype(np.int32)
    rows = [np.unique(part[known[part]]).astype(np.int32) for part in split]
    train, val, test = rows or [np.empty(0, np.int32)] * 3
    return Graph(
        adjacency=adjacency,
        features=compact_features(features),
        labels=labels,
        train=train,
        val=val,
        test=test,
        ids=tuple(ids or map(str, range(num_nodes))),
        class_names=tuple(class_names or map(str, range(labels.max() + 1))),
    )
