"""Graph-Bert with node-context selection.

These names, the commands and the config fields are the public interface; the rest is internal.
They load on first use, so the selector can be used without importing JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ncgt_jax.api import Model, fit, load
    from ncgt_jax.config import Config, load_config
    from ncgt_jax.data import from_arrays, from_frames, from_jraph, from_networkx, load_graph
    from ncgt_jax.errors import NcgtError
    from ncgt_jax.graph import Graph
    from ncgt_jax.selector import Selector, select_contexts

_HOMES = {
    "api": ("Model", "fit", "load"),
    "config": ("Config", "load_config"),
    "data": ("from_arrays", "from_frames", "from_jraph", "from_networkx", "load_graph"),
    "errors": ("NcgtError",),
    "graph": ("Graph",),
    "selector": ("Selector", "select_contexts"),
}
__all__ = [
    "Config",
    "Graph",
    "Model",
    "NcgtError",
    "Selector",
    "fit",
    "from_arrays",
    "from_frames",
    "from_jraph",
    "from_networkx",
    "load",
    "load_config",
    "load_graph",
    "select_contexts",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
