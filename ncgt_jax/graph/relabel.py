"""The same nodes, edges and features, with other targets."""

import dataclasses
from typing import Any

import numpy as np

from ncgt_jax.config import DataConfig
from ncgt_jax.graph.encoding import Encoding
from ncgt_jax.graph.record import SPLITS, UNLABELLED, Graph, Targets
from ncgt_jax.graph.splits import draw_split, split_rows
from ncgt_jax.graph.targets import numbers_of

_FREE_OF_TARGETS = "undirected", "rows_by_id", "unlabelled_fingerprint", "columns_fingerprint"


def relabelled(graph: Graph, **fields: Any) -> Graph:
    """With these targets and splits, and none of the old. Nothing large is copied."""
    nothing: dict[str, Any] = dict.fromkeys(SPLITS, np.empty(0, np.int32))
    nothing |= {
        "labels": np.full_like(graph.labels, UNLABELLED),
        "class_names": (),
        "targets": None,
    }
    changed = dataclasses.replace(graph, **nothing | fields)
    vars(changed).update({key: vars(graph)[key] for key in _FREE_OF_TARGETS if key in vars(graph)})
    return changed


def with_numbers(graph: Graph) -> Graph:
    """For a target that is known to be a number, though its few values were read as classes."""
    if not graph.class_names:
        return graph
    values = numbers_of(graph)
    splits = {split: getattr(graph, split) for split in SPLITS}
    if drawing := Encoding.of(graph).drawn_split:
        # A split within classes gives every rare value, and so the whole tail, to training.
        seed, val, test = drawing
        shares = DataConfig(split_seed=int(seed), val_fraction=val, test_fraction=test)
        parts = draw_split(np.where(np.isnan(values), UNLABELLED, 0), shares, [])
        splits = dict(zip(SPLITS, split_rows(parts), strict=True))
    return relabelled(
        graph,
        targets=Targets("numbers", (graph.encoding.get("label_column", ""),), values[:, None]),
        notes=tuple(
            note.replace(" within each class", "")
            for note in graph.notes
            if " as a class." not in note
        ),
        **{split: rows[~np.isnan(values[rows])] for split, rows in splits.items()},
    )
