"""Graph-Bert's inputs."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from jaxtyping import Float, Int

from ncgt_jax.architectures.graph_bert.network import ContextBatch
from ncgt_jax.architectures.graph_bert.propagation import Propagation
from ncgt_jax.architectures.hardware import on_cpu
from ncgt_jax.architectures.layers.features import FeatureRows
from ncgt_jax.architectures.packing import (
    LARGE_CHUNK,
    NodeRows,
    RowPacker,
    compress,
    distinct_nodes,
    entries_by_row,
    pad_rows,
    usual_chunk,
)
from ncgt_jax.config import ModelConfig
from ncgt_jax.describe.labels import Known
from ncgt_jax.describe.neighbours import shares_of, smoothing_matrix
from ncgt_jax.describe.scaling import Scaling
from ncgt_jax.graph.record import Anchors, Contexts, Graph, Rows

_ROWS_A_PRODUCT = 8192
_USUAL_OUTPUTS = 16


class ResidualRows:
    """Rows of X or ÂX, computed for the nodes asked about."""

    def __init__(
        self, graph: Graph, residual: str, targets: Rows, scaling: Scaling, loop_weight: float
    ) -> None:
        self._features = graph.features
        if residual == "graph_raw":
            self._mixing = smoothing_matrix(graph, loop_weight)
        else:
            self._mixing = sp.eye_array(graph.num_nodes, dtype=np.float32, format="csr")
        blocks = np.array_split(targets, -(-len(targets) // _ROWS_A_PRODUCT))
        entries = [entries_by_row(self._mixing[rows] @ graph.features) for rows in blocks]
        self.packer = RowPacker(np.concatenate(entries), graph.num_features, scaling)

    def of(self, rows: Int[np.ndarray, " nodes"], count: int) -> tuple[FeatureRows, np.ndarray]:
        mixing = self._mixing[rows]
        weights = np.pad(mixing.sum(axis=1), (0, count - len(rows)))
        return self.packer.pack(mixing @ self._features, count), weights


class ContextFeed:
    def __init__(
        self,
        graph: Graph,
        contexts: Contexts,
        roles: Int[np.ndarray, " nodes"],
        config: ModelConfig,
        scaling: Scaling,
        known: Known | None = None,
        loop_weight: float = 1.0,
    ) -> None:
        self._contexts, self._places = contexts, contexts.places(graph.num_nodes)
        self._roles, self._known = roles, known
        uses_shares = config.residual == "context" or config.readout == "target"
        self._own_share = config.own_share if uses_shares else None
        is_propagated = config.residual == "propagated"
        self._rows = NodeRows(graph.features, scaling, may_stay=not is_propagated)
        self._residual = None
        if config.residual in ("raw", "graph_raw"):
            self._residual = ResidualRows(
                graph, config.residual, contexts.targets, scaling, loop_weight
            )

        self.shared: Any = self._rows.table
        self.floats_per_pass, self.chunk = 0, usual_chunk()
        if is_propagated:
            smoothing = smoothing_matrix(graph, loop_weight)
            self.shared = Propagation(self._rows.whole(), compress(smoothing, smoothing.nnz))
            width = config.residual_size or len(graph.class_names) or _USUAL_OUTPUTS
            per_node = 3 * self._rows.floats_per_row + 8 * width
            per_edge = 2 if on_cpu() else 2 + width
            self.floats_per_pass = graph.num_nodes * per_node + smoothing.nnz * per_edge
            self.chunk = min(graph.num_nodes, LARGE_CHUNK)  # Each chunk pays for a pass.

        slots = contexts.nodes.shape[1]
        per_layer = 12 * config.hidden_size + 3 * config.mlp_size + 3 * config.heads * slots
        per_slot = config.layers * per_layer + self._rows.floats_per_row + 2 * config.residual_size
        self.floats_per_example = slots * (per_slot + (len(known.prior) if known else 0))
        self.floats_per_example += self._residual.packer.floats_per_row if self._residual else 0

    def inputs(self, anchors: Anchors, count: int) -> ContextBatch:
        contexts = self._contexts.take(pad_rows(self._places[anchors[:, 0]], count))
        distinct, capacity, places = distinct_nodes(contexts.nodes, len(self._places))
        residual = self._residual.of(anchors[:, 0], count) if self._residual else (None, None)
        labels: Float[np.ndarray, "batch slots width"] | None = None
        if self._known:
            is_other = contexts.nodes != contexts.nodes[:, :1]
            labels = self._known.distinguishable(distinct)[places] * is_other[..., None]
        return ContextBatch(
            pad_rows(distinct, capacity),
            self._rows.of(distinct, capacity),
            places,
            self._roles[contexts.nodes],
            contexts.hops.astype(np.int32),
            contexts.mask,
            labels,
            None if self._own_share is None else shares_of(contexts, self._own_share),
            *residual,
        )
