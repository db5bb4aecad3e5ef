"""Graph-Bert with node-context selection.

These names, the commands and the config fields are the public interface; the rest is internal.
They load on first use, so the selector can be used without importing JAX.
"""
# ruff: noqa: F401

import importlib
import sys
import types
from typing import TYPE_CHECKING, Any

from ncgt_jax import forks  # Now, so that it sees every fork.

if TYPE_CHECKING:
    from ncgt_jax.api import fit, forecast, load, pretrain
    from ncgt_jax.config import Config, load_config
    from ncgt_jax.database.example_files import from_examples
    from ncgt_jax.database.reading import from_database
    from ncgt_jax.database.record import Database
    from ncgt_jax.errors import NcgtError
    from ncgt_jax.estimators import NodeClassifier, NodeRegressor
    from ncgt_jax.graph.memory import from_arrays, from_jraph, from_networkx, from_pyg
    from ncgt_jax.graph.record import Graph
    from ncgt_jax.links.reading import from_links
    from ncgt_jax.model import Model
    from ncgt_jax.reading import from_frames, load_graph
    from ncgt_jax.selector import Selector, select_contexts

_HOMES = {
    "api": ("fit", "forecast", "load", "pretrain"),
    "model": ("Model",),
    "config": ("Config", "load_config"),
    "reading": ("from_frames", "load_graph"),
    "database.reading": ("from_database",),
    "database.record": ("Database",),
    "database.example_files": ("from_examples",),
    "graph.memory": ("from_arrays", "from_jraph", "from_networkx", "from_pyg"),
    "links.reading": ("from_links",),
    "errors": ("NcgtError",),
    "estimators": ("NodeClassifier", "NodeRegressor"),
    "graph.record": ("Graph",),
    "selector": ("Selector", "select_contexts"),
}
__all__ = sorted(name for names in _HOMES.values() for name in names)


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


class _Package(types.ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        # Importing the command `pretrain` would put its module in the place of the function.
        if not (name in __all__ and isinstance(value, types.ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
