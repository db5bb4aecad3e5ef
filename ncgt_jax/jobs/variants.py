"""Choosing among a config's variants, by the first seed's validation score."""

import logging
import math
from collections.abc import Callable, Mapping
from typing import Any

from ncgt_jax.analysis.scores import AS_GIVEN
from ncgt_jax.errors import Interrupted, NcgtError
from ncgt_jax.runs.folder import VariantScores
from ncgt_jax.training.loop import Diverged, InMemory, Loop

_log = logging.getLogger(__name__)


def compare(
    loops: Mapping[str, Loop],
    metric: str,
    scores: VariantScores,
    save: Callable[[VariantScores], None],
) -> tuple[str, InMemory | None]:
    """Fills in the missing `scores`. Gives the winner, and its training if that was done now."""
    trials = {}
    for number, (changes, loop) in enumerate(loops.items(), 1):
        _log.info("Variant %d of %d: %s", number, len(loops), changes or AS_GIVEN)
        if changes in scores:
            _log.info("An earlier start has scored it.")
        else:
            trials[changes] = InMemory()
            scores[changes] = _score(loop, trials[changes], metric)
            save(scores)
        if scores[changes] is None:
            _log.warning("Its loss stopped being finite, so it is left out.")
        else:
            _log.info("Its validation %s is %.4f.", metric, scores[changes])
    winner = _winner(metric, scores)
    _log.info("Keeping variant %d.", list(loops).index(winner) + 1)
    if winner not in trials:
        _log.info("Only its score was stored, so it trains again.")
    return winner, trials.get(winner)


def summary(metric: str, scores: VariantScores) -> dict[str, Any]:
    """The comparison's part of the results."""
    if not scores:
        return {}
    winner = _winner(metric, scores)
    return {
        "variants": [
            {"changes": changes, "metric": metric, "score": score, "kept": changes == winner}
            for changes, score in scores.items()
        ]
    }


def _score(loop: Loop, trial: InMemory, metric: str) -> float | None:
    try:
        (best,) = loop.run(trial).values()
    except Diverged:
        return None
    except Interrupted:
        raise Interrupted(
            "Stopped by a signal. Run the same command to go on from this variant."
        ) from None
    return trial.history[best.epoch - 1][f"val_{metric}"]


def _winner(metric: str, scores: VariantScores) -> str:
    """The first of best score."""

    def rank(changes: str) -> float:
        score = scores[changes]
        return -math.inf if score is None else -score if metric == "loss" else score

    if scores[winner := max(scores, key=rank)] is None:
        raise NcgtError("No variant kept a finite loss. Lower train.learning_rate.")
    return winner
