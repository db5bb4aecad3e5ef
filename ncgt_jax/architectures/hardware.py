"""What kind of device the work is shaped for."""

import os

import jax

from ncgt_jax.config import RuntimeConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.machine import host_memory


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def require_runtime(runtime: RuntimeConfig) -> None:
    """The library cannot set JAX up as the commands do, so it refuses what it would ignore."""
    if runtime.platform not in ("auto", jax.default_backend()):
        raise NcgtError(
            f"runtime.platform is {runtime.platform}, and JAX runs on the {jax.default_backend()}. "
            "Set JAX_PLATFORMS before JAX starts, with its build for that hardware installed."
        )
    flag = "--xla_gpu_exclude_nondeterministic_ops=true"
    if runtime.repeatable and not on_cpu() and flag not in os.environ.get("XLA_FLAGS", ""):
        raise NcgtError(f"In Python, runtime.repeatable needs XLA_FLAGS={flag} before JAX starts.")


def device_memory() -> int:
    """Bytes that one of this process's devices can use."""
    statistics = jax.local_devices()[0].memory_stats()
    return statistics["bytes_limit"] if statistics else host_memory() // jax.local_device_count()
