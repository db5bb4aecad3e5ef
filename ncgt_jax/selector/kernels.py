"""What the compiled kernels share: how they are compiled, fed and spread over the cores.

Kernels release the GIL and run on a thread pool, which compiles much faster than numba's own
parallel loops. Their indices are unsigned, which spares numba a wrap-around check on each.
"""

import contextlib
import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numba
import numpy as np
import scipy.sparse as sp
from jaxtyping import Float32, UInt32

from ncgt_jax.machine import usable_cores
from ncgt_jax.storage import cache_dir

NO_NODE = 2**31 - 1  # Sorts after every node.


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Cached where numba chooses; if that is read-only, in our cache folder; else not at all."""
    jit = functools.partial(numba.njit, nogil=True, **options)
    settings: Any = numba.config
    chosen = settings.CACHE_DIR
    try:
        for folder in chosen, str(cache_dir() / "numba"):
            settings.CACHE_DIR = folder  # numba reads it only while decorating.
            with contextlib.suppress(RuntimeError):  # It found no folder to write to.
                return jit(cache=True)(function)
    finally:
        settings.CACHE_DIR = chosen
    return jit()(function)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    return compiled(function, error_model="numpy")


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a kernel's innermost loop, where a call would count references to its arrays."""
    return compiled(function, error_model="numpy", inline="always")


class Csr(NamedTuple):
    indptr: UInt32[np.ndarray, " rows_and_one"]
    indices: UInt32[np.ndarray, " entries"]
    data: Float32[np.ndarray, " entries"]


def as_csr(matrix: sp.csr_array) -> Csr:
    return Csr(
        matrix.indptr.astype(np.uint32),
        matrix.indices.astype(np.int32, copy=False).view(np.uint32),
        matrix.data.astype(np.float32, copy=False),
    )


def on_all_cores(work: Callable[[slice], None], rows: int, most_at_once: int = 512) -> None:
    """Calls `work` on slices that together cover `range(rows)`."""
    cores = usable_cores()
    size = max(1, min(most_at_once, -(-rows // (4 * cores))))
    with ThreadPoolExecutor(cores) as pool:
        list(pool.map(work, [slice(start, start + size) for start in range(0, rows, size)]))
