"""The final scores of predictions, and their spread over seeds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

AS_GIVEN = "the config without changes"


def log_softmax(logits: Float[np.ndarray, "*rows classes"]) -> Float[np.ndarray, "*rows classes"]:
    shifted = logits.astype(np.float64) - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def scores(
    logits: Float[np.ndarray, "nodes classes"], labels: Int[np.ndarray, " nodes"]
) -> dict[str, float]:
    """ROC AUC is the mean over the classes present, each against the rest."""
    log_probabilities, predicted = log_softmax(logits), logits.argmax(1)
    right, actual, guessed = (
        np.bincount(values, minlength=logits.shape[1])
        for values in (labels[predicted == labels], labels, predicted)
    )
    occurs = actual + guessed > 0
    found = {
        "accuracy": right.sum() / len(labels),
        "macro_f1": np.mean(2 * right[occurs] / (actual + guessed)[occurs]),
        "loss": -log_probabilities[np.arange(len(labels)), labels].mean(),
    }
    if len(present := np.flatnonzero(actual)) > 1:
        areas = [_roc_auc(log_probabilities[:, label], labels == label) for label in present]
        found["roc_auc"] = np.mean(areas)
    return {name: float(value) for name, value in found.items()}


def _roc_auc(values: Float[np.ndarray, " nodes"], is_positive: Bool[np.ndarray, " nodes"]) -> float:
    negatives, positives = np.sort(values[~is_positive]), values[is_positive]
    below, not_above = negatives.searchsorted(positives), negatives.searchsorted(positives, "right")
    return float(np.mean(below + not_above) / (2 * len(negatives)))


def spread(per_seed: Sequence[float]) -> dict[str, Any]:
    """The mean, and the sample standard deviation (0 for one seed)."""
    deviation = float(np.std(per_seed, ddof=1)) if len(per_seed) > 1 else 0.0
    return {"mean": float(np.mean(per_seed)), "std": deviation, "per_seed": list(per_seed)}


def with_spread(score: dict[str, Any], digits: int = 4) -> str:
    deviation = f" ± {score['std']:.{digits}f}" if len(score["per_seed"]) > 1 else ""
    return f"{score['mean']:.{digits}f}{deviation}"


def summary_lines(results: dict[str, Any]) -> list[str]:
    seeds, kept = results["seeds"], [each for each in results.get("variants", []) if each["kept"]]
    lines = [f"Chosen on validation: {each['changes'] or AS_GIVEN}" for each in kept]
    for split, title in ("val", "Validation"), ("test", "Test"):
        shown = {
            name: results.get(f"{split}_{key}")
            for key, name in (
                ("accuracy", "accuracy"),
                ("macro_f1", "macro-F1"),
                ("roc_auc", "ROC AUC"),
            )
        }
        parts = [f"{name} {with_spread(score)}" for name, score in shown.items() if score]
        if parts:
            lines.append(f"{title} {', '.join(parts)} ({results[f'{split}_nodes']:,} nodes)")
    if len(seeds) > 1:
        return [
            *lines,
            f"Mean ± standard deviation of {len(seeds)} seeds, at their best validation epochs.",
        ]
    return [
        *lines,
        f"Seed {seeds[0]}, at its best epoch by validation ({results['best_epochs'][0]}).",
    ]
