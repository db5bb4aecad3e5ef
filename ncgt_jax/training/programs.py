"""The step's pieces, compiled for every device and for the seeds stacked on each."""

import functools
import gc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from ncgt_jax.processes import from_all
from ncgt_jax.training.devices import AXIS
from ncgt_jax.training.problem import Batch
from ncgt_jax.training.step import Shared, State, Step

MOST_UNITS = 512  # Epochs, or pieces of a batch, that the devices run at one go.
_MAPS = Path("/proc/self/maps")
_MOST_MAPS = 20_000  # Linux allows 65,530.


class Programs:
    """Each takes states shaped (local devices, stack, ...) and batches (local devices, ...)."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self.accumulate = self._spread(step.accumulate, None, 0)
        self.update = self._spread(step.update, None)
        # A step that is one piece spares a call, and a copy of the state.
        self.train = self._spread(self._train, None, 0)
        self.validate = self._spread(step.validate, None, 0)
        self.close_epoch = self._spread(step.close_epoch)
        self.epochs = self._spread(self._epochs, None, 0, 0, None)
        # Under another axis name, each program would be compiled again for what this returns.
        self.place = jax.pmap(lambda arrays: arrays, AXIS)

    def _train(self, state: State, shared: Shared, batch: Batch) -> State:
        return self._step.update(self._step.accumulate(state, shared, batch), shared)

    def _epochs(
        self, state: State, shared: Shared, train: Batch, val: Batch | None, count: Array
    ) -> tuple[State, dict[str, Array]]:
        """Whole epochs, where one batch holds all the nodes. The count is data, not a shape."""
        step = self._step

        def epoch(index: Array, carried: tuple[State, Any]) -> tuple[State, Any]:
            state, history = carried
            state = self._train(state, shared, train)
            state = state if val is None else step.validate(state, shared, val)
            state, metrics = step.close_epoch(state)
            return state, {name: history[name].at[index].set(metrics[name]) for name in metrics}

        names = jax.eval_shape(step.close_epoch, state)[1]
        history = {name: jnp.zeros(MOST_UNITS) for name in names}
        return jax.lax.fori_loop(0, count, epoch, (state, history))

    def _spread(self, function: Callable[..., Any], *axes: int | None) -> Callable[..., Any]:
        def on_device(states: State, *rest: Any) -> Any:
            if self._step.placement.stack > 1:
                return jax.vmap(lambda state: function(state, *rest))(states)
            # A vmap over one seed would cost the CPU its sparse-product kernel.
            result = function(jax.tree.map(lambda leaf: leaf[0], states), *rest)
            return jax.tree.map(lambda leaf: leaf[None], result)

        return jax.pmap(on_device, AXIS, in_axes=(0, *axes))


@functools.lru_cache(maxsize=8)
def programs_for(step: Step) -> Programs:
    return Programs(step)


def unload_if_many() -> None:
    """JAX keeps every program loaded, in hundreds of memory maps. It can only unload them all."""
    maps = _MAPS.read_bytes().count(b"\n") if _MAPS.exists() else 0
    if from_all(np.int32(maps)).max() > _MOST_MAPS:  # Processes must compile at the same times.
        jax.clear_caches()
        gc.collect()
