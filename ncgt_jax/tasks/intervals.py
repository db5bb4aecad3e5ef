"""How far a score strays by the luck of which examples were tested."""

import collections
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from jaxtyping import Int

from ncgt_jax.config.metrics import METRICS, decimals_for
from ncgt_jax.graph.record import Rows

_DRAWS = 100
_DEVIATIONS = 2.0  # To each side, for 95%.
_FEW = 10  # Resampling so few examples says little.
_UNSEEN = 3  # So many examples could differ, though none of those tested does.


def deviations(
    scores: Callable[[int, Rows], dict[str, float]],
    seeds: int,
    groups: Int[np.ndarray, " examples"],
    most: int,
) -> dict[str, float]:
    """Each score's standard error, by the bootstrap. `scores` takes a seed's place and examples.

    The examples of a group, such as one customer's at several times, are drawn together. Past
    `most` examples a smaller sample is drawn, and its deviation is scaled down.
    """
    share, found = min(1.0, most / len(groups)), collections.defaultdict(list)
    for number, drawn in enumerate(_draws(groups, share)):
        for name, score in scores(number % min(seeds, 10), drawn).items():
            found[name].append(score)
    return {name: float(np.std(each) * share**0.5) for name, each in found.items()}


def _draws(groups: Int[np.ndarray, " examples"], share: float) -> Iterator[Rows]:
    distinct, groups = np.unique(groups, return_inverse=True)
    random, count = np.random.default_rng(0), int(np.ceil(share * len(distinct)))
    for _ in range(_DRAWS):
        times = np.bincount(random.integers(len(distinct), size=count), minlength=len(distinct))
        yield np.repeat(np.arange(len(groups)), times[groups])


def with_intervals(
    results: dict[str, Any], split: str, name: str, errors: dict[str, float], examples: int
) -> dict[str, Any]:
    """The results, led by the deciding metric, and with a 95% interval for each metric."""
    intervals = {}
    for metric in METRICS.values():
        if metric.name in errors and (score := results.get(f"{split}_{metric.name}")):
            low, high = metric.bounds
            half = _DEVIATIONS * errors[metric.name]
            if high == 1 and (half < 1e-6 or examples < _FEW):
                half = max(half, _UNSEEN / examples)
            ends = max(low, score["mean"] - half), min(high, score["mean"] + half)
            intervals[metric.name] = list(ends)
    value = results[f"{split}_{name}"]["mean"]
    low, high = intervals.setdefault(name, [value, value])
    named = {"value": value, "low": low, "high": high}
    rounded = {part: round(each, decimals_for(low, high)) for part, each in named.items()}
    return {"score": {"metric": name, "split": split} | rounded, **results, "intervals": intervals}
