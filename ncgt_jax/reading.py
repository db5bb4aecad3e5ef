"""From settings to a Graph. What needs Arrow is imported only on the way to using it."""

from typing import Any

from ncgt_jax.config import Config, DataConfig
from ncgt_jax.datasets.load import load_source
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph
from ncgt_jax.graph.splits import require_first_split


def load_graph(config: DataConfig | Config) -> Graph:
    """Read the data that a config describes.

    Args:
        config: A config, or its `data` section. A forecast and a horizon need the whole config.

    Returns:
        A graph or, of a database or of labels with a time, a table of examples.

    Raises:
        NcgtError: If the config names no data, or the data is missing or faulty.

    Example:
        >>> ncgt_jax.load_graph(ncgt_jax.load_config("cora_hybrid")).num_nodes
        2708
    """
    if isinstance(config, DataConfig):
        return _read(Config(data=config))
    if not isinstance(config, Config):
        raise NcgtError("load_graph takes a config, or its data section: load_graph(config.data).")
    graph = _read(config)
    return graph.prepared(config) if config.task.horizon and graph.task == "rows" else graph


def from_frames(
    nodes: Any, edges: Any, *, features: Any = None, like: Graph | None = None, **settings: Any
) -> Graph:
    """Read a node table and an edge table.

    Args:
        nodes: A data frame, a dictionary of columns or a path. If it is None, the nodes are the ids
            in the edges. A column headed like `time`, `date` or `as_of` is the time of each label.
        edges: A table in the same forms, or pairs of ids.
        features: Further features: a table by id, or a matrix in the order of the nodes.
        like: A model's graph. These tables are then read as that one was.
        **settings: The `data.` settings of docs/settings.md, without that prefix. The usual ones
            are `label_column`, `id_column`, `split_column`, `text_columns`, `exclude_columns` and
            `edge_columns`.

    Returns:
        The graph, for `fit` or for a model's `graph` argument.

    Raises:
        NcgtError: If a setting is unknown, or a table is faulty or can be read in two ways.

    Example:
        >>> graph = ncgt_jax.from_frames("nodes.csv", "edges.csv", label_column="topic")
        >>> graph.class_names
        ('biology', 'physics')
    """
    from ncgt_jax.database.nodes import read_nodes_and_edges
    from ncgt_jax.graph.memory import config_for, with_warnings

    return with_warnings(
        read_nodes_and_edges(nodes, edges, features, config_for(settings, like), like)
    )


def _read(whole: Config) -> Graph:
    config = whole.data
    if config.database:
        return _read_database(whole)
    for name in sorted(
        whole.changed(
            "data.entity",
            "data.examples",
            "data.target_entity",
            "data.link_table",
            "data.link_where",
            "forecast.",
        )
    ):
        raise NcgtError(f"{name} is for a database. Set data.database.")
    if config.source:
        return load_source(config)
    if not config.edges:
        raise NcgtError(
            "Set data.edges, with data.nodes if there is a node table, or data.source, or "
            "data.database."
        )
    require_first_split(config.split_index, config.nodes or config.edges)
    if config.link_kind:
        from ncgt_jax.links.reading import Given, read_link_graph

        return read_link_graph(
            Given(*(getattr(config, name) or None for name in Given._fields)), config
        )
    for name in config.changed().keys() & {"target_nodes", "val_pairs", "test_pairs"}:
        raise NcgtError(f"data.{name} is for predicting links. Use configs/links.py.")
    from ncgt_jax.database.nodes import read_nodes_and_edges

    return read_nodes_and_edges(config.nodes or None, config.edges, config.features or None, config)


def load_database(config: DataConfig) -> Any:
    from ncgt_jax.database.reading import read_database

    for name in config.changed().keys() & {"source", "nodes", "edges", "features"}:
        raise NcgtError(f"Set data.database or data.{name}, not both.")
    return read_database(config.database, config)


def _read_database(whole: Config) -> Graph:
    from ncgt_jax.database.example_files import horizon_of, read_examples
    from ncgt_jax.database.forecast import forecast_examples

    config, horizon = whole.data, horizon_of(whole.task.horizon)
    database = load_database(config)
    if config.link_kind:
        from ncgt_jax.links.timed.joins import log_of_database

        return log_of_database(database, config)
    if not whole.forecast.events:
        found = read_examples(database, config.entity, config.examples or None, config, None)
        return found.with_horizon(horizon)
    if config.examples:
        raise NcgtError("Set data.examples or forecast.events, not both.")
    return forecast_examples(database, config.entity, whole.forecast, horizon, config)
