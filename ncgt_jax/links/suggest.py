"""The likeliest new links of each node: its candidates, ranked by the model."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from ncgt_jax.analysis.predict import require_top
from ncgt_jax.errors import NcgtError
from ncgt_jax.links.candidates import ORIGINS, candidates, nearby_for
from ncgt_jax.links.linker import Linker, rows_at
from ncgt_jax.links.lists import ranks_among
from ncgt_jax.links.pairs import EITHER, SOURCES, TARGETS, TWO_SIDED

if TYPE_CHECKING:
    import pandas as pd

_PAIRS_AT_ONCE = 2**20


def suggest(
    linker: Linker, ids: Iterable[Any] | None, top: int, targets: Iterable[Any] | None
) -> "pd.DataFrame":
    import pandas as pd

    graph, pairs = linker.graph, linker.pairs
    sources = pairs.nodes_at(SOURCES) if ids is None else pd.unique(rows_at(graph, ids, SOURCES))
    require_top(top, len(sources))
    wanted = pairs.nodes_at(TARGETS) if targets is None else rows_at(graph, targets, TARGETS)
    if pairs.kind == TWO_SIDED and (pairs.sides[sources] == TARGETS).any():
        if (pairs.sides[sources] == SOURCES).any():
            raise NcgtError("The nodes asked about are on both sides. Ask for one side at a time.")
        wanted = pairs.nodes_at(SOURCES) if targets is None else wanted
    own_sides = np.setdiff1d(pairs.sides[sources], EITHER)
    if np.isin(pairs.sides[wanted], own_sides).any():
        raise NcgtError("Links are two-sided, so the targets must be on the other side.")
    is_wanted, tables = np.isin(np.arange(graph.num_nodes), wanted), []
    for block in np.array_split(sources, 1 + len(sources) * nearby_for(top) // _PAIRS_AT_ONCE):
        places, found, origins = candidates(linker.describer, block, is_wanted, top).T
        logits = linker.logits(np.column_stack([block[places], found]))
        order = np.lexsort((found, -logits, places))
        ranks = ranks_among(places[order])
        kept = order[ranks < top]
        columns: dict[str, Any] = linker.named(np.column_stack([block[places], found])[kept])
        columns |= {"score": linker.scores(logits[kept]), "rank": ranks[ranks < top] + 1}
        tables.append(pd.DataFrame(columns | {"origin": np.array(ORIGINS, object)[origins[kept]]}))
    return pd.concat(tables, ignore_index=True)
