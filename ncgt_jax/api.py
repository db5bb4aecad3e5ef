"""The Python interface: `fit`, `forecast`, `pretrain` and `load`."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ncgt_jax.analysis.scores import headline
from ncgt_jax.config import Config
from ncgt_jax.config.files import GivenConfig, config_for
from ncgt_jax.config.registry import SUBJECTS, TASKS, resolve
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph
from ncgt_jax.graph.summary import describe
from ncgt_jax.graph.transforms import transform_features
from ncgt_jax.learners.choosing import learner_for
from ncgt_jax.learners.interface import Run
from ncgt_jax.learners.stored import open_run
from ncgt_jax.model import Model
from ncgt_jax.progress import reporting
from ncgt_jax.runs.folder import RunFolder
from ncgt_jax.selector.interface import Selector, SelectorFunction, as_selector

if TYPE_CHECKING:
    from ncgt_jax.database.record import Database
    from ncgt_jax.forecasts.model import DatabaseModel

_log = logging.getLogger(__name__)
# The graph is given in place of these, and a transform can still be applied.
_NOT_OF_READING = (
    "source",
    "nodes",
    "edges",
    "features",
    "transform",
    "database",
    "entity",
    "examples",
)


def fit(
    graph: Graph,
    config: GivenConfig | None = None,
    *,
    workdir: str | Path | None = None,
    selector: SelectorFunction | None = None,
    pretrained: Model | None = None,
    verbose: bool | None = None,
) -> Model:
    """Train a model to predict the graph's target, on the devices that JAX has.

    Args:
        graph: The data, from `from_frames`, `from_links`, `from_examples` or another reader.
        config: A `Config`, a config file, a shipped config's name such as "quick", or a dict of
            changes to the default. The default is "auto" or, for links, "links". docs/settings.md
            lists the settings.
        workdir: A folder to store the run in. The same call resumes it. By default none is written.
        selector: Your own function to choose each node's context. See `Selector`.
        pretrained: A model whose encoder is the starting point, usually from `pretrain`.
        verbose: Whether to show progress. By default it is shown in a terminal or a notebook.

    Returns:
        The trained model. Data from a database, or of links, gives a subclass with further calls.

    Raises:
        NcgtError: If a setting is wrong or does not suit the data, the graph was read with other
            `data.` settings, or `workdir` holds a different run.

    Example:
        >>> graph = ncgt_jax.from_frames("nodes.csv", "edges.csv", label_column="topic")
        >>> model = ncgt_jax.fit(graph, "quick")
        >>> accuracy = model.evaluate()["test_accuracy"]["mean"]
    """
    encoder, own = pretrained._run if pretrained else None, as_selector(selector)
    with reporting(verbose):
        learner = learner_for(*_prepared("fit", graph, config), workdir, own, encoder)
        model = model_of(learner.run_in(workdir), own)
        _log.info("%s", "\n".join(headline(model._run.results or {})))
    return model


def pretrain(
    graph: Graph,
    config: GivenConfig,
    *,
    workdir: str | Path | None = None,
    selector: SelectorFunction | None = None,
    verbose: bool | None = None,
) -> Model:
    """Train a Graph-Bert encoder without labels.

    Args:
        graph: The graph. Its labels are not read.
        config: As for `fit`. The `pretrain.` settings choose the tasks and the epochs.
        workdir: As for `fit`.
        selector: As for `fit`.
        verbose: As for `fit`.

    Returns:
        A model that gives embeddings, and that `fit` takes as `pretrained`.

    Raises:
        NcgtError: If a setting is wrong, or the architecture cannot be pre-trained.

    Example:
        >>> graph = ncgt_jax.from_frames("nodes.csv", "edges.csv", label_column="topic")
        >>> encoder = ncgt_jax.pretrain(graph, ncgt_jax.Config())
        >>> vectors = encoder.embed(["p1", "p2"])
    """
    from ncgt_jax.learners.pretrain import Pretrain

    with reporting(verbose):
        learner = Pretrain(*_prepared("pretrain", graph, config), as_selector(selector))
        return Model(learner.run_in(workdir), learner.selector)


def forecast(
    database: "Database",
    entity: str,
    *,
    events: str,
    horizon: Any,
    measure: str = "any",
    where: str = "",
    active: Any = "",
    active_where: str = "",
    by: str = "",
    times: Iterable[Any] = (),
    config: GivenConfig = "auto",
    workdir: str | Path | None = None,
    verbose: bool | None = None,
) -> "DatabaseModel":
    """Train a model of what each row of a table will do next. The examples are made for you.

    Args:
        database: From `from_database`.
        entity: The table whose rows are asked about, such as "customers".
        events: The dated table whose coming rows are the target, such as "invoices".
        horizon: The length of the coming window, such as "30d".
        measure: Of an entity's events in that window: "any", "none", "count", "sum:COLUMN" or
            "mean:COLUMN".
        where: A SQL condition that an event must meet, such as "rating < 0".
        active: Learn only from entities with an event in this past time, such as "180d".
        active_where: The condition on those past events, if it is not `where`.
        by: The events' column that refers to the entity, if several do.
        times: When examples are made. By default a horizon apart, as far back as the data goes.
        config: As for `fit`. "quick" gives a first answer in seconds.
        workdir: As for `fit`.
        verbose: As for `fit`.

    Returns:
        The model. Its `predict()` answers for every entity, just after the last row.

    Raises:
        NcgtError: If a table, column or condition is wrong, or the data covers too little time.

    Example:
        >>> shop = ncgt_jax.from_database("online_retail")
        >>> churn = ncgt_jax.forecast(
        ...     shop, "customers", events="invoices", horizon="30d", measure="none", active="180d"
        ... )
        >>> at_risk = churn.predict()
    """
    from ncgt_jax.database.example_files import horizon_of, require_database
    from ncgt_jax.database.forecast import forecast_examples
    from ncgt_jax.database.times import duration_text

    question = {"events": events, "measure": measure, "where": where, "by": by}
    question |= {"active": active and duration_text(active, "active"), "active_where": active_where}
    asked = {"forecast": question | {"times": [str(each) for each in times]}}
    whole = config_for(config).updated(asked | {"task.horizon": duration_text(horizon, "horizon")})
    require_database(database)
    span = horizon_of(whole.task.horizon)
    examples = forecast_examples(database, entity, whole.forecast, span, whole.data)
    return fit(examples, whole, workdir=workdir, verbose=verbose)  # type: ignore[return-value]


def load(workdir: str | Path, *, selector: SelectorFunction | None = None) -> Model:
    """Open a stored run.

    Args:
        workdir: A run folder, written by `fit`, `Model.save` or a command.
        selector: The run's own selector, if it had one. Selectors are not stored, and it is needed
            again for a changed graph and for nodes outside the three splits.

    Returns:
        The model. An unfinished run gives the best weights that it has saved so far.

    Raises:
        NcgtError: If the folder holds no run, or is damaged.

    Example:
        >>> graph = ncgt_jax.from_frames("nodes.csv", "edges.csv", label_column="topic")
        >>> _ = ncgt_jax.fit(graph, "quick", workdir="runs/topics")
        >>> ncgt_jax.load("runs/topics").predict(["p1"])["id"].tolist()
        ['p1']
    """
    if RunFolder(workdir).manifest()["config"]["train"].get("learner") != "trees":
        from ncgt_jax.architectures.cores import use_cores

        use_cores()
    return model_of(open_run(workdir, own := as_selector(selector)), own)


def model_of(run: Run, selector: Selector | None = None) -> Model:
    return resolve(SUBJECTS[run.task.graph.task].model)(run, selector)


def _prepared(caller: str, graph: Graph, given: GivenConfig | None) -> tuple[Graph, Config]:
    if not isinstance(graph, Graph):
        raise NcgtError(
            f"{caller} takes a Graph, not a {type(graph).__name__}. Build one with "
            "ncgt_jax.from_frames, from_links, from_examples, from_arrays, from_networkx, "
            "from_pyg or from_jraph. A database may also go to ncgt_jax.forecast."
        )
    config = config_for({} if given is None else given, SUBJECTS[graph.task].kind)
    if config.train.learner != "trees":
        from ncgt_jax.architectures.cores import use_cores
        from ncgt_jax.architectures.hardware import require_runtime

        use_cores(config.runtime.cpu_devices)
        require_runtime(config.runtime)
    free = _NOT_OF_READING + (TASKS[config.task.kind].reads if config.task.kind in TASKS else ())
    read_with = graph.encoding.config.changed()
    for name, value in config.data.changed().items():
        if name not in free and value != read_with.get(name):
            raise NcgtError(
                f"data.{name} acts while a graph is read, and this one was read without it. Give "
                f"{name}= to from_frames, from_links or whichever function built the graph."
            )
    _log.info("%s", "\n".join(describe(graph)))
    return transform_features(graph, config.data.transform), config
