"""Reads graphs: named data sets, published files, users' tables and objects in memory."""

from ncgt_jax.data.load import load_graph
from ncgt_jax.data.summary import describe
from ncgt_jax.data.transforms import transform_features

__all__ = ["describe", "load_graph", "transform_features"]
