"""The Python interface: `fit`, `pretrain` and `load`."""

from pathlib import Path

from ncgt_jax.config import Config
from ncgt_jax.config.files import GivenConfig, config_for
from ncgt_jax.config.registry import SUBJECTS, TASKS, resolve
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph
from ncgt_jax.graph.transforms import transform_features
from ncgt_jax.learners.choosing import learner_for
from ncgt_jax.learners.interface import Run
from ncgt_jax.learners.stored import open_run
from ncgt_jax.model import Model
from ncgt_jax.selector.interface import SelectorFunction, as_selector

# The graph is given in place of these, and a transform can still be applied.
_NOT_OF_READING = "source", "nodes", "edges", "features", "transform"


def fit(
    graph: Graph,
    config: GivenConfig,
    *,
    workdir: str | Path | None = None,
    selector: SelectorFunction | None = None,
    pretrained: Model | None = None,
) -> Model:
    """Trains a model to predict the graph's target.

    `config` is a Config, a config file, a shipped one's name, or a dict of changes to "auto".
    With a `workdir` the run is stored there and resumes; without, no run folder is written. It
    trains on the devices that JAX has.
    """
    encoder = pretrained._run if pretrained else None
    learner = learner_for(*_prepared("fit", graph, config), workdir, as_selector(selector), encoder)
    return _model_of(learner.run_in(workdir))


def pretrain(
    graph: Graph,
    config: GivenConfig,
    *,
    workdir: str | Path | None = None,
    selector: SelectorFunction | None = None,
) -> Model:
    """Trains an encoder without labels. It embeds, and `fit` takes it as `pretrained`."""
    from ncgt_jax.learners.pretrain import Pretrain

    learner = Pretrain(*_prepared("pretrain", graph, config), as_selector(selector))
    return Model(learner.run_in(workdir))


def load(workdir: str | Path, *, selector: SelectorFunction | None = None) -> Model:
    """Restores a run. One that used its own selector needs it again for other nodes."""
    return _model_of(open_run(workdir, as_selector(selector)))


def _model_of(run: Run) -> Model:
    return resolve(SUBJECTS[run.task.graph.task].model)(run)


def _prepared(caller: str, graph: Graph, given: GivenConfig) -> tuple[Graph, Config]:
    if not isinstance(graph, Graph):
        raise NcgtError(
            f"{caller} takes a Graph, not a {type(graph).__name__}. Build one with "
            "ncgt_jax.from_frames, from_links, from_arrays, from_networkx, from_pyg or from_jraph."
        )
    config = config_for(given, graph.task)
    if config.train.learner != "trees":
        from ncgt_jax.architectures.hardware import require_runtime

        require_runtime(config.runtime)
    free = _NOT_OF_READING + (TASKS[config.task.kind].reads if config.task.kind in TASKS else ())
    for name, value in config.data.changed().items():
        if name not in free and value != getattr(graph.encoding.config, name):
            raise NcgtError(
                f"data.{name} acts while a graph is read, and this one was read without it. Give "
                f"{name}= to from_frames, from_links or whichever function built the graph."
            )
    return transform_features(graph, config.data.transform), config
