"""Translates run folders of format 1 to format 2. Nothing else knows how they differ.

A resumed folder keeps its old data beside new checkpoints, so each part is told by what it holds
and not by the manifest's version.
"""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from ncgt_jax.graph.record import Graph
from ncgt_jax.storage import read_arrays


def fitted(data: Path) -> dict[str, np.ndarray]:
    """There was no fitted.npz, and the roles lay with the contexts."""
    return {"role_vocabulary": read_arrays(data / "contexts.npz")["role_vocabulary"]}


def description(stored: dict[str, Any]) -> dict[str, Any]:
    """Of graph.json. There were no raw columns, no targets but classes, and exact categories."""
    encoding = stored["encoding"] | {"are_categories_exact": True}
    return stored | {"columns": [], "targets": None, "pairs": None, "encoding": encoding}


def with_raw_columns(graph: Graph) -> Graph:
    """From the scaled ones, unless a transform has changed them."""
    numeric = [(source, at[0]) for source, at in graph.sources if source.type == "number"]
    features = sp.csc_array(graph.features[:, [place for _, place in numeric]])
    columns = {
        source.name: features[:, [at]].toarray()[:, 0] * source.scale + source.centre
        for at, (source, _) in enumerate(numeric)
    }
    return graph.changed(columns=columns) if graph.encoding.transform == "none" else graph


def state(stored: dict[str, Any]) -> dict[str, Any]:
    """Adam's moments were fields of their own, and pre-training had a tally of nothing."""
    fields = dict(stored)
    if "optimiser" not in fields:
        moments = {"mu": fields.pop("first_moment"), "nu": fields.pop("second_moment")}
        fields["optimiser"] = moments | {"count": fields["step"]}
        fields["tally"] = {
            name: each for name, each in fields["tally"].items() if name != "nothing"
        }
    return fields
