"""Choosing among a config's variants, by the first seed's validation score."""

import logging
import math
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from ncgt_jax.config.metrics import Metric
from ncgt_jax.config.variants import Variant
from ncgt_jax.errors import Interrupted, NcgtError
from ncgt_jax.runs.folder import Tried, VariantScores
from ncgt_jax.training.loop import Diverged, InMemory, Loop, Outpaced

_log = logging.getLogger(__name__)
T = TypeVar("T")


def fitting(variants: dict[str, T], misfit: Callable[[T], str], subject: str) -> dict[str, T]:
    """Those without a misfit. If all have one, the first says why."""
    causes = {text: misfit(variant) for text, variant in variants.items()}
    if all(causes.values()):
        raise NcgtError(f"{subject} does not fit: {next(iter(causes.values()))}.")
    for text, cause in causes.items():
        if cause:
            name = Variant.parse(text).name
            _log.info(
                "%s is left out: %s.", f"The variant {name!r}" if name else "A variant", cause
            )
    return {text: variant for text, variant in variants.items() if not causes[text]}


def compare(
    loops: Mapping[str, Loop],
    metric: Metric,
    margin: float | None,
    scores: VariantScores,
    save: Callable[[VariantScores], None],
) -> tuple[str, InMemory | None]:
    """Fills in the missing `scores`. Gives the winner, and its training if that was done now.

    With a `margin`, one that trails the best so far by more than that is stopped early.
    """
    trials = {}
    for number, (text, loop) in enumerate(loops.items(), 1):
        _log.info("Variant %d of %d: %s", number, len(loops), Variant.parse(text).shown)
        if text in scores:
            _log.info("An earlier start has scored it.")
        else:
            trials[text] = InMemory()
            scores[text] = _try(loop, trials[text], metric, _hurdle(metric, margin, scores))
            save(scores)
        score, dropped = scores[text]
        if score is None:
            _log.warning("Its loss stopped being finite, so it is left out.")
        else:
            ending = ", so it is dropped early" if dropped else ""
            _log.info("Its validation %s is %.4f%s.", metric.title, score, ending)
    winner = _winner(metric, scores)
    _log.info("Keeping variant %d.", list(loops).index(winner) + 1)
    if winner not in trials:
        _log.info("Only its score was stored, so it trains again.")
    return winner, trials.get(winner)


def summary(metric: Metric | None, scores: VariantScores) -> dict[str, Any]:
    """The comparison's part of the results."""
    if not scores or not metric:
        return {}
    winner, variants = _winner(metric, scores), []
    for text, (score, dropped) in scores.items():
        name, about, changes = Variant.parse(text)
        found = {"changes": changes, "metric": metric.name, "score": score, "kept": text == winner}
        found |= {"name": name, "about": about} if name else {}
        variants.append(found | {"dropped": True} if dropped else found)
    return {"variants": variants}


def _hurdle(metric: Metric, margin: float | None, scores: VariantScores) -> float | None:
    merits = [metric.merit(each.score) for each in scores.values() if each.score is not None]
    if margin is None or not merits:
        return None
    # An error has no fixed scale, so its margin is a share of it.
    return max(merits) - margin * (1 if metric.higher_is_better else 2 * abs(max(merits)))


def _try(loop: Loop, trial: InMemory, metric: Metric, hurdle: float | None) -> Tried:
    name = f"val_{metric.name}"
    try:
        (best,) = loop.run(trial, hurdle=hurdle).values()
    except Diverged:
        return Tried(None)
    except Outpaced:
        return Tried(max((epoch[name] for epoch in trial.history), key=metric.merit), dropped=True)
    except Interrupted:
        raise Interrupted(
            "Stopped by a signal. Run the same command to go on from this variant."
        ) from None
    return Tried(trial.history[best.epoch - 1][name])


def _winner(metric: Metric, scores: VariantScores) -> str:
    """The first of best score."""

    def rank(text: str) -> float:
        score = scores[text].score
        return -math.inf if score is None else metric.merit(score)

    if scores[winner := max(scores, key=rank)].score is None:
        raise NcgtError("No variant kept a finite loss. Lower train.learning_rate.")
    return winner
