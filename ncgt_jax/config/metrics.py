"""Every score by name: what people call it, and which way is better."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

HITS_AT = 1, 10, 50


class Metric(NamedTuple):
    name: str
    title: str
    higher_is_better: bool = True
    can_choose: bool = False  # Whether some task tallies it in every epoch.

    def merit(self, score: Any) -> Any:
        """The score, turned so that higher is better."""
        return score if self.higher_is_better else -score


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", "accuracy", can_choose=True),
        Metric("macro_f1", "macro-F1", can_choose=True),
        Metric("roc_auc", "ROC AUC", can_choose=True),
        Metric("average_precision", "average precision", can_choose=True),
        Metric("macro_average_precision", "macro average precision", can_choose=True),
        Metric("micro_average_precision", "micro average precision", can_choose=True),
        Metric("micro_f1", "micro-F1"),
        Metric("precision", "precision"),
        Metric("recall", "recall"),
        Metric("f1", "F1"),
        Metric("brier", "Brier score", higher_is_better=False),
        Metric("rmse", "RMSE", higher_is_better=False, can_choose=True),
        Metric("mae", "MAE", higher_is_better=False, can_choose=True),
        Metric("r2", "R²"),
        Metric("coverage", "interval coverage"),
        Metric("mrr", "MRR"),
        *(Metric(f"hits_at_{k}", f"Hits@{k}") for k in HITS_AT),
        Metric("loss", "loss", higher_is_better=False, can_choose=True),
    )
}


def spread(per_seed: Sequence[float]) -> dict[str, Any]:
    """The mean, and the sample standard deviation (0 for one seed)."""
    deviation = float(np.std(per_seed, ddof=1)) if len(per_seed) > 1 else 0.0
    return {"mean": float(np.mean(per_seed)), "std": deviation, "per_seed": list(per_seed)}
