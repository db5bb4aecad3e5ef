"""The one training loop: every seed, to its last epoch, resumably."""

import contextlib
import logging
import math
import time
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from ncgt_jax.architectures.hardware import jax_work
from ncgt_jax.architectures.interface import Blueprint, Weights
from ncgt_jax.config import Config
from ncgt_jax.deadline import Deadline
from ncgt_jax.errors import Interrupted, NcgtError
from ncgt_jax.processes import from_all, together
from ncgt_jax.progress import Progress, timed
from ncgt_jax.runs.checkpoints import Best, Snapshot
from ncgt_jax.training.epochs import Epochs
from ncgt_jax.training.problem import Problem
from ncgt_jax.training.programs import MOST_UNITS, unload_if_many
from ncgt_jax.training.schedules import schedule_for
from ncgt_jax.training.signals import deferred_signals
from ncgt_jax.training.step import State
from ncgt_jax.training.weights import WeightLayout

_log = logging.getLogger(__name__)
_SECONDS_A_CHUNK = 2.0  # How long the devices run before the host looks at signals and the clock.
_SECONDS_A_TIMED_CHUNK = 0.5
_SECONDS_TO_FINISH = 5.0  # To save, and to compile the program that scores.
_HURDLE_AT = 1 / 3  # Of the epochs.


class Diverged(NcgtError):
    """The loss stopped being finite."""


class Outpaced(Exception):
    """Training was given up, being too far behind another."""


class Store(Protocol):
    """Where progress is kept: a run folder, or nowhere."""

    def restore(self) -> Snapshot: ...

    def record(self, epochs: list[dict]) -> None: ...

    def history(self) -> list[dict]: ...

    def save(self, snapshot: Snapshot) -> None: ...


class InMemory:
    def __init__(self) -> None:
        self._history, self.last = list[dict](), Snapshot()

    def restore(self) -> Snapshot:
        return self.last

    def record(self, epochs: list[dict]) -> None:
        self._history += epochs

    def history(self) -> list[dict]:
        return self._history

    def save(self, snapshot: Snapshot) -> None:
        self.last = snapshot


class Loop:
    """Trains on each problem in turn, for `train.epochs` each and with a fresh optimiser."""

    @jax_work()
    def __init__(
        self,
        problems: Sequence[Problem],
        config: Config,
        initial_weights: Callable[[int, Blueprint], Weights],
    ) -> None:
        self._config, self._initial_weights = config, initial_weights
        plans = [Epochs(problem, config.train) for problem in problems]
        self._problem_epochs = plans[0].count
        self._epochs = self._problem_epochs * len(problems)
        # In forward passes, of which a training example takes about three.
        self._passes_an_epoch = 3 * int(plans[0].step_ends[-1]) + problems[0].val.size
        with timed("compile"):
            self._blueprint = problems[0].blueprint
            self._layout = WeightLayout(self._blueprint.shapes)
        self._schedules = [schedule_for(plan, self._layout, config) for plan in plans]
        self._step = self._schedules[0].step

    @jax_work()
    def run(
        self,
        store: Store,
        trial: Store | None = None,
        hurdle: float | None = None,
        deadline: Deadline | None = None,
        scored: int = 0,
    ) -> dict[int, Best]:
        """Each seed's best weights. An empty store can take over the seeds of a `trial`.

        Raises `Outpaced` if, a third of the way, a seed's best signed score is below `hurdle`.
        Once it has a model, it ends early enough to score `scored` examples by the `deadline`.
        """
        unload_if_many()
        with together():
            self._store, self._snapshot = store, store.restore()
        self._units, self._saved_at, self._hurdle = 1, time.monotonic(), hurdle
        # An earlier release kept only a trial's score.
        trial = trial if trial and not self._snapshot.best and trial.restore().best else None
        if trial:
            self._snapshot = trial.restore()
            store.record(trial.history())
            self._save()
        total, done = self._epochs * self._config.train.num_seeds, self._snapshot.epochs_done
        _refuse_diverged(self._latest())
        if self._snapshot.best and not trial:
            _log.info("Resuming with %s of %s epochs done.", f"{done:,}", f"{total:,}")
        self._loaded, self._held = -1, contextlib.ExitStack()  # The problem on the devices.
        bar = Progress("Training", total, "epochs", done)
        with self._held, deferred_signals() as signals, bar as progress:
            deadline, self._spent = deadline or Deadline(), (0.0, 0)  # Seconds and epochs.
            while not self._is_late(deadline, scored) and (wave := self._next_wave()):
                with timed("compile"):
                    self._advance(wave, 0)
                while not all(map(self._is_over, wave)) and not self._is_late(deadline, scored):
                    wave = self._train_a_while(wave, progress, signals, deadline)
            if self._snapshot.epochs_done > done:
                self._save()
        return {seed: best for seed, best in self._snapshot.best.items() if best.epoch}

    def _is_late(self, deadline: Deadline, scored: int) -> bool:
        begun, seeds = self._snapshot.best, self._config.train.seeds
        is_done = all(seed in begun for seed in seeds) and all(map(self._is_over, self._latest()))
        if is_done or not any(best.epoch for best in begun.values()):
            return False
        seconds, epochs = self._spent
        scoring = seconds / max(epochs, 1) * len(begun) * scored / self._passes_an_epoch
        return deadline.is_within(_SECONDS_TO_FINISH + 1.5 * scoring)

    def _latest(self) -> list[State]:
        # A checkpoint leaves out an empty tally.
        return [State(**{"tally": {}} | fields) for fields in self._snapshot.latest.values()]

    def _is_over(self, state: State) -> bool:
        return bool(state.epoch >= self._epochs or self._step.has_given_up(state))

    def _next_wave(self) -> list[State]:
        """As many unfinished seeds as train at once, all at the same place."""
        lanes = min(schedule.step.placement.lanes for schedule in self._schedules)
        if begun := [state for state in self._latest() if not self._is_over(state)]:
            place = begun[0].epoch, begun[0].cursor
            return [state for state in begun if (state.epoch, state.cursor) == place][:lanes]
        fresh = [seed for seed in self._config.train.seeds if seed not in self._snapshot.best]
        if fresh:
            self._snapshot.latest.clear()  # Finished seeds need their optimiser no more.
        with timed("compile"):
            return [
                self._step.start(seed, self._initial_weights(seed, self._blueprint))
                for seed in fresh[:lanes]
            ]

    def _advance(self, wave: list[State], units: int) -> list[tuple[State, list[dict]]]:
        problem, epoch = divmod(int(wave[0].epoch), self._problem_epochs)
        if epoch == 0 and wave[0].cursor == 0:
            start = self._step.optimiser.start
            wave = [each._replace(step=np.int32(0), optimiser=start(each.weights)) for each in wave]
        last_epoch = (problem + 1) * self._problem_epochs
        hurdle_at = math.ceil(_HURDLE_AT * self._epochs)
        if self._hurdle is not None:
            if wave[0].epoch < hurdle_at:
                last_epoch = hurdle_at
            elif wave[0].epoch == hurdle_at and wave[0].best_score < self._hurdle:
                raise Outpaced
        if problem != self._loaded:
            self._held.close()
            self._held.enter_context(self._schedules[problem].on_devices())
            self._loaded = problem
        return self._schedules[problem].advance(wave, units, last_epoch)

    def _train_a_while(
        self, wave: list[State], progress: Progress, signals: list[int], deadline: Deadline
    ) -> list[State]:
        started = time.monotonic()
        with timed("train"):
            advanced = self._advance(wave, self._units)
        wave = [state for state, _ in advanced]
        epochs = [epoch for state, history in advanced for epoch in self._note(state, history)]
        self._store.record(epochs)
        progress.advance(len(epochs), self._remark(epochs[-1]) if epochs else "")

        now, interval = time.monotonic(), self._config.runtime.checkpoint_seconds
        self._spent = self._spent[0] + now - started, self._spent[1] + len(epochs)
        # Processes must make the same calls, so they go by the slowest and the most worried.
        mine = np.array([now - started, now - self._saved_at >= interval, len(signals)], np.float32)
        seconds, is_due, must_stop = from_all(mine).max(axis=0)
        chunk = _SECONDS_A_CHUNK if deadline.left == math.inf else _SECONDS_A_TIMED_CHUNK
        fitting = self._units * min(chunk, interval) / seconds
        self._units = int(np.clip(fitting, 1, min(8 * self._units, MOST_UNITS)))
        if is_due or must_stop or any(state.diverged for state in wave):
            self._save()
        _refuse_diverged(wave)
        if must_stop:
            raise Interrupted
        return wave

    def _note(self, state: State, history: list[dict]) -> list[dict]:
        """Puts the state in the snapshot, and returns its epochs' records."""
        seed, first = int(state.seed), int(state.epoch) - len(history) + 1
        done, weights = int(state.epoch), self._layout.unpack(state.best_weights)
        if self._step.has_given_up(state):
            done = int(state.best_epoch) + self._step.patience
        self._snapshot.best[seed] = Best(int(state.best_epoch), done, weights)
        self._snapshot.latest[seed] = state._asdict()
        numbered = zip(range(first, done + 1), history, strict=False)
        return [{"seed": seed, "epoch": at} | metrics for at, metrics in numbered]

    def _remark(self, epoch: dict) -> str:
        shown = ["train_loss"]
        shown += [f"val_{self._step.validation.choice.name}"] if self._step.validation else []
        return "  ".join(f"{name} {epoch[name]:.4f}" for name in shown)

    def _save(self) -> None:
        with timed("save"):
            self._store.save(self._snapshot)
        self._saved_at = time.monotonic()


def _refuse_diverged(states: list[State]) -> None:
    for state in states:
        if state.diverged:
            kept = f"Its best weights, from epoch {state.best_epoch}, are kept. "
            raise Diverged(
                f"The loss of seed {state.seed} stopped being finite by epoch {state.epoch}. "
                f"{kept if state.best_epoch else ''}Lower the learning rate, or scale the features."
            )
