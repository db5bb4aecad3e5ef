"""A graph's features by the names that the user gave them, and swapping them between nodes."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from ncgt_jax.graph.encoding import MATRIX, Encoding
from ncgt_jax.graph.record import Features, Graph, Rows

_MOST_SOURCES = 100  # Each costs a pass of the model, so further columns are taken in groups.


class Source(NamedTuple):
    name: str
    places: range  # Among the features.
    columns: tuple[str, ...] = ()  # The table's columns that it stands for.

    def shown(self, graph: Graph, row: int) -> Any:
        """A node's value as the user knows it; None for a gap, and for what has many."""
        values = sp.csr_array(graph.features[[row]]).toarray()[0, self.places]
        by_name = {each["name"]: each for each in Encoding.of(graph).columns}
        column = by_name.get(self.name, {})
        if "categories" in column:
            return column["categories"][values.argmax()] if values.any() else None
        if len(values) > 1:
            return None
        value = values[0] * column.get("scale", 1) + column.get("centre", 0)
        value = graph.columns[self.name][row] if self.name in graph.columns else value
        if column.get("dates") == "date" and not np.isnan(value):
            moment = np.datetime64(round((column["origin"] + float(value)) * 24 * 60), "m")
            return str(moment).removesuffix("T00:00")
        return None if np.isnan(value) else float(f"{value:.7g}")


def sources(graph: Graph) -> list[Source]:
    """None where the features are made from the edges."""
    encoding, found = Encoding.of(graph), list[Source]()
    for name, places in [] if encoding.structural else encoding.sources(graph.num_features):
        if name == MATRIX and len(places) <= _MOST_SOURCES:
            found += [Source(f"feature {place}", range(place, place + 1)) for place in places]
        else:
            found.append(Source(name, places, (name,)))
    size = max(1, -(-len(found) // _MOST_SOURCES))
    return [_joined(found[first : first + size]) for first in range(0, len(found), size)]


def _joined(group: list[Source]) -> Source:
    first, last = group[0], group[-1]
    name = first.name if first is last else f"{first.name} to {last.name}"
    columns = tuple(column for each in group for column in each.columns)
    return Source(name, range(first.places.start, last.places.stop), columns)


def mixed(
    graph: Graph, rows: Rows, donors: Rows, source: Source
) -> tuple[Features, dict[str, np.ndarray]]:
    """The features and raw columns of the rows, with this source's taken from the donors."""
    is_taken = np.isin(np.arange(graph.num_features), source.places)
    own, given = graph.features[rows], graph.features[donors]
    if isinstance(own, np.ndarray):
        features = np.where(is_taken, given, own)
    else:
        features = sp.csr_array(own * ~is_taken + given * is_taken, dtype=np.float32)
        features.eliminate_zeros()
    columns = graph.columns.items()
    return features, {
        name: each[donors if name in source.columns else rows] for name, each in columns
    }
