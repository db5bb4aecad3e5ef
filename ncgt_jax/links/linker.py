"""What a trained model of links says about pairs, of its own graph or a changed one."""

import dataclasses
import functools
import logging
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float

from ncgt_jax.analysis.predict import compatible
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph
from ncgt_jax.learners.run import Run
from ncgt_jax.links.held_out import plain_pairs
from ncgt_jax.links.network import PairFeed
from ncgt_jax.links.pairs import Ends, Universe, pairs_of, whole
from ncgt_jax.links.scoring import pair_logits
from ncgt_jax.links.task import Links
from ncgt_jax.wording import counted

if TYPE_CHECKING:
    import pandas as pd

_log = logging.getLogger(__name__)


class Linker:
    """It reads every link that the user gave, held out or not."""

    def __init__(self, run: Run, graph: Graph | None = None) -> None:
        if not isinstance(task := run.setup.task, Links):
            raise NcgtError("This model does not predict links. Train one with configs/links.py.")
        self.run, self.task = run, task
        self.graph = task.whole if graph is None else whole(_as_trained(run, graph))
        self.universe = Universe.of(self.graph)

    @functools.cached_property
    def feed(self) -> PairFeed:
        feed = self.run.setup.architecture.pair_feed(self.graph)
        assert isinstance(feed, PairFeed)
        return feed

    def logits(self, pairs: Ends) -> Float[np.ndarray, " pairs"]:
        """Means over the seeds. A pair that comes twice, either way round, is worked out once."""
        first, second = self.universe.oriented(pairs).astype(np.int64).T
        keys, back = np.unique(first * self.graph.num_nodes + second, return_inverse=True)
        distinct = np.column_stack(np.divmod(keys, self.graph.num_nodes))
        logits = pair_logits(self.run.setup, self.run.best, self.feed, distinct)
        return self.task.estimates(logits)[back, 0]

    def scores(self, logits: Float[np.ndarray, " pairs"]) -> Float[np.ndarray, " pairs"]:
        return self.task.columns(logits[:, None], self.run.calibration)["score"]

    def named(self, pairs: Ends) -> dict[str, list[str]]:
        from ncgt_jax.links.pair_tables import given_ids

        ends = enumerate(("source", "target"))
        return {name: given_ids(self.graph, pairs[:, end], end) for end, name in ends}

    def table(self, source: Any, encoding: str) -> "pd.DataFrame":
        import pandas as pd

        from ncgt_jax.links.pair_tables import read_pairs

        pairs = read_pairs(source, self.graph, encoding)
        is_pair, logits = pairs[:, 0] != pairs[:, 1], np.full(len(pairs), np.nan)
        logits[is_pair] = self.logits(pairs[is_pair])
        if loops := int((~is_pair).sum()):
            fault = counted(loops, "pair")
            _log.warning("Warning: no score for %s of a node with itself.", fault)
        return pd.DataFrame(self.named(pairs) | {"score": self.scores(logits)})


def _as_trained(run: Run, graph: Graph) -> Graph:
    trained, graph = pairs_of(run.setup.graph), compatible(run, graph)
    if not graph.pairs and not trained.prefixes[0]:
        return dataclasses.replace(graph, pairs=plain_pairs(graph.adjacency, trained.kind)[0])
    if not graph.pairs or graph.pairs[:2] != trained[:2]:
        raise NcgtError(
            "This graph's links were not read as the model's were. Build it with "
            "ncgt_jax.from_links(..., like=model.graph)."
        )
    return graph
