"""From settings to a Graph."""

from ncgt_jax.config.data import DataConfig
from ncgt_jax.data.named import NAMED
from ncgt_jax.data.transforms import transform_features
from ncgt_jax.errors import NcgtError, did_you_mean
from ncgt_jax.graph import Graph


def load_graph(config: DataConfig) -> Graph:
    """Reads the graph that the settings describe."""
    if config.source not in NAMED:
        raise NcgtError(
            f"data.source {config.source!r} is not one of {', '.join(NAMED)}."
            + did_you_mean(config.source, NAMED)
        )
    return transform_features(NAMED[config.source](), config.transform)
