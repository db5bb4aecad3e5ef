"""What gpu.py times in-process. Each function runs alone, on arguments given as a JSON list.

Libraries are imported inside the functions, so that no contender pays for another's.
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any, TypeVar
from unittest import mock

from ncgt_jax.commands.startup import start_jax
from ncgt_jax.config import load_config
from ncgt_jax.reading import load_graph

T = TypeVar("T")


def _timed(work: Callable[[], T]) -> tuple[T, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def _job(name: str, settings: dict[str, Any]) -> tuple[Any, float]:
    """With the seconds that reading took."""
    config = load_config(name).updated(settings)
    graph, seconds = _timed(lambda: load_graph(config.data))
    start_jax(config.runtime)
    from ncgt_jax.learners.train import Train

    return Train(graph, config), seconds


def select(name: str, settings: dict[str, Any]) -> dict:
    """Through the job, since the cache's blocks are of the rows that the job asks for."""
    job, reading = _job(name, settings)
    return {"read": reading, "select": _timed(job.select)[1]}


def epoch(name: str, settings: dict[str, Any]) -> dict:
    """Trains one epoch twice. The second compiles nothing, but still moves the data over."""
    job, _ = _job(name, settings)
    from ncgt_jax.training.loop import InMemory

    setup, store = job.select(), InMemory()
    loop, describing = _timed(lambda: job.loop(setup))
    _, first = _timed(lambda: loop.run(InMemory()))
    with mock.patch("ncgt_jax.training.loop.unload_if_many"):
        _, second = _timed(lambda: loop.run(store))
    seconds = {"epoch": second, "compile": first - second, "describe": describing}
    return seconds | {"val_accuracy": store.history()[-1]["val_accuracy"]}


def peer(name: str, model: str, changes: dict[str, Any], max_steps: int) -> dict:
    from accuracy_runs import Run, execute

    return execute(Run(name, model, split=0, seeds=1, changes=changes, max_steps=max_steps))


def sparse_branches(heights: list[int], widths: list[int], densities: list[float]) -> dict:
    from sparse_branches import microseconds

    return {"microseconds": microseconds(heights, widths, densities)}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
