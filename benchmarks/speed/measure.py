"""Runs a contender in a process of its own, and measures it from outside."""

import collections
import contextlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

COST = "seconds", "peak GB"
# A child's peak memory starts from its parent's, so a small process stands between.
_WATCH = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{time.perf_counter() - started} {usage.ru_maxrss}")
sys.exit(status != 0)
"""
_CALL = """
import importlib, json, sys
function = getattr(importlib.import_module(sys.argv[1]), sys.argv[2])
print(json.dumps(function(*json.loads(sys.argv[3]))))
"""


class Measured(NamedTuple):
    seconds: float
    peak_gb: float
    output: str

    @property
    def report(self) -> dict[str, Any]:
        """The JSON that a contender prints last."""
        return json.loads([line for line in self.output.splitlines() if line[:1] == "{"][-1])

    @property
    def phases(self) -> dict[str, float]:
        """Seconds by phase, from the log of one of our commands."""
        phases: dict[str, float] = collections.defaultdict(float)
        for phase, seconds in re.findall(r"Time for (\w+): ([\d.]+) s", self.output):
            phases[phase] += float(seconds)
        return dict(phases)

    @property
    def cost(self) -> tuple[str, str]:
        """The cells under COST."""
        return f"{self.seconds:.1f}", f"{self.peak_gb:.2f}"


def measure(line: Sequence[Any], **environment: Any) -> Measured:
    """From process start to exit."""
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)  # It would add compiling to every import.
    words = list(map(str, line))
    done = subprocess.run(
        [sys.executable, "-c", _WATCH, *words],
        env=variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if done.returncode:
        sys.exit(f"{shlex.join(words)} failed:\n{done.stdout}")
    output, figures = done.stdout.rstrip().rsplit("\n", 1)
    seconds, peak = figures.split()
    return Measured(
        float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e9, output
    )


def call(function: Callable[..., dict], *arguments: Any) -> Measured:
    """Its result is the `report`. The arguments and the result must be JSON."""
    given = function.__module__, function.__name__, json.dumps(arguments, default=str)
    with scratch() as cache:
        return measure([sys.executable, "-c", _CALL, *given], NCGT_CACHE_DIR=cache)


def command(name: str, folder: Path, *flags: str, **environment: Any) -> Measured:
    """One of our commands, whose caches are in the folder. numba's stays where it is."""
    line = sys.executable, "-m", f"ncgt_jax.{name}", "--verbose", *flags
    return measure(line, **{"NCGT_CACHE_DIR": folder / "cache"} | environment)


def config_flags(config: str, settings: Mapping[str, Any]) -> list[str]:
    return [f"--config={config}", *(f"--config.{name}={value}" for name, value in settings.items())]


def train(
    config: str, settings: Mapping[str, Any], folder: Path, **environment: Any
) -> tuple[Measured, dict[str, Any]]:
    """The whole training command, and its results."""
    flags = *config_flags(config, settings), f"--workdir={folder / 'run'}"
    run = command("train", folder, *flags, **environment)
    return run, json.loads((folder / "run/results.json").read_text())


def predict(folder: Path, *flags: str) -> Measured:
    """With the run that `train` left in the folder."""
    paths = f"--workdir={folder / 'run'}", f"--output={folder / 'predictions.csv'}"
    return command("predict", folder, *paths, *flags)


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def seconds_of(work: Callable[..., Any], *arguments: Any) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started
