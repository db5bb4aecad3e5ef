"""Growing LightGBM's trees for a task's loss, in stages from which a stopped job goes on."""

import math
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import scipy.sparse as sp
from jaxtyping import Float

from ncgt_jax.config import TreesConfig
from ncgt_jax.forks import refuse_if_forked
from ncgt_jax.graph.record import Features
from ncgt_jax.machine import usable_cores
from ncgt_jax.tasks.interface import Task
from ncgt_jax.training.examples import Examples

# Two models that err differently, of which the mean is kept. The second draws its thresholds at
# random, which smooths it.
STYLES = (
    {"feature_fraction": 0.5, "bagging_fraction": 0.8, "bagging_freq": 1},
    {"feature_fraction": 0.5, "extra_trees": True},
)
_FIXED = {"verbosity": -1, "deterministic": True, "force_col_wise": True, "max_bin": 127}
_CELLS_A_STAGE = 2e10  # Examples x columns x trees: about half a minute of one core.
_LARGE = 2e7  # Cells of a round, from which the learning rate grows.


class Split(NamedTuple):
    rows: Features
    examples: Examples


class Grown(NamedTuple):
    """One booster's progress."""

    text: str = ""  # LightGBM's own.
    losses: tuple[float, ...] = ()  # On validation, after each round.
    is_done: bool = False
    is_cut: bool = False  # By the clock.

    @property
    def best_round(self) -> int:
        return int(np.argmin(self.losses)) + 1 if self.losses else 0


class Boosting:
    """A booster for each style and, where labels come in sets, for each label."""

    def __init__(self, task: Task, config: TreesConfig, train: Split, val: Split) -> None:
        self._task, self._config, self._splits = task, config, (train, val)
        self._targets = task.head.outputs if task.loss == "sigmoid" else 1
        self._classes = task.head.outputs if task.loss == "softmax" else 1
        filled = train.rows.nnz if isinstance(train.rows, sp.csr_array) else train.rows.size
        self._cells = filled * (self._classes if self._classes > 2 else 1)
        self.count = self._targets * len(STYLES)

    def grow(
        self,
        seed: int,
        begun: list[Grown],
        save: Callable[[int, Grown], None],
        is_late: Callable[[], bool],
    ) -> list[Grown]:
        """Boosters take a core each, as the threads of one wait for each other at every split."""
        refuse_if_forked("LightGBM")
        at_once, stop = min(usable_cores(), self.count), threading.Event()

        def finish(number: int) -> Grown:
            parameters = self._parameters(number) | {"num_threads": usable_cores() // at_once}
            grown, splits = begun[number], self._datasets(number // len(STYLES))
            while not (grown.is_done or stop.is_set()):
                own = parameters | {"seed": (seed * 1009 + len(grown.losses)) % 2**31}
                grown = self._stage(grown, own, splits, lambda: stop.is_set() or is_late())
                if not stop.is_set():
                    save(number, grown)
            return grown

        with ThreadPoolExecutor(at_once) as pool:
            try:
                return list(pool.map(finish, range(self.count)))
            finally:
                stop.set()

    def _stage(
        self,
        grown: Grown,
        parameters: dict[str, Any],
        splits: list[lightgbm.Dataset],
        must_stop: Callable[[], bool],
    ) -> Grown:
        losses, config, is_done, is_cut = list(grown.losses), self._config, False, False

        def watch(state: Any) -> None:
            nonlocal is_done, is_cut
            losses.append(float(state.evaluation_result_list[0][2]))
            since = len(losses) - 1 - int(np.argmin(losses))
            is_over = since >= self._patience or len(losses) >= config.rounds
            is_cut = not is_over and must_stop()
            if is_done := is_over or is_cut:
                raise lightgbm.EarlyStopException(state.iteration, state.evaluation_result_list)

        booster = lightgbm.train(
            parameters,
            splits[0],
            min(config.rounds, max(10, int(_CELLS_A_STAGE // max(self._cells, 1)))),
            splits[1:],
            init_model=lightgbm.Booster(model_str=grown.text) if grown.text else None,
            keep_training_booster=True,
            callbacks=[watch],
        )
        kept = int(np.argmin(losses)) + 1 if is_done else -1
        return Grown(booster.model_to_string(kept), tuple(losses), is_done, is_cut)

    @property
    def _rate(self) -> float:
        """Large problems take longer strides, so that their time grows slower than their size."""
        grown = 0.05 * max(1, self._cells * self._targets / _LARGE) ** 0.5
        return self._config.learning_rate or min(grown, 0.2)

    @property
    def _patience(self) -> int:
        """Longer strides overshoot sooner."""
        return math.ceil(self._config.patience * min(1, 0.05 / self._rate))

    def _parameters(self, number: int) -> dict[str, Any]:
        objective: dict[str, Any] = {"objective": "binary"}
        if self._classes > 2:
            objective = {"objective": "multiclass", "num_class": self._classes}
        elif self._task.loss in ("squared", "tweedie"):
            objective = {"objective": "tweedie" if self._task.loss == "tweedie" else "l2"}
        examples = self._splits[0].examples.size
        sizes = {
            "learning_rate": self._rate,
            "num_leaves": self._config.leaves,
            "min_data_in_leaf": int(np.clip(examples // 40, 2, 20)),
            "min_data_in_bin": 1,
            "lambda_l2": self._task.leaf_penalty,
        }
        return _FIXED | STYLES[number % len(STYLES)] | objective | sizes

    def _datasets(self, target: int) -> list[lightgbm.Dataset]:
        found: list[lightgbm.Dataset] = []
        for rows, (_, truth, weights, _) in self._splits:
            truth = truth[:, target] if truth.ndim == 2 else truth
            found.append(
                lightgbm.Dataset(
                    _for_lightgbm(rows),
                    np.nan_to_num(truth),
                    reference=found[0] if found else None,
                    # LightGBM refuses a set without weight, as that of a label unknown in it.
                    weight=np.maximum(weights * ~np.isnan(truth), 1e-9),
                    free_raw_data=False,
                )
            )
        return found


def logits_of(
    boosters: list[lightgbm.Booster], rows: Features, task: Task
) -> Float[np.ndarray, "examples outputs"]:
    refuse_if_forked("LightGBM")
    rows = _for_lightgbm(rows)
    threads = usable_cores() if rows.shape[0] > 1000 else 1
    raw = [each.predict(rows, raw_score=True, num_threads=threads) for each in boosters]
    by_style = np.reshape(raw, (-1, len(STYLES), *np.shape(raw[0]))).mean(1)
    logits = by_style[0] if by_style.ndim == 3 else by_style.T
    is_binary = task.loss == "softmax" and task.head.outputs == 2
    return (np.hstack([-logits, logits]) / 2 if is_binary else logits).astype(np.float32)


def _for_lightgbm(rows: Features) -> Any:
    return sp.csr_matrix(rows) if sp.issparse(rows) else rows
