"""Boosted trees on each example's summary: the learner, and the predictor that it gives."""

import dataclasses
import functools
import logging
import math
import zlib
from collections.abc import Iterator
from typing import Any

import lightgbm
import numpy as np

from ncgt_jax.architectures.outputs import Outputs
from ncgt_jax.config import Config
from ncgt_jax.deadline import Deadline
from ncgt_jax.describe.excerpts import Excerpt
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.describe.interface import Summariser, Summary
from ncgt_jax.describe.labels import Known
from ncgt_jax.errors import NcgtError
from ncgt_jax.forks import refuse_if_forked
from ncgt_jax.graph.record import Anchors, Contexts, Graph, Rows
from ncgt_jax.learners.boosting import STYLES, Boosting, Grown, Split, logits_of
from ncgt_jax.learners.interface import Learner, Run
from ncgt_jax.processes import from_all, stop_if_asked, together
from ncgt_jax.progress import Progress, timed
from ncgt_jax.runs.folder import RunFolder
from ncgt_jax.runs.inputs import Inputs
from ncgt_jax.tasks.choosing import task_for
from ncgt_jax.tasks.interface import ExcerptOutputs, Predictor, Task

_log = logging.getLogger(__name__)
NAME = "trees"
MOST_OUTPUTS = 1000  # Each class or label takes a tree in every round.
_EXAMPLES_AT_ONCE = 2**15
_MOST_CELLS = 3e8  # Of the training examples' summaries: 1.2 GB.
_SECONDS_TO_FINISH = 1.5


class Trees(Predictor):
    def __init__(
        self, task: Task, config: Config, fitted: Fitted, grown: dict[int, list[Grown]]
    ) -> None:
        self._task, self._config, self._fitted, self.grown = task, config, fitted, grown
        self._summarisers: dict[Graph, Summariser] = {}

    @property
    def task(self) -> Task:
        return self._task

    @property
    def config(self) -> Config:
        return self._config

    @property
    def reads_labels(self) -> bool:
        return self._config.model.use_labels

    @property
    def fitted(self) -> Fitted:
        return self._fitted

    @property
    def trees(self) -> "Trees":
        return self

    def facts(self) -> dict[str, list[int]]:
        """A round of boosting counts as an epoch."""
        seeds = self.grown.values()
        return {
            "seeds": list(self.grown),
            "best_epochs": [max(each.best_round for each in seed) for seed in seeds],
            "epochs": [max(len(each.losses) for each in seed) for seed in seeds],
        }

    def only(self, place: int) -> "Trees":
        alone = Trees(self.task, self.config, self.fitted, dict([list(self.grown.items())[place]]))
        alone._summarisers = self._summarisers
        return alone

    def summariser(self, graph: Graph) -> Summariser:
        """Those of the last two graphs are kept."""
        if graph not in self._summarisers:
            if len(self._summarisers) > 1:
                del self._summarisers[next(iter(self._summarisers))]
            with timed("describe"):
                self._summarisers[graph] = self.task.summariser(graph, self.config, self.fitted)
        return self._summarisers[graph]

    def outputs(self, graph: Graph, anchors: Anchors, is_moved: bool = True) -> Iterator[Outputs]:
        for first in range(0, len(anchors), _EXAMPLES_AT_ONCE):
            some = anchors[first : first + _EXAMPLES_AT_ONCE]
            yield self.outputs_of(self.summariser(graph).summary(some))

    def outputs_of(self, summary: Summary) -> Outputs:
        logits = np.stack([logits_of(seed, summary.rows, self.task) for seed in self._boosters])
        if summary.offsets is None:
            return Outputs(logits, logits[..., :0])
        offsets = np.broadcast_to(summary.offsets[:, None], logits.shape)
        return Outputs(logits + offsets + math.log(self.task.negatives), logits[..., :0], offsets)

    def on_excerpts(self, whole: Graph) -> ExcerptOutputs:
        summary = self.summariser(whole).on_excerpts()  # type: ignore[attr-defined]

        def outputs(excerpt: Excerpt, _: Contexts, known: Known | None, rows: Rows) -> Outputs:
            return self.outputs_of(summary(excerpt, known if self.reads_labels else None, rows))

        return outputs

    def save(self, folder: RunFolder) -> None:
        folder.write_inputs(Inputs(self.task.graph, Contexts.none(), {}))
        self.save_part(folder.part(NAME))

    def save_part(self, folder: RunFolder) -> None:
        folder.write("fitted.npz", self.fitted)
        for seed, boosters in self.grown.items():
            for number, grown in enumerate(boosters):
                _write(folder, seed, number, grown)

    @classmethod
    def stored(cls, task: Task, config: Config, folder: RunFolder) -> "Trees":
        """With the seeds that have every booster, finished or not."""
        count = len(STYLES) * (task.head.outputs if task.loss == "sigmoid" else 1)
        grown = {seed: _read(folder, seed, count) for seed in config.train.seeds}
        whole = {seed: each for seed, each in grown.items() if all(one.text for one in each)}
        return cls(task, config, Fitted(folder.read("fitted.npz")), whole)

    @functools.cached_property
    def _boosters(self) -> list[list[lightgbm.Booster]]:
        refuse_if_forked("LightGBM")
        return [
            [lightgbm.Booster(model_str=each.text) for each in seed] for seed in self.grown.values()
        ]


def why_unsupported(task: Task) -> str:
    is_wide = task.head.outputs > MOST_OUTPUTS
    return f"they take up to {MOST_OUTPUTS:,} classes or labels" * is_wide


def grow(task: Task, config: Config, folder: RunFolder | None, deadline: Deadline) -> Trees:
    """Goes on from whatever the folder holds."""
    if not folder and config.train.seconds and len(from_all(np.int32(0))) > 1:
        raise NcgtError("With train.seconds, several processes need a --workdir to share trees in.")
    folder = folder and folder.part(NAME)
    fitted = Fitted(folder.read("fitted.npz") if folder else {})
    trees = Trees(task, config, fitted, {})
    boosting = _boosting(trees)
    if folder:
        folder.write("fitted.npz", fitted)
    reserve = _SECONDS_TO_FINISH + 0.1 * min(deadline.left, 600)
    with Progress("Growing trees", config.train.num_seeds * boosting.count, "models") as progress:

        def save(seed: int, number: int, grown: Grown) -> None:
            if folder:
                _write(folder, seed, number, grown)
            progress.advance(grown.is_done, f"{len(grown.losses):,} rounds")
            stop_if_asked()

        for seed in config.train.seeds:
            if trees.grown and deadline.is_within(2 * reserve):
                break
            with together():
                begun = (
                    _read(folder, seed, boosting.count) if folder else [Grown()] * boosting.count
                )
            with timed("trees"), together():
                saving = functools.partial(save, seed)
                grown = boosting.grow(seed, begun, saving, lambda: deadline.left < reserve)
            # Where the clock stopped several processes, the first one's trees count.
            trees.grown[seed] = _read(folder, seed, boosting.count) if folder else grown
            deadline.has_cut |= any(each.is_cut for each in trees.grown[seed])
    return trees


def _boosting(trees: Trees) -> Boosting:
    task = trees.task
    summariser, train, val = trees.summariser(task.graph), *map(task.examples, ("train", "val"))
    with timed("describe"):
        one = summariser.summary(train.anchors[:1]).rows
        train, val = (each.sample(int(_MOST_CELLS // max(one.size, 1))) for each in (train, val))
        rows = summariser.training_summary(train.anchors).rows, summariser.summary(val.anchors).rows
    return Boosting(task, trees.config.trees, Split(rows[0], train), Split(rows[1], val))


def _write(part: RunFolder, seed: int, number: int, grown: Grown) -> None:
    """The text of each stage has a name of its own, so the two files always agree."""
    stem = f"seed-{seed}/{number}"
    name = f"{stem}.txt" if grown.is_done else f"{stem}.round-{len(grown.losses)}.txt"
    older = part.read(f"{stem}.json").get("file")
    part.write(name, grown.text)
    facts = {"file": name, "crc32": zlib.crc32(grown.text.encode())}
    part.write(f"{stem}.json", facts | {name: getattr(grown, name) for name in Grown._fields[1:]})
    if older and older != name:
        part.remove(older)


def _read(part: RunFolder, seed: int, count: int) -> list[Grown]:
    found = []
    for number in range(count):
        if not (facts := part.read(f"seed-{seed}/{number}.json")):
            found.append(Grown())
            continue
        path = part.path / facts.get("file", "")
        text = path.read_text("utf-8", "replace") if path.is_file() else ""
        if zlib.crc32(text.encode()) != facts.get("crc32"):  # LightGBM can crash on damaged text.
            raise NcgtError(
                f"The trees in {path} are missing, cut short or changed. Restore them from a copy, "
                "or delete the run folder to train again."
            )
        found.append(Grown(text, tuple(facts["losses"]), facts["is_done"], facts["is_cut"]))
    return found


class TreeLearner(Learner):
    kind = "classifier"
    sections = "task.", "trees.", "forecast.", "context.k", "model.use_", "train."

    def __init__(self, graph: Graph, config: Config) -> None:
        task, resolved = task_for(graph, config)
        if cause := why_unsupported(task):
            raise NcgtError(f"Trees do not fit: {cause}. Use configs/auto.py.")
        if config.train.pretrained:
            raise NcgtError("Trees cannot start from train.pretrained. Use configs/auto.py.")
        alone = dataclasses.replace(resolved.train, alternatives=())
        super().__init__(task, config, dataclasses.replace(resolved, train=alone))

    @property
    def reads_raw_columns(self) -> bool:
        return True

    def fit(self, identity: dict[str, Any], folder: RunFolder | None, deadline: Deadline) -> Run:
        self.begin(identity, folder)
        trees = grow(self.task, self.config, folder, deadline)
        _log.info("Trees give no embeddings and no attention. configs/auto.py has both.")
        results = self.task.evaluate(trees) | deadline.facts()
        return Run(identity, trees, [], results, folder.path if folder else None)
