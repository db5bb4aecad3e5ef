"""The one training loop: every seed, to its last epoch, resumably."""

import dataclasses
import logging
import time
from typing import Protocol

import numpy as np

from ncgt_jax.config import Config
from ncgt_jax.errors import Interrupted, NcgtError
from ncgt_jax.progress import Progress, timed
from ncgt_jax.runs.checkpoints import Best, Snapshot
from ncgt_jax.training.processes import from_all, together
from ncgt_jax.training.schedules import schedule_for
from ncgt_jax.training.signals import deferred_signals
from ncgt_jax.training.step import State
from ncgt_jax.training.task import Task
from ncgt_jax.training.weights import WeightLayout, Weights

_log = logging.getLogger(__name__)
_SECONDS_A_CHUNK = 2.0  # How long the devices run before the host looks at signals and the clock.


class Store(Protocol):
    """Where progress is kept: a run folder, or nowhere."""

    def restore(self) -> Snapshot: ...

    def record(self, epochs: list[dict]) -> None: ...

    def save(self, snapshot: Snapshot) -> None: ...


@dataclasses.dataclass
class InMemory:
    history: list[dict] = dataclasses.field(default_factory=list)

    def restore(self) -> Snapshot:
        return Snapshot()

    def record(self, epochs: list[dict]) -> None:
        self.history += epochs

    def save(self, snapshot: Snapshot) -> None:
        """The caller gets the outcome, and there is nothing to resume."""


def weight_layout(task: Task) -> WeightLayout:
    example = task.batch(task.train[:1], 1)
    return WeightLayout.of(task.network, task.feed.shared, example.inputs, example.nodes, None)


class Loop:
    def __init__(self, task: Task, config: Config, start_from: Weights | None = None) -> None:
        self._task, self._config = task, config
        self._start_from = start_from or {}
        with timed("compile"):
            self._layout = weight_layout(task)
        with timed("batches"):
            self._schedule = schedule_for(task, self._layout, config)

    def run(self, store: Store) -> dict[int, Best]:
        """Each seed's best weights."""
        with together():
            self._store, self._snapshot = store, store.restore()
        self._units, self._saved_at = 1, time.monotonic()
        train, snapshot = self._config.train, self._snapshot
        total, done = train.epochs * train.num_seeds, snapshot.epochs_done
        self._refuse_diverged([State(**fields) for fields in snapshot.latest.values()])
        if done:
            _log.info("Resuming with %s of %s epochs done.", f"{done:,}", f"{total:,}")
        with deferred_signals() as signals, Progress("Training", total, "epochs", done) as progress:
            while wave := self._next_wave():
                with timed("compile"):
                    self._schedule.advance(wave, 0)
                while wave[0].epoch < train.epochs:
                    wave = self._advance(wave, progress, signals)
            if done < total:
                self._save()
        return snapshot.best

    def _next_wave(self) -> list[State]:
        """As many unfinished seeds as train at once, all at the same place."""
        train, snapshot, lanes = (
            self._config.train,
            self._snapshot,
            self._schedule.step.placement.lanes,
        )
        begun = [State(**fields) for fields in snapshot.latest.values()]
        if begun := [state for state in begun if state.epoch < train.epochs]:
            place = begun[0].epoch, begun[0].cursor
            return [state for state in begun if (state.epoch, state.cursor) == place][:lanes]
        fresh = [seed for seed in train.seeds if seed not in snapshot.best][:lanes]
        if fresh:
            snapshot.latest.clear()  # Finished seeds need their optimiser no more.
        return [self._first_state(seed) for seed in fresh]

    def _first_state(self, seed: int) -> State:
        drawn = self._layout.draw(seed, self._task.network.initial_deviation)
        return self._schedule.step.start(seed, drawn | self._start_from)

    def _advance(self, wave: list[State], progress: Progress, signals: list[int]) -> list[State]:
        started = time.monotonic()
        with timed("train"):
            wave, histories = self._schedule.advance(wave, self._units)
        self._note(wave, histories, progress)

        now = time.monotonic()
        is_due = now - self._saved_at >= self._config.runtime.checkpoint_seconds
        # Processes must make the same calls, so they go by the slowest and the most worried.
        mine = np.array([now - started, is_due, bool(signals)], np.float32)
        seconds, is_due, must_stop = from_all(mine).max(axis=0)
        chunk = min(_SECONDS_A_CHUNK, self._config.runtime.checkpoint_seconds)
        self._units = int(np.clip(self._units * chunk / seconds, 1, min(8 * self._units, 2**20)))
        if is_due or must_stop or any(state.diverged for state in wave):
            self._save()
        self._refuse_diverged(wave)
        if must_stop:
            raise Interrupted("Stopped by a signal. Run the same command again to resume.")
        return wave

    def _note(self, wave: list[State], histories: list[list[dict]], progress: Progress) -> None:
        epochs = []
        for state, history in zip(wave, histories, strict=True):
            seed, first = int(state.seed), int(state.epoch) - len(history) + 1
            weights = self._layout.unpack(state.best_weights)
            self._snapshot.best[seed] = Best(int(state.best_epoch), int(state.epoch), weights)
            self._snapshot.latest[seed] = state._asdict()
            epochs += [
                {"seed": seed, "epoch": at} | metrics for at, metrics in enumerate(history, first)
            ]
        self._store.record(epochs)
        shown = (
            {
                name: value
                for name, value in epochs[-1].items()
                if name in ("train_loss", "val_accuracy")
            }
            if epochs
            else {}
        )
        progress.advance(
            len(epochs), "  ".join(f"{name} {value:.4f}" for name, value in shown.items())
        )

    def _save(self) -> None:
        with timed("save"):
            self._store.save(self._snapshot)
        self._saved_at = time.monotonic()

    def _refuse_diverged(self, states: list[State]) -> None:
        for state in states:
            if state.diverged:
                kept = f"Its best weights, from epoch {state.best_epoch}, are kept. "
                raise NcgtError(
                    f"The loss of seed {state.seed} stopped being finite by epoch {state.epoch}. "
                    f"{kept if state.best_epoch else ''}"
                    "Lower train.learning_rate, or scale the features."
                )
