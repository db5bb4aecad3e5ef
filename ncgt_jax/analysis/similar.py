"""The nodes nearest to each by the cosine of their embeddings."""

import logging
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float

from ncgt_jax.analysis.predict import require_top
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph, Rows
from ncgt_jax.selector.ranking import Ranking
from ncgt_jax.selector.similarity import DenseCosine
from ncgt_jax.wording import examples

if TYPE_CHECKING:
    import pandas as pd

_log = logging.getLogger(__name__)
MOST_COMPARISONS = 250_000**2


def require_searchable(graph: Graph, rows: Rows, top: int) -> None:
    require_top(top, len(rows))
    if len(rows) * graph.num_nodes > MOST_COMPARISONS:
        raise NcgtError(
            f"On a graph of this size, ask about at most {MOST_COMPARISONS // graph.num_nodes:,} "
            "nodes at a time, or export the embeddings to an index for approximate search."
        )


def similar(
    graph: Graph, embeddings: Float[np.ndarray, "nodes width"], rows: Rows, top: int, sides: Any = 0
) -> "pd.DataFrame":
    """`sides` groups the nodes, and each is compared with those of its own group."""
    import pandas as pd

    sides = np.broadcast_to(sides, graph.num_nodes)
    nearest = Ranking.empty(len(rows), top)
    for side in np.unique(sides[rows]):
        members, is_here = np.flatnonzero(sides == side), sides[rows] == side
        search = DenseCosine(embeddings[members].astype(np.float32, copy=False))
        found = search.top(members.searchsorted(rows[is_here]), top)
        found.nodes[found.mask] = members[found.nodes[found.mask]]
        nearest.nodes[is_here], nearest.scores[is_here] = found
    ids, is_placed = np.array(graph.ids, object), embeddings[rows].any(1)
    if not is_placed.all():
        _log.warning(
            "Warning: nothing is like %s. A node without links or features has no embedding.",
            examples(list(ids[rows[~is_placed]])),
        )
    places, ranks = (nearest.mask & is_placed[:, None]).nonzero()
    return pd.DataFrame(
        {
            "source": ids[rows[places]],
            "target": ids[nearest.nodes[places, ranks]],
            "score": nearest.scores[places, ranks].clip(-1, 1),
            "rank": ranks + 1,
        }
    )
