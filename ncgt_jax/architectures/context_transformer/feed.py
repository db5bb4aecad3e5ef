"""Packs descriptions of nodes for the context transformer."""

import numpy as np

from ncgt_jax.architectures.context_transformer.network import ContextBatch, Labels
from ncgt_jax.architectures.packing import NodeRows, distinct_nodes, pad_rows, usual_chunk
from ncgt_jax.config import ModelConfig
from ncgt_jax.describe.labels import MOST_TOLD_APART
from ncgt_jax.describe.nodes import NodeDescriber
from ncgt_jax.describe.scaling import Scaling
from ncgt_jax.graph.record import Anchors


class ContextFeed:
    def __init__(self, describer: NodeDescriber, config: ModelConfig) -> None:
        self._describer, tables, known = describer, describer.tables, describer.known
        self._rows = {name: NodeRows(table, Scaling()) for name, table in tables.items()}
        outputs = np.arange(len(known.prior) if known else 0, dtype=np.int32)
        self._columns = outputs % MOST_TOLD_APART if known and known.form == "label_sets" else None
        self.shared = {name: rows.table for name, rows in self._rows.items()}
        self.floats_per_pass, self.chunk = 0, usual_chunk()
        slots = describer.contexts.nodes.shape[1]
        per_layer = 14 * config.hidden_size + 3 * config.mlp_size + 3 * config.heads * slots
        per_slot = max(1, config.layers) * per_layer + 6 * slots + 24 * tables["binned"].shape[1]
        per_slot += 3 * sum(rows.floats_per_row for rows in self._rows.values())
        self.floats_per_example = slots * (per_slot + 6 * min(len(outputs), MOST_TOLD_APART))

    def inputs(self, anchors: Anchors, count: int) -> ContextBatch:
        describer = self._describer
        found = describer.describe(pad_rows(anchors, count, describer.contexts.targets[0]))
        distinct, capacity, places = distinct_nodes(found.nodes, len(describer.tables["binned"]))
        labels = None
        if describer.known:
            labels = Labels(found.tokens["labels"], found.summary["votes"], self._columns)
        return ContextBatch(
            pad_rows(distinct, capacity),
            {name: table.of(distinct, capacity) for name, table in self._rows.items()},
            places,
            found.mask,
            found.tokens["positions"],
            found.edges,
            labels,
        )
