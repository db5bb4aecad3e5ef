"""Every score by name: what people call it, and which way is better."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

HITS_AT = 1, 10, 50
TOP = 10  # Suggestions that are scored.
TOP_PERCENTS = 1, 5, 10
_SIZE = 0, math.inf
RANKED = "roc_auc", "average_precision"


class Metric(NamedTuple):
    name: str
    title: str
    higher_is_better: bool = True
    can_choose: bool = False  # Whether some task tallies it in every epoch.
    bounds: tuple[float, float] = (0, 1)

    def signed(self, score: Any) -> Any:
        """The score, turned so that higher is better."""
        return score if self.higher_is_better else -score


METRICS = {
    metric.name: metric
    for metric in (
        Metric(f"ndcg_at_{TOP}", f"NDCG@{TOP}"),
        Metric(f"recall_at_{TOP}", f"recall@{TOP}"),
        Metric(f"map_at_{TOP}", f"MAP@{TOP}"),
        Metric("next_mrr", "next link's MRR"),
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
        *(Metric(f"precision_top_{at}", f"precision in the top {at}%") for at in TOP_PERCENTS),
        *(Metric(f"lift_top_{at}", f"lift in the top {at}%", bounds=_SIZE) for at in TOP_PERCENTS),
        Metric("brier", "Brier score", higher_is_better=False),
        Metric("rmse", "RMSE", higher_is_better=False, can_choose=True, bounds=_SIZE),
        Metric("mae", "MAE", higher_is_better=False, can_choose=True, bounds=_SIZE),
        Metric("r2", "R²", bounds=(-math.inf, 1)),
        Metric("coverage", "interval coverage"),
        Metric("mrr", "MRR"),
        *(Metric(f"hits_at_{k}", f"Hits@{k}") for k in HITS_AT),
        Metric("loss", "loss", higher_is_better=False, can_choose=True, bounds=_SIZE),
    )
}


def spread(per_seed: Sequence[float]) -> dict[str, Any]:
    """The mean, and the sample standard deviation (0 for one seed)."""
    deviation = float(np.std(per_seed, ddof=1)) if len(per_seed) > 1 else 0.0
    return {"mean": float(np.mean(per_seed)), "std": deviation, "per_seed": list(per_seed)}


def decimals_for(low: float, high: float) -> int:
    """Those that show one digit of the interval's half-width, or two if it starts with 1 or 2."""
    half = (high - low) / 2
    return min(6, -math.floor(math.log10(half / 3))) if 0 < half < math.inf else 4
