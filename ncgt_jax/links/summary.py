"""Each pair as one row for trees: its measures, and its ends' columns."""

import numpy as np

from ncgt_jax.config import Config
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.describe.interface import Summariser, Summary
from ncgt_jax.describe.labels import Known
from ncgt_jax.graph.record import Anchors, Graph
from ncgt_jax.links.describer import PairDescriber

_PAIRS_AT_ONCE = 4096
_MOST_COLUMNS = 24  # Of each end. Wide features come as their main directions, the largest first.


class PairSummariser(Summariser):
    def __init__(self, graph: Graph, config: Config, fitted: Fitted, known: Known | None) -> None:
        self.describer = PairDescriber(graph, config.context.k, config.model.use_features, fitted)

    def summary(self, anchors: Anchors) -> Summary:
        rows, offsets = [], []
        for block in np.array_split(anchors, len(anchors) // _PAIRS_AT_ONCE + 1):
            measures, columns, excess = self.describer.describe(block).summary.values()
            first, second = columns[:, :, :_MOST_COLUMNS].swapaxes(0, 1)
            rows.append(np.hstack([measures, first, second, abs(first - second)], dtype=np.float32))
            offsets.append(excess)
        # A pair's own link is taken out of sums, and trees could read the rounding error.
        return Summary(np.vstack(rows).round(3), np.concatenate(offsets))
