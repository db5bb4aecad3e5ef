"""Two ways to run the same epochs: from batches that stay on the devices, or fed in pieces."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeAlias

import jax
import numpy as np

from ncgt_jax.config import Config, TrainConfig
from ncgt_jax.training.devices import Placement
from ncgt_jax.training.epochs import Epochs
from ncgt_jax.training.examples import Examples
from ncgt_jax.training.memory import examples_at_once, least_memory, seed_bytes, seeds_at_once
from ncgt_jax.training.optimiser import Optimiser, Rates
from ncgt_jax.training.problem import Batch, stack
from ncgt_jax.training.programs import programs_for
from ncgt_jax.training.step import Shared, State, Step
from ncgt_jax.training.weights import WeightLayout

Metrics: TypeAlias = dict[str, np.ndarray]  # One epoch's, each (local devices, stack).


class Schedule:
    """Advances the seeds that train side by side. They are all at the same place in training."""

    def __init__(self, epochs: Epochs, step: Step, config: TrainConfig) -> None:
        self.step, self._epochs, self._problem = step, epochs, epochs.problem
        self._placement, self._programs = step.placement, programs_for(step)
        self._rates = Rates.of(config, epochs.count * len(epochs.step_ends))

    @contextlib.contextmanager
    def on_devices(self) -> Iterator[None]:
        """The devices hold this problem's arrays only while it trains."""
        self._shared = Shared(on_every_device(self._problem.feed.shared), self._rates)
        try:
            yield
        finally:
            del self._shared

    def advance(
        self, states: list[State], units: int, last_epoch: int
    ) -> list[tuple[State, list[dict[str, float]]]]:
        """Each state after up to `units` of work, with the metrics of the epochs that it closed."""
        placement = self._placement
        lanes = states + states[-1:] * (placement.lanes - len(states))
        by_device = [
            stack(lanes[group * placement.stack :][: placement.stack])
            for group, _ in placement.local_places()
        ]
        spread, history = jax.device_get(self._run(stack(by_device), units, last_epoch))

        def of_lane(lane: int) -> tuple[State, list[dict[str, float]]]:
            group, index = divmod(lane, placement.stack)
            place = group * placement.shards, index
            metrics = [{name: float(epoch[name][place]) for name in epoch} for epoch in history]
            return jax.tree.map(lambda leaf: np.array(leaf[place]), spread), metrics

        return [of_lane(lane) for lane in range(len(states))]

    def _run(self, states: State, units: int, last_epoch: int) -> tuple[State, list[Metrics]]:
        raise NotImplementedError

    def _sharded(self, by_group: list[Examples], count: int) -> Batch:
        """This process's shards of each group's examples, `count` to a device."""
        places = self._placement.local_places()
        shards = [by_group[group].part(shard * count, count) for group, shard in places]
        return stack([self._problem.batch(shard, count) for shard in shards])


class Resident(Schedule):
    """One batch of training examples and one of validation examples. A unit is an epoch."""

    @contextlib.contextmanager
    def on_devices(self) -> Iterator[None]:
        groups, shards = self._placement.groups, self._placement.shards
        self._batches = [
            self._sharded([each] * groups, math.ceil(each.size / shards)) if each.size else None
            for each in (self._problem.train, self._problem.val)
        ]
        if jax.process_count() == 1:
            self._batches = self._programs.place(self._batches)
        try:
            with super().on_devices():
                yield
        finally:
            del self._batches

    def _run(self, states: State, units: int, last_epoch: int) -> tuple[State, list[Metrics]]:
        cursor = states.cursor[0, 0]  # Not 0 only if other hardware saved this epoch in pieces.
        states = states.with_zero("cursor", "tally", "gradient", "step_weight")
        if cursor >= self._problem.train.size:
            states = self._programs.validate(states, self._shared, self._batches[1])
            states, metrics = self._programs.close_epoch(states)
            return states, [metrics]
        arguments = states.with_zero("epoch_loss"), self._shared, *self._batches
        count = min(units, last_epoch - int(states.epoch[0, 0]))
        states, history = jax.device_get(self._programs.epochs(*arguments, np.int32(count)))
        return states, [
            {name: history[name][..., epoch] for name in history} for epoch in range(count)
        ]


class _Piece(NamedTuple):
    batch: Batch
    is_training: bool
    ends_step: bool
    next_cursor: int  # 0 when the epoch ends.


class Streamed(Schedule):
    """Mini-batches, and batches too large for the devices. A unit is a piece of a batch."""

    def __init__(self, epochs: Epochs, step: Step, config: TrainConfig, most: int) -> None:
        super().__init__(epochs, step, config)
        self._train_count = self._even_count(epochs.examples_a_step, most)
        self._val_count = self._even_count(max(1, epochs.problem.val.size), most)

    def _even_count(self, rows: int, most: int) -> int:
        """Examples a device, so that the fewest pieces hold the rows with the least padding."""
        shards = self._placement.shards
        return math.ceil(rows / (shards * math.ceil(rows / (shards * most))))

    def _run(self, states: State, units: int, last_epoch: int) -> tuple[State, list[Metrics]]:
        programs, history = self._programs, []
        seeds = states.seed[:: self._placement.shards, 0].tolist()  # One a group.
        epoch, cursor = int(states.epoch[0, 0]), int(states.cursor[0, 0])
        pieces = itertools.islice(self._pieces(seeds, range(epoch, last_epoch), cursor), units)
        is_whole = self._train_count * self._placement.shards >= self._epochs.examples_a_step
        learn = programs.train if is_whole else programs.accumulate
        states = programs.place(states)
        for piece in prefetched(pieces):
            # Waiting here bounds how many pieces are queued, and so held in memory.
            jax.block_until_ready(states.step)
            work = learn if piece.is_training else programs.validate
            states, cursor = work(states, self._shared, piece.batch), piece.next_cursor
            if piece.ends_step and not is_whole:
                states = programs.update(states, self._shared)
            if cursor == 0:
                states, metrics = programs.close_epoch(states)
                history.append(metrics)
                if self.step.patience and self._have_given_up(states):
                    break
        states = jax.device_get(states)
        return states._replace(cursor=np.full_like(states.cursor, cursor)), history

    def _have_given_up(self, states: State) -> bool:
        epoch, best_epoch = jax.device_get((states.epoch, states.best_epoch))
        return self.step.has_given_up(states._replace(epoch=epoch, best_epoch=best_epoch)).all()

    def _pieces(self, seeds: list[int], epochs: range, cursor: int) -> Iterator[_Piece]:
        val, shards, ends = self._problem.val, self._placement.shards, self._epochs.step_ends
        trained, total = int(ends[-1]), int(ends[-1]) + val.size
        for epoch in epochs:
            orders = [self._epochs.order(seed, epoch) for seed in seeds]
            while cursor < trained:
                step_end = int(ends[np.searchsorted(ends, cursor, "right")])
                size = min(shards * self._train_count, step_end - cursor)
                parts = [order.part(cursor, size) for order in orders]
                cursor += size
                batch = self._sharded(parts, self._train_count)
                yield _Piece(batch, True, cursor == step_end, cursor % total)
            while cursor < total:
                part = val.part(cursor - trained, shards * self._val_count)
                cursor += part.size
                batch = self._sharded([part] * len(seeds), self._val_count)
                yield _Piece(batch, False, False, cursor % total)
            cursor = 0


def schedule_for(epochs: Epochs, layout: WeightLayout, config: Config) -> Schedule:
    problem, train, memory = epochs.problem, config.train, least_memory()
    placement = Placement.for_seeds(train.num_seeds)
    step = Step(
        problem.network,
        problem.objective,
        layout,
        placement,
        Optimiser.of(train),
        problem.validation,
        problem.consistency.agreement if problem.consistency else None,
        train.patience,
    )
    shard = math.ceil(epochs.examples_a_step / placement.shards)
    most = examples_at_once(problem, layout, config.runtime, shard, memory)
    # Validation keeps no activations for a backward pass, so more of its examples fit.
    needed = math.ceil(max(problem.train.size, problem.val.size / 4) / placement.shards)
    if needed > most or not epochs.are_alike:
        return Streamed(epochs, step, train, most)
    seeds = math.ceil(train.num_seeds / placement.groups)
    stacked = seeds_at_once(seeds, seed_bytes(problem, layout, needed), config.runtime, memory)
    placement = dataclasses.replace(placement, stack=stacked)
    return Resident(epochs, dataclasses.replace(step, placement=placement), train)


def on_every_device(arrays: Any) -> Any:
    """Copied once here, rather than by pmap at every call."""
    arrays = jax.tree.map(np.asarray, arrays)
    if jax.process_count() > 1:
        return arrays  # pmap takes only host arrays from each of several processes.
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("devices",))
    return jax.device_put(arrays, jax.NamedSharding(mesh, jax.P()))


def prefetched(items: Iterable[Any]) -> Iterator[Any]:
    """Prepares the next item on a thread while the devices work on this one."""
    iterator = iter(items)
    with ThreadPoolExecutor(1) as pool:
        upcoming = pool.submit(next, iterator, None)
        while (item := upcoming.result()) is not None:
            upcoming = pool.submit(next, iterator, None)
            yield item
