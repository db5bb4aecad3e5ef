"""Which links validation and the test get, and the unlinked pairs that they are ranked among."""

import dataclasses
import logging

import numpy as np
from jaxtyping import Int

from ncgt_jax.config.data import DataConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph
from ncgt_jax.links.pairs import (
    DIRECTED,
    EITHER,
    SOURCES,
    TARGETS,
    TWO_SIDED,
    UNDIRECTED,
    LinkSet,
    Pairs,
    Universe,
    linked,
    links_of,
    pairs_of,
    seen,
    with_pairs,
)
from ncgt_jax.wording import counted

_log = logging.getLogger(__name__)
_MOST_HELD_OUT = {"test": 25_000, "val": 2500}  # More would cost time and add no precision.
_LEAST_TAUGHT = 10
# Between these shares, links that are given both ways show that direction is meant.
_RETURNED = 0.05, 0.95


def plain_pairs(graph: Graph, kind: str, is_one_way: bool | None = False) -> Graph:
    """For a graph whose ids each name one node. `is_one_way` is what the headings say."""
    adjacency, notes = graph.adjacency, graph.notes
    is_source = np.diff(adjacency.indptr) > 0
    is_target = np.bincount(adjacency.indices, minlength=len(is_source)) > 0
    if (overlap := int((is_source & is_target).sum())) and kind == TWO_SIDED:
        raise NcgtError(
            f"The links are to be two-sided, but this graph has {counted(overlap, 'node')} at both "
            "ends. Read it with ncgt_jax.from_links, which keeps each side's ids apart."
        )
    if kind not in (UNDIRECTED, DIRECTED, TWO_SIDED):
        kind, why = (
            _direction(graph, is_one_way) if overlap else (TWO_SIDED, "no id is at both ends")
        )
        notes += (f"Links are {kind.replace('_', '-')}, as {why}. data.link_kind overrides that.",)
    sides = np.where(is_target, TARGETS, np.where(is_source, SOURCES, EITHER))
    sides = sides if kind == TWO_SIDED else np.full(len(sides), EITHER)
    return with_pairs(
        graph.changed(notes=notes), Pairs(kind, ("", ""), False, sides.astype(np.int8))
    )


def _direction(graph: Graph, is_one_way: bool | None) -> tuple[str, str]:
    loops, present = np.count_nonzero(graph.adjacency.diagonal()), graph.adjacency.astype(bool)
    returned = (present.multiply(present.T).nnz - loops) / max(present.nnz - loops, 1)
    if returned < _RETURNED[0] and is_one_way is None:
        source, target, *_ = graph.schema.edges.columns
        raise NcgtError(
            f"Is a link from {source!r} to {target!r} one the other way too? If so, set "
            "data.link_kind=undirected, and if not, data.link_kind=directed."
        )
    if returned < _RETURNED[0] and is_one_way:
        return DIRECTED, "the headings say which way they run"
    kind = DIRECTED if _RETURNED[0] <= returned <= _RETURNED[1] else UNDIRECTED
    return kind, f"{returned:.0%} of them are also given the other way round"


def with_held_out(graph: Graph, config: DataConfig) -> Graph:
    """Draws what the user did not give. Validation is drawn without a look at the test's links."""
    if not graph.of_task:
        graph = plain_pairs(graph, config.link_kind)
        _log.info("Links are %s.", pairs_of(graph).kind.replace("_", "-"))
    if config.link_kind not in ("", "auto", kind := pairs_of(graph).kind):
        raise NcgtError(f"The graph's links were read as {kind}: give link_kind to from_links.")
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
    graph = with_pairs(
        graph, pairs_of(graph)._replace(val=held["val"], test=held["test"], is_split=True)
    )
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


def _marked(pairs: Int[np.ndarray, "pairs 2"], is_linked: int) -> Int[np.ndarray, "pairs 3"]:
    return np.column_stack([pairs, np.full(len(pairs), is_linked)]).astype(np.int32)


def _negatives(
    graph: Graph, held: dict[str, np.ndarray], split: str, random: np.random.Generator
) -> Int[np.ndarray, "pairs 3"]:
    """As many random pairs as there are links, or fewer if few exist. None is in both splits."""
    unknown = linked(held["test"]) if split == "val" else None
    known = seen(graph, without=unknown, adding=linked(np.vstack([held["val"], held[split]])))
    others = np.vstack([*held.values()])
    taken = LinkSet.of(seen(known, adding=others[others[:, 2] == 0, :2]).adjacency)
    universe, count = Universe.of(graph), len(held[split])

    def drawn(size: int) -> Int[np.ndarray, "pairs 2"]:
        return universe.unlinked(lambda more: universe.draw(random, more), taken, size)

    pairs = np.vstack([drawn(count), drawn(count)])  # The second lot stands in for repeats.
    return _marked(pairs[np.sort(np.unique(pairs, axis=0, return_index=True)[1])][:count], 0)
