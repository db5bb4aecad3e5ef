"""The Python interface: `fit`, `pretrain`, `load`, and the model that they return."""

import functools
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from jaxtyping import Float

from ncgt_jax.analysis import predict
from ncgt_jax.analysis.explain import Explanation, explain
from ncgt_jax.analysis.importance import importance
from ncgt_jax.analysis.locality import Locality
from ncgt_jax.analysis.similar import require_searchable, similar
from ncgt_jax.config import Config, as_config, load_config
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.encoding import Encoding
from ncgt_jax.graph.record import Graph
from ncgt_jax.graph.transforms import transform_features
from ncgt_jax.learners.pretrain import Pretrain
from ncgt_jax.learners.run import Run, open_run, save_run
from ncgt_jax.learners.scoring import evaluate
from ncgt_jax.learners.train import Train
from ncgt_jax.links.explain import PairExplanation, explain_pair
from ncgt_jax.links.linker import Linker
from ncgt_jax.links.pairs import SOURCES, TARGETS
from ncgt_jax.links.suggest import rows_at, suggest
from ncgt_jax.selector.interface import SelectorFunction, as_selector

if TYPE_CHECKING:
    import pandas as pd


class Model:
    """Every seed of a run, each at its best epoch. Get one from `fit` or `load`.

    `ids` are nodes' ids, by default all. `graph` is a changed graph, built with
    `like=model.graph`; only the nodes asked about get contexts.
    """

    def __init__(self, run: Run) -> None:
        self._run = run

    @property
    def graph(self) -> Graph:
        """The graph that it was trained on."""
        return self._run.setup.graph

    @property
    def config(self) -> Config:
        return self._run.setup.config

    @property
    def history(self) -> list[dict[str, float]]:
        """The metrics of every seed's every epoch."""
        return self._run.history

    def evaluate(self) -> dict[str, Any]:
        """Validation and test scores, such as `["test_accuracy"]["mean"]`, computed afresh."""
        if not self._run.setup.task.metrics:
            raise NcgtError("A pre-trained encoder has no labels to score. Train from it first.")
        return evaluate(self._run.setup, self._run.best)

    def predict(
        self,
        ids: Iterable[Any] | None = None,
        *,
        graph: Graph | None = None,
        embeddings: bool = False,
    ) -> "pd.DataFrame":
        """`id`, the task's columns averaged over the seeds, any embeddings, `split` and `known`."""
        if self.graph.pairs:
            return self._embedding_table(ids, graph, embeddings)
        graph = predict.compatible(self._run, graph)
        return predict.prediction_table(self._run, graph, predict.rows_of(graph, ids), embeddings)

    def embed(
        self, ids: Iterable[Any] | None = None, *, graph: Graph | None = None
    ) -> Float[np.ndarray, "ids hidden"]:
        """Embeddings from the seed that did best on validation. All are in `graph.ids`' order."""
        if self.graph.pairs:
            from ncgt_jax.links.positions import positions

            linker = self._linker(graph)
            rows = slice(None) if ids is None else rows_at(linker.graph, ids, SOURCES)
            return positions(linker.feed.described, linker.graph.ids)[rows]
        graph = predict.compatible(self._run, graph)
        return predict.predict(self._run, graph, predict.rows_of(graph, ids)).embeddings

    def similar(
        self, ids: Iterable[Any] | None = None, *, top: int = 10, graph: Graph | None = None
    ) -> "pd.DataFrame":
        """`source`, `target`, `score` and `rank`: each node's nearest, by cosine of embeddings."""
        among = self._linker(graph).graph if self.graph.pairs else graph or self.graph
        rows = rows_at(among, ids, SOURCES) if ids is not None else predict.rows_of(among, None)
        require_searchable(among, rows, top)
        return similar(among, self.embed(graph=graph), rows, top)

    def score_pairs(self, pairs: Any, *, graph: Graph | None = None) -> "pd.DataFrame":
        """`source`, `target` and `score`, in the order of a table, its path, or pairs of ids."""
        return self._linker(graph).table(pairs, Encoding.of(self.graph).text_encoding)

    def suggest(
        self,
        ids: Iterable[Any] | None = None,
        *,
        top: int = 10,
        targets: Iterable[Any] | None = None,
        graph: Graph | None = None,
    ) -> "pd.DataFrame":
        """`source`, `target`, `score`, `rank` and `origin` of each node's likeliest new links."""
        return suggest(self._linker(graph), ids, top, targets)

    def predict_new(
        self, nodes: Any, edges: Any = None, *, features: Any = None, embeddings: bool = False
    ) -> "pd.DataFrame":
        """As `predict`, for a table of a few further nodes and the edges that attach them.

        After the first call, its cost does not depend on the size of the model's graph.
        """
        from ncgt_jax.analysis.new_nodes import predict_new

        if self.graph.pairs:
            raise NcgtError(
                "For a model of links, build the graph with its new nodes by from_links(..., "
                "like=model.graph), and pass it to suggest or score_pairs."
            )
        return predict_new(self._locality, nodes, edges, features, embeddings)

    @overload
    def explain(self) -> "pd.DataFrame": ...

    @overload
    def explain(self, id: Any, *, graph: Graph | None = None) -> Explanation: ...

    @overload
    def explain(self, id: Any, target: Any, *, graph: Graph | None = None) -> PairExplanation: ...

    def explain(self, id: Any = None, target: Any = None, *, graph: Graph | None = None) -> Any:
        """What a node's prediction or a pair's score rests on, or how much each input matters."""
        if target is not None:
            linker = self._linker(graph)
            ends = rows_at(linker.graph, [id], SOURCES), rows_at(linker.graph, [target], TARGETS)
            return explain_pair(linker, int(ends[0][0]), int(ends[1][0]))
        if self.graph.pairs:
            raise NcgtError("A model of links explains a pair: explain(source, target).")
        if id is None:
            if graph is not None:
                raise NcgtError("Importance is measured on the model's own graph. Give an id too.")
            return importance(self._run)
        local = self._locality if graph is None else None
        graph = predict.compatible(self._run, graph)
        return explain(self._run, graph, predict.rows_of(graph, [id]), local)[0]

    def typed(self, table: "pd.DataFrame") -> "pd.DataFrame":
        """A table of this model's, with ids and classes in the types that training had them in."""
        from ncgt_jax.graph.given_types import with_given_types

        return with_given_types(table, self.graph)

    def save(self, path: str | Path) -> None:
        """Writes a run folder, which `load` and the commands open."""
        save_run(self._run, path)

    @functools.cached_property
    def _locality(self) -> Locality:
        return Locality(self._run, self.graph)

    @functools.cached_property
    def _own_linker(self) -> Linker:
        return Linker(self._run)

    def _linker(self, graph: Graph | None) -> Linker:
        return self._own_linker if graph is None else Linker(self._run, graph)

    def _embedding_table(
        self, ids: Iterable[Any] | None, graph: Graph | None, is_wanted: bool
    ) -> "pd.DataFrame":
        import pandas as pd

        if not is_wanted:
            raise NcgtError(
                "This model predicts links. Give --pairs or --top, or in Python call score_pairs "
                "or suggest."
            )
        among = graph or self.graph
        names = [among.ids[row] for row in predict.rows_of(among, ids)]
        table = pd.DataFrame(self.embed(names, graph=graph)).add_prefix("embedding_")
        return pd.concat([pd.DataFrame({"id": names}), table], axis=1)


def fit(
    graph: Graph,
    config: Config | Mapping[str, Any] | str | Path,
    *,
    workdir: str | Path | None = None,
    selector: SelectorFunction | None = None,
    pretrained: Model | None = None,
) -> Model:
    """Trains a model to predict the graph's target.

    `config` is a Config, a dict of settings, a config file or a shipped one's name, such as
    "auto". Of its `data` settings only `transform` applies, and those that split links. With a
    `workdir` the run is stored there and resumes; without, no run folder is written. It trains on
    the devices that JAX has, whatever `runtime.platform` and `runtime.cpu_devices` say.
    """
    encoder = pretrained._run if pretrained else None
    job = Train(*_prepared("fit", graph, config), as_selector(selector), encoder)
    return Model(job.run_in_memory() if workdir is None else job.run_in(workdir))


def pretrain(
    graph: Graph,
    config: Config | Mapping[str, Any] | str | Path,
    *,
    workdir: str | Path | None = None,
    selector: SelectorFunction | None = None,
) -> Model:
    """Trains an encoder without labels. It embeds, and `fit` takes it as `pretrained`."""
    job = Pretrain(*_prepared("pretrain", graph, config), as_selector(selector))
    return Model(job.run_in_memory() if workdir is None else job.run_in(workdir))


def _prepared(
    caller: str, graph: Graph, config: Config | Mapping[str, Any] | str | Path
) -> tuple[Graph, Config]:
    if not isinstance(graph, Graph):
        raise NcgtError(
            f"{caller} takes a Graph, not a {type(graph).__name__}. Build one with "
            "ncgt_jax.from_frames, from_links, from_arrays, from_networkx, from_pyg or from_jraph."
        )
    config = load_config(config) if isinstance(config, str | Path) else as_config(config)
    return transform_features(graph, config.data.transform), config


def load(workdir: str | Path, *, selector: SelectorFunction | None = None) -> Model:
    """Restores a run. One that used its own selector needs it again for other nodes."""
    return Model(open_run(workdir, as_selector(selector)))
