"""How well scores put positives first."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float


def roc_auc(values: Float[np.ndarray, " rows"], is_positive: Bool[np.ndarray, " rows"]) -> float:
    negatives, positives = np.sort(values[~is_positive]), values[is_positive]
    below, not_above = negatives.searchsorted(positives), negatives.searchsorted(positives, "right")
    return float(np.mean(below + not_above) / (2 * len(negatives)))


def precision_and_recall(
    values: Float[np.ndarray, " rows"], is_positive: Bool[np.ndarray, " rows"]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct values in falling order, and both scores of flagging all down to each."""
    order = np.argsort(-values)
    ends = np.flatnonzero(np.diff(values[order], append=-np.inf))
    found = is_positive[order].cumsum()[ends]
    return values[order][ends], found / (ends + 1), found / found[-1]


def average_precision(
    values: Float[np.ndarray, " rows"], is_positive: Bool[np.ndarray, " rows"]
) -> float:
    _, precision, recall = precision_and_recall(values, is_positive)
    return float(precision @ np.diff(recall, prepend=0))


def precision_at(
    values: Float[np.ndarray, " rows"], is_positive: Bool[np.ndarray, " rows"], shares: Any
) -> Float[np.ndarray, " shares"]:
    """Among the highest of these shares of the rows. Rows that tie at the cut count in part."""
    order = np.argsort(-values)
    ends = np.flatnonzero(np.diff(values[order], append=-np.inf))
    counts = np.ceil(np.asarray(shares) * len(values))
    found = np.interp(counts, np.r_[0, ends + 1], np.r_[0, is_positive[order].cumsum()[ends]])
    return found / counts
