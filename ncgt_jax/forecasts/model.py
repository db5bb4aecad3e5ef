"""A trained model of a database's rows, as Python sees it."""

import dataclasses
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float

from ncgt_jax.analysis import predict
from ncgt_jax.analysis.similar import require_searchable, similar
from ncgt_jax.database.example_files import horizon_of
from ncgt_jax.database.examples import ExampleTable, with_further
from ncgt_jax.database.forecast import forecast_examples
from ncgt_jax.database.later import later_settings
from ncgt_jax.database.nodes import read_nodes_and_edges
from ncgt_jax.database.record import Database
from ncgt_jax.database.times import as_times
from ncgt_jax.errors import NcgtError
from ncgt_jax.forecasts import asking
from ncgt_jax.graph.record import Graph, Rows
from ncgt_jax.model import Model
from ncgt_jax.tasks.interface import NodeTask
from ncgt_jax.tasks.scoring import evaluate_nodes

if TYPE_CHECKING:
    import pandas as pd


class DatabaseModel(Model):
    """A model of what a database's rows will do. Get one from `forecast`, `fit` or `load`.

    Its calls take a `database`: today's, in any form that `from_database` reads. By default it is
    the one of training, which the model holds.

    Example:
        >>> shop = ncgt_jax.from_database("online_retail")
        >>> model = ncgt_jax.forecast(shop, "customers", events="invoices", horizon="30d")
    """

    @property
    def graph(self) -> ExampleTable:
        """The examples that it was trained on."""
        assert isinstance(self._run.task.graph, ExampleTable)
        return self._run.task.graph

    @property
    def database(self) -> Database:
        """The database that it was trained on."""
        return self.graph.database

    def predict(
        self,
        ids: Iterable[Any] | None = None,
        *,
        at: Any = None,
        examples: Any = None,
        database: Any = None,
        graph: Graph | None = None,
        embeddings: bool = False,
        **settings: Any,
    ) -> "pd.DataFrame":
        """Predict for entities at a time, from the rows dated then or earlier.

        Args:
            ids: The entities. By default all that are known at that time.
            at: The time, such as "2011-12-01". By default that of the database's last row.
            examples: In place of both, a data frame or a path with an id and a `time` in each row.
            database: A later database.
            graph: In place of all these, later tables that were read with `like=model.graph`.
            embeddings: Whether to add each example's embedding.
            **settings: `encoding`, `decimal_mark` or `date_order`, if not those of training.

        Returns:
            `id`, `time` and the task's columns, in the order asked. `split` and `known` are filled
            for the examples of training.

        Raises:
            NcgtError: If the tables differ from training's, or a time cannot be read.

        Example:
            >>> model.predict([12347, 12348], at="2011-11-01")[["id", "time"]]
                  id       time
            0  12347 2011-11-01
            1  12348 2011-11-01
        """
        return self._table(*self._asked(ids, at, examples, database, graph, **settings), embeddings)

    def embed(
        self,
        ids: Iterable[Any] | None = None,
        *,
        at: Any = None,
        examples: Any = None,
        database: Any = None,
        graph: Graph | None = None,
        **settings: Any,
    ) -> Float[np.ndarray, "ids hidden"]:
        """Compute embeddings of entities at a time, with the seed that did best on validation.

        Args:
            ids: The entities. By default all that are known at that time.
            at: As for `predict`.
            examples: As for `predict`.
            database: As for `predict`.
            graph: As for `predict`.
            **settings: As for `predict`.

        Returns:
            An array with a row for each row that `predict` gives.

        Raises:
            NcgtError: If the model has only trees, or for the same causes as `predict`.

        Example:
            >>> len(model.embed([12347, 12348], at="2011-11-01"))
            2
        """
        predict.require_embeddings(self._run)
        asked = self._asked(ids, at, examples, database, graph, **settings)
        return predict.predict(self._run, *asked).embeddings

    def similar(
        self,
        ids: Iterable[Any] | None = None,
        *,
        top: int = 10,
        at: Any = None,
        database: Any = None,
        graph: Graph | None = None,
        **settings: Any,
    ) -> "pd.DataFrame":
        """Find each entity's nearest entities at a time, by the cosine of their embeddings.

        Args:
            ids: The entities. By default all that are known at that time.
            top: How many to find for each, up to 1,000.
            at: As for `predict`.
            database: As for `predict`.
            graph: In place of `database`, later tables that were read with `like=model.graph`.
            **settings: As for `predict`.

        Returns:
            A data frame of `source`, `target`, `score` and `rank`.

        Raises:
            NcgtError: If an id is unknown at that time, the search is too large, or the model has
                only trees.

        Example:
            >>> model.similar([12347], top=3)["rank"].tolist()
            [1, 2, 3]
        """
        database = graph.database if isinstance(graph, ExampleTable) else database
        database = asking.database_for(self.graph, database, later_settings(self.graph, **settings))
        among = asking.at_one_time(self.graph, database, None, at)
        require_searchable(among, rows := predict.rows_of(among, ids), top)
        return self._typed(similar(among, self.embed(graph=among), rows, top))

    def explain(
        self,
        id: Any = None,
        target: Any = None,
        *,
        at: Any = None,
        database: Any = None,
        graph: Graph | None = None,
        **settings: Any,
    ) -> Any:
        """Say what one entity's prediction rests on or, without an id, which inputs matter.

        Args:
            id: The entity. Without it, the validation examples of training are used.
            target: Only a model of links takes it.
            at: As for `predict`.
            database: As for `predict`.
            graph: As for `predict`.
            **settings: As for `predict`.

        Returns:
            With an id, a `RowExplanation`. Without, a data frame of `source`, `kind` and
            `importance`: how much worse the score gets when that table or column is shuffled.

        Raises:
            NcgtError: For the same causes as `predict`.

        Example:
            >>> reasons = model.explain(12347, at="2011-11-01")
            >>> list(reasons.columns)
            ['table', 'column', 'effect']
        """
        from ncgt_jax.forecasts import reasons

        later_settings(self.graph, **settings)  # Refuses a mistyped name, also without an id.
        if target is not None:
            return super().explain(id, target)
        if id is None:
            return reasons.importance(self._run)
        later, places = self._asked([id], at, None, database, graph, **settings)
        ((view, _),) = predict.views(self._run, later, predict.old_rows(later, places[:1]))
        return reasons.explain(self._run, view, int(places[0]))  # type: ignore[arg-type]

    def evaluate(
        self,
        graph: Graph | None = None,
        *,
        examples: Any = None,
        database: Any = None,
        **settings: Any,
    ) -> dict[str, Any]:
        """Score the model afresh, on its own test or on later data.

        Args:
            graph: Later tables that were read with `like=model.graph`.
            examples: Later examples with their targets. A forecast makes its own.
            database: A later database.
            **settings: As for `predict`.

        Returns:
            What results.json holds. With later data, the test is the labelled examples that
            training did not have.

        Raises:
            NcgtError: If the tables differ from training's, or every further example is dated
                before the training targets end.

        Example:
            >>> model.evaluate()["score"]["split"]
            'test'
        """
        trained, config = self.graph, later_settings(self.graph, **settings)
        if graph is None and examples is None and database is None:
            return super().evaluate()
        if graph is None and examples is None:
            database = asking.database_for(trained, database, config)
            question = dataclasses.replace(self.config.forecast, times=())
            graph = dataclasses.replace(trained, database=database)
            if question.events:
                span, last = horizon_of(self.config.task.horizon), int(trained.times.max())
                graph = forecast_examples(database, trained.entity, question, span, config, last)
            database = None
        later = asking.as_test(
            trained, *self._asked(None, None, examples, database, graph, **settings)
        )
        task = self._run.task
        assert isinstance(task, NodeTask)
        return evaluate_nodes(task, self._run.predictor, None, True, task.on(later))

    def predict_new(  # type: ignore[override]
        self,
        rows: Any,
        ids: Iterable[Any] | None = None,
        *,
        at: Any = None,
        database: Database | None = None,
        embeddings: bool = False,
        **settings: Any,
    ) -> "pd.DataFrame":
        """Predict for a few entities as if the database had these further rows.

        After the first call, its time does not depend on the size of the database. The model is
        left as it was, so each call needs all the rows that have come since that database.

        Args:
            rows: A dict from names of tables to their new rows, as data frames or paths.
            ids: The entities. By default the new ones, and those that a new row refers to.
            at: The time. By default that of the last row, old or new.
            database: What the rows are added to, from `from_database(..., like=model.database)`.
                By default the database of training.
            embeddings: Whether to add each example's embedding.
            **settings: As for `predict`.

        Returns:
            What `predict` gives on the database with those rows.

        Raises:
            NcgtError: If a table or column differs from training's, a key is there already, or
                nothing is dated.

        Example:
            >>> import pandas as pd
            >>> invoice = {"invoice_id": ["600001"], "customer_id": [12347], "time": ["2011-12-10"]}
            >>> invoice |= {"amount": [59.5], "lines": [3], "cancellation": [False]}
            >>> model.predict_new({"invoices": pd.DataFrame(invoice)})["id"].tolist()
            [12347]
        """
        from ncgt_jax.forecasts.serving import Server

        config = later_settings(self.graph, **settings)
        database = asking.database_for(self.graph, database, config)
        if self._server is None or self._server.database is not database:
            self._server = Server(self._run, self.graph, database)
        asked = self._server.asked(rows, ids, at, config)
        asking.warn_of_doubts(self.graph, asked)
        return self._table(asked, np.arange(asked.num_nodes, dtype=np.int32), embeddings)

    _server: Any = None

    def _table(self, later: ExampleTable, places: Rows, embeddings: bool) -> "pd.DataFrame":
        found = predict.old_rows(later, places), predict.predict(self._run, later, places)
        ids = [later.ids[each] for each in places]
        table = predict.as_table(self._run, ids, *found, embeddings)
        if later.is_timed:
            table.insert(1, "time", as_times(later.times[places], later.database))
        return self._typed(table)

    def _asked(
        self,
        ids: Iterable[Any] | None,
        at: Any = None,
        examples: Any = None,
        database: Any = None,
        graph: Graph | None = None,
        **settings: Any,
    ) -> tuple[ExampleTable, Rows]:
        """Training's examples with the asked ones, and the places of those."""
        trained, config = self.graph, later_settings(self.graph, **settings)
        if examples is not None and (ids is not None or at is not None):
            raise NcgtError(
                "The examples say who is asked about and when: give no ids and no time."
            )
        if graph is not None and not (isinstance(graph, ExampleTable) and database is None):
            raise NcgtError(
                "Give either a database, or a graph that was read with like=model.graph."
            )
        database = asking.database_for(trained, graph.database if graph else database, config)
        own = graph or (
            trained if trained.of_task.get("is_node_table") else None
        )  # With its times.
        if examples is not None:
            asked = asking.from_table(trained, database, examples, config)
        elif isinstance(own, ExampleTable) and at is None and ids is None:
            asked = own.changed(database=database)
        else:
            asked = asking.at_one_time(trained, database, ids, at)
        asking.warn_of_doubts(trained, asked)
        later, places = with_further(trained, asked)
        is_same = np.array_equal(later.is_labelled, trained.is_labelled)
        is_trained = is_same and database is trained.database
        return trained if is_trained else later, places

    def _changed_graph(self, **given: Any) -> Graph:
        nodes, edges = (given.pop(name, None) for name in ("nodes", "edges"))
        return read_nodes_and_edges(
            nodes, edges, None, later_settings(self.graph, **given), self.graph
        )

    def _listed_ids(self) -> tuple[list[str], list[str]]:
        return list(dict.fromkeys(self.graph.ids)), list(self.graph.of_task["columns"]["id"])

    def _findings(self) -> dict[str, Any]:
        from ncgt_jax.analysis.report.findings import findings
        from ncgt_jax.analysis.report.schema_picture import schema_picture
        from ncgt_jax.forecasts import reasons

        def explained(run: Any, rows: Rows) -> list[Any]:
            return [reasons.explain(run, self.graph, int(row)) for row in rows]

        found = findings(self._run, explained, reasons.importance)
        return found | {"schema_picture": schema_picture(self.database, self.graph.entity)}
