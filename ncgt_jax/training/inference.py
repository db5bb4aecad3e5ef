"""A trained network's outputs, in chunks of one fixed size."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax

from ncgt_jax.architectures.hardware import device_memory, jax_work
from ncgt_jax.architectures.interface import Feed, Weights, as_variables
from ncgt_jax.architectures.outputs import Outputs
from ncgt_jax.architectures.packing import pad_rows
from ncgt_jax.graph.record import Anchors
from ncgt_jax.progress import Progress
from ncgt_jax.training.memory import working_examples
from ncgt_jax.training.problem import stack
from ncgt_jax.training.schedules import on_every_device, prefetched


@functools.lru_cache(maxsize=8)
def _forward(network: Any) -> Callable[..., Outputs]:
    # pmap mismatches its axes when there are as many leaves as arguments, as four could have.
    def apply(weights: Weights, shared: Any, batch: tuple[Any, Any]) -> Outputs:
        return network.apply(as_variables(weights), shared, *batch, None)

    return jax.pmap(apply, in_axes=(None, None, 0), devices=jax.local_devices())


def infer(network: Any, feed: Feed, models: Sequence[Weights], rows: Anchors) -> Iterator[Outputs]:
    """Outputs shaped (models, some rows, ...), for the rows in order.

    A device's chunk has the same shape however many devices there are.
    """
    devices = jax.local_device_count()
    count = min(working_examples(feed.floats_per_example, device_memory()), feed.chunk)
    with jax_work():
        shared, models = on_every_device(feed.shared), on_every_device(list(models))

    def batches() -> Iterator[tuple[int, Any]]:
        for first in range(0, len(rows), devices * count):
            part = rows[first : first + devices * count]
            shards = [part[device * count :][:count] for device in range(devices)]
            yield (
                len(part),
                stack([(feed.inputs(shard, count), pad_rows(shard, count)) for shard in shards]),
            )

    with Progress("Predicting", len(rows), "examples") as progress:
        for real, batch in prefetched(batches()):
            with jax_work():  # Not around the yield, where the caller's own code runs.
                by_model = [_forward(network)(weights, shared, batch) for weights in models]
                outputs = stack(jax.device_get(by_model))
            yield jax.tree.map(
                lambda leaf, real=real: leaf.reshape(len(models), devices * count, -1)[:, :real],
                outputs,
            )
            progress.advance(real)
