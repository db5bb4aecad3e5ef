"""Numbers as normal scores of their ranks, which no outlier, skew or unit can distort."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Float32, Int
from scipy.special import ndtr, ndtri

from ncgt_jax.describe.fitted import Fitted, sample_rows
from ncgt_jax.selector.kernels import kernel

_LIMIT = 3.0
_HEAVY, _MOST_HEAVY, _LARGEST = 10.0, 128, 10.0  # A kurtosis, columns, and units.
_LEVELS = np.r_[0, ndtr(np.linspace(-_LIMIT, _LIMIT, 49)), 1]  # Closer together in the tails.


def fit_knots(values: Float[np.ndarray, "nodes columns"]) -> Float[np.ndarray, "columns levels"]:
    sample = np.sort(values[sample_rows(len(values))], axis=0)  # Gaps come last.
    last = ((~np.isnan(sample)).sum(0) - 1).clip(min=0)
    places = np.rint(_LEVELS[:, None] * last).astype(np.int64)
    return np.nan_to_num(np.take_along_axis(sample, places, axis=0).T)


def normal_scores(
    values: Float[np.ndarray, "nodes columns"], knots: Float[np.ndarray, "columns levels"]
) -> Float[np.ndarray, "nodes columns"]:
    """Equal values share their middle rank, and a gap scores 0."""
    scores = np.empty(values.shape, np.float32)
    for column, cuts in enumerate(knots):
        distinct, first, count = np.unique(cuts, return_index=True, return_counts=True)
        middle = (_LEVELS[first] + _LEVELS[first + count - 1]) / 2
        at_knots = ndtri(middle).clip(-_LIMIT, _LIMIT)
        scores[:, column] = np.nan_to_num(np.interp(values[:, column], distinct, at_knots))
    return scores


class Scaler(NamedTuple):
    """Many columns for a network: their normal scores, and then the sizes of heavy-tailed ones.

    Ranks alone would hide how large the largest amounts are.
    """

    knots: Float[np.ndarray, "columns levels"]
    scores: Float[np.ndarray, "columns levels"]  # At the knots.
    heavy: Int[np.ndarray, " heavy"]
    units: Float[np.ndarray, " heavy"]

    @classmethod
    def learn(
        cls, sample: Float[np.ndarray, "rows columns"], fitted: Fitted, name: str
    ) -> "Scaler":
        sample = sample if len(sample) else np.zeros((1, sample.shape[1]), np.float32)
        knots = fitted.learn(f"{name} knots", lambda: fit_knots(sample))
        units = fitted.learn(f"{name} units", lambda: _units_of_heavy(sample, knots))
        scores = fitted.learn(f"{name} scores", lambda: normal_scores(knots.T, knots).T.copy())
        return cls(np.ascontiguousarray(knots), scores, np.flatnonzero(units), units[units > 0])

    @property
    def columns(self) -> Int[np.ndarray, " scaled"]:
        """The column that each output comes from."""
        return np.r_[np.arange(len(self.knots)), self.heavy]

    def apply(self, values: Float[np.ndarray, "rows columns"]) -> Float[np.ndarray, "rows scaled"]:
        sizes = np.nan_to_num(values[:, self.heavy] / self.units).clip(-_LARGEST, _LARGEST)
        scores = _interpolated(np.ascontiguousarray(values), self.knots, self.scores)
        return np.hstack([scores, sizes], dtype=np.float32)


def _units_of_heavy(
    sample: Float[np.ndarray, "rows columns"], knots: Float[np.ndarray, "columns levels"]
) -> Float[np.ndarray, " columns"]:
    """0 for the other columns."""
    squares = np.square(np.nan_to_num(sample), dtype=np.float64)
    kurtosis = np.square(squares).mean(0) / np.square(squares.mean(0)).clip(min=1e-300)
    kurtosis *= (np.diff(knots) > 0).sum(1) > len(_LEVELS) // 3
    is_heavy = kurtosis > max(_HEAVY, *np.sort(kurtosis)[-_MOST_HEAVY - 1 : -_MOST_HEAVY], 0)
    return 2 * np.sqrt(squares.mean(0)) * is_heavy


@kernel
def _interpolated(
    values: Float32[np.ndarray, "rows columns"],
    knots: Float32[np.ndarray, "columns levels"],
    scores: Float32[np.ndarray, "columns levels"],
) -> Float32[np.ndarray, "rows columns"]:
    found, last = np.zeros_like(values), knots.shape[1] - 1
    for column in range(values.shape[1]):
        for row in range(len(values)):
            value, left, right = values[row, column], 0, last
            if value >= knots[column, last]:
                found[row, column] = scores[column, last]
            elif value <= knots[column, 0]:
                found[row, column] = scores[column, 0]
            elif value == value:
                while right - left > 1:
                    middle = (left + right) // 2
                    if knots[column, middle] <= value:
                        left = middle
                    else:
                        right = middle
                share = (value - knots[column, left]) / (knots[column, right] - knots[column, left])
                rise = scores[column, right] - scores[column, left]
                found[row, column] = scores[column, left] + share * rise
    return found
