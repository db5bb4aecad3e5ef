"""The time by which a run must have ended."""

import math
import time

import numpy as np

from ncgt_jax.processes import from_all


class Deadline:
    """Each stage asks whether it has time to go on, and the run then says if one had not."""

    def __init__(self, seconds: float = 0.0, spent: float = 0.0) -> None:
        """With 0 seconds there is no limit."""
        self._end = time.monotonic() - spent + (seconds or math.inf)
        self.has_cut = False

    @property
    def left(self) -> float:
        return self._end - time.monotonic()

    def facts(self) -> dict[str, bool]:
        """For the results."""
        return {"is_cut_short": True} if self.has_cut else {}

    def is_within(self, seconds: float) -> bool:
        """Whether less than this is left. Every process must ask, and all get one answer."""
        is_near = self._end < math.inf and bool(from_all(np.int32(self.left < seconds)).any())
        self.has_cut |= is_near
        return is_near
