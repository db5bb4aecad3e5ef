"""The final scores of a task on nodes. This is the only place that reads test targets to score."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float

from ncgt_jax.config.metrics import spread
from ncgt_jax.graph.record import Rows
from ncgt_jax.progress import timed
from ncgt_jax.tasks.intervals import deviations, with_intervals

if TYPE_CHECKING:
    from ncgt_jax.tasks.interface import Calibration, NodeTask, Predictor

_MOST_DRAWN = 50_000  # Outputs in one resample.
_LEAD = "lead over guessing"


def evaluate_nodes(
    task: "NodeTask",
    predictor: "Predictor",
    most_tested: int | None,
    calibrate: bool,
    later: "NodeTask | None" = None,
) -> dict[str, Any]:
    """Each seed is calibrated on its own. The test is that of `later`, if that is given."""
    tester = later or task
    test = np.sort(np.random.default_rng(0).permutation(tester.rows["test"])[:most_tested])
    splits = {"val": (task, task.rows["val"]), "test": (tester, test)}
    with timed("evaluate"):
        logits = {
            split: predictor.logits_by_part(own.graph, rows[:, None])
            for split, (own, rows) in splits.items()
            if len(rows)
        }

    def calibrated(seeds: Float[np.ndarray, "seeds val outputs"]) -> "Calibration":
        return task.calibrate(task.estimates(seeds)) if calibrate else {}

    fits = {part: [calibrated(seed[None]) for seed in each] for part, each in logits["val"].items()}

    def scored(split: str, part: str) -> dict[str, dict[str, Any]]:
        (own, rows), seeds = splits[split], zip(logits[split][part], fits[part], strict=True)
        by_seed = [own.scores(seed, rows, calibration) for seed, calibration in seeds]
        return {name: spread([seed[name] for seed in by_seed]) for name in by_seed[0]}

    results, name = dict[str, Any](predictor.facts()), task.choice.name
    for split, (_, rows) in splits.items():
        results[f"{split}_{task.graph.unit}"] = len(rows)
        if len(rows):
            results |= {f"{split}_{each}": score for each, score in scored(split, "").items()}
    split = "test" if f"test_{name}" in results else "val"
    own, rows = splits[split]
    if parts := list(filter(None, fits)):
        results["parts"] = {
            part: {each: score["mean"] for each, score in scored(split, part).items()}
            for part in parts
        }
    if periods := [
        *_periods(task, "val", logits, splits, fits),
        *_periods(task, "test", logits, splits, fits),
    ]:
        results["periods"] = periods
    guessing = own.scores(_guesses(task, len(rows)), rows, _calibration_of_guessing(task))
    errors = _errors(own, logits[split][""], rows, fits[""])
    lead = task.choice.signed(results[f"{split}_{name}"]["mean"] - guessing[name])
    results |= {
        "metric": name,
        "calibration": calibrated(logits["val"][""]),  # Of the seeds' mean.
        "guessing": {"split": split, "is_beaten": lead > 2 * errors.get(_LEAD, 0)} | guessing,
    }
    return with_intervals(results, split, name, errors, len(rows))


def _periods(
    task: "NodeTask",
    split: str,
    logits: dict[str, dict[str, np.ndarray]],
    splits: dict[str, tuple["NodeTask", Rows]],
    fits: dict[str, list["Calibration"]],
) -> Iterator[dict[str, Any]]:
    """The deciding metric in each period of a split, where examples have times."""
    (own, rows), name = splits[split], task.choice.name
    for title, places in own.graph.periods(rows).items():
        seeds = zip(logits[split][""], fits[""], strict=True)
        scores = [own.scores(seed[places], rows[places], fit).get(name) for seed, fit in seeds]
        score = None if None in scores else float(np.mean(scores))  # type: ignore[arg-type]
        yield {"split": split, "period": title, "examples": len(places), "score": score}


def _guesses(task: "NodeTask", count: int) -> Float[np.ndarray, "count outputs"]:
    """The same answer for every node."""
    return np.tile(task.guess(), (count, 1))


def _calibration_of_guessing(task: "NodeTask") -> "Calibration":
    calibration = task.calibrate(task.estimates(_guesses(task, len(task.rows["val"]))[None]))
    # A threshold would flag every node, and guessing the commoner class is more accurate.
    return {"temperature": 1.0} if "threshold" in calibration else calibration


def _errors(
    task: "NodeTask",
    logits: Float[np.ndarray, "seeds rows outputs"],
    rows: Rows,
    calibrations: list["Calibration"],
) -> dict[str, float]:
    def scores(seed: int, drawn: Rows) -> dict[str, float]:
        ours, name = (
            task.scores(logits[seed, drawn], rows[drawn], calibrations[seed]),
            task.choice.name,
        )
        if name not in ours:
            return ours
        theirs = task.scores(_guesses(task, len(drawn)), rows[drawn], calibrations[seed])
        return ours | {_LEAD: ours[name] - theirs[name]}

    most = _MOST_DRAWN // logits.shape[2] + 1
    return deviations(scores, len(logits), task.graph.groups(rows), most)
