"""The neural predictor: a task and an architecture on a graph's contexts, and trained weights."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np

from ncgt_jax.architectures.interface import Architecture, Feed, Outputs
from ncgt_jax.config import Config
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.describe.labels import Known
from ncgt_jax.graph.record import Anchors, Contexts, Graph, Rows
from ncgt_jax.progress import timed
from ncgt_jax.runs.checkpoints import Best
from ncgt_jax.runs.inputs import Inputs
from ncgt_jax.selector.interface import Selector
from ncgt_jax.selector.selection import ContextBuilder, join
from ncgt_jax.tasks.interface import Task
from ncgt_jax.training.inference import infer
from ncgt_jax.training.problem import Problem
from ncgt_jax.training.processes import together


def select(
    graph: Graph, config: Config, rows: Rows, selector: Selector | None
) -> tuple[Config, Contexts]:
    """The rows' contexts, and the config with the PageRank solver and ε that were used."""
    with timed("select"):
        builder = ContextBuilder(graph, config.context, selector)
        if jax.process_count() > 1:
            with together():  # Each fills its share of the cache, and then reads all of it.
                builder.build_blocks(
                    builder.blocks(rows)[jax.process_index() :: jax.process_count()]
                )
        return dataclasses.replace(config, context=builder.config), builder.build(rows)


@dataclasses.dataclass(frozen=True)
class Setup:
    task: Task  # These two stay with the training graph when the rest moves to a changed one.
    architecture: Architecture
    graph: Graph
    contexts: Contexts
    selector: Selector | None = None

    @classmethod
    def of(
        cls,
        task: Task,
        config: Config,
        contexts: Contexts,
        selector: Selector | None = None,
        fitted: Mapping[str, np.ndarray] | None = None,
    ) -> "Setup":
        kind = task.architecture(config)
        architecture = kind(config, task.visible(task.graph), Fitted(fitted or {}))
        return cls(task, architecture, task.graph, contexts, selector)

    def varied(self, config: Config, fitted: Mapping[str, np.ndarray] | None = None) -> "Setup":
        """On the same contexts, with other model and training settings."""
        config = dataclasses.replace(config, context=self.config.context)
        return self.of(self.task, config, self.contexts, self.selector, fitted)

    @property
    def config(self) -> Config:
        return self.architecture.config

    @property
    def inputs(self) -> Inputs:
        """To be stored. They are whole once a feed has been made."""
        return Inputs(self.graph, self.contexts, self.architecture.fitted)

    @property
    def network(self) -> Any:
        return self.architecture.network(self.task.head)

    def known(self) -> Known | None:
        graph, rows = self.graph, self.graph.train
        return self.task.known(graph, rows, rows, graph.num_nodes) if self.reads_labels else None

    @property
    def reads_labels(self) -> bool:
        return self.config.model.use_labels and self.architecture.needs_contexts

    def feed(self) -> Feed:
        with timed("describe"):
            return self.architecture.feed(
                self.task.visible(self.graph), self.contexts, self.known()
            )

    def problems(self) -> list[Problem]:
        return self.task.problems(self.network, self.feed(), self.config)

    def moved_to(self, graph: Graph) -> "Setup":
        return dataclasses.replace(self, graph=graph)

    def covering(self, graph: Graph, rows: Rows) -> "Setup":
        """The same setup for these nodes, of this graph or a changed one, selecting as needed."""
        settings, known = self.config.context, []
        if not self.architecture.needs_contexts:
            return self.moved_to(graph)
        if graph is self.graph or graph.unlabelled_fingerprint == self.graph.unlabelled_fingerprint:
            known = [self.contexts.take(np.flatnonzero(np.isin(self.contexts.targets, rows)))]
            rows = np.setdiff1d(rows, self.contexts.targets)
        elif settings.solver == "exact":  # The graph may have outgrown it.
            settings = dataclasses.replace(settings, solver="auto")
        if len(rows):
            # Not cached: every request differs, so the cache would only grow.
            builder = ContextBuilder(graph, settings, self.selector)
            known.append(builder.build(np.unique(rows), cache=False))
        return dataclasses.replace(self, graph=graph, contexts=join(known))


@dataclasses.dataclass(frozen=True)
class Networks:
    """Every seed's network, at its best epoch."""

    setup: Setup
    best: dict[int, Best]

    @property
    def task(self) -> Task:
        return self.setup.task

    @property
    def config(self) -> Config:
        return self.setup.config

    @property
    def reads_labels(self) -> bool:
        return self.setup.reads_labels

    def facts(self) -> dict[str, list[int]]:
        return {
            "seeds": list(self.best),
            "best_epochs": [seed.epoch for seed in self.best.values()],
            "epochs": [seed.epochs_done for seed in self.best.values()],
        }

    def only(self, member: int) -> "Networks":
        return Networks(self.setup, dict([list(self.best.items())[member]]))

    def outputs(self, graph: Graph, anchors: Anchors, is_moved: bool = True) -> Iterator[Outputs]:
        setup = self.setup.covering(graph if is_moved else self.setup.graph, anchors[:, 0])
        return self.outputs_of(setup.moved_to(graph).feed(), anchors)

    def outputs_of(self, feed: Feed, anchors: Anchors) -> Iterator[Outputs]:
        models = [seed.weights for seed in self.best.values()]
        return infer(self.setup.network, feed, models, anchors.astype(np.int32))
