"""From settings to a Graph. What needs Arrow is imported only on the way to using it."""

from ncgt_jax.config.data import DataConfig
from ncgt_jax.datasets.load import load_source
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph
from ncgt_jax.graph.splits import require_first_split


def load_graph(config: DataConfig) -> Graph:
    """Reads the graph that a config's `data` settings describe."""
    if not isinstance(config, DataConfig):
        raise NcgtError("load_graph takes a config's data section: load_graph(config.data).")
    if config.source:
        return load_source(config)
    if not config.edges:
        raise NcgtError("Set data.edges, with data.nodes if there is a node table, or data.source.")
    require_first_split(config.split_index, config.nodes or config.edges)
    if config.link_kind:
        from ncgt_jax.links.reading import Given, read_link_graph

        return read_link_graph(
            Given(*(getattr(config, name) or None for name in Given._fields)), config
        )
    for name in config.changed().keys() & {"target_nodes", "val_pairs", "test_pairs"}:
        raise NcgtError(f"data.{name} is for predicting links. Use configs/links.py.")
    from ncgt_jax.graph.build import build_graph

    return build_graph(config.nodes or None, config.edges, config.features or None, config)
