"""A trained model, as Python sees it."""

import functools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float

from ncgt_jax.analysis import predict
from ncgt_jax.analysis.scores import summary_lines
from ncgt_jax.analysis.similar import require_searchable, similar
from ncgt_jax.config import Config
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph
from ncgt_jax.graph.related import as_later, as_test
from ncgt_jax.graph.summary import describe
from ncgt_jax.learners.interface import Run
from ncgt_jax.learners.stored import packed, save_run, unpacked
from ncgt_jax.selector.interface import Selector
from ncgt_jax.showing import Page, Summarised
from ncgt_jax.storage import write_text
from ncgt_jax.tasks.interface import NodeTask
from ncgt_jax.tasks.scoring import evaluate_nodes

if TYPE_CHECKING:
    import pandas as pd

    from ncgt_jax.analysis.locality import Locality

_NO_LINKS = "This model does not predict links. Train one with configs/links.py."


class Model(Summarised):
    """A trained model, with every seed of its run. Get one from `fit`, `pretrain` or `load`.

    It can be pickled. Its calls also work on a changed graph that was read with `like=model.graph`,
    without training again.

    Example:
        >>> graph = ncgt_jax.from_frames("nodes.csv", "edges.csv", label_column="topic")
        >>> model = ncgt_jax.fit(graph)
    """

    def __init__(self, run: Run, selector: Selector | None = None) -> None:
        self._run, self._selector, self._localities = run, selector, dict[Graph, "Locality"]()

    @property
    def graph(self) -> Graph:
        """The graph that it was trained on."""
        return self._run.task.graph

    @property
    def config(self) -> Config:
        """The settings that it was trained with. Of several variants, those that were kept."""
        return self._run.predictor.config

    @property
    def history(self) -> list[dict[str, float]]:
        """The metrics of every epoch of every seed. It is empty for trees, which have no epochs."""
        return self._run.history

    def evaluate(self, graph: Graph | None = None) -> dict[str, Any]:
        """Score the model afresh.

        Args:
            graph: Later data, read with `like=model.graph`. The test is then the labels, or the
                links, that training did not have. By default it is the test of training.

        Returns:
            What results.json holds. `["score"]` is the deciding metric with its interval.

        Raises:
            NcgtError: If the model is only a pre-trained encoder, or the graph was read another
                way.

        Example:
            >>> score = model.evaluate()["score"]
            >>> score["split"], score["low"] <= score["value"] <= score["high"]
            ('test', True)
        """
        task, predictor = self._run.task, self._run.predictor
        if not task.metrics:
            raise NcgtError("A pre-trained encoder has no labels to score. Train from it first.")
        if graph is None:
            return task.evaluate(predictor, calibrate=bool(self._run.calibration))
        return self._evaluate_later(graph)

    def _evaluate_later(self, graph: Graph) -> dict[str, Any]:
        task, predictor = self._run.task, self._run.predictor
        assert isinstance(task, NodeTask)
        later = as_test(graph, self.graph, predictor.reads_labels, self.config.task.all_labels)
        return evaluate_nodes(task, predictor, None, bool(self._run.calibration), task.on(later))

    def predict(
        self,
        ids: Iterable[Any] | None = None,
        *,
        graph: Graph | None = None,
        embeddings: bool = False,
    ) -> "pd.DataFrame":
        """Predict each node's target, averaged over the seeds.

        Args:
            ids: The nodes. By default all.
            graph: A changed graph, read with `like=model.graph`. By default the training graph.
            embeddings: Whether to add the columns `embedding_0`, `embedding_1` and so on.

        Returns:
            A row for each node, in the order asked: `id`, the task's columns (see docs/tasks.md),
                and the `split` and `known` target that it had in training.

        Raises:
            NcgtError: If an id is unknown, or embeddings are asked of trees alone.

        Example:
            >>> list(model.predict(["p1", "p2"]).columns)
            ['id', 'label', 'confidence', 'p_biology', 'p_physics', 'split', 'known']
        """
        graph = self._later(graph)
        rows = predict.rows_of(graph, ids)
        found = predict.old_rows(graph, rows), predict.predict(self._run, graph, rows)
        return self._typed(
            predict.as_table(self._run, [graph.ids[row] for row in rows], *found, embeddings)
        )

    def embed(
        self, ids: Iterable[Any] | None = None, *, graph: Graph | None = None
    ) -> Float[np.ndarray, "ids hidden"]:
        """Compute embeddings, with the seed that did best on validation.

        Args:
            ids: The nodes. By default all, in the order of `graph.ids`.
            graph: As for `predict`.

        Returns:
            An array with a row for each node.

        Raises:
            NcgtError: If an id is unknown, or the model has only trees.

        Example:
            >>> len(model.embed(["p1", "p2"]))
            2
        """
        predict.require_embeddings(self._run)
        graph = self._later(graph)
        return predict.predict(self._run, graph, predict.rows_of(graph, ids)).embeddings

    def similar(
        self, ids: Iterable[Any] | None = None, *, top: int = 10, graph: Graph | None = None
    ) -> "pd.DataFrame":
        """Find each node's nearest nodes, by the cosine of their embeddings.

        Args:
            ids: The nodes. By default all.
            top: How many to find for each, up to 1,000.
            graph: As for `predict`.

        Returns:
            A data frame of `source`, `target`, `score` and `rank`.

        Raises:
            NcgtError: If an id is unknown, the search is too large, or the model has only trees.

        Example:
            >>> model.similar(["p1"], top=3)["rank"].tolist()
            [1, 2, 3]
        """
        among = graph or self.graph
        require_searchable(among, rows := predict.rows_of(among, ids), top)
        return self._typed(similar(among, self.embed(graph=graph), rows, top))

    def score_pairs(
        self, pairs: Any, *, graph: Graph | None = None, **settings: Any
    ) -> "pd.DataFrame":
        """Raise `NcgtError`: only a model of links, trained on `from_links`, scores pairs."""
        raise NcgtError(_NO_LINKS)

    def suggest(
        self,
        ids: Iterable[Any] | None = None,
        *,
        top: int = 10,
        targets: Iterable[Any] | None = None,
        graph: Graph | None = None,
    ) -> "pd.DataFrame":
        """Raise `NcgtError`: only a model of links, trained on `from_links`, suggests them."""
        raise NcgtError(_NO_LINKS)

    def suggest_for(self, links: Iterable[Any], *, top: int = 10) -> "pd.DataFrame":
        """Raise `NcgtError`: only a model of links, trained on `from_links`, suggests them."""
        raise NcgtError(_NO_LINKS)

    def predict_new(
        self,
        nodes: Any,
        edges: Any = None,
        *,
        features: Any = None,
        embeddings: bool = False,
        **settings: Any,
    ) -> "pd.DataFrame":
        """Predict for a few further nodes, without rebuilding the graph.

        It gives the rebuilt graph's answer. For most models, the time of calls after the first does
        not depend on the graph's size. The model's graph does not change.

        Args:
            nodes: A table of the new nodes, with training's columns. A node that the graph already
                has takes these columns, and keeps its edges.
            edges: A table or pairs of ids, which attach them to the graph or to each other.
            features: Their further features, if training had some.
            embeddings: As for `predict`.
            **settings: `encoding`, `decimal_mark`, `date_order` or `drop`, if not training's.

        Returns:
            What `predict` gives, for these nodes.

        Raises:
            NcgtError: If a column is missing, or an edge names an unknown node.

        Example:
            >>> paper = {"id": ["new"], "year": [2024], "citations": [3]}
            >>> model.predict_new(paper, [("new", "p1"), ("new", "p3")])["id"].tolist()
            ['new']
        """
        from ncgt_jax.analysis.new_nodes import predict_new
        from ncgt_jax.graph.changed import read_added
        from ncgt_jax.graph.memory import config_for

        added = read_added(self.graph, nodes, edges, features, config_for(settings, self.graph))
        return self._typed(predict_new(self._run, self._locality, added, embeddings))

    def explain(self, id: Any = None, target: Any = None, *, graph: Graph | None = None) -> Any:
        """Say what one node's prediction rests on or, without an id, which inputs matter.

        Args:
            id: The node.
            target: Only a model of links takes it.
            graph: As for `predict`. It needs an id.

        Returns:
            With an id, an `Explanation`. Without, a data frame of `source`, `kind`, `importance`
            and `deviation`: how much worse the validation score gets when that input is shuffled.

        Raises:
            NcgtError: If the id is unknown, or the model is only a pre-trained encoder.

        Example:
            >>> list(model.explain("p1").columns)
            ['column', 'value', 'effect']
            >>> most_important = model.explain().head(3)
        """
        from ncgt_jax.analysis.explain import explain
        from ncgt_jax.analysis.importance import importance

        if target is not None:
            raise NcgtError(_NO_LINKS)
        if id is None:
            if graph is not None:
                raise NcgtError("Importance is measured on the model's own graph. Give an id too.")
            return importance(self._run)
        local = self._locality if graph is None else None
        graph = self._later(graph)
        return explain(self._run, graph, predict.rows_of(graph, [id]), local)[0]

    def save(self, path: str | Path) -> None:
        """Write a run folder, which `load` and the commands open. It includes the training data.

        Args:
            path: A folder that is empty or does not exist yet.

        Raises:
            NcgtError: If something is there already, or the run has not finished.

        Example:
            >>> model.save("runs/saved")
        """
        save_run(self._run, path)

    def report(self, path: str | Path | None = None) -> str:
        """Make the report: one HTML page with the scores, their reasons and the worst mistakes.

        Args:
            path: A file to write it to, ending in `.html`.

        Returns:
            The page's text, which a notebook shows.

        Raises:
            NcgtError: If the path has another ending.

        Example:
            >>> page = model.report("report.html")
        """
        from ncgt_jax.analysis.report.gather import run_report
        from ncgt_jax.analysis.report.page import render

        if path is not None and Path(path).suffix.lower() not in (".html", ".htm"):
            raise NcgtError(f"A report's name must end in .html, and {path} does not.")
        page = Page(render(run_report(self._run, self._findings())))
        if path is not None:
            write_text(Path(path).expanduser(), page)
        return page

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the run folder, so later versions open it too."""
        return _unpickled, (type(self), packed(self._run), self._selector)

    def _summary(self) -> list[str]:
        run, results = self._run, self._run.results
        if not run.task.metrics:
            return ["A pre-trained encoder", *describe(self.graph)[:2]]
        learner = {"trees": "Boosted trees", "blend": "A blend"}.get(self.config.train.learner)
        lines = summary_lines(results) if results else ["Its training has not finished."]
        folder = [f"Run folder: {run.path}"] if run.path else []
        return [f"{learner or 'A network'}, to predict {run.task.noun}", *lines, *folder]

    def _locality(self, view: Graph) -> "Locality":
        """Of the model's own graph, with the training labels or with all."""
        from ncgt_jax.analysis.locality import Locality

        if view not in self._localities:
            self._localities[view] = Locality(self._run, view)
        return self._localities[view]

    def _later(self, graph: Graph | None) -> Graph:
        return as_later(graph, self.graph, self._run.predictor.reads_labels)

    def _typed(self, table: "pd.DataFrame") -> "pd.DataFrame":
        from ncgt_jax.graph.given_types import typed

        return typed(table, self._types)

    @functools.cached_property
    def _types(self) -> dict[str, str]:
        """Of the columns of ids and of classes, as training had them."""
        from ncgt_jax.graph.given_types import type_of_ids, type_of_labels

        graph, encoding = self.graph, self.graph.encoding
        types = dict.fromkeys(
            ("id", "source", "target"), encoding.id_type or type_of_ids(graph.ids)
        )
        if graph.class_names:
            kind = encoding.label_type or type_of_labels(graph.class_names)
            types |= dict.fromkeys(("label", "known"), kind)
        return types

    # The commands call these.

    def _usual_answer(self) -> "pd.DataFrame":
        return self.predict()

    def _changed_graph(self, **given: Any) -> Graph:
        from ncgt_jax.graph.changed import load_changed_graph

        if "target_nodes" in given:
            raise NcgtError("--target_nodes is for a model of two-sided links.")
        return load_changed_graph(self.graph, **given)

    def _listed_ids(self) -> tuple[list[str], list[str]]:
        """The ids as a file may list them, and the headings that it may have."""
        return list(self.graph.ids), self.graph.schema.nodes.named("key")

    def _embeddings_by_seed(self) -> Iterator[tuple[int, Float[np.ndarray, "nodes hidden"]]]:
        return predict.embeddings_by_seed(self._run)

    def _findings(self) -> dict[str, Any]:
        from ncgt_jax.analysis.report.findings import findings

        return findings(self._run)


def _unpickled(kind: type[Model], folder: bytes, selector: Selector | None) -> Model:
    return kind(unpacked(folder, selector), selector)
