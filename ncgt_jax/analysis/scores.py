"""Scores over seeds, and the summary of a run that people read."""

from typing import Any

from ncgt_jax.config.metrics import METRICS, TOP_PERCENTS, decimals_for
from ncgt_jax.config.variants import Variant

SPLIT_TITLES = {"test": "Test", "val": "Validation"}


def with_spread(score: dict[str, Any], digits: int = 4) -> str:
    deviation = f" ± {score['std']:.{digits}f}" if len(score["per_seed"]) > 1 else ""
    return f"{score['mean']:.{digits}f}{deviation}"


def shown(results: dict[str, Any], metric: str, value: float) -> str:
    """With the digits that the metric's interval supports, or else three."""
    if interval := results.get("intervals", {}).get(metric):
        decimals = decimals_for(*interval)
    else:
        decimals = 3 if METRICS[metric].bounds[1] == 1 else decimals_for(0, abs(value) / 100)
    return f"{round(value, decimals):z,.{max(decimals, 0)}f}"


def variant_of(entry: dict[str, Any]) -> Variant:
    """From an entry of the results' `variants`."""
    return Variant(*(entry.get(field, "") for field in Variant._fields))


def unit_of(results: dict[str, Any]) -> str:
    """What the examples are. Of links, the sources that got suggestions, if any did."""
    units = "sources", "pairs", "examples"
    return next((unit for unit in units if f"val_{unit}" in results), "nodes")


def peers_of(results: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The scores to set beside the model's, by title."""
    guessing = {"guessing": results["guessing"]} if "guessing" in results else {}
    return results.get("parts", {}) | results.get("classic", {}) | guessing


def headline(results: dict[str, Any]) -> list[str]:
    """The deciding metric with its interval, and then its peers. An old run has none."""
    if not (score := results.get("score")):
        return []
    name, split = score["metric"], score["split"]
    unit = unit_of(results)
    value, low, high = (shown(results, name, score[part]) for part in ("value", "low", "high"))
    # A skewed amount is judged by a loss that few know, so its RMSE stands beside that.
    is_tweedie = name == "loss" and f"{split}_rmse" in results
    title = "Tweedie loss" if is_tweedie else METRICS[name].title

    def peers(metric: str) -> str:
        having = ((each, own) for each, own in peers_of(results).items() if metric in own)
        return ", ".join(f"{each} {shown(results, metric, own[metric])}" for each, own in having)

    lines = [
        f"{SPLIT_TITLES[split]} {title} {value} (95% interval {low} to {high}, "
        f"on {results[f'{split}_{unit}']:,} {unit})",
        f"On the same {unit}: {peers(name)}",
    ]
    if is_tweedie:
        own = shown(results, "rmse", results[f"{split}_rmse"]["mean"])
        lines.append(f"RMSE {own}, beside {peers('rmse')}")
    return lines


def summary_lines(results: dict[str, Any]) -> list[str]:
    def listed(split: str) -> str:
        parts = []
        for name, metric in METRICS.items():
            if name != "loss" and "_top_" not in name and (score := results.get(f"{split}_{name}")):
                deviation = f" ± {shown(results, name, score['std'])}" * (len(seeds) > 1)
                parts.append(f"{metric.title} {shown(results, name, score['mean'])}{deviation}")
        return ", ".join(parts)

    lines, seeds, unit = headline(results), results["seeds"], unit_of(results)
    for split, title in SPLIT_TITLES.items():
        if scores := listed(split):
            units = (
                each for each in dict.fromkeys((unit, "pairs")) if f"{split}_{each}" in results
            )
            counts = " and ".join(f"{results[f'{split}_{each}']:,} {each}" for each in units)
            lines.append(f"{title}, {counts}: {scores}")
    lines += _tops(results) + choices(results)
    if len(seeds) > 1:
        lines.append(
            f"Mean ± standard deviation of {len(seeds)} seeds, each stopped by validation."
        )
    else:
        lines.append(f"Seed {seeds[0]} alone, stopped by validation.")
    return lines + remarks(results)


def _tops(results: dict[str, Any]) -> list[str]:
    split = results.get("score", {}).get("split")
    if f"{split}_lift_top_1" not in results:
        return []

    def listed(kind: str) -> str:
        names = (f"{kind}_top_{percent}" for percent in TOP_PERCENTS)
        return ", ".join(shown(results, name, results[f"{split}_{name}"]["mean"]) for name in names)

    tops = ", ".join(f"{percent}%" for percent in TOP_PERCENTS)
    return [f"In the top {tops}: precision {listed('precision')}; lift {listed('lift')}"]


def choices(results: dict[str, Any]) -> list[str]:
    """What validation made of the candidates."""
    kept = [each for each in results.get("variants", []) if each["kept"]]
    if not any("weight" in each for each in kept):
        return [f"Chosen on validation: {variant_of(each).shown}" for each in kept]
    names = (each.get("name") or each.get("changes") or "the configured network" for each in kept)
    shares = (f"{each['weight']:.0%} {name}" for each, name in zip(kept, names, strict=True))
    return [f"Blended on validation: {', '.join(shares)}."]


def remarks(results: dict[str, Any]) -> list[str]:
    """On how predictions are decided, and on why they should not be trusted, if so."""
    lines, calibration, unit = [], results.get("calibration", {}), unit_of(results)
    guessing = results.get("guessing", {})
    if "threshold" in calibration:
        lines.append(
            f"The label is {calibration['positive']!r} from a probability of "
            f"{calibration['threshold']:.3f}, which was fitted on validation."
        )
    if results.get("is_cut_short"):
        lines.append("Warning: train.seconds cut this run short. It kept the best model so far.")
    if not calibration.get("is_met", True):
        lines.append(
            "Warning: no threshold reaches task.min_precision, so the most precise is used."
        )
    if results.get(f"test_{unit}") and guessing.get("split") == "val":
        lines.append(
            f"Warning: there is no test {METRICS[results['metric']].title}, as the test {unit} are "
            "all of one class or have no positives. Move some others into the test."
        )
    if not guessing.get("is_beaten", True):
        split, title = SPLIT_TITLES[guessing["split"]].lower(), METRICS[results["metric"]].title
        lines.append(f"Warning: the {split} {title} is no better than guessing, beyond luck.")
    return lines
