"""Scores over seeds, and the summary of a run that people read."""

from typing import Any

from ncgt_jax.config.metrics import METRICS
from ncgt_jax.config.variants import Variant

_SPLIT_TITLES = {"val": "Validation", "test": "Test"}


def with_spread(score: dict[str, Any], digits: int = 4) -> str:
    deviation = f" ± {score['std']:.{digits}f}" if len(score["per_seed"]) > 1 else ""
    return f"{score['mean']:.{digits}f}{deviation}"


def variant_of(entry: dict[str, Any]) -> Variant:
    """From an entry of the results' `variants`."""
    return Variant(*(entry.get(field, "") for field in Variant._fields))


def unit_of(results: dict[str, Any]) -> str:
    """What the examples are: the one whole number of validation, such as `val_nodes`, tells."""
    counts = (name for name, each in results.items() if isinstance(each, int))
    return next((name[4:] for name in counts if name.startswith("val_")), "nodes")


def peers_of(results: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The scores to set beside the model's, by title."""
    guessing = {"guessing": results["guessing"]} if "guessing" in results else {}
    return results.get("classic", {}) | guessing


def _is_untested(results: dict[str, Any]) -> bool:
    """There are test nodes, and yet they leave the deciding metric undefined."""
    return bool(results.get("test_nodes")) and results.get("guessing", {}).get("split") == "val"


def summary_lines(results: dict[str, Any]) -> list[str]:
    seeds, kept = results["seeds"], [each for each in results.get("variants", []) if each["kept"]]
    lines = [f"Chosen on validation: {variant_of(each).shown}" for each in kept]
    shown = [metric for metric in METRICS.values() if metric.name != "loss"]
    unit = unit_of(results)
    for split, title in _SPLIT_TITLES.items():
        scores = {metric.title: results.get(f"{split}_{metric.name}") for metric in shown}
        if parts := [f"{name} {with_spread(score)}" for name, score in scores.items() if score]:
            lines.append(f"{title} {', '.join(parts)} ({results[f'{split}_{unit}']:,} {unit})")
    where = "validation" if _is_untested(results) else "same"
    for title, peer in peers_of(results).items():
        parts = [
            f"{metric.title} {peer[metric.name]:.4f}"
            for metric in shown
            if metric.name in peer and metric.name != "coverage"
        ]
        lines.append(f"{title.capitalize()}, on the {where} {unit}: {', '.join(parts)}")
    if len(seeds) > 1:
        lines.append(
            f"Mean ± standard deviation of {len(seeds)} seeds, at their best validation epochs."
        )
    else:
        lines.append(
            f"Seed {seeds[0]}, at its best epoch by validation ({results['best_epochs'][0]})."
        )
    return lines + remarks(results)


def remarks(results: dict[str, Any]) -> list[str]:
    """On how predictions are decided, and on why they should not be trusted, if so."""
    lines, calibration = [], results.get("calibration", {})
    if "threshold" in calibration:
        lines.append(
            f"A node is labelled {calibration['positive']!r} from a probability of "
            f"{calibration['threshold']:.3f}, which was fitted on validation."
        )
    if not calibration.get("is_met", True):
        lines.append(
            "Warning: no threshold reaches task.min_precision, so the most precise is used."
        )
    if _is_untested(results):
        lines.append(
            f"Warning: there is no test {METRICS[results['metric']].title}, as the test nodes are "
            "all of one class or have no positives. Move some others into the test."
        )
    if not results.get("guessing", {}).get("is_beaten", True):
        split = _SPLIT_TITLES[results["guessing"]["split"]].lower()
        title = METRICS[results["metric"]].title
        lines.append(f"Warning: the {split} {title} is no better than guessing, beyond luck.")
    return lines
