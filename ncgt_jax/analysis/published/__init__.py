"""What the shipped sweeps share: the papers' grids, and the node-context paper's Tables II to V."""

import csv
import functools
from pathlib import Path
from typing import Any

from ncgt_jax.config import Config

# Graph-Bert's k, epochs and learning rate, in the order of its tables' columns.
_GRAPH_BERT = {"cora": (7, 150, 0.01), "citeseer": (5, 2000, 0.001), "pubmed": (30, 500, 0.0005)}


def graph_bert_grid(
    blocks: list[dict[str, Any]], epochs_divided_by: int = 1
) -> list[dict[str, Any]]:
    """The blocks on each data set, with the paper's settings for it."""
    return [
        {
            "data.source": [source],
            "context.k": [k],
            "train.epochs": [epochs // epochs_divided_by],
            "train.learning_rate": [rate],
        }
        | block
        for source, (k, epochs, rate) in _GRAPH_BERT.items()
        for block in blocks
    ]


def of_data_set(config: Config, row: tuple[float, float, float]) -> float:
    return dict(zip(_GRAPH_BERT, row, strict=True))[config.data.source]


def node_context_grid(k: list[int], m: list[int], metrics: list[str]) -> list[dict[str, Any]]:
    return [
        {"context.method": ["semantic"], "context.metric": metrics, "context.k": k},
        {"context.method": ["topological"], "context.k": k},
        {"context.method": ["hybrid"], "context.metric": metrics, "context.m": m, "context.k": k},
    ]


def node_context_value(config: Config) -> dict[str, float]:
    context, source = config.context, config.data.source
    metric = "" if context.method == "topological" else context.metric
    m = str(context.m) if context.method == "hybrid" else ""
    features = ("sbert" if config.data.text_model else "skipgram") if source == "ogbn-arxiv" else ""
    return {"test_accuracy": _means()[source, context.method, metric, m, str(context.k), features]}


@functools.cache
def _means() -> dict[tuple[str, ...], float]:
    with Path(__file__).with_name("node_context_tables.csv").open() as file:
        _, *rows = csv.reader(file)
    return {tuple(row[:6]): float(row[6]) for row in rows}
