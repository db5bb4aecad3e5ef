"""Running a model on excerpts of a graph, at a cost that does not depend on the graph's size."""

import dataclasses
import functools

import numpy as np

from ncgt_jax.analysis.predict import Prediction, gathered
from ncgt_jax.describe.excerpts import NEW, Cutter, Excerpt
from ncgt_jax.graph.record import Contexts, Graph, Rows
from ncgt_jax.learners.interface import Run
from ncgt_jax.learners.networks import Networks
from ncgt_jax.selector.pagerank import PageRank


class Locality:
    """Making one takes a pass over the graph."""

    def __init__(self, run: Run, graph: Graph) -> None:
        assert isinstance(run.predictor, Networks)
        self.run, self.networks, self.graph = run, run.predictor, graph
        self.cutter, self.setup = Cutter(graph), self.networks.setup.moved_to(graph)
        self._feeds = self.setup.architecture.excerpt_feeds(
            run.task.visible(graph), self.setup.known()
        )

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
        if self.setup.reads_labels:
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
        feed = self._feeds(excerpt, contexts, known)
        return gathered(self.run, self.networks.outputs_of(feed, rows[:, None]))

    @functools.cached_property
    def pagerank(self) -> PageRank:
        return PageRank(self.graph, dataclasses.replace(self.setup.config.context, solver="push"))
