"""A task and an architecture, put together on a graph and its contexts."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from ncgt_jax.architectures.interface import Architecture, Feed, Outputs, Weights
from ncgt_jax.config import Config
from ncgt_jax.config.registry import ARCHITECTURES
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.describe.labels import Known
from ncgt_jax.graph.record import Contexts, Graph, Rows
from ncgt_jax.graph.related import training_nodes
from ncgt_jax.progress import timed
from ncgt_jax.runs.inputs import Inputs
from ncgt_jax.selector.interface import Selector
from ncgt_jax.selector.selection import ContextBuilder, join
from ncgt_jax.tasks.interface import Task
from ncgt_jax.training.inference import infer
from ncgt_jax.training.problem import Problem
from ncgt_jax.training.processes import together


def architecture_of(config: Config) -> type[Architecture]:
    return ARCHITECTURES[config.model.architecture].load()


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
        kind = architecture_of(config)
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

    def known(self, random: np.random.Generator | None = None) -> Known | None:
        """A changed graph's own labels are never read. With `random` they are dealt out anew."""
        if not self.reads_labels:
            return None
        here, there = training_nodes(self.graph, self.task.graph)
        return self.task.known(
            here, random.permutation(there) if random else there, self.graph.num_nodes
        )

    @property
    def reads_labels(self) -> bool:
        return self.config.model.use_labels and self.architecture.needs_contexts

    def feed(self) -> Feed:
        with timed("describe"):
            if self.task.head.arity == 2:
                return self.architecture.pair_feed(self.task.visible(self.graph))
            return self.architecture.feed(
                self.task.visible(self.graph), self.contexts, self.known()
            )

    def problems(self) -> list[Problem]:
        return self.task.problems(self.network, self.feed(), self.config)

    def covering(self, graph: Graph, rows: Rows) -> "Setup":
        """The same setup for these nodes, of this graph or a changed one, selecting as needed."""
        settings, known = self.config.context, []
        if not self.architecture.needs_contexts:
            known, rows = [self.contexts], rows[:0]
        elif (
            graph is self.graph or graph.unlabelled_fingerprint == self.graph.unlabelled_fingerprint
        ):
            known = [self.contexts.take(np.flatnonzero(np.isin(self.contexts.targets, rows)))]
            rows = np.setdiff1d(rows, self.contexts.targets)
        elif settings.solver == "exact":  # The graph may have outgrown it.
            settings = dataclasses.replace(settings, solver="auto")
        if len(rows):
            # Not cached: every request differs, so the cache would only grow.
            builder = ContextBuilder(graph, settings, self.selector)
            known.append(builder.build(np.unique(rows), cache=False))
        return dataclasses.replace(self, graph=graph, contexts=join(known))

    def outputs(
        self, models: Sequence[Weights], rows: Rows, feed: Feed | None = None
    ) -> Iterator[Outputs]:
        """Chunks shaped (models, some rows, ...). The rows' contexts must be at hand."""
        return infer(self.network, feed or self.feed(), models, rows.astype(np.int32)[:, None])
