"""Holds back the signals that ask a job to stop, until its progress is saved."""

import contextlib
import signal
import threading
from collections.abc import Iterator

from ncgt_jax.machine import STOP_SIGNALS
from ncgt_jax.processes import stop_signals


@contextlib.contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Yields the signals received so far. On leaving, the first reaches its usual handler."""
    received: list[int] = []
    if threading.current_thread() is not threading.main_thread():
        yield received
        return
    previous = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in STOP_SIGNALS
    }
    received += stop_signals
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler or signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
