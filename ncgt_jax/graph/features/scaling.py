"""Scales a column of numbers, so that a few extreme values do not flatten the rest."""

from typing import Any

import numpy as np
from jaxtyping import Float

from ncgt_jax.graph.encoding import Source
from ncgt_jax.graph.matrices import LARGEST_VALUE
from ncgt_jax.wording import counted

# A value is extreme beyond so many times the range that leaves this share out at each end.
FENCES = (0.25, 20), (0.05, 3)
MOST_INFLATION = 2  # Of the deviation, by the extreme values. Below it they are not set apart.
FEWEST_VALUES = 10


def fit_scale(name: str, values: Float[np.ndarray, " values"], notes: list[str]) -> dict[str, Any]:
    """Fields of a Source."""
    known = values[~np.isnan(values)]
    if len(known) < len(values) and len(np.unique(known)) == 1:  # A flag that is set, or empty.
        return {"fill": float(known[0]) - 1, "centre": float(known[0]) - 1, "scale": 1.0}
    values, mean = known, float(known.mean()) if len(known) else 0.0
    if np.isin(values, (0, 1)).all():  # Zeros stay zeros, for sparsity and for Jaccard.
        return {"fill": mean, "centre": 0.0, "scale": 1.0}
    low, high = _fences(values)
    usual = values[(low <= values) & (values <= high)]
    if values.std() <= MOST_INFLATION * usual.std():
        return {"fill": mean, "centre": mean, "scale": float(values.std()) or 1.0}
    farthest, mean = values[np.abs(values - usual.mean()).argmax()], float(usual.mean())
    notes.append(
        f"{name!r} has {counted(len(values) - len(usual), 'extreme value')}, such as {farthest:g}. "
        f"It is scaled by the others, and counts by its logarithm outside {low:g} to {high:g}."
    )
    return {"fill": mean, "centre": mean, "scale": float(usual.std()), "fences": (low, high)}


def scaled(values: Float[np.ndarray, " nodes"], source: Source) -> Float[np.ndarray, " nodes"]:
    values = np.nan_to_num(values, nan=source.fill)
    inside = values.clip(*source.fences) if source.fences else values
    result = (inside - source.centre) / source.scale
    result += np.sign(values - inside) * np.log1p(np.abs(values - inside) / source.scale)
    return result.clip(-LARGEST_VALUE, LARGEST_VALUE).astype(np.float32)


def _fences(values: Float[np.ndarray, " values"]) -> tuple[float, float]:
    low, high, ordered = -np.inf, np.inf, np.sort(values)
    for share, times in FENCES if len(values) >= FEWEST_VALUES else ():
        cut = int(np.ceil(share * len(values)))
        first, last = ordered[cut], ordered[-1 - cut]
        if first < last:
            margin = times * (last - first)
            low, high = max(low, first - margin), min(high, last + margin)
    return float(low), float(high)
