"""Training: any task on any architecture."""

import dataclasses
import logging
from collections.abc import Callable
from typing import Any

import numpy as np

from ncgt_jax.architectures.interface import Blueprint, Weights
from ncgt_jax.config import Config
from ncgt_jax.config.schema import sections_except
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph, Rows
from ncgt_jax.learners.interface import Run
from ncgt_jax.learners.networks import Setup
from ncgt_jax.learners.neural import NeuralLearner, open_run
from ncgt_jax.learners.pretrain import Encoders
from ncgt_jax.learners.variants import compare, fitting
from ncgt_jax.runs.folder import VariantScores
from ncgt_jax.selector.interface import Selector
from ncgt_jax.tasks.choosing import task_for
from ncgt_jax.tasks.interface import NodeTask
from ncgt_jax.training.consistency import Consistency
from ncgt_jax.training.loop import InMemory, Loop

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
        if selector and not isinstance(task, NodeTask):
            raise NcgtError(
                f"A model of {task.noun} selects its contexts itself. Give no selector."
            )
        super().__init__(task, config, resolved, selector)
        variants = {text: variant for variant, text in resolved.variants().items()}
        self._variants = fitting(variants, task.misfit, "The task")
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

    def choose(
        self, setup: Setup, known: VariantScores, save: Callable[[VariantScores], None]
    ) -> tuple[Setup, InMemory | None]:
        if self._encoders:
            setups = self._encoders.setups(setup, self._variants)
        else:
            setups = {text: setup.varied(config) for text, config in self._variants.items()}
        if len(setups) == 1:
            return setups.popitem()[1], None
        # All are made first, so that one that cannot fit is refused before any training.
        loops = {text: self.loop(each, num_seeds=1) for text, each in setups.items()}
        # About two standard errors of a score from 0 to 1.
        margin = len(self.task.rows["val"]) ** -0.5 if self.config.train.drop_losers else None
        assert self.task.choice
        winner, trial = compare(loops, self.task.choice, margin, known, save)
        return setups[winner], trial

    def loop(self, setup: Setup, **train: Any) -> Loop:
        """A stored setup has the chosen variant's settings, and an earlier start's runtime."""
        config = dataclasses.replace(setup.config, runtime=self.config.runtime)
        if self._encoders and (cause := self._encoders.misfit(setup)):
            raise NcgtError(f"{self._encoders.name} does not fit: {cause}.")

        def initial_weights(seed: int, blueprint: Blueprint) -> Weights:
            drawn = setup.architecture.initial_weights(seed, blueprint, setup.task.head)
            return drawn | self._encoders.for_seed(seed) if self._encoders else drawn

        return Loop(setup.problems(), config.updated({"train": train}), initial_weights)
