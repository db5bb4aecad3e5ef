"""Pre-training an encoder without labels, and handing it to a task."""

import functools
import operator
from typing import Any

import numpy as np

from ncgt_jax.architectures.interface import Weights
from ncgt_jax.config import Config, ModelConfig, TrainConfig
from ncgt_jax.config.registry import ARCHITECTURES
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph, Rows
from ncgt_jax.learners.interface import Run
from ncgt_jax.learners.networks import Networks, Setup
from ncgt_jax.learners.neural import NeuralLearner
from ncgt_jax.learners.variants import fitting
from ncgt_jax.selector.interface import Selector
from ncgt_jax.storage import fingerprint
from ncgt_jax.tasks.pretraining import Pretraining
from ncgt_jax.training.loop import Loop
from ncgt_jax.wording import examples


class Pretrain(NeuralLearner):
    kind = "encoder"
    sections = "context.", "model.", "pretrain.", "train.seed", "train.num_seeds"

    def __init__(self, graph: Graph, config: Config, selector: Selector | None = None) -> None:
        if not ARCHITECTURES[config.model.architecture].load().needs_contexts:
            raise NcgtError("Only graph_bert and context_transformer can be pre-trained.")
        if graph.overview():
            raise NcgtError("Pre-training takes a graph without times, and no database.")
        if not config.pretrain.tasks:
            raise NcgtError("pretrain.tasks is empty: choose attributes, structure or both.")
        # A residual would hand the target's features straight to their reconstruction.
        alone = {"residual": "none", "encoder_weight": 1.0, "use_labels": False}
        alone |= {"residual_size": 0, "residual_steps": ModelConfig.residual_steps}
        config = config.updated({"model": alone, "train.learner": "network"})
        graph = graph.changed(task="auto", of_task={})
        super().__init__(Pretraining(graph, config), config, config, selector)

    def rows(self) -> Rows:
        return np.arange(self.graph.num_nodes, dtype=np.int32)

    def loop(self, setup: Setup) -> Loop:
        own, train = self.config.pretrain, self.config.train
        train = TrainConfig(
            epochs=own.epochs,
            batch_size=own.batch_size,
            learning_rate=own.learning_rate,
            weight_decay=own.weight_decay,
            seed=train.seed,
            num_seeds=train.num_seeds,
        )
        start = functools.partial(setup.architecture.initial_weights, head=setup.task.head)
        return Loop(setup.problems(), Config(train=train, runtime=self.config.runtime), start)

    def results(self, networks: Networks) -> dict[str, Any]:
        # No loss is measured after the last update.
        (outputs,) = networks.outputs(networks.task.graph, self.rows()[:1, None])
        if not np.isfinite(outputs.embedding).all():
            raise NcgtError("The embeddings are not finite. Lower pretrain.learning_rate.")
        return super().results(networks)


class Encoders:
    """The encoders of a finished run, one for each seed that fine-tunes."""

    def __init__(self, run: Run) -> None:
        if not run.predictor.networks:
            raise NcgtError(f"The run {run.path or 'given'} has only trees, and so no encoder.")
        networks = run.predictor.networks[0]
        self._source, self.name = networks.setup, f"The pre-trained run {run.path or ''}".rstrip()
        if run.results is None:
            raise NcgtError(f"{self.name} has not finished.")
        transferable = networks.setup.architecture.transferable
        self._by_seed = {seed: transferable(best.weights) for seed, best in networks.best.items()}
        if not all(self._by_seed.values()):
            raise NcgtError(f"{self.name} has no encoder.")

    def for_seed(self, seed: int) -> Weights:
        """The same seed's encoder if there is one; otherwise they are taken in rotation."""
        seeds = list(self._by_seed)
        return self._by_seed[seeds[(seed - seeds[0]) % len(seeds)]]

    def fingerprint(self) -> str:
        arrays = (weights[path] for weights in self._by_seed.values() for path in sorted(weights))
        return fingerprint(*arrays)

    def setups(self, like: Setup, variants: dict[str, Config]) -> dict[str, Setup]:
        """Of those that can start from these encoders, whose inputs they take over too."""
        fitted = dict(self._source.architecture.fitted)
        fitted.pop("loop_weight", None)  # It is the residual's, which belongs to the task.
        setups = {text: like.varied(config, fitted) for text, config in variants.items()}
        return fitting(setups, self.why_unsupported, self.name)

    def why_unsupported(self, setup: Setup) -> str:
        both = self._source, setup
        if not setup.architecture.needs_contexts:
            return "baselines have no encoder"
        if other := _differences(both, "config.model.architecture"):
            return other[0]
        mismatches = _differences(both, *(f"config.{name}" for name in setup.architecture.shaping))
        mismatches += _differences(both, "graph.num_features")
        if names := setup.graph.encoding.differences(self._source.graph.encoding):
            mismatches.append(
                f"the features {examples(names)} are not encoded alike in both (in Python, "
                "like=encoder.graph encodes a graph as the encoder's was)"
            )
        return "; ".join(mismatches + setup.architecture.mismatches(self._source.architecture))


def _differences(setups: tuple[Setup, Setup], *paths: str) -> list[str]:
    found = {path: [operator.attrgetter(path)(each) for each in setups] for path in paths}
    titles = {"graph.num_features": "the number of features"}
    return [
        f"{titles.get(path, path.removeprefix('config.'))} is {there} there and {here} here"
        for path, (there, here) in found.items()
        if there != here
    ]
