"""The learner of blends: trees first, then each candidate network, and then their weights."""

import dataclasses
import logging
from typing import Any

from ncgt_jax.architectures.outputs import Outputs
from ncgt_jax.config import Config
from ncgt_jax.deadline import Deadline
from ncgt_jax.describe.columns import MOST_NARROW
from ncgt_jax.errors import NcgtError
from ncgt_jax.learners import trees
from ncgt_jax.learners.blend import (
    Blend,
    Member,
    first_seed,
    fit_scale,
    fit_weights,
    mixed,
    validation_for,
)
from ncgt_jax.learners.interface import Run
from ncgt_jax.learners.networks import Networks, Setup
from ncgt_jax.learners.train import Train
from ncgt_jax.learners.variants import SECONDS_TO_START, Trials
from ncgt_jax.processes import together
from ncgt_jax.runs.folder import RunFolder
from ncgt_jax.training.loop import Diverged

_log = logging.getLogger(__name__)
_FEW_LABELS, _FEW_A_CLASS = 500, 100


class Blending(Train):
    @property
    def reads_raw_columns(self) -> bool:
        return True

    def why_unsuited(self, variant: Config) -> str:
        """On a table's few columns with many labels, the trees and the transformer do it all."""
        graph, labels, model = self.graph, len(self.graph.train), variant.model
        is_graph_bert = model.architecture == "graph_bert"
        if not self.config.train.drop_losers or (model.layers and not is_graph_bert):
            return ""
        if graph.encoding.structural:  # As are examples about a database.
            return "there are no features" * is_graph_bert
        if graph.num_features <= MOST_NARROW and labels > _FEW_LABELS:
            return "it is for wide features, such as words"
        is_many = labels > max(_FEW_LABELS, _FEW_A_CLASS * self.task.head.outputs)
        return "there are labels enough" * bool(variant.consistency.weight and is_many)

    def fit(
        self,
        identity: dict[str, Any],
        folder: RunFolder | None,
        deadline: Deadline,
        setup: Setup | None = None,
    ) -> Run:
        self.begin(identity, folder)
        self._val, members, tried = validation_for(self.task), [], []
        if cause := trees.why_unsupported(self.task):
            _log.info("Trees are left out: %s.", cause)
        else:
            grown = trees.grow(self.task, self.config, folder, deadline)
            members.append(Member(trees.NAME, grown))
            score = self._announced(grown)
            tried.append({"changes": "train.learner=trees", "name": trees.NAME, "score": score})
        history: list[dict] = []
        if setup := setup or self._selected(folder, deadline if members else Deadline()):
            trials = Trials(self.task, self.config, folder, deadline)
            networks = self._tried(trials, setup, may_skip=bool(members))
            members = self._weighed(members + networks)
            members = [self._finished(each, trials) for each in members]
            lead = next((each.name for each in members if each.predictor.networks), None)
            history = trials.store(lead).history() if lead else []
            tried += trials.entries(with_folders=True)
        if not members:
            raise NcgtError("No candidate kept a finite loss. Lower train.learning_rate.")
        blend = Blend(self.config, tuple(members))
        results = self.task.evaluate(blend) | self._candidates(tried, blend) | deadline.facts()
        if folder:
            with together():
                folder.write_history(history)
                blend.save_weights(folder)
        return Run(identity, blend, history, results, folder.path if folder else None)

    def _announced(self, grown: trees.Trees) -> float:
        """A first answer, while the networks train. The test waits until all is chosen."""
        metric, score = self.task.choice, self.task.validation_score(grown.only(0))
        assert metric
        _log.info("Trees: validation %s %.3g.", metric.title, score)
        return score

    def _selected(self, folder: RunFolder | None, deadline: Deadline) -> Setup | None:
        if deadline.is_within(SECONDS_TO_START):
            return None
        setup = self.select(lambda: deadline.is_within(SECONDS_TO_START))
        if setup and folder and len(setup.contexts.nodes):
            with together():
                folder.write("data/contexts.npz", setup.contexts._asdict())
        return setup

    def _tried(self, trials: Trials, setup: Setup, may_skip: bool) -> list[Member]:
        """Those that stayed in the race, the best transformer first."""
        setups, found = self.setups(setup), dict[str, Member]()
        for text, each in setups.items():
            if (may_skip or found) and trials.deadline.is_within(SECONDS_TO_START):
                break
            name, loop = trials.name_of(text), self.loop(each, num_seeds=1)
            if trials.folder:
                Networks(each, {}).save_setup(trials.folder.part(name))
            if best := trials.run(text, loop, len(setups)):
                found[text] = Member(name, Networks(each, best))
        ranked = [found[text] for text in trials.ranked() if text in found]
        return sorted(ranked, key=lambda member: not member.predictor.config.model.has_encoder)

    def _weighed(self, members: list[Member]) -> list[Member]:
        """The trees and the best transformer stay without weight, to be scored and to embed."""
        if len(members) < 2:
            return members
        anchors = self._val.anchors
        chunks = (each.predictor.only(0).outputs(self.graph, anchors) for each in members)
        each = [first_seed(Outputs.joined(outputs)) for outputs in chunks]
        scales = [fit_scale(self.task, outputs, self._val) for outputs in each]
        scaled = [mixed([outputs], [scale]) for outputs, scale in zip(each, scales, strict=True)]
        fitted = zip(members, fit_weights(self.task, scaled, self._val), scales, strict=True)
        weighed = (one._replace(weight=weight, scale=scale) for one, weight, scale in fitted)
        staying = 1 + (members[0].name == trees.NAME)
        return [member for at, member in enumerate(weighed) if member.weight or at < staying]

    def _finished(self, member: Member, trials: Trials) -> Member:
        """With its further seeds."""
        if not member.predictor.networks or self.config.train.num_seeds == 1:
            return member
        loop = self.loop(member.predictor.setup)
        store = trials.store(member.name)
        try:
            best = loop.run(store, None, None, trials.deadline, self.task.scored)
        except Diverged:
            _log.warning(
                "Warning: a later seed's loss stopped being finite, so no more are trained."
            )
            with together():
                best = {seed: each for seed, each in store.restore().best.items() if each.epoch}
        return member._replace(predictor=dataclasses.replace(member.predictor, best=best))

    def _candidates(self, tried: list[dict[str, Any]], blend: Blend) -> dict[str, Any]:
        assert self.task.choice
        weights = {member.name: member.weight for member in blend.members}
        for entry in tried:
            weight = weights.get(entry.pop("folder", trees.NAME), 0.0)
            entry |= {"metric": self.task.choice.name, "kept": weight > 0, "weight": weight}
        return {"variants": tried}
