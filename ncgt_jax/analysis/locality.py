"""Running a model on excerpts of a graph, at a cost that does not depend on the graph's size."""

import dataclasses
import functools
from typing import TYPE_CHECKING

import numpy as np

from ncgt_jax.analysis.predict import Prediction, run_models
from ncgt_jax.describe.excerpts import NEW, Cutter, Excerpt
from ncgt_jax.graph.record import Contexts, Graph, Rows
from ncgt_jax.graph.related import training_nodes
from ncgt_jax.learners.run import Run

if TYPE_CHECKING:
    from ncgt_jax.selector.pagerank import PageRank


class Locality:
    """Making one takes a pass over the graph."""

    def __init__(self, run: Run, graph: Graph) -> None:
        self.run, self.graph, self.cutter = run, graph, Cutter(graph)
        self.setup = setup = dataclasses.replace(run.setup, graph=graph)
        self._feeds = setup.architecture.excerpt_feeds(setup.task.visible(graph), setup.known())
        here, there = training_nodes(graph, setup.task.graph)
        self._training_rows = np.full(graph.num_nodes + 1, NEW)  # The last answers for NEW.
        self._training_rows[here] = there

    def predict(
        self, excerpt: Excerpt, contexts: Contexts, rows: Rows, unlabelled: Rows | None = None
    ) -> Prediction:
        """For rows of the excerpt. The `unlabelled` ones keep their label to themselves."""
        there, known = self._training_rows[excerpt.origins], None
        if unlabelled is not None:
            there[unlabelled] = NEW
        if self.setup.reads_labels:
            here = np.flatnonzero(there != NEW)
            known = self.setup.task.known(here, there[here], len(there))
        return run_models(self.run, self.setup, rows, self._feeds(excerpt, contexts, known))

    @functools.cached_property
    def pagerank(self) -> "PageRank":
        from ncgt_jax.selector.pagerank import PageRank

        return PageRank(self.graph, dataclasses.replace(self.setup.config.context, solver="push"))
