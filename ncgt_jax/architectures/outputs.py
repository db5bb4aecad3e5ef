"""What a task asks of a model, and what the model gives. These need no JAX."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float


class Head(NamedTuple):
    outputs: int
    start: Float[np.ndarray, " outputs"] | None = None  # The outputs of guessing, if not zeros.


class Outputs(NamedTuple):
    """NumPy's arrays or JAX's. A predictor's are shaped (seeds, examples, ...)."""

    logits: Float[Any, "*batch outputs"]
    embedding: Float[Any, "*batch hidden"]  # Trees give one of width 0.
    residual_logits: Float[Any, "*batch outputs"] | None = None  # A part of `logits`.
    attention: Float[Any, "*batch slots"] | None = None

    @classmethod
    def joined(cls, chunks: Iterable["Outputs"]) -> "Outputs":
        """Of a predictor's chunks of examples."""
        fields = zip(*chunks, strict=True)
        return cls(*(None if each[0] is None else np.hstack(each) for each in fields))
