"""The neural predictor: a task and an architecture on a graph's contexts, and trained weights."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
import numpy as np

from ncgt_jax.architectures.interface import Architecture, Feed
from ncgt_jax.architectures.outputs import Outputs
from ncgt_jax.config import Config
from ncgt_jax.describe.excerpts import Excerpt
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.describe.labels import Known
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Anchors, Contexts, Graph, Rows
from ncgt_jax.processes import stop_if_asked, together
from ncgt_jax.progress import timed
from ncgt_jax.runs.checkpoints import Best, Snapshot
from ncgt_jax.runs.folder import RunFolder
from ncgt_jax.runs.inputs import Inputs
from ncgt_jax.selector.interface import Selector
from ncgt_jax.selector.selection import ContextBuilder, join
from ncgt_jax.tasks.interface import ExcerptOutputs, Predictor, Task
from ncgt_jax.training.inference import infer
from ncgt_jax.training.problem import Problem

_RESELECTED_ROWS = 32


def select(
    graph: Graph,
    config: Config,
    rows: Rows,
    selector: Selector | None,
    must_stop: Callable[[], bool] | None = None,
) -> tuple[Config, Contexts] | None:
    """The rows' contexts, and the config with the PageRank solver and ε that were used."""
    with timed("select"):
        builder = ContextBuilder(graph, config.context, selector)
        blocks = builder.blocks(rows)
        if jax.process_count() > 1:
            with together():  # Each fills its share of the cache, and then reads all of it.
                share = blocks[jax.process_index() :: jax.process_count()]
                builder.build_blocks(share, must_stop=stop_if_asked)
        built = builder.build_blocks(blocks, must_stop=must_stop)
    if len(built) < len(blocks):
        return None
    return dataclasses.replace(config, context=builder.config), join(built)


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
        return self.config.model.use_labels and self.architecture.takes_labels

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
        if graph.is_like(self.graph):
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
class Networks(Predictor):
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

    @property
    def fitted(self) -> Fitted:
        return self.setup.architecture.fitted

    @property
    def networks(self) -> tuple["Networks"]:
        return (self,)

    def facts(self) -> dict[str, list[int]]:
        return {
            "seeds": list(self.best),
            "best_epochs": [seed.epoch for seed in self.best.values()],
            "epochs": [seed.epochs_done for seed in self.best.values()],
        }

    def only(self, place: int) -> "Networks":
        return Networks(self.setup, dict([list(self.best.items())[place]]))

    def outputs(self, graph: Graph, anchors: Anchors, is_moved: bool = True) -> Iterator[Outputs]:
        setup = self.setup.covering(graph if is_moved else self.setup.graph, anchors[:, 0])
        return self.outputs_of(setup.moved_to(graph).feed(), anchors)

    def outputs_of(self, feed: Feed, anchors: Anchors) -> Iterator[Outputs]:
        models = [seed.weights for seed in self.best.values()]
        return infer(self.setup.network, feed, models, anchors.astype(np.int32))

    def on_excerpts(self, whole: Graph) -> ExcerptOutputs:
        setup = self.setup.moved_to(whole)
        feeds = setup.architecture.excerpt_feeds(self.task.visible(whole), setup.known())

        def outputs(
            excerpt: Excerpt, contexts: Contexts, known: Known | None, rows: Rows
        ) -> Outputs:
            feed = feeds(excerpt, contexts, known if self.reads_labels else None)
            return Outputs.joined(self.outputs_of(feed, rows[:, None]))

        return outputs

    def save(self, folder: RunFolder) -> None:
        folder.write_inputs(self.setup.inputs)
        folder.save(Snapshot(self.best))

    def save_part(self, folder: RunFolder) -> None:
        """As a member of a blend, which holds the data."""
        self.save_setup(folder)
        folder.save(Snapshot(self.best))

    def save_setup(self, folder: RunFolder) -> None:
        folder.write("config.json", self.config.as_json())
        folder.write("fitted.npz", self.setup.architecture.fitted)


def stored_setup(
    folder: RunFolder, task: Task, config: Config, inputs: Inputs, selector: Selector | None
) -> Setup:
    matching = _matching(selector, folder.manifest()["identity"].get("selector"))
    # A name says little: every lambda has the same, and an edited function keeps its own.
    sample = inputs.contexts.take(np.arange(min(len(inputs.contexts.nodes), _RESELECTED_ROWS)))
    if selector and len(sample.nodes) and not _selects(selector, inputs.graph.visible, sample):
        raise NcgtError(f"Selector {selector.name!r} does not give {folder.path}'s contexts.")
    return Setup.of(task, config, inputs.contexts, matching, inputs.fitted)


def _selects(selector: Selector, graph: Graph, stored: Contexts) -> bool:
    nodes, _, mask = selector(graph, stored.targets, stored.nodes.shape[1] - 1)
    return np.array_equal(np.where(mask, nodes, stored.nodes[:, :1]), stored.nodes[:, 1:])


def _matching(selector: Selector | None, stored: list | None) -> Selector | None:
    """A user's selector is never stored. Without it, a run serves the contexts that it holds."""
    if selector and [selector.name, selector.version] != stored:
        used = f"selector {stored[0]!r}, version {stored[1]}" if stored else "a built-in selector"
        raise NcgtError(f"The run used {used}, not {selector.name!r}, version {selector.version}.")
    if selector or not stored:
        return selector

    def missing(graph: Graph, rows: Rows, k: int) -> None:
        raise NcgtError(
            f"These nodes need contexts from the run's own selector, {stored[0]!r}: "
            "pass it to ncgt_jax.load(workdir, selector=...)."
        )

    return Selector(missing, stored[0])
