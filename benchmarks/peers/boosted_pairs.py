"""A peer for links: LightGBM on the classic scores of a pair. Dense, so for small graphs only."""

from collections.abc import Callable, Mapping
from typing import Any

import lightgbm
import numpy as np
import scipy.sparse as sp
from jaxtyping import Float
from sklearn.preprocessing import normalize

from ncgt_jax import Graph
from ncgt_jax.links.pairs import Ends, links_of, pairs_of, seen

Scorer = Callable[[Ends], Float[np.ndarray, "pairs ..."]]
_FOLDS, _NEGATIVES_A_LINK, _RESTART = 10, 4, 0.15


def pair_scores(graph: Graph) -> Scorer:
    """Paths of two and three steps, resource allocation, PageRank, degrees and features' cosine."""
    links = sp.csr_array(graph.undirected > 0, dtype=np.float32)
    degrees, dense = links.sum(axis=1), links.toarray()
    root = degrees.clip(min=1) ** -0.5
    spread = np.eye(len(dense), dtype=np.float32) - (1 - _RESTART) * root[:, None] * dense * root
    two_steps = links @ dense
    tables = [two_steps, links @ two_steps, links @ (dense * root[:, None] ** 2)]
    tables.append(np.linalg.inv(spread).clip(min=0))
    if not graph.encoding.structural:
        unit = normalize(sp.csr_array(graph.features))
        tables.append((unit @ unit.T).toarray())
    return lambda pairs: np.column_stack(
        [*(table[pairs[:, 0], pairs[:, 1]] for table in tables), np.sort(degrees[pairs])]
    )


def boosted_scorers(graph: Graph, given: Mapping[str, Any], seeds: range) -> list[Scorer]:
    """Each link is described on the graph less its fold. The last fold stops the boosting."""
    random, universe = np.random.default_rng(0), pairs_of(graph)
    known, folds = seen(graph), []
    for hidden in np.array_split(random.permutation(links_of(graph)), _FOLDS):
        count = _NEGATIVES_A_LINK * len(hidden)
        others = universe.unlinked(lambda size: universe.draw(random, size), known, count)
        described = pair_scores(seen(graph, without=hidden))(np.vstack([hidden, others]))
        folds.append((described, np.arange(len(described)) < len(hidden)))
    settings = {"objective": "binary", "verbosity": -1, "num_threads": 1, **given}
    rounds, patience = settings.pop("max_steps"), settings.pop("patience")
    describe = pair_scores(graph)

    def scorer(seed: int) -> Scorer:
        train = lightgbm.Dataset(*map(np.concatenate, zip(*folds[:-1], strict=True)))
        val, stop = train.create_valid(*folds[-1]), lightgbm.early_stopping(patience, verbose=False)
        trees = lightgbm.train(settings | {"seed": seed}, train, rounds, [val], callbacks=[stop])
        return lambda pairs: np.asarray(trees.predict(describe(pairs), raw_score=True))

    return [scorer(seed) for seed in seeds]
