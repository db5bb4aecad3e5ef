"""Shares the studies' runs among worker processes. Only the parent process writes records."""

import functools
import multiprocessing
import os
import threading
import traceback
from concurrent import futures
from typing import Any

from accuracy_runs import Run, execute
from accuracy_sets import graph_of
from accuracy_study import Study

from ncgt_jax.errors import Interrupted
from ncgt_jax.machine import usable_cores

_MOST_THREADS = 4  # A worker's. A container often shows more cores than it may use.
# NPROC sizes XLA's pool.
_THREAD_VARIABLES = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NPROC"
_RELATIVE_TIME = {"auto": 2.0, "custom": 2.0, "recipe": 2.0, "no_layers": 0.5, "residual_gcn": 0.3}


class Schedule:
    """Hands out runs, the studies with most work left first."""

    def __init__(self, studies: list[Study]) -> None:
        self.failed: list[Study] = []
        self._waiting = {study: study.missing() for study in studies}
        self._running = dict.fromkeys(studies, 0)

    def take(self, last: Study | None) -> tuple[Study, Run] | None:
        """A worker stays with its `last` study if it can, whose programs it has compiled."""
        ready = [study for study, runs in self._waiting.items() if runs]
        if not ready:
            return None
        study = last if last in ready else max(ready, key=self._work_for_a_newcomer)
        self._running[study] += 1
        return study, self._waiting[study].pop(0)

    def finish(self, study: Study, run: Run, outcome: futures.Future) -> None:
        self._running[study] -= 1
        title = f"{run.name} {run.model} split {run.split}"
        if error := outcome.exception():  # The other studies are still worth their time.
            print(f"{title} failed:\n{''.join(traceback.format_exception(error))}", flush=True)
            self.failed.append(study)
            self._waiting[study] = []
            return
        study.record(run, outcome.result())
        tried = ["trial", *run.changes.values()] if run.is_trial else []
        print(title, *tried, _summary(outcome.result()), flush=True)
        if run.is_trial and not (
            self._waiting[study] or self._running[study] or study in self.failed
        ):
            self._waiting[study] = study.missing()

    def _work_for_a_newcomer(self, study: Study) -> float:
        runs = self._waiting[study]
        work = sum(run.seeds for run in runs) * _RELATIVE_TIME.get(study.model, 1.0)
        # A search goes early, since the scoring waits for it.
        return work * _size(study.name) * (1 + runs[0].is_trial) / (1 + self._running[study])


@functools.cache
def _size(name: str) -> float:
    graph = graph_of(name, 0)
    return 1 + graph.num_nodes / 5_000 + graph.adjacency.nnz / 200_000


def _summary(result: dict[str, Any]) -> str:
    means = [
        f"{key} {sum(seeds) / len(seeds):.4f}"
        for key, seeds in result.items()
        if isinstance(seeds, list)
    ]
    kept = [f"weights {result['weights']}"] if "weights" in result else []
    return f"({result['seconds']} s): {', '.join(means + kept)}"


def run_here(schedule: Schedule) -> None:
    study = None
    while taken := schedule.take(study):
        study, run = taken
        outcome: futures.Future = futures.Future()
        try:
            outcome.set_result(execute(run))
        except Interrupted:
            raise
        except Exception as error:
            outcome.set_exception(error)
        schedule.finish(study, run, outcome)


def run_in_workers(schedule: Schedule, jobs: int) -> None:
    _share_the_machine(jobs)
    # A pool of one for each worker, because a larger pool cannot be told who gets which run.
    idle: list[tuple[futures.Executor, Study | None]] = [(_worker(), None) for _ in range(jobs)]
    busy: dict[futures.Future, tuple[futures.Executor, Study, Run]] = {}
    while True:
        while idle and (taken := schedule.take(idle[-1][1])):
            worker, _ = idle.pop()
            busy[worker.submit(execute, taken[1])] = worker, *taken
        if not busy:
            break
        outcome = futures.wait(busy, return_when=futures.FIRST_COMPLETED).done.pop()
        worker, study, run = busy.pop(outcome)
        schedule.finish(study, run, outcome)
        if outcome.exception():  # It may be dead, or hold a GPU context that no longer works.
            worker.shutdown(wait=False)
            worker = _worker()
        idle.append((worker, study))
    for worker, _ in idle:
        worker.shutdown(wait=False)


def _share_the_machine(jobs: int) -> None:
    """The workers inherit these. What the user has set holds."""
    threads = max(1, min(usable_cores() // jobs, _MOST_THREADS))
    shares = {"JAX_NUM_CPU_DEVICES": "1", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    for name, value in (shares | dict.fromkeys(_THREAD_VARIABLES, str(threads))).items():
        os.environ.setdefault(name, value)


def _worker() -> futures.Executor:
    return futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _end_with_parent)


def _end_with_parent() -> None:
    """Otherwise a command killed at a time limit would leave its workers on the GPU."""

    def watch() -> None:
        multiprocessing.parent_process().join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
