"""Which learner a config asks for. Each is imported when it is needed, and JAX with it."""

from pathlib import Path

from ncgt_jax.config import Config
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph
from ncgt_jax.learners.interface import Learner, Run
from ncgt_jax.runs.folder import RunFolder
from ncgt_jax.selector.interface import Selector


def learner_for(
    graph: Graph,
    config: Config,
    workdir: str | Path | None = None,
    selector: Selector | None = None,
    pretrained: Run | None = None,
) -> Learner:
    """A run that an earlier release began in `workdir` goes on with the settings of then."""
    if workdir and config.train.learner == "blend":
        config = config.updated(RunFolder(workdir).retuned())
    if config.train.learner == "trees":
        from ncgt_jax.learners.trees import TreeLearner

        if selector or pretrained:
            raise NcgtError("Trees take no selector and no pre-trained encoder. Use 'auto'.")
        return TreeLearner(graph, config)
    from ncgt_jax.learners.train import Train

    if config.train.learner == "network":
        return Train(graph, config, selector, pretrained)
    from ncgt_jax.learners.blending import Blending

    return Blending(graph, config, selector, pretrained)
