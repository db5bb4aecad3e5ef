"""A trained model of links in time, as Python sees it."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import scipy.sparse as sp
from jaxtyping import Float

from ncgt_jax.analysis.predict import id_texts, require_top
from ncgt_jax.analysis.similar import require_searchable, similar
from ncgt_jax.architectures.outputs import Outputs
from ncgt_jax.config import DataConfig
from ncgt_jax.database import hashing
from ncgt_jax.database.example_files import label_time_column, require_same_clock
from ncgt_jax.database.later import later_database, later_settings, time_asked
from ncgt_jax.database.record import NEVER, NO_ROW, Database
from ncgt_jax.database.times import as_times, read_time_column
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.given_types import type_of_ids, typed
from ncgt_jax.graph.record import Graph, Rows
from ncgt_jax.links.lists import ranks_among
from ncgt_jax.links.pair_tables import open_pairs, warn_of_new
from ncgt_jax.links.timed import reach
from ncgt_jax.links.timed.edge_tables import with_later_edges
from ncgt_jax.links.timed.explain import explain_pair
from ncgt_jax.links.timed.joins import on_database
from ncgt_jax.links.timed.log import NEXT, PERIOD, Asked, LinkLog, Links
from ncgt_jax.links.timed.questions import Candidates, candidates
from ncgt_jax.links.timed.task import NextLinks, ranked, summariser_for
from ncgt_jax.model import Model
from ncgt_jax.schema.record import DESTINATION, SOURCE, Column, TableSchema
from ncgt_jax.tables.table import joined, text_column
from ncgt_jax.wording import examples

if TYPE_CHECKING:
    import pandas as pd

_SOURCES_AT_ONCE, _MOST_GIVEN_TARGETS, _PAIRS_AT_ONCE = 1024, 2000, 2**18
_MOST_SHOWN, _EMBEDDING_WIDTH = 10, 32


class TimedLinkModel(Model):
    """A model of dated links. Get one from `fit` on `from_links`, or from `load`.

    Its calls take later links without training again: as `graph=from_links(..., like=model.graph)`
    or, if it was trained on a database, as `database=`.

    Example:
        >>> # The file has the columns source, target and time.
        >>> model = ncgt_jax.fit(ncgt_jax.from_links("messages.csv"))
    """

    @property
    def graph(self) -> LinkLog:
        """The links that it was trained and tested on."""
        return self._task.graph

    def score_pairs(
        self,
        pairs: Any,
        *,
        graph: Graph | None = None,
        at: Any = None,
        database: Any = None,
        **settings: Any,
    ) -> "pd.DataFrame":
        """Score pairs from the links that are strictly earlier.

        Args:
            pairs: A table, its path, or pairs of ids. With a `time` column, each is scored as its
                source's link at that very time, and the scores order that source's options.
            graph: Later links. By default all that training was given.
            at: Without such a column, a score is the chance of a link in the period from this time,
                if the source links at all. By default it is just after the last row.
            database: In place of `graph`, a later database, in any form that `from_database` reads.
            **settings: `encoding`, `decimal_mark` or `date_order`, if not those of training.

        Returns:
            `source`, `target`, any `time`, and `score`, in the order given. An unknown id is scored
            as a new node.

        Raises:
            NcgtError: If a time is missing or cannot be read, or both `at` and a column give times.

        Example:
            >>> list(model.score_pairs([("u1", "u2")], at="2024-04-01").columns)
            ['source', 'target', 'score']
        """
        import pandas as pd

        log, config = self._log(graph, database, settings), later_settings(self.graph, **settings)
        roles = zip(log.ways, (SOURCE, DESTINATION), strict=True)
        stated = TableSchema({way[-1].column: Column(role) for way, role in roles})
        table, ends = open_pairs(pairs, joined(), stated, config)
        rows = [
            log.database.rows_of(side, ids) for side, ids in zip(log.sides, ends.ids, strict=True)
        ]
        found = {"source": ends.ids[0].to_pylist(), "target": ends.ids[1].to_pylist()}
        times = self._times_of(table, log, config, at)
        asked = Asked(rows[0], rows[1], np.array(self._time(log, at)), np.array(PERIOD))
        if times is not None:
            asked, found["time"] = (
                Asked(rows[0], rows[1], times, np.array(NEXT)),
                as_times(times, log.database),
            )
        if unknown := int(((rows[0] == NO_ROW) | (rows[1] == NO_ROW)).sum()):
            warn_of_new(unknown)
        anchors, predictor = asked.as_anchors(), self._run.predictor
        blocks = (
            anchors[first:][:_PAIRS_AT_ONCE] for first in range(0, len(anchors), _PAIRS_AT_ONCE)
        )
        scores = [
            self._scores(Outputs.joined(predictor.outputs(log, each)).logits[..., 0])
            for each in blocks
        ]
        return self._with_types(pd.DataFrame(found | {"score": np.concatenate([[], *scores])}))

    def suggest(
        self,
        ids: Iterable[Any] | None = None,
        *,
        top: int = 10,
        targets: Iterable[Any] | None = None,
        graph: Graph | None = None,
        at: Any = None,
        database: Any = None,
        repeats: bool | None = None,
        **settings: Any,
    ) -> "pd.DataFrame":
        """Suggest the likeliest links of the coming period.

        Args:
            ids: The sources. By default all that are known by then.
            top: How many to suggest for each, up to 1,000.
            targets: Suggest only among these.
            graph: As for `score_pairs`.
            at: When the period starts. By default just after the last row.
            database: As for `score_pairs`.
            repeats: Whether known partners may be suggested. By default as in training.
            **settings: As for `score_pairs`.

        Returns:
            `source`, `target`, `score`, `rank`, and the `origin` of each candidate.

        Raises:
            NcgtError: If an id is unknown. `suggest_for` serves a new source.

        Example:
            >>> model.suggest(["u1"], top=3, repeats=False)["rank"].tolist()
            [1, 2, 3]
        """
        log = self._log(graph, database, settings)
        time = self._time(log, at)
        sources = self._everyone(log, 0, time) if ids is None else self._rows(log, 0, ids)
        require_top(top, len(sources))
        wanted = None if targets is None else self._rows(log, 1, targets)
        table = self._suggestions(log, sources, time, top, wanted, repeats)
        return self._with_types(table.assign(source=log.names(0, table["source"].to_numpy())))

    def suggest_for(
        self, links: Iterable[Any], *, top: int = 10, repeats: bool | None = None
    ) -> "pd.DataFrame":
        """Suggest links for a new source, which has just made its first ones.

        Args:
            links: The ids of the targets that it has linked to.
            top: How many to suggest, up to 1,000.
            repeats: As for `suggest`.

        Returns:
            `target`, `score`, `rank`, and the `origin` of each candidate.

        Raises:
            NcgtError: If an id is unknown.

        Example:
            >>> model.suggest_for(["u1", "u2"], top=3)["rank"].tolist()
            [1, 2, 3]
        """
        log, last = self.graph, self.graph.database.last_time
        new, links = np.array([log.size(0) - 1], np.int32), id_texts(links)
        targets = self._rows(log, 1, links) if links else new[:0]
        require_top(top, 1)
        hashes = hashing.mixed(log.database.tables[log.sides[1]].hashes[targets])
        sources, times, rows = (
            np.repeat(each, len(targets)) for each in (new, last, np.int32(NO_ROW))
        )
        grown = dataclasses.replace(
            log, further=Links(sources, targets, times, rows, hashes), base=log
        )
        found = self._suggestions(grown, new, last + 1, top, None, repeats)
        return self._with_types(found.drop(columns="source"))

    def explain(
        self,
        id: Any = None,
        target: Any = None,
        *,
        graph: Graph | None = None,
        at: Any = None,
        database: Any = None,
    ) -> Any:
        """Say what a pair's score for the coming period rests on.

        Args:
            id: The source.
            target: The target.
            graph: As for `score_pairs`.
            at: As for `suggest`.
            database: As for `score_pairs`.

        Returns:
            A `TimedPairExplanation`, with the pair's latest links and their shared partners.

        Raises:
            NcgtError: If an id is missing or unknown.

        Example:
            >>> list(model.explain("u1", "u2", at="2024-04-01").past)
            ['source', 'target', 'time']
        """
        if target is None:
            raise NcgtError("A model of links explains a pair: explain(source, target).")
        log = self._log(graph, database, {})
        ends = self._rows(log, 0, [id]), self._rows(log, 1, [target])
        return explain_pair(self._run.predictor, log, ends, self._time(log, at), self._scores)

    def evaluate(
        self, graph: Graph | None = None, *, database: Any = None, **settings: Any
    ) -> dict[str, Any]:
        """Score the model afresh, on its own test or on later links.

        Args:
            graph: Later links. The test is then those after training's last.
            database: In place of `graph`, a later database.
            **settings: As for `score_pairs`.

        Returns:
            What results.json holds. `["score"]` is the deciding metric with its interval.

        Raises:
            NcgtError: If the later data has no link after training's last.

        Example:
            >>> model.evaluate()["score"]["split"]
            'test'
        """
        log = self._log(graph, database, settings)
        if graph is None and database is None:
            return super().evaluate()
        if log.links.times[-1] <= self.graph.links.times[-1]:
            raise NcgtError(
                "These tables have no link later than training's last, so none to score."
            )
        return self._task.evaluate(self._run.predictor, later=log)

    def embed(
        self, ids: Iterable[Any] | None = None, *, graph: Graph | None = None, side: str = "source"
    ) -> Float[np.ndarray, "ids hidden"]:
        """Compute embeddings, by a singular value decomposition of all the links.

        Args:
            ids: The nodes. By default all of that side, in the order of their ids.
            graph: As for `score_pairs`.
            side: Whether they are of the "source" or the "target" side.

        Returns:
            An array with a row for each distinct id. It does not depend on the trained weights.

        Raises:
            NcgtError: If an id is not on that side.

        Example:
            >>> len(model.embed(["u1", "u2"]))
            2
        """
        from sklearn.utils.extmath import randomized_svd

        if side not in ("source", "target"):
            raise NcgtError(f'side must be "source" or "target", not {side!r}.')
        log, end = self._log(graph, None, {}), int(side == "target")
        linked = sp.csr_array(
            (np.ones(len(log.links.times)), log.links[:2]), (log.size(0), log.size(1))
        ).log1p()
        linked = linked + linked.T if log.is_one_sided else linked
        scales = [sp.diags_array(linked.sum(axis=axis).clip(min=1) ** -0.5) for axis in (1, 0)]
        width = min(_EMBEDDING_WIDTH, *linked.shape)
        left, sizes, right = randomized_svd(scales[0] @ linked @ scales[1], width, random_state=0)
        rows = self._everyone(log, end, NEVER - 1) if ids is None else self._rows(log, end, ids)
        return ((right.T if end else left)[rows] * sizes).astype(np.float32)

    def similar(
        self,
        ids: Iterable[Any] | None = None,
        *,
        top: int = 10,
        graph: Graph | None = None,
        side: str = "",
    ) -> "pd.DataFrame":
        """Find each node's nearest nodes on its own side, by the cosine of their embeddings.

        Args:
            ids: The nodes. By default all of that side.
            top: How many to find for each, up to 1,000.
            graph: As for `score_pairs`.
            side: "source" or "target". By default the sources' side, if it has all these ids.

        Returns:
            A data frame of `source`, `target`, `score` and `rank`.

        Raises:
            NcgtError: If an id is not on that side, or the search is too large.

        Example:
            >>> model.similar(["u1"], top=3)["rank"].tolist()
            [1, 2, 3]
        """
        log = self._log(graph, None, {})
        is_source = (
            ids is None
            or (log.database.rows_of(log.sides[0], text_column(id_texts(ids))) >= 0).all()
        )
        end = int(side == "target" if side else not is_source)
        everyone = self._everyone(log, end, NEVER - 1)
        among = Graph.of_edges(np.zeros((2, 0), int), len(everyone)).changed(
            ids=tuple(log.names(end, everyone))
        )
        rows = (
            np.argsort(everyone)[self._rows(log, end, ids)]
            if ids is not None
            else np.arange(len(everyone))
        )
        require_searchable(among, rows, top)
        found = similar(
            among, self.embed(graph=graph, side=side or ("source", "target")[end]), rows, top
        )
        return typed(found, dict.fromkeys(("source", "target"), self._id_type(end)))

    def predict(
        self,
        ids: Iterable[Any] | None = None,
        *,
        graph: Graph | None = None,
        embeddings: bool = False,
        database: Any = None,
        **settings: Any,
    ) -> "pd.DataFrame":
        """Give the sources' embeddings as a table. To predict links, use `suggest`.

        Args:
            ids: The sources. By default all.
            graph: As for `score_pairs`.
            embeddings: It must be true.
            database: As for `score_pairs`.
            **settings: As for `score_pairs`.

        Returns:
            `id`, and the columns `embedding_0`, `embedding_1` and so on.

        Raises:
            NcgtError: If `embeddings` is false, or an id is unknown.

        Example:
            >>> list(model.predict(["u1"], embeddings=True).columns[:2])
            ['id', 'embedding_0']
        """
        import pandas as pd

        if not embeddings:
            raise NcgtError(
                "This model predicts links. Give --pairs or --top, or in Python call score_pairs "
                "or suggest."
            )
        log = self._log(graph, database, settings)
        names = log.names(
            0, self._everyone(log, 0, NEVER - 1) if ids is None else self._rows(log, 0, ids)
        )
        table = pd.DataFrame(self.embed(names, graph=log)).add_prefix("embedding_")
        return typed(
            pd.concat([pd.DataFrame({"id": names}), table], axis=1), {"id": self._id_type(0)}
        )

    def predict_new(self, *arguments: Any, **named: Any) -> NoReturn:
        """Raise `NcgtError`: `suggest_for` serves a new source."""
        raise NcgtError("For a model of links, suggest_for serves a new source.")

    @property
    def _task(self) -> NextLinks:
        assert isinstance(self._run.task, NextLinks)
        return self._run.task

    def _log(self, graph: Graph | None, database: Any, settings: dict[str, Any]) -> LinkLog:
        config = later_settings(self.graph, **settings)  # First, to refuse a mistyped name.
        if graph is not None and (not isinstance(graph, LinkLog) or graph.ways != self.graph.ways):
            raise NcgtError("Read later links with ncgt_jax.from_links(..., like=model.graph).")
        if database is None:
            return graph or self.graph
        if isinstance(database, Database) and self._last[0] is database:
            return self._last[1]
        read = later_database(self.database, database, config)
        self._last = read, on_database(self.graph, read)
        return self._last[1]

    _last: Any = None, None  # A later database and its links, which are slow to sort again.

    @property
    def database(self) -> Database:
        """The tables that it was trained on."""
        return self.graph.database

    def _time(self, log: LinkLog, at: Any) -> int:
        return log.database.last_time + 1 if at is None else time_asked(at, log.database)

    def _times_of(self, table: Any, log: LinkLog, config: DataConfig, at: Any) -> np.ndarray | None:
        spec = log.database.schema.tables[log.table]
        if not (
            name := (spec.time and table.find(spec.time))
            or table.find("time")
            or label_time_column(table, config)
        ):
            return None
        if at is not None:
            raise NcgtError(f"{table.name} has times in {name!r}, so give no other time.")
        order = spec.columns[spec.time].order if spec.time and not config.date_order else ""
        times, column = read_time_column(table, name, Column("time", order=order), config)
        if (times == NEVER).any():
            raise NcgtError(
                f"{table.name}: row {(times == NEVER).argmax() + 1} has no time in {name!r}."
            )
        if column.zone:
            require_same_clock(
                column.zone != "none", f"Column {name!r} of {table.name}", log.database
            )
        return times

    def _everyone(self, log: LinkLog, end: int, time: int) -> Rows:
        """In order of their ids."""
        rows = np.flatnonzero(
            log.database.tables[log.sides[end]].times < time + (time == NEVER - 1) * 2
        )
        names = np.array(log.names(end, rows), str)
        return rows[np.lexsort((names, np.char.str_len(names) * np.char.isdigit(names)))].astype(
            np.int32
        )

    def _rows(self, log: LinkLog, end: int, ids: Iterable[Any]) -> Rows:
        names = list(dict.fromkeys(id_texts(ids)))
        rows = log.database.rows_of(log.sides[end], text_column(names))
        if unknown := [name for name, row in zip(names, rows, strict=True) if row == NO_ROW]:
            raise NcgtError(
                f"Ids that are not among the {('sources', 'targets')[end]}: {len(unknown)}, such "
                f"as {examples(unknown, 5)}. A new one needs later links with it"
                + (", or suggest_for." if end == 0 else ".")
            )
        if not names:
            raise NcgtError("The list of ids is empty.")
        return rows

    def _suggestions(
        self,
        log: LinkLog,
        sources: Rows,
        time: int,
        top: int,
        wanted: Rows | None,
        repeats: bool | None,
    ) -> "pd.DataFrame":
        """With each source as its row."""
        import pandas as pd

        tables, repeats = [], self._task.repeats if repeats is None else repeats
        for block in np.array_split(sources, len(sources) // _SOURCES_AT_ONCE + 1):
            offered = self._offered(log, block, time, top, wanted, repeats)
            asked = Asked(block[offered.askers], offered.targets, np.array(time), np.array(PERIOD))
            logits = ranked(self._run.predictor, log, asked, offered.askers, top)[""]
            order = np.lexsort((-logits.mean(0), offered.askers))
            ranks = ranks_among(offered.askers[order])
            kept = order[ranks < top]
            columns = {"source": asked.sources[kept], "target": log.names(1, offered.targets[kept])}
            columns |= {"score": self._scores(logits[:, kept]), "rank": ranks[ranks < top] + 1}
            origins = np.array([*reach.ORIGINS, "given"], object)[offered.origins[kept]]
            tables.append(pd.DataFrame(columns | {"origin": origins}))
        return pd.concat(tables, ignore_index=True)

    def _offered(
        self, log: LinkLog, sources: Rows, time: int, top: int, wanted: Rows | None, repeats: bool
    ) -> Candidates:
        own = summariser_for(self._run.predictor, log)
        if wanted is None or len(wanted) > _MOST_GIVEN_TARGETS:
            found = candidates(own, sources, np.full(len(sources), time), repeats, top)
            return found if wanted is None else found.take(np.isin(found.targets, wanted))
        askers, targets = (
            np.repeat(np.arange(len(sources)), len(wanted)),
            np.tile(wanted, len(sources)),
        )
        is_open = repeats | (
            own.count(sources[askers], targets, np.full(len(askers), time - 1)) == 0
        )
        is_open &= ~(log.is_one_sided & (sources[askers] == targets))
        return Candidates(askers, targets, np.full(len(askers), -1)).take(is_open)

    def _scores(self, logits: Float[np.ndarray, "seeds pairs"]) -> Float[np.ndarray, " pairs"]:
        return self._task.columns(self._task.estimates(logits[..., None]), self._run.calibration)[
            "score"
        ]

    def _id_type(self, end: int) -> str:
        given, ids = (
            self.graph.of_task.get("types", ("", ""))[end],
            self.database.tables[self.graph.sides[end]].ids,
        )
        assert ids is not None
        return given or type_of_ids(ids[:1000].to_pylist())

    def _with_types(self, table: "pd.DataFrame") -> "pd.DataFrame":
        return typed(table, {"source": self._id_type(0), "target": self._id_type(1)})

    def _usual_answer(self) -> "pd.DataFrame":
        return self.suggest()

    def _changed_graph(self, **given: Any) -> Graph:
        edges, *nodes = (given.pop(name, None) for name in ("edges", "nodes", "target_nodes"))
        return with_later_edges(self.graph, edges, nodes, later_settings(self.graph, **given))

    def _listed_ids(self) -> tuple[list[str], list[str]]:
        log = self.graph
        ids = (name for end in range(2) for name in log.names(end, np.arange(log.size(end) - 1)))
        return list(dict.fromkeys(ids)), [way[-1].column for way in log.ways]

    def _embeddings_by_seed(self) -> Iterator[tuple[int, Float[np.ndarray, "nodes hidden"]]]:
        raise NcgtError("Clustering takes a graph without times.")

    def _findings(self) -> dict[str, Any]:
        """The likeliest link of each of a few sources that were active lately."""
        from ncgt_jax.analysis.report.schema_picture import schema_picture

        log = self.graph
        recent = np.random.default_rng(0).choice(log.links.sources[-1000:], _MOST_SHOWN)
        best = self.suggest(log.names(0, recent), top=1).sort_values("score", ascending=False)
        found = {"suggestions": list(map(self.explain, best["source"], best["target"]))}
        return found | {"schema_picture": schema_picture(log.database, log.table)}
