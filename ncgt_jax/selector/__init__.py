"""Chooses each node's context, with NumPy, SciPy and numba and without JAX."""

from ncgt_jax.selector.interface import Selector
from ncgt_jax.selector.selection import select_contexts

__all__ = ["Selector", "select_contexts"]
