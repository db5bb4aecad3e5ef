"""What the processes of one job must decide together. A job that never imports JAX is alone."""

import contextlib
import sys
from collections.abc import Iterator

import numpy as np
from jaxtyping import Shaped

from ncgt_jax.errors import Interrupted, NcgtError

stop_signals: list[int] = []  # Those that a command has received.
_FINE, _STOPPED, _FAILED = np.arange(3, dtype=np.int32)


def process_index() -> int:
    return sys.modules["jax"].process_index() if _has_peers() else 0


def from_all(values: Shaped[np.ndarray | np.generic, "*shape"]) -> Shaped[np.ndarray, "_ *shape"]:
    """Every process's array, stacked on a new first axis."""
    if not _has_peers():
        return np.asarray(values)[None]
    from jax.experimental import multihost_utils

    return multihost_utils.process_allgather(values)


def stop_if_asked() -> bool:
    """For long work inside `together`, which tells the other processes."""
    if stop_signals:
        raise Interrupted
    return False


@contextlib.contextmanager
def together() -> Iterator[None]:
    """Waits for every process at the end. If one refused its input or got a signal, all stop."""
    try:
        yield
    except (NcgtError, Interrupted) as error:
        from_all(_STOPPED if isinstance(error, Interrupted) else _FAILED)
        raise
    worst = from_all(_STOPPED if stop_signals else _FINE).max()
    if worst == _STOPPED:
        raise Interrupted
    if worst == _FAILED:
        raise NcgtError("Another process of this job stopped with an error; see its message.")


def _has_peers() -> bool:
    return "jax" in sys.modules and sys.modules["jax"].distributed.is_initialized()
