"""Numbers as normal scores of their ranks, which no outlier, skew or unit can distort."""

import numpy as np
from jaxtyping import Float
from scipy.special import ndtr, ndtri

from ncgt_jax.describe.fitted import sample_rows

_LIMIT = 3.0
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
