"""The floating-point operations that a model needs: its products, without any padding."""

import math

import numpy as np

from ncgt_jax.architectures.context_transformer.encoder import queries_by_layer
from ncgt_jax.architectures.interface import Shapes
from ncgt_jax.config import Config, load_config
from ncgt_jax.describe.neighbours import smoothing_matrix
from ncgt_jax.reading import load_graph
from ncgt_jax.selector import select_contexts


def graph_bert_seed(name: str) -> float:
    """Counts only the non-zero features of distinct nodes."""
    config = load_config(name)
    graph, model, slots = load_graph(config.data), config.model, config.context.k + 1
    per_token = 2 * model.hidden_size * (4 * model.hidden_size + 2 * model.mlp_size + 2 * slots)
    total = 0.0
    for rows, encoder_passes, feature_passes in (graph.train, 3, 2), (graph.val, 1, 1):
        distinct = np.unique(select_contexts(graph, config.context, rows=rows).nodes)
        entries = (
            graph.features[distinct].nnz + (smoothing_matrix(graph, 1)[rows] @ graph.features).nnz
        )
        total += encoder_passes * len(rows) * slots * model.layers * per_token
        total += feature_passes * 2 * entries * model.hidden_size
    return total * config.train.epochs


def transformer_step(config: Config, shapes: Shapes, distinct: float) -> float:
    """On dense inputs, with so many distinct nodes in a batch.

    A product's gradient is two more of its size, or one where a factor is an input.
    """
    model, slots, batch = config.model, config.context.k + 1, config.train.batch_size
    size = {path.removesuffix("/kernel"): math.prod(shape) for path, shape in shapes}
    of_inputs = size["numbers"] * distinct / batch + size["own"] + size["label_own"]
    of_inputs += slots * (size["positions"] + size["label_tokens"]) + size["label_votes"]
    inner = slots * size["encoder/tokens"] + size["target"] + size["embedding"] + size["head"]
    for depth, queries in enumerate(queries_by_layer(model.layers, slots)):
        layer, is_last = f"encoder/layer{depth}/", depth == model.layers - 1
        for name in "query", "probes", "mixed", "mlp_in", "mlp_out":
            inner += queries * size.get(layer + name, 0)
        inner += slots * (size.get(f"{layer}key", 0) + size.get(f"{layer}value", 0))
        pairs = queries * slots * model.hidden_size
        inner += 2 * pairs * (model.heads if is_last else 1)  # Scores, and the mixture.
        of_inputs += pairs  # The sum along the edges.
    return 2 * batch * (2 * of_inputs + 3 * inner)
