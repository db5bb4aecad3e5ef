"""Progress: a bar on a terminal, a plain line now and then in a log."""

import contextlib
import logging
import sys
import time
from collections.abc import Iterator
from typing import Any, TextIO

from tqdm import tqdm

_log = logging.getLogger(__name__)
_SECONDS_BETWEEN_LINES = 5.0


def is_watched() -> bool:
    """Whether this is a terminal or a notebook."""
    return _is_notebook() or bool(sys.stderr and sys.stderr.isatty())


@contextlib.contextmanager
def reporting(verbose: bool | None) -> Iterator[None]:
    """Shows the package's log for a while or, with False, holds back all but its warnings.

    With None it is shown in a terminal or a notebook, unless the program has asked for a level.
    """
    log = logging.getLogger(__package__)
    level, propagate, handler = log.level, log.propagate, logging.StreamHandler(_screen())
    if verbose is False:
        log.setLevel(max(log.getEffectiveLevel(), logging.WARNING))
    elif not log.isEnabledFor(logging.INFO) and (verbose or (is_watched() and not level)):
        log.setLevel(logging.INFO)
        log.addHandler(handler)
        log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate


def _is_notebook() -> bool:
    return "ipykernel" in sys.modules


def _screen() -> TextIO:
    """A notebook shows the standard error in red."""
    return sys.stdout if _is_notebook() else sys.stderr


class Progress:
    """Shown only where the package's log is."""

    def __init__(self, task: str, total: int, unit: str, done: int = 0) -> None:
        self._task, self._total, self._unit, self._done = task, total, unit, done
        self._last_line = time.monotonic()
        self._bar, self._remark = None, ""
        if is_watched() and _log.isEnabledFor(logging.INFO):
            place: dict[str, Any] = {"total": total, "initial": done, "file": _screen()}
            self._bar = tqdm(desc=task, unit=f" {unit}", leave=False, **place)

    def advance(self, count: int, remark: str = "") -> None:
        """Without a remark, the last one stands."""
        self._done, self._remark = self._done + count, remark or self._remark
        if self._bar is not None:
            self._bar.set_postfix_str(self._remark, refresh=False)
            self._bar.update(count)
        elif time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            line = f"{self._task}: {self._done:,}/{self._total:,} {self._unit}  {self._remark}"
            _log.info(line.rstrip())

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()


@contextlib.contextmanager
def timed(phase: str) -> Iterator[None]:
    """Logs how long a phase took. `--verbose` shows these lines, and the benchmark sums them."""
    started = time.perf_counter()
    yield
    _log.debug("Time for %s: %.3f s", phase, time.perf_counter() - started)
