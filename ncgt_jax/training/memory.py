"""How much work a device takes on at once, and the refusal of jobs that cannot fit."""

import math

import jax

from ncgt_jax.config import RuntimeConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.training.devices import device_memory
from ncgt_jax.training.task import Task
from ncgt_jax.training.weights import WeightLayout

_CPU_WORKING_BYTES = 2**28  # More only misses the caches.
_COPIES_OF_WEIGHTS = 12  # The state's five, going in and coming out, and the backward pass's.


def working_nodes(floats_per_node: int) -> int:
    on_cpu = jax.default_backend() == "cpu"
    budget = _CPU_WORKING_BYTES if on_cpu else device_memory() // 4
    return max(1, budget // (4 * floats_per_node))


def nodes_at_once(task: Task, layout: WeightLayout, config: RuntimeConfig) -> int:
    """The most nodes in one device's piece of a batch."""
    floats_per_node = task.feed.floats_per_node + task.truth_floats
    nodes = config.micro_batch or working_nodes(floats_per_node)
    weights = sum(math.prod(shape) for _, shape in layout.shapes)
    for_weights, for_nodes = (
        4 * _COPIES_OF_WEIGHTS * weights,
        4 * min(nodes, len(task.train)) * floats_per_node,
    )
    if for_weights + for_nodes > device_memory():
        if for_weights > for_nodes:
            cure = "model.hidden_size, model.layers or the number of features"
        else:
            cure = "runtime.micro_batch" if nodes > 1 else "context.k or model.layers"
        raise NcgtError(
            f"Training needs about {(for_weights + for_nodes) / 1e9:.1f} GB a device, and a device "
            f"has {device_memory() / 1e9:.1f} GB. Lower {cure}."
        )
    return nodes


def seeds_at_once(seeds: int, room: int, config: RuntimeConfig) -> int:
    """Seeds to vmap on a device. It fills a GPU, and gains nothing on a CPU core."""
    most = config.seeds_per_device or (1 if jax.default_backend() == "cpu" else room)
    return math.ceil(seeds / math.ceil(seeds / most))
