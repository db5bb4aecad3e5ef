"""Training: any task on any architecture."""

import dataclasses
import logging
from typing import Any

import numpy as np

from ncgt_jax.architectures.interface import Blueprint, Weights
from ncgt_jax.config import Config
from ncgt_jax.config.registry import SUBJECTS
from ncgt_jax.config.schema import sections_except
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph, Rows
from ncgt_jax.learners.interface import Run
from ncgt_jax.learners.networks import Setup
from ncgt_jax.learners.neural import NeuralLearner
from ncgt_jax.learners.pretrain import Encoders
from ncgt_jax.learners.stored import open_run
from ncgt_jax.learners.variants import SECONDS_TO_START, Trials, fitting
from ncgt_jax.selector.interface import Selector
from ncgt_jax.tasks.choosing import task_for
from ncgt_jax.training.consistency import Consistency
from ncgt_jax.training.loop import Loop, Store

_log = logging.getLogger(__name__)


class Train(NeuralLearner):
    kind = "classifier"  # Stored identities have this word, whatever the task.
    sections = sections_except("data", "pretrain", "runtime")

    def __init__(
        self,
        graph: Graph,
        config: Config,
        selector: Selector | None = None,
        pretrained: Run | None = None,
    ) -> None:
        config.variants()  # Refuses bad ones, before spelling settings out takes them away.
        task, resolved = task_for(graph, config)
        if selector and task.graph.task != "auto":
            raise NcgtError(
                f"A model of {SUBJECTS[task.graph.task].title} selects its own contexts. Give no "
                "selector."
            )
        super().__init__(task, config, resolved, selector)
        variants = {text: variant for variant, text in resolved.variants().items()}
        self._variants = fitting(variants, task.why_unsupported, "The task")
        if not all(map(self.why_unsuited, self._variants.values())):
            self._variants = fitting(self._variants, self.why_unsuited, "The data")
        self.configs = list(self._variants.values())
        for variant in self.configs:
            task.architecture(variant).refuse_too_large(graph, variant)
        changed = config.changed("context.", "model.")
        if idle := [name for name in changed if not any(v.model.reads(name) for v in self.configs)]:
            _log.warning("Warning: %s ignores %s.", config.model.architecture, ", ".join(idle))
        if pretrained is None and config.train.pretrained:
            pretrained = open_run(config.train.pretrained)
        self._encoders = pretrained and Encoders(pretrained)

    def identity(self) -> dict[str, Any]:
        identity = super().identity()
        if self._encoders:  # The weights count, not where they lie.
            identity.pop("train.pretrained", None)
            identity["pretrained_fingerprint"] = self._encoders.fingerprint()
        return identity

    def rows(self) -> Rows:
        parts = list(self.task.rows.values())
        for variant in self.configs:
            if consistency := Consistency.of(self.graph, variant.consistency):
                parts.append(consistency.pool)
        return np.unique(np.concatenate(parts))

    def why_unsuited(self, variant: Config) -> str:
        return ""

    def setups(self, like: Setup) -> dict[str, Setup]:
        """Of each variant, by its text."""
        if self._encoders:
            return self._encoders.setups(like, self._variants)
        return {text: like.varied(config) for text, config in self._variants.items()}

    def choose(self, setup: Setup, trials: Trials | None) -> tuple[Setup, Store | None]:
        if len(setups := self.setups(setup)) == 1:
            return setups.popitem()[1], None
        assert trials
        # All are made first, so that one that cannot fit is refused before any training.
        loops = {text: self.loop(each, num_seeds=1) for text, each in setups.items()}
        for text, loop in loops.items():
            if not (trials.ranked() and trials.deadline.is_within(SECONDS_TO_START)):
                trials.run(text, loop, len(loops))
        if not trials.ranked():
            raise NcgtError("No variant kept a finite loss. Lower train.learning_rate.")
        winner = trials.ranked()[0]
        _log.info("Keeping variant %d.", list(loops).index(winner) + 1)
        return setups[winner], trials.store(trials.name_of(winner))

    def loop(self, setup: Setup, **train: Any) -> Loop:
        """A stored setup has the chosen variant's settings, and an earlier start's runtime."""
        config = dataclasses.replace(setup.config, runtime=self.config.runtime)
        if self._encoders and (cause := self._encoders.why_unsupported(setup)):
            raise NcgtError(f"{self._encoders.name} does not fit: {cause}.")

        def initial_weights(seed: int, blueprint: Blueprint) -> Weights:
            drawn = setup.architecture.initial_weights(seed, blueprint, setup.task.head)
            return drawn | self._encoders.for_seed(seed) if self._encoders else drawn

        return Loop(setup.problems(), config.updated({"train": train}), initial_weights)
