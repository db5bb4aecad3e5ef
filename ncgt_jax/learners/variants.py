"""Trying a config's variants in turn, each on the first seed."""

import logging
import math
from collections.abc import Callable
from typing import Any, TypeVar

from ncgt_jax.config import Config
from ncgt_jax.config.variants import Variant
from ncgt_jax.deadline import Deadline
from ncgt_jax.errors import NcgtError
from ncgt_jax.processes import together
from ncgt_jax.runs.checkpoints import Best
from ncgt_jax.runs.folder import RunFolder, Tried
from ncgt_jax.tasks.interface import Task
from ncgt_jax.training.loop import Diverged, InMemory, Loop, Outpaced, Store

_log = logging.getLogger(__name__)
SECONDS_TO_START = 12.0  # To compile a network, train an epoch and score it.
T = TypeVar("T")


def fitting(
    variants: dict[str, T], why_unsupported: Callable[[T], str], subject: str
) -> dict[str, T]:
    """Those that are supported. If none is, the first says why."""
    causes = {text: why_unsupported(variant) for text, variant in variants.items()}
    if all(causes.values()):
        raise NcgtError(f"{subject} does not fit: {next(iter(causes.values()))}.")
    for text, cause in causes.items():
        if cause:
            name = Variant.parse(text).name
            _log.info(
                "%s is left out: %s.", f"The variant {name!r}" if name else "A variant", cause
            )
    return {text: variant for text, variant in variants.items() if not causes[text]}


class Trials:
    """Each variant keeps its progress in a part of the folder, so a stopped job loses little."""

    def __init__(
        self, task: Task, config: Config, folder: RunFolder | None, deadline: Deadline
    ) -> None:
        assert task.choice
        self.folder, self.deadline, self._task, self._metric = folder, deadline, task, task.choice
        self._texts, self._stores = list(config.variants().values()), dict[str, Store]()
        self._number = 0
        with together():
            self.scores = folder.variant_scores() if folder else {}
        # About two standard errors of a score from 0 to 1.
        self._margin = len(task.rows["val"]) ** -0.5 if config.train.drop_losers else None

    def name_of(self, text: str) -> str:
        return f"network-{self._texts.index(text) + 1}"

    def store(self, name: str) -> Store:
        return self.folder.part(name) if self.folder else self._stores.setdefault(name, InMemory())

    def run(self, text: str, loop: Loop, among: int) -> dict[int, Best]:
        """Its best weights. There are none if it diverged, or fell far behind an earlier one."""
        self._number += 1
        _log.info("Variant %d of %d: %s", self._number, among, Variant.parse(text).shown)
        store, best = self.store(self.name_of(text)), dict[int, Best]()
        if text in self.scores:
            _log.info("An earlier start has scored it.")
            with together():
                is_kept = self.scores[text].score is not None and not self.scores[text].dropped
                best = store.restore().best if is_kept else {}
        else:
            self.scores[text], best = self._tried(loop, store)
            if self.folder:
                with together():
                    self.folder.write_variant_scores(self.scores)
        score, dropped, is_cut = self.scores[text]
        self.deadline.has_cut |= is_cut
        if score is None:
            _log.warning("Its loss stopped being finite, so it is left out.")
        else:
            ending = ", so it is dropped early" if dropped else ""
            _log.info("Its validation %s is %.3g%s.", self._metric.title, score, ending)
        return best

    def ranked(self) -> list[str]:
        """Those with a score, the best first, and of equals the earlier."""
        scores = {text: each.score for text, each in self.scores.items() if each.score is not None}
        return sorted(scores, key=lambda text: -self._metric.signed(scores[text]))

    def entries(self, with_folders: bool = False) -> list[dict[str, Any]]:
        """For the results."""
        found = []
        for text, (score, dropped, _) in self.scores.items():
            name, about, changes = Variant.parse(text)
            entry = {"changes": changes, "metric": self._metric.name, "score": score}
            entry |= {"folder": self.name_of(text)} if with_folders else {}
            entry |= {"kept": text == self.ranked()[0] if self.ranked() else False}
            entry |= {"name": name, "about": about} if name else {}
            found.append(entry | ({"dropped": True} if dropped else {}))
        return found

    def _hurdle(self) -> float | None:
        if self._margin is None or not self.ranked():
            return None
        best = self._metric.signed(self.scores[self.ranked()[0]].score)
        # An error has no fixed scale, so its margin is a share of it.
        return best - self._margin * (1 if self._metric.higher_is_better else 2 * abs(best))

    def _tried(self, loop: Loop, store: Store) -> tuple[Tried, dict[int, Best]]:
        name = f"val_{self._metric.name}"
        try:
            best = loop.run(store, None, self._hurdle(), self.deadline, self._task.scored)
        except Diverged:
            return Tried(None), {}
        except Outpaced:
            with together():
                pass  # The first process has then written the last epochs.
            scores = (epoch[name] for epoch in store.history())
            return Tried(max(scores, key=self._metric.signed, default=-math.inf), dropped=True), {}
        with together():
            (first,) = best.values()
        return Tried(store.history()[first.epoch - 1][name], is_cut=self.deadline.has_cut), best
