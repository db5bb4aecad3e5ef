"""Which links validation and the test get, and the unlinked pairs that they are ranked among."""

import functools
import logging

import numpy as np
from jaxtyping import Int

from ncgt_jax.config.data import DataConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph
from ncgt_jax.links.pairs import (
    EITHER,
    SOURCES,
    TARGETS,
    Ends,
    Pairs,
    linked,
    links_of,
    pairs_of,
    seen,
    with_pairs,
)
from ncgt_jax.schema.record import DIRECTED, TWO_SIDED, UNDIRECTED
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
    sides = np.where(kind == TWO_SIDED, sides, EITHER).astype(np.int8)
    return with_pairs(graph.changed(notes=notes), Pairs(kind, ("", ""), False, sides))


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
    if (pairs := pairs_of(graph)).is_split:
        return graph
    total = len(links_of(graph))
    for number, (split, most) in enumerate(_MOST_HELD_OUT.items()):
        random = np.random.default_rng([config.split_seed, number])
        if not len(rows := getattr(pairs, split)):
            left = links_of(seen(graph, without=pairs.held_links))
            count = min(round(getattr(config, f"{split}_fraction") * total), most, len(left))
            rows = _marked(left[np.sort(random.choice(len(left), count, replace=False))], 1)
        if len(rows) and rows[:, 2].all():
            rows = np.vstack([rows, _negatives(graph, pairs, split, rows[:, :2], random)])
        pairs = pairs._replace(**{split: rows})
    graph = with_pairs(graph, pairs._replace(is_split=True))
    train = len(links_of(seen(graph, without=pairs.held_links)))
    val, test = len(linked(pairs.val)), len(linked(pairs.test))
    if train < _LEAST_TAUGHT or not val:
        raise NcgtError(
            f"The graph is too small to split: {counted(total, 'link')} would leave {train} to "
            f"learn from and {val} to validate on, and it takes {_LEAST_TAUGHT} and 1. The shares "
            "are data.val_fraction and data.test_fraction."
        )
    note = f"Links: {train:,} to learn from, {val:,} for validation, {test:,} for the test."
    _log.info("%s", note)
    return graph.changed(notes=(*graph.notes, note))


def with_test(graph: Graph, links: Ends) -> Graph:
    """With these of its links, or a sample of them, held out beside as many random pairs."""
    random, pairs = np.random.default_rng(0), Pairs(*pairs_of(graph)[:4])
    drawn = random.permutation(links)[: _MOST_HELD_OUT["test"]]
    test = np.vstack([_marked(drawn, 1), _negatives(graph, pairs, "test", drawn, random)])
    return with_pairs(seen(graph, without=links), pairs._replace(test=test))


def _marked(pairs: Ends, is_linked: int) -> Int[np.ndarray, "pairs 3"]:
    return np.column_stack([pairs, np.full(len(pairs), is_linked)]).astype(np.int32)


def _negatives(
    graph: Graph, pairs: Pairs, split: str, links: Ends, random: np.random.Generator
) -> Int[np.ndarray, "pairs 3"]:
    """As many random pairs as there are links, or fewer if few exist. None is in both splits."""
    known = seen(graph, without=linked(pairs.test) if split == "val" else None)
    unlinked = pairs.test[pairs.test[:, 2] == 0]
    taken = seen(known, adding=np.vstack([links, pairs.val[:, :2], unlinked[:, :2]]))
    offer = functools.partial(pairs.draw, random)
    # The second lot stands in for repeats.
    drawn = np.vstack([pairs.unlinked(offer, taken, len(links)) for _ in range(2)])
    return _marked(drawn[np.sort(np.unique(drawn, axis=0, return_index=True)[1])][: len(links)], 0)
