"""What the score of one pair rests on."""

import dataclasses
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp
from scipy.sparse import csgraph

from ncgt_jax.errors import NcgtError
from ncgt_jax.links.linker import Linker

if TYPE_CHECKING:
    import pandas as pd

MOST_PATHS = 20


@dataclasses.dataclass(frozen=True)
class PairExplanation:
    """Why a pair got its score. A link between the two is left out of all of it."""

    source: str
    target: str
    score: float
    is_known: bool  # Whether they are linked already.
    shared: "pd.DataFrame"  # Common neighbours, the most telling first: id and degree.
    # The likeliest ways of two or three steps, or else a shortest: path, steps, and the chance
    # that a random walk from the source takes it.
    paths: "pd.DataFrame"
    context: "pd.DataFrame"  # The nodes that the model read, the ends first: id and attention.


def explain_pair(linker: Linker, source: int, target: int) -> PairExplanation:
    import pandas as pd

    graph, inputs, pair = linker.graph, linker.describer, np.array([[source, target]])
    if source == target:
        raise NcgtError("A node has no link with itself to explain. Give two different nodes.")
    if linker.universe.sides[source] == linker.universe.sides[target] >= 0:
        raise NcgtError("Links are two-sided, and both of these nodes are on one side.")
    outputs = next(linker.run.predictor.outputs(graph, pair))
    found = inputs.describe(pair)
    context = pd.DataFrame({"id": [graph.ids[node] for node in found.nodes[found.mask]]})
    if outputs.attention is not None:
        context["attention"] = np.asarray(outputs.attention).mean(0)[0, 1:][found.mask[0]]
    strengths, degrees = inputs.edges.undirected, inputs.edges.degrees.astype(int)
    shared = np.intersect1d(strengths[[source]].indices, strengths[[target]].indices)
    shared = shared[np.argsort(degrees[shared], kind="stable")]
    paths = [
        (tuple(graph.ids[node] for node in path), len(path) - 1, chance)
        for path, chance in _paths(strengths, inputs.edges.totals, source, target)
    ]
    names = linker.named(pair)
    return PairExplanation(
        source=names["source"][0],
        target=names["target"][0],
        score=float(linker.scores(linker.task.estimates(np.asarray(outputs.logits))[:, 0])[0]),
        is_known=bool(graph.adjacency[source, target]),
        shared=pd.DataFrame(
            {"id": [graph.ids[node] for node in shared], "degree": degrees[shared]}
        ),
        paths=pd.DataFrame(paths, columns=["path", "steps", "chance"]),
        context=context,
    )


def _paths(
    strengths: sp.csr_array, totals: np.ndarray, source: int, target: int
) -> list[tuple[list[int], float]]:
    starts, ends = (
        np.setdiff1d(strengths[[end]].indices, (source, target)) for end in (source, target)
    )
    first, last = (strengths[[end]].toarray()[0] / totals for end in (source, target))
    shared, across = np.intersect1d(starts, ends), strengths[starts][:, ends].tocoo()
    near, far = starts[across.row], ends[across.col]
    merits = first[near] * across.data * last[far]
    best = np.argsort(-merits, kind="stable")[:MOST_PATHS]
    shared = shared[np.argsort(-(first * last * totals)[shared], kind="stable")[:MOST_PATHS]]
    middles = [[node] for node in shared] + [[near[at], far[at]] for at in best]
    paths = [[source, *middle, target] for middle in middles] or _shortest(
        strengths, source, target
    )

    def chance(path: list[int]) -> float:
        leaving = totals[path[:-1]] - np.eye(len(path) - 1)[0] * strengths[source, target]
        return float(np.prod(strengths[path[:-1], path[1:]] / leaving))

    return sorted(((path, chance(path)) for path in paths), key=lambda each: -each[1])[:MOST_PATHS]


def _shortest(strengths: sp.csr_array, source: int, target: int) -> list[list[int]]:
    """One, if there is any but their own edge."""
    edges = strengths.copy()
    leaving = slice(edges.indptr[target], edges.indptr[target + 1])
    edges.data[leaving] *= edges.indices[leaving] != source
    edges.eliminate_zeros()
    _, onward = csgraph.breadth_first_order(edges, target)
    path = [source]
    while onward[path[-1]] >= 0:
        path.append(int(onward[path[-1]]))
    return [path] if len(path) > 1 else []
