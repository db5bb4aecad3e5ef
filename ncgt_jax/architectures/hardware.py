"""What kind of device the work is shaped for."""

import contextlib
import functools
import importlib.metadata
import logging
import os
from collections.abc import Iterator

import jax

from ncgt_jax.config import RuntimeConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.forks import refuse_if_forked
from ncgt_jax.machine import host_memory

_log = logging.getLogger(__name__)
REPEATABLE_FLAGS = (
    "--xla_gpu_exclude_nondeterministic_ops=true",  # Sums in a fixed order.
    "--xla_gpu_enable_scatter_determinism_expander=true",  # Or each scatter is then a serial loop.
    "--xla_gpu_autotune_level=0",  # Or kernels are chosen by timing them.
)


@contextlib.contextmanager
def jax_work() -> Iterator[None]:
    """Surrounds all tracing and running. The caller may have forked, or be in 64-bit mode."""
    refuse_if_forked("JAX")
    with jax.enable_x64(False):
        yield


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def require_runtime(runtime: RuntimeConfig) -> None:
    """The library cannot set JAX up as the commands do, so it refuses what it would ignore."""
    if runtime.platform not in ("auto", jax.default_backend()):
        raise NcgtError(
            f"runtime.platform is {runtime.platform}, and JAX runs on the {jax.default_backend()}. "
            "Set JAX_PLATFORMS before JAX starts, with its build for that hardware installed."
        )
    # As in the commands, a user's own value of a flag holds.
    is_set = all(flag.split("=")[0] in os.environ.get("XLA_FLAGS", "") for flag in REPEATABLE_FLAGS)
    if runtime.repeatable and not on_cpu() and not is_set:
        raise NcgtError(
            f'In Python, runtime.repeatable needs XLA_FLAGS="{" ".join(REPEATABLE_FLAGS)}" '
            "before JAX starts."
        )
    require_one_nccl()


def require_one_nccl() -> None:
    """GPUs talk through NCCL, whose packages for two versions of CUDA install the same file."""
    if on_cpu() or jax.device_count() == 1:
        return
    names = "nvidia-nccl-cu12", "nvidia-nccl-cu13"
    if all(any(importlib.metadata.distributions(name=name)) for name in names):
        raise NcgtError(
            f"{' and '.join(names)} are both installed, and one has overwritten the other. In a "
            "new environment, install PyTorch for JAX's version of CUDA, or for the CPU."
        )


def device_memory() -> int:
    """Bytes that one of this process's devices can use."""
    device = jax.local_devices()[0]
    if device.platform == "cpu":
        return host_memory() // jax.local_device_count()
    return (device.memory_stats() or {}).get("bytes_limit") or _assumed_memory()


@functools.cache
def _assumed_memory() -> int:
    _log.warning(
        "Warning: JAX does not say how much memory the device has, so 4 GB are assumed. "
        "To use all of it, unset XLA_PYTHON_CLIENT_ALLOCATOR."
    )
    return 4 * 10**9
