"""What the processes of one job must decide together."""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from ncgt_jax.errors import Interrupted, NcgtError


def from_all(values: Any) -> Any:
    """Every process's arrays, stacked on a new first axis."""
    if jax.process_count() == 1:
        return jax.tree.map(lambda leaf: np.asarray(leaf)[None], values)
    return multihost_utils.process_allgather(values)


@contextlib.contextmanager
def together() -> Iterator[None]:
    """Waits for every process at the end. If one refused its input, all stop."""
    try:
        yield
    except (NcgtError, Interrupted):
        from_all(np.int32(1))
        raise
    if from_all(np.int32(0)).any():
        raise NcgtError("Another process of this job stopped with an error; see its message.")
