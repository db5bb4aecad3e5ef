"""k-means, and Graph-Bert's five scores of how clusters agree with labels."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int
from sklearn import metrics
from sklearn.cluster import KMeans

from ncgt_jax.config.metrics import spread
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import UNLABELLED, Features, Graph

SCORES = {
    "adjusted_rand": metrics.adjusted_rand_score,
    "adjusted_mutual_information": metrics.adjusted_mutual_info_score,
    "normalized_mutual_information": metrics.normalized_mutual_info_score,
    "homogeneity": metrics.homogeneity_score,
    "completeness": metrics.completeness_score,
}


class Clustering(NamedTuple):
    assignments: Int[np.ndarray, " nodes"]  # The first seed's.
    scores: dict[str, Any]  # Over all labelled nodes; empty if there are none.


def cluster(
    graph: Graph, points: Iterable[tuple[int, Features]], clusters: int | None
) -> Clustering:
    """Clusters each seed's points, by default into as many clusters as there are classes."""
    if clusters is None and not graph.class_names:
        raise NcgtError("There are no classes to count, so say how many with --clusters.")
    clusters = len(graph.class_names) if clusters is None else clusters
    if not 2 <= clusters <= graph.num_nodes:
        raise NcgtError(f"--clusters must be from 2 to the number of nodes, {graph.num_nodes:,}.")
    found = [
        KMeans(clusters, n_init=10, random_state=seed).fit_predict(each) for seed, each in points
    ]
    known = graph.labels != UNLABELLED
    scores = {
        name: spread([float(score(graph.labels[known], each[known])) for each in found])
        for name, score in SCORES.items()
        if known.any()
    }
    return Clustering(found[0], scores)
