"""A forked process inherits the thread pools of JAX and LightGBM, but not their threads."""

import os
import sys

from ncgt_jax.errors import NcgtError

_inherited: set[str] = set()


def refuse_if_forked(library: str) -> None:
    """Comes before any work in `library`, which would otherwise hang or abort."""
    if library in _inherited:
        raise NcgtError(
            f"{library} cannot work in a process that was forked from one that uses it. Start "
            'workers with spawn: multiprocessing.get_context("spawn").'
        )


def _note_inherited() -> None:
    # Asking JAX would take a lock, which a thread that is now gone may hold.
    if getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", None):
        _inherited.add("JAX")
    if "lightgbm" in sys.modules:
        _inherited.add("LightGBM")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_inherited)
