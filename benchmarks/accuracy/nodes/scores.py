"""Which scores a record holds, and a peer's, defined as ours are."""

import numpy as np
from jaxtyping import Float, Int

from ncgt_jax import Graph

# These need an interval, a calibration or a threshold, which only our models fit.
OURS_ONLY = "coverage", "brier", "precision", "recall"


def metrics_of(graph: Graph) -> tuple[str, ...]:
    if graph.targets:
        return ("rmse",) if graph.targets.kind == "numbers" else ("macro_average_precision",)
    binary = ("roc_auc", "average_precision") if len(graph.class_names) == 2 else ()
    return "accuracy", *binary


def score(
    graph: Graph,
    metric: str,
    rows: Int[np.ndarray, " rows"],
    estimates: Float[np.ndarray, "rows outputs"],
) -> float:
    """Of two classes, the positives are the rarer in training."""
    from sklearn.metrics import average_precision_score, roc_auc_score

    if graph.targets:
        truth = graph.targets.values[rows]
        if metric == "rmse":
            return float(np.mean((estimates - truth) ** 2) ** 0.5)
        present = truth.any(axis=0)
        return float(average_precision_score(truth[:, present], estimates[:, present]))
    labels = graph.labels[rows]
    if metric == "accuracy":
        return float(np.mean(estimates.argmax(1) == labels))
    rarer = np.bincount(graph.labels[graph.train], minlength=2).argmin()
    scorer = {"roc_auc": roc_auc_score, "average_precision": average_precision_score}[metric]
    return float(scorer(labels == rarer, estimates[:, rarer]))
