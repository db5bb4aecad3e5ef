"""A trained model of links, as Python sees it."""

import functools
import logging
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from jaxtyping import Float

from ncgt_jax.analysis.similar import require_searchable, similar
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.changed import later_config
from ncgt_jax.graph.given_types import type_of_ids, typed
from ncgt_jax.graph.record import Graph
from ncgt_jax.links.explain import explain_pair
from ncgt_jax.links.linker import Linker, rows_at, with_new_nodes
from ncgt_jax.links.pair_tables import open_pairs, plain_ids, rows_of_pairs, warn_of_new
from ncgt_jax.links.pairs import SOURCES, TARGETS, TWO_SIDED, given_ids, pairs_of
from ncgt_jax.links.reading import from_links
from ncgt_jax.links.suggest import suggest
from ncgt_jax.model import Model
from ncgt_jax.wording import counted

if TYPE_CHECKING:
    import pandas as pd

_log = logging.getLogger(__name__)
_MOST_SHOWN = 10


class LinkModel(Model):
    """A model of links without times. Get one from `fit` on `from_links`, or from `load`.

    Its calls take later links without training again, as `graph=from_links(..., like=model.graph)`.

    Example:
        >>> model = ncgt_jax.fit(ncgt_jax.from_links("edges.csv", link_kind="undirected"))
    """

    def score_pairs(
        self, pairs: Any, *, graph: Graph | None = None, **settings: Any
    ) -> "pd.DataFrame":
        """Score pairs of nodes. A higher score means a likelier link.

        Args:
            pairs: A table, its path, or pairs of ids.
            graph: Later links. By default all that training was given.
            **settings: How to read the table, such as `encoding` or `edge_columns`. See the `data.`
                settings in docs/settings.md.

        Returns:
            `source`, `target` and `score`, in the order given. An unknown id is scored as a new
            node, and a node paired with itself gets NaN.

        Raises:
            NcgtError: If the table is faulty.

        Example:
            >>> list(model.score_pairs([("p1", "p3"), ("p1", "p2")]).columns)
            ['source', 'target', 'score']
        """
        import pandas as pd

        linker = self._linker(graph)
        config, ids = later_config(self.graph, **settings), plain_ids(linker.graph)
        ends = open_pairs(pairs, ids, linker.graph.schema.edges, config)[1]
        rows = rows_of_pairs(ends, linker.graph, may_be_new=True)
        is_new, scores = (rows < 0).any(1), np.full(len(rows), np.nan)
        is_pair = (rows[:, 0] != rows[:, 1]) & ~is_new
        scores[is_pair] = linker.scores(linker.logits(rows[is_pair]))
        if loops := int((~is_pair & ~is_new).sum()):
            _log.warning("Warning: no score for %s of a node with itself.", counted(loops, "pair"))
        if is_new.any():
            warn_of_new(int(is_new.sum()))
            grown = Linker(self._run, with_new_nodes(linker.graph))
            new_rows = np.where(rows < 0, linker.graph.num_nodes + np.arange(2), rows)[is_new]
            scores[is_new] = grown.scores(grown.logits(new_rows))
        named = {"source": ends.ids[0].to_pylist(), "target": ends.ids[1].to_pylist()}
        return typed(pd.DataFrame(named | {"score": scores}), self._end_types)

    def suggest_for(self, links: Iterable[Any], *, top: int = 10) -> "pd.DataFrame":
        """Suggest links for a new source, of which only some links are known.

        Args:
            links: The ids of the nodes that it links to.
            top: How many to suggest, up to 1,000.

        Returns:
            `target`, `score`, `rank`, and the `origin` of each candidate.

        Raises:
            NcgtError: If an id is unknown.

        Example:
            >>> model.suggest_for(["p1", "p3"], top=3)["rank"].tolist()
            [1, 2, 3]
        """
        graph = self._own_linker.graph
        targets = rows_at(graph, links, TARGETS)
        grown = with_new_nodes(graph, np.c_[np.full(len(targets), graph.num_nodes), targets])
        others = [graph.ids[row] for row in pairs_of(graph).nodes_at(TARGETS)]
        found = suggest(Linker(self._run, grown), [grown.ids[-2]], top, others)
        return typed(found.drop(columns="source"), self._end_types)

    def suggest(
        self,
        ids: Iterable[Any] | None = None,
        *,
        top: int = 10,
        targets: Iterable[Any] | None = None,
        graph: Graph | None = None,
    ) -> "pd.DataFrame":
        """Suggest each node's likeliest new links.

        Args:
            ids: The nodes. By default all sources. With two sides, they must be on one side.
            top: How many to suggest for each, up to 1,000.
            targets: Suggest only among these.
            graph: As for `score_pairs`.

        Returns:
            `source`, `target`, `score`, `rank`, and the `origin` of each candidate.

        Raises:
            NcgtError: If an id is unknown or on the wrong side. `suggest_for` serves a new source.

        Example:
            >>> model.suggest(["p1"], top=3)["rank"].tolist()
            [1, 2, 3]
        """
        return typed(suggest(self._linker(graph), ids, top, targets), self._end_types)

    def predict(
        self,
        ids: Iterable[Any] | None = None,
        *,
        graph: Graph | None = None,
        embeddings: bool = False,
    ) -> "pd.DataFrame":
        """Give the nodes' embeddings as a table. To predict links, use `suggest` or `score_pairs`.

        Args:
            ids: The nodes. By default all.
            graph: As for `score_pairs`.
            embeddings: It must be true.

        Returns:
            `id`, and the columns `embedding_0`, `embedding_1` and so on.

        Raises:
            NcgtError: If `embeddings` is false, or an id is unknown.

        Example:
            >>> list(model.predict(["p1"], embeddings=True).columns[:2])
            ['id', 'embedding_0']
        """
        import pandas as pd

        if not embeddings:
            raise NcgtError(
                "This model predicts links. Give --pairs or --top, or in Python call score_pairs "
                "or suggest."
            )
        among = self._linker(graph).graph
        names = [among.ids[row] for row in rows_at(among, ids)]
        table = pd.DataFrame(self.embed(names, graph=graph)).add_prefix("embedding_")
        return typed(pd.concat([pd.DataFrame({"id": names}), table], axis=1), self._types)

    def embed(
        self, ids: Iterable[Any] | None = None, *, graph: Graph | None = None
    ) -> Float[np.ndarray, "ids hidden"]:
        """Compute each node's position in the graph, from short walks and its features.

        Args:
            ids: The nodes. By default all, in the order of `graph.ids`.
            graph: As for `score_pairs`.

        Returns:
            An array with a row for each node. It does not depend on the trained weights.

        Raises:
            NcgtError: If an id is unknown.

        Example:
            >>> len(model.embed(["p1", "p2"]))
            2
        """
        from ncgt_jax.links.positions import positions

        linker = self._linker(graph)
        return positions(linker.describer, linker.graph.ids)[rows_at(linker.graph, ids)]

    def similar(
        self, ids: Iterable[Any] | None = None, *, top: int = 10, graph: Graph | None = None
    ) -> "pd.DataFrame":
        """Find each node's nearest nodes on its own side, by the cosine of their embeddings.

        Args:
            ids: The nodes. By default all.
            top: How many to find for each, up to 1,000.
            graph: As for `score_pairs`.

        Returns:
            A data frame of `source`, `target`, `score` and `rank`.

        Raises:
            NcgtError: If an id is unknown, or the search is too large.

        Example:
            >>> model.similar(["p1"], top=3)["rank"].tolist()
            [1, 2, 3]
        """
        among = self._linker(graph).graph
        require_searchable(among, rows := rows_at(among, ids), top)
        found = similar(among, self.embed(graph=graph), rows, top, pairs_of(among).sides)
        return typed(found, self._types)

    def predict_new(self, *arguments: Any, **named: Any) -> NoReturn:
        """Raise `NcgtError`: use `suggest_for`, or pass a `graph` that has the new nodes."""
        raise NcgtError(
            "For a model of links, build the graph with its new nodes by from_links(..., "
            "like=model.graph), and pass it to suggest or score_pairs."
        )

    def explain(self, id: Any = None, target: Any = None, *, graph: Graph | None = None) -> Any:
        """Say what a pair's score rests on.

        Args:
            id: The source.
            target: The target.
            graph: As for `score_pairs`.

        Returns:
            A `PairExplanation`, with their shared neighbours and the paths between them.

        Raises:
            NcgtError: If an id is missing or unknown, or the two cannot be linked.

        Example:
            >>> list(model.explain("p1", "p3").paths)
            ['path', 'steps', 'chance']
        """
        if target is None:
            raise NcgtError("A model of links explains a pair: explain(source, target).")
        linker = self._linker(graph)
        ends = rows_at(linker.graph, [id], SOURCES), rows_at(linker.graph, [target], TARGETS)
        return explain_pair(linker, int(ends[0][0]), int(ends[1][0]))

    def _evaluate_later(self, graph: Graph) -> dict[str, Any]:
        return self._linker(graph).scores_of_new_links()

    def _usual_answer(self) -> "pd.DataFrame":
        return self.suggest()

    def _changed_graph(self, **given: Any) -> Graph:
        return from_links(**{"edges": None} | given, like=self.graph)

    def _listed_ids(self) -> tuple[list[str], list[str]]:
        return plain_ids(self.graph).to_pylist(), [*self.graph.schema.edges.columns][:2]

    def _embeddings_by_seed(self) -> Iterator[tuple[int, Float[np.ndarray, "nodes hidden"]]]:
        yield 0, self.embed()

    def _findings(self) -> dict[str, Any]:
        """The likeliest new link of each of a few random nodes."""
        linker, graph = self._own_linker, self._own_linker.graph
        rows = np.random.default_rng(0).permutation(linker.pairs.nodes_at(SOURCES))[:_MOST_SHOWN]
        best = suggest(linker, [graph.ids[row] for row in sorted(rows)], 1, None)
        best = best.sort_values("score", ascending=False)
        found = list(map(self.explain, best["source"], best["target"]))
        return {"suggestions": found, "is_two_sided": linker.pairs.kind == TWO_SIDED}

    @functools.cached_property
    def _end_types(self) -> dict[str, str]:
        """With two sides, each has a type of its own."""
        if pairs_of(self.graph).kind != TWO_SIDED or self.graph.encoding.id_type:
            return self._types
        ends = enumerate(("source", "target"))
        return {name: type_of_ids(given_ids(self.graph, end)) for end, name in ends}

    @functools.cached_property
    def _own_linker(self) -> Linker:
        return Linker(self._run)

    def _linker(self, graph: Graph | None) -> Linker:
        return self._own_linker if graph is None else Linker(self._run, graph)
