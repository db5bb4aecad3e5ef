"""Running a model on excerpts of a graph, at a cost that does not depend on the graph's size."""

import dataclasses
import functools

import numpy as np

from ncgt_jax.analysis.predict import Prediction, gathered
from ncgt_jax.config import ContextConfig
from ncgt_jax.describe.excerpts import NEW, Cutter, Excerpt
from ncgt_jax.graph.record import Contexts, Graph, Rows
from ncgt_jax.learners.interface import Run
from ncgt_jax.selector.grown import GrowingPageRank
from ncgt_jax.selector.pagerank import PageRank
from ncgt_jax.selector.selection import ContextBuilder


class Locality:
    """Making one takes a pass over the graph."""

    def __init__(self, run: Run, graph: Graph) -> None:
        self.run, self.graph, self.cutter = run, graph, Cutter(graph)
        self._outputs = run.predictor.on_excerpts(graph)
        setups = [networks.setup for networks in run.predictor.networks]
        self.is_local = all(setup.architecture.is_local for setup in setups)
        self._selecting = next((each for each in setups if each.architecture.needs_contexts), None)
        self.needs_contexts = self._selecting is not None
        self.selector = self._selecting and self._selecting.selector
        self.settings = (self._selecting or run.predictor).config.context

    def contexts(self, rows: Rows) -> Contexts:
        """Trees read no context, but they do read the labels of the nodes that would be in one."""
        if self._selecting:
            return self._selecting.covering(self.graph, rows).contexts
        if self.run.predictor.networks:
            return Contexts.none()
        return ContextBuilder(self.graph, self._by_push).build(np.unique(rows), cache=False)

    def predict(
        self,
        excerpt: Excerpt,
        contexts: Contexts,
        rows: Rows,
        hidden: Rows,
        given: Graph | None = None,
    ) -> Prediction:
        """For rows of the excerpt. The `hidden` ones keep their label to themselves.

        If they are the nodes of a `given` graph, they show its training labels instead.
        """
        origins, task, known = excerpt.origins, self.run.task, None
        if self.run.predictor.reads_labels:
            is_shown = (origins != NEW) & (self.graph.parts[origins] == 0)
            is_shown[hidden] = False
            known = task.known(
                self.graph, origins[is_shown], np.flatnonzero(is_shown), len(origins)
            )
        if (
            known
            and given
            and (own := task.known(given, given.train, hidden[given.train], len(origins)))
        ):
            known = known._replace(
                values=known.values + own.values, is_known=known.is_known | own.is_known
            )
        return gathered(self.run, [self._outputs(excerpt, contexts, known, rows)])

    @functools.cached_property
    def pagerank(self) -> PageRank:
        return PageRank(self.graph, self._by_push)

    @functools.cached_property
    def growing_pagerank(self) -> GrowingPageRank:
        return GrowingPageRank(self.graph, self._by_push)

    @property
    def _by_push(self) -> ContextConfig:
        return dataclasses.replace(self.settings, solver="push")
