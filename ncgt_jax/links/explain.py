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
    """Why a pair got its score. A link between the two is left out of all these reasons.

    Attributes:
        source: The source's id.
        target: The target's id.
        score: The pair's score, as from `score_pairs`.
        is_known: Whether they are linked already.
        shared: Their common neighbours, those with the fewest links first: `id` and `degree`. With
            two sides there are none.
        paths: The likeliest paths of two or three steps, or else a shortest one: `path`, `steps`,
            and the `chance` that a random walk from the source takes it.
        context: The nodes that the model read, the pair first: `id` and, with a transformer,
            `attention`.
    """

    source: str
    target: str
    score: float
    is_known: bool
    shared: "pd.DataFrame"
    paths: "pd.DataFrame"
    context: "pd.DataFrame"


def explain_pair(linker: Linker, source: int, target: int) -> PairExplanation:
    import pandas as pd

    graph, inputs, pair = linker.graph, linker.describer, np.array([[source, target]])
    if source == target:
        raise NcgtError("A node has no link with itself to explain. Give two different nodes.")
    if linker.pairs.sides[source] == linker.pairs.sides[target] >= 0:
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
    """On the graph without their own link."""
    if own := strengths[source, target]:
        strengths, totals = strengths.copy(), totals.copy()
        strengths[[source, target], [target, source]], totals[source] = 0, totals[source] - own
        strengths.eliminate_zeros()
    first, last = strengths[[source]], strengths[[target]]
    leaving = first.data / totals[source] / totals[first.indices]
    shared, near, far = np.intersect1d(first.indices, last.indices, return_indices=True)
    paths = [[source, node, target] for node in shared]
    chances = list(leaving[near] * last.data[far])
    across = strengths[first.indices][:, last.indices].tocoo()
    longer = leaving[across.row] * across.data * (last.data / totals[last.indices])[across.col]
    for at in np.argsort(-longer, kind="stable")[:MOST_PATHS]:
        paths.append([source, first.indices[across.row[at]], last.indices[across.col[at]], target])
        chances.append(longer[at])
    if paths:
        return sorted(zip(paths, chances, strict=True), key=lambda each: -each[1])[:MOST_PATHS]
    onward, path = csgraph.breadth_first_order(strengths, target)[1], [source]
    while onward[path[-1]] >= 0:
        path.append(int(onward[path[-1]]))
    if len(path) == 1:
        return []
    return [(path, np.prod(strengths[path[:-1], path[1:]] / totals[path[:-1]]))]
