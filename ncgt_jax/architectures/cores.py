"""JAX takes the CPU for one device, and then leaves most cores idle on small models."""

import contextlib
import os

import jax

from ncgt_jax.machine import usable_cores

_MOST_DEVICES = 16  # By default. Beyond it, shards of the papers' batches are a few nodes.


def use_cores(devices: int = 0) -> int:
    """Make a device of each core, unless JAX has started or was told otherwise. Gives how many."""
    told = jax.config.jax_num_cpu_devices  # type: ignore[attr-defined]
    if not devices and (told > 0 or "device_count" in os.environ.get("XLA_FLAGS", "")):
        return 0
    count = devices or min(usable_cores(), _MOST_DEVICES)
    with contextlib.suppress(RuntimeError):  # It has started.
        jax.config.update("jax_num_cpu_devices", count)
        return count
    return 0
