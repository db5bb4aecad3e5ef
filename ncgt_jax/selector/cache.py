"""Contexts kept on disk, under a hash of everything that they depend on.

Entries appear by an atomic rename and any two writers write the same, so runs need no lock.
"""

import logging
from collections.abc import Callable

from ncgt_jax.graph.record import Contexts
from ncgt_jax.storage import cache_dir, read_arrays, write_arrays

_log = logging.getLogger(__name__)


def cached(key: str, compute: Callable[[], Contexts]) -> Contexts:
    path = cache_dir() / "contexts" / f"{key}.npz"
    if path.exists():
        try:
            return Contexts(**read_arrays(path))
        except Exception:  # Damage surfaces as any of a dozen errors of zipfile and NumPy.
            _log.warning("Rebuilding the damaged cache entry %s.", path)
    contexts = compute()
    try:
        write_arrays(path, contexts._asdict())
    except OSError as error:
        _log.warning("Contexts were not cached (%s). NCGT_CACHE_DIR sets the folder.", error)
    return contexts
