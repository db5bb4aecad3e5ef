"""How much work a device takes on at once, and the refusal of jobs that cannot fit."""

import math

import jax
import numpy as np

from ncgt_jax.architectures.hardware import device_memory, on_cpu
from ncgt_jax.config import RuntimeConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.processes import from_all
from ncgt_jax.training.problem import Problem
from ncgt_jax.training.weights import WeightLayout

_CPU_WORKING_BYTES = 2**28  # More only misses the caches.
_COPIES_OF_WEIGHTS = 12  # The state's five, going in and coming out, and the backward pass's.


def least_memory() -> int:
    """Processes must make the same calls, so all go by the smallest device of the job."""
    megabytes, devices = from_all(np.array([device_memory() >> 20, jax.local_device_count()])).T
    if len(set(devices)) > 1:
        raise NcgtError(
            f"Every process needs the same number of devices, and they have "
            f"{', '.join(map(str, devices))}. Give each as many GPUs, or set runtime.cpu_devices."
        )
    return int(megabytes.min()) << 20


def working_examples(floats_each: int, memory: int) -> int:
    return max(1, (_CPU_WORKING_BYTES if on_cpu() else memory // 4) // (4 * floats_each))


def seed_bytes(problem: Problem, layout: WeightLayout, examples: int) -> int:
    """About what one seed takes on a device that trains on so many examples at once."""
    floats = _COPIES_OF_WEIGHTS * layout.size + problem.floats_per_pass
    return 4 * (floats + examples * problem.floats_per_example)


def examples_at_once(
    problem: Problem, layout: WeightLayout, config: RuntimeConfig, shard: int, memory: int
) -> int:
    """The most in one device's piece of a batch, whose share of the whole is `shard`."""
    most = config.micro_batch or working_examples(problem.floats_per_example, memory)
    most = shard if problem.needs_whole_batch else most
    held = sum(
        math.prod(each.shape) * each.dtype.itemsize for each in jax.tree.leaves(problem.feed.shared)
    )
    needed = held + seed_bytes(problem, layout, min(most, shard))
    if needed > memory:
        if held + seed_bytes(problem, layout, 0) > needed / 2:
            cure = "model.hidden_size, model.layers, model.residual_size or the number of features"
        elif problem.needs_whole_batch:
            cure = "train.batch_size" if problem.consistency else "pretrain.batch_size"
        else:
            cure = "runtime.micro_batch" if most > 1 else "context.k or model.layers"
        raise NcgtError(
            f"Training needs about {needed / 1e9:.1f} GB a device, and a device has "
            f"{memory / 1e9:.1f} GB. Lower {cure}."
        )
    return most


def seeds_at_once(seeds: int, bytes_each: int, config: RuntimeConfig, memory: int) -> int:
    """Seeds to vmap on a device. It fills a GPU, and gains nothing on a CPU core."""
    room = 1 if on_cpu() else max(1, memory // 4 // bytes_each)
    return math.ceil(seeds / math.ceil(seeds / (config.seeds_per_device or room)))
