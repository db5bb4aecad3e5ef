"""The context transformer's inputs."""

import numpy as np

from ncgt_jax.architectures.context_transformer.memo import Memo
from ncgt_jax.architectures.context_transformer.network import ContextBatch, Labels
from ncgt_jax.architectures.packing import ContextIndex, NodeRows, pad_rows, usual_chunk
from ncgt_jax.config import ModelConfig
from ncgt_jax.describe.description import Described
from ncgt_jax.describe.edges import Beyond
from ncgt_jax.describe.labels import Known, NearbyLabels
from ncgt_jax.describe.neighbours import shares_of
from ncgt_jax.describe.scaling import Scaling
from ncgt_jax.graph.record import Anchors, Contexts

_FARTHEST_HOP = 3
_ROWS_A_VOTE = 8192


class ContextFeed:
    def __init__(
        self,
        graph: Described,
        contexts: Contexts,
        config: ModelConfig,
        known: Known | None,
        beyond: Beyond = 0.0,
    ) -> None:
        self._edges, self._config, self._labels = graph.edges, config, None
        self._rows = {name: NodeRows(table, Scaling()) for name, table in graph.tables.items()}
        if known:
            self._labels = labels = NearbyLabels(known, graph.edges, beyond)
            rows = len(contexts.nodes)
            blocks = np.array_split(np.arange(rows), rows // _ROWS_A_VOTE + 1)
            self._votes = np.concatenate([labels.votes(contexts.take(block)) for block in blocks])
            self._columns = labels.columns if known.form == "label_sets" else None
        if not config.layers:
            contexts = Contexts(*(field[:, :1] for field in contexts))
        self._index = ContextIndex(contexts, graph.edges.undirected.shape[0])
        self._memo = Memo(len(contexts.nodes))

        self.shared = {name: rows.table for name, rows in self._rows.items()}
        self.floats_per_pass, self.chunk, slots = 0, usual_chunk(), contexts.nodes.shape[1]
        per_layer = 14 * config.hidden_size + 3 * config.mlp_size + 3 * config.heads * slots
        per_slot = max(1, config.layers) * per_layer + 6 * slots
        per_slot += 24 * graph.tables["binned"].shape[1]
        per_slot += 3 * sum(rows.floats_per_row for rows in self._rows.values())
        per_slot += 2 * self._labels.token_width if self._labels else 0
        self.floats_per_example = slots * per_slot

    def inputs(self, anchors: Anchors, count: int) -> ContextBatch:
        contexts, distinct, capacity, places = self._index.slots(anchors, count)
        rows, labels = self._index.positions(anchors, count), None
        positions, edges, *of_tokens = self._memo.of(rows, lambda: self._within(contexts))
        if self._labels:
            labels = Labels(of_tokens[0], self._votes[rows], self._columns)
        return ContextBatch(
            pad_rows(distinct, capacity),
            {name: table.of(distinct, capacity) for name, table in self._rows.items()},
            places,
            contexts.mask,
            positions,
            edges,
            labels,
        )

    def _within(self, contexts: Contexts) -> list[np.ndarray]:
        """Each slot's position, its edges and, if they are used, its labels."""
        hops = contexts.hops.clip(max=_FARTHEST_HOP if self._config.use_hop else 1)
        positions = np.eye(_FARTHEST_HOP + 1, _FARTHEST_HOP + 2, dtype=np.float32)[hops]
        positions[:, 1:, -1] = np.sqrt(shares_of(contexts, 0)[:, 1:])
        edges = self._edges.among(contexts.nodes)
        found = [positions, edges if self._config.use_edges else np.zeros_like(edges)]
        if self._labels:
            found.append(self._labels.of_tokens(contexts, np.maximum(edges[:, 0], edges[:, :, 0])))
        return found
