"""The final scores of a task on nodes. This is the only place that reads test targets to score."""

from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float

from ncgt_jax.config.metrics import spread
from ncgt_jax.graph.record import Rows
from ncgt_jax.progress import timed

if TYPE_CHECKING:
    from ncgt_jax.tasks.interface import NodeTask, Predictor

_DRAWS, _MOST_DRAWN = 20, 50_000


def evaluate_nodes(
    task: "NodeTask", predictor: "Predictor", most_tested: int | None, calibrate: bool
) -> dict[str, Any]:
    """Each member is calibrated on its own."""
    test = np.sort(np.random.default_rng(0).permutation(task.rows["test"])[:most_tested])
    splits, results = {"val": task.rows["val"], "test": test}, dict[str, Any](predictor.facts())
    with timed("evaluate"):
        chunks = predictor.outputs(task.graph, np.concatenate([*splits.values()])[:, None])
        both = np.concatenate([chunk.logits for chunk in chunks], axis=1)
    logits = dict(zip(splits, np.split(both, [len(splits["val"])], axis=1), strict=True))

    def calibrated(members: Float[np.ndarray, "members val outputs"]) -> dict[str, Any]:
        return task.calibrate(task.estimates(members)) if calibrate else {}

    calibrations = [calibrated(member[None]) for member in logits["val"]]
    for split, rows in splits.items():
        results[f"{split}_nodes"] = len(rows)
        if len(rows):
            seeds = zip(logits[split], calibrations, strict=True)
            by_seed = [task.scores(seed, rows, calibration) for seed, calibration in seeds]
            for name in by_seed[0]:
                results[f"{split}_{name}"] = spread([seed[name] for seed in by_seed])
    split = "test" if f"test_{task.choice.name}" in results else "val"
    guessing = _guessing(task, splits[split])
    lead = results[f"{split}_{task.choice.name}"]["mean"] - guessing[task.choice.name]
    margin = 2 * _lead_deviation(task, logits[split][0], splits[split], calibrations[0])
    return results | {
        "metric": task.choice.name,
        "calibration": calibrated(logits["val"]),  # Of the members' mean.
        "guessing": {"split": split, "is_beaten": task.choice.merit(lead) > margin} | guessing,
    }


def _guessing(task: "NodeTask", rows: Rows) -> dict[str, float]:
    """The scores of giving every node the same answer."""

    def guesses(count: int) -> np.ndarray:
        return np.tile(task.guess(), (count, 1))

    calibration = task.calibrate(task.estimates(guesses(len(task.rows["val"]))[None]))
    # A threshold would flag every node, and guessing the commoner class is more accurate.
    calibration = {"temperature": 1.0} if "threshold" in calibration else calibration
    return task.scores(guesses(len(rows)), rows, calibration)


def _lead_deviation(
    task: "NodeTask",
    logits: Float[np.ndarray, "rows outputs"],
    rows: Rows,
    calibration: dict[str, Any],
) -> float:
    """How far the lead over guessing strays by the luck of which nodes are scored."""
    random, count = np.random.default_rng(0), min(len(rows), _MOST_DRAWN // logits.shape[1] + 1)
    guesses, name, leads = np.tile(task.guess(), (count, 1)), task.choice.name, []
    for drawn in random.integers(len(rows), size=(_DRAWS, count)):
        ours, theirs = (
            task.scores(each, rows[drawn], calibration) for each in (logits[drawn], guesses)
        )
        leads += [ours[name] - theirs[name]] if name in ours else []
    return float(np.std(leads or [0.0]) * (count / len(rows)) ** 0.5)
