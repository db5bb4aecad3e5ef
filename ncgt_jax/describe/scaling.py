"""Scales rows of features as they are fed, so that a memory-mapped table is never copied."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from jaxtyping import Float

from ncgt_jax.config import ModelConfig
from ncgt_jax.graph.record import Features

_RARE_COLUMN = 0.03  # Of the mean column's mean square. It keeps rare features from exploding.


class Scaling(NamedTuple):
    columns: Float[np.ndarray, " features"] | None = None  # Factors; None changes nothing.
    row_length: float = 0.0  # 0 lets rows keep their relative lengths.

    @classmethod
    def fit(cls, features: Features, config: ModelConfig) -> "Scaling":
        if not config.feature_norm or not (squares := _mean_squares(features)).any():
            return cls()
        columns = np.ones(len(squares))
        if "columns" in config.normalize:
            columns = (squares + _RARE_COLUMN * squares.mean()) ** -0.5
        columns *= config.feature_norm / np.sqrt(squares @ columns**2)
        row_length = config.feature_norm if "rows" in config.normalize else 0.0
        return cls(columns.astype(np.float32), row_length)

    def apply(self, rows: Features) -> Features:
        if self.columns is None:
            return rows
        if isinstance(rows, np.ndarray):
            scaled = rows * self.columns
            if self.row_length:
                scaled *= self._row_factors(np.einsum("rf,rf->r", scaled, scaled))[:, None]
            return scaled
        values = rows.data * self.columns[rows.indices]
        if self.row_length:
            owners = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
            values *= self._row_factors(np.bincount(owners, values**2))[owners]
        return sp.csr_array((values, rows.indices, rows.indptr), shape=rows.shape)

    def _row_factors(self, squares: Float[np.ndarray, " rows"]) -> Float[np.ndarray, " rows"]:
        return (self.row_length / np.sqrt(np.where(squares > 0, squares, 1))).astype(np.float32)


def _mean_squares(features: Features) -> Float[np.ndarray, " features"]:
    nodes, width = features.shape
    if not isinstance(features, np.ndarray):
        return np.bincount(features.indices, np.square(features.data, dtype=float), width) / nodes
    return np.einsum("nf,nf->f", features, features, dtype=float) / nodes
