"""Runs a sweep's cells, sharing graphs, the PageRank ranking and compilations among them."""

import dataclasses
import functools
import logging
from collections.abc import Sequence
from typing import Any

from ncgt_jax.analysis.predict import embeddings_by_seed
from ncgt_jax.config import Config, TaskConfig
from ncgt_jax.config.sweeps import Cell
from ncgt_jax.deadline import Deadline
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph
from ncgt_jax.learners.choosing import learner_for
from ncgt_jax.learners.interface import Learner, Run
from ncgt_jax.learners.networks import Setup
from ncgt_jax.learners.neural import NeuralLearner
from ncgt_jax.learners.pretrain import Encoders, Pretrain
from ncgt_jax.learners.stored import open_run
from ncgt_jax.reading import load_graph
from ncgt_jax.runs.sweep_folder import SweepFolder
from ncgt_jax.selector.shared import SharedRanking
from ncgt_jax.selector.solver import epsilon_for, with_solver
from ncgt_jax.storage import fingerprint

_log = logging.getLogger(__name__)


def _depth(cells: Sequence[Cell]) -> int:
    return max(cell.config.context.candidates for cell in cells)


def by_shape(cell: Cell) -> tuple:
    """Sorting by this puts the cells that share a compilation next to each other."""
    return repr(cell.config.data), repr(cell.config.model), cell.config.context.k


class CellRunner:
    """The deepest of the `planned` cells sets ε for all, so a part agrees with the whole."""

    def __init__(
        self,
        folder: SweepFolder,
        cells: Sequence[Cell],
        planned: Sequence[Cell],
        steps: Sequence[str],
    ) -> None:
        self._folder, self._cells, self._steps = folder, cells, steps
        self._graph = functools.lru_cache(maxsize=1)(load_graph)
        self._ranking, self._epsilon = SharedRanking(_depth(cells)), epsilon_for(_depth(planned))

    def run(self) -> int:
        """Runs the unfinished cells that no other job holds, and returns how many failed."""
        failures = 0
        for number, cell in enumerate(self._cells, 1):
            with self._folder.try_to_take(cell.config) as is_ours:
                if not is_ours or self._is_finished(cell):
                    continue
                _log.info("Cell %d of %d: %s", number, len(self._cells), cell)
                record = self._attempt(cell)
                self._folder.write(cell.config, record)
                failures += "error" in record
        return failures

    def _data(self, config: Config) -> Graph:
        asked = TaskConfig(horizon=config.task.horizon)
        return self._graph(Config(data=config.data, forecast=config.forecast, task=asked))

    def _is_finished(self, cell: Cell) -> bool:
        if "results" not in (record := self._folder.record(cell.config)):
            return False
        if record["data_fingerprint"] != self._fingerprint(cell.config):
            raise NcgtError(
                f"The data or the pre-trained run has changed since {self._folder.path} was begun."
            )
        return True

    def _fingerprint(self, config: Config) -> str:
        data = self._data(config).fingerprint
        if not config.train.pretrained:
            return data
        return fingerprint(data, Encoders(open_run(config.train.pretrained)).fingerprint())

    def _attempt(self, cell: Cell) -> dict[str, Any]:
        epsilon = cell.config.context.epsilon or self._epsilon
        config = cell.config.updated({"context.epsilon": epsilon})
        try:
            return {
                "data_fingerprint": self._fingerprint(config),
                "epsilon": epsilon,
                "results": self._results(self._data(config), config),
            }
        except Exception as error:  # One cell, out of memory for example, must not end the rest.
            _log.warning("The cell %s failed: %s", cell, error)
            return {"error": str(error) or type(error).__name__}

    def _results(self, graph: Graph, config: Config) -> dict[str, Any]:
        results: dict[str, Any] = {}
        encoder = None
        if "pretrain" in self._steps and config.pretrain.tasks:
            encoder = self._carry_out(Pretrain(graph, config))
        if "train" in self._steps:
            results |= self._carry_out(learner_for(graph, config, pretrained=encoder)).results or {}
        if "cluster" in self._steps:
            from ncgt_jax.analysis.clustering import cluster

            raw = ((seed, graph.features) for seed in config.train.seeds)
            results |= cluster(graph, embeddings_by_seed(encoder) if encoder else raw, None).scores
        return results

    def _carry_out(self, job: Learner) -> Run:
        is_one_network = job.config.train.learner == "network"
        if not (isinstance(job, NeuralLearner) and is_one_network and job.needs_contexts):
            return job.run_in(None)
        settings = with_solver(job.graph, job.config.context)
        contexts = self._ranking.contexts(job.graph, settings, job.rows())
        config = dataclasses.replace(job.config, context=settings)
        setup, deadline = Setup.of(job.task, config, contexts), Deadline(config.train.seconds)
        return job.fit(job.identity(), None, deadline, setup)
