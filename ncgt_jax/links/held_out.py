"""Which links validation and the test get, and the unlinked pairs that they are ranked among."""

import dataclasses
import logging

import numpy as np
import scipy.sparse as sp
from jaxtyping import Int

from ncgt_jax.config.data import DataConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph, Pairs
from ncgt_jax.links.pairs import (
    DIRECTED,
    EITHER,
    SOURCES,
    TARGETS,
    TWO_SIDED,
    UNDIRECTED,
    LinkSet,
    Universe,
    linked,
    links_of,
    pairs_of,
    seen,
)
from ncgt_jax.wording import counted

_log = logging.getLogger(__name__)
_MOST_HELD_OUT = {"test": 25_000, "val": 2500}  # More would cost time and add no precision.
_LEAST_TAUGHT = 10
# Between these shares, links that are given both ways show that direction is meant.
_RETURNED = 0.05, 0.95


def plain_pairs(adjacency: sp.csr_array, kind: str) -> tuple[Pairs, str]:
    """For a graph whose ids each name one node. With a note that says what `auto` was taken for."""
    is_source = np.diff(adjacency.indptr) > 0
    is_target = np.bincount(adjacency.indices, minlength=len(is_source)) > 0
    note, overlap = "", int((is_source & is_target).sum())
    if kind == TWO_SIDED and overlap:
        raise NcgtError(
            f"The links are to be two-sided, but this graph has {counted(overlap, 'node')} at both "
            "ends. Read it with ncgt_jax.from_links, which keeps each side's ids apart."
        )
    if kind in ("", "auto"):
        kind, reason = _evident_kind(adjacency) if overlap else (TWO_SIDED, "no id is at both ends")
        others = " or ".join(each for each in (UNDIRECTED, DIRECTED, TWO_SIDED) if each != kind)
        note = f"Links are {kind.replace('_', '-')}, as {reason}. data.link_kind can be {others}."
    sides = np.where(is_target, TARGETS, np.where(is_source, SOURCES, EITHER))
    sides = sides if kind == TWO_SIDED else np.full(len(sides), EITHER)
    return Pairs.of(kind, sides), note


def _evident_kind(adjacency: sp.csr_array) -> tuple[str, str]:
    loops, present = np.count_nonzero(adjacency.diagonal()), adjacency.astype(bool)
    returned = (present.multiply(present.T).nnz - loops) / max(adjacency.nnz - loops, 1)
    kind = DIRECTED if _RETURNED[0] <= returned <= _RETURNED[1] else UNDIRECTED
    return kind, f"{returned:.0%} of them are also given the other way round"


def with_held_out(graph: Graph, config: DataConfig) -> Graph:
    """Draws what the user did not give. Validation is drawn without a look at the test's pairs."""
    if not graph.pairs:
        pairs, note = plain_pairs(graph.adjacency, config.link_kind)
        graph = dataclasses.replace(graph, pairs=pairs)
        if note:
            _log.info("%s", note)
    _refuse_unread(pairs_of(graph), config)
    if pairs_of(graph).is_split:
        return graph
    held = {"val": pairs_of(graph).val, "test": pairs_of(graph).test}
    total = len(links_of(graph))
    for number, (split, most) in enumerate(_MOST_HELD_OUT.items()):
        random = np.random.default_rng([config.split_seed, number])
        if not len(held[split]):
            left = links_of(seen(graph, without=linked(np.vstack([*held.values()]))))
            count = min(round(getattr(config, f"{split}_fraction") * total), most, len(left))
            held[split] = _marked(left[np.sort(random.choice(len(left), count, replace=False))], 1)
        if len(held[split]) and held[split][:, 2].all():
            held[split] = np.vstack([held[split], _negatives(graph, held, split, random)])
    pairs = pairs_of(graph)._replace(val=held["val"], test=held["test"], is_split=True)
    graph = dataclasses.replace(graph, pairs=pairs)
    taught = len(links_of(seen(graph, without=linked(np.vstack([*held.values()])))))
    val, test = (len(linked(held[split])) for split in ("val", "test"))
    if taught < _LEAST_TAUGHT or not val:
        raise NcgtError(
            f"The graph is too small to split: {counted(total, 'link')} would leave {taught} to "
            f"learn from and {val} to validate on, and it takes {_LEAST_TAUGHT} and 1. The shares "
            "are data.val_fraction and data.test_fraction."
        )
    note = f"Links: {taught:,} to learn from, {val:,} for validation, {test:,} for the test."
    _log.info("%s", note)
    return dataclasses.replace(graph, notes=(*graph.notes, note))


def _refuse_unread(pairs: Pairs, config: DataConfig) -> None:
    """These settings act while a graph is read, so one that came ready-made must have had them."""
    if config.link_kind not in ("", "auto", pairs.kind):
        raise NcgtError(
            f"The graph's links were read as {pairs.kind}: give link_kind to from_links."
        )
    for split in "val", "test":
        if getattr(config, f"{split}_pairs") and not len(getattr(pairs, split)):
            raise NcgtError(
                f"The graph was read without data.{split}_pairs: give them to from_links."
            )


def _marked(pairs: Int[np.ndarray, "pairs 2"], is_linked: int) -> Int[np.ndarray, "pairs 3"]:
    return np.column_stack([pairs, np.full(len(pairs), is_linked)]).astype(np.int32)


def _negatives(
    graph: Graph, held: dict[str, np.ndarray], split: str, random: np.random.Generator
) -> Int[np.ndarray, "pairs 3"]:
    """As many random pairs as there are links."""
    unknown = linked(held["test"]) if split == "val" else None
    known = seen(graph, without=unknown, adding=linked(np.vstack([held["val"], held[split]])))
    universe, count = Universe.of(graph), len(held[split])
    links = LinkSet.of(known.adjacency)
    return _marked(universe.unlinked(lambda size: universe.draw(random, size), links, count), 0)
