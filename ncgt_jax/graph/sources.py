"""A graph's features by the names that the user gave them, and swapping them between nodes."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from ncgt_jax.graph.record import Features, Graph, Rows

_MOST_INPUTS = 100  # Each costs a pass of the model, so further columns are taken in groups.


class Input(NamedTuple):
    name: str
    places: range  # Among the features.
    columns: tuple[str, ...] = ()  # The table's columns that it stands for.

    def shown(self, graph: Graph, row: int) -> Any:
        """A node's value as the user knows it; None if it is missing, or has many."""
        values = sp.csr_array(graph.features[[row]]).toarray()[0, self.places]
        source = next((each for each, _ in graph.sources if each.name == self.name), None)
        if source and source.categories:
            return ", ".join(source.categories[at] for at in np.flatnonzero(values)) or None
        if len(values) > 1:
            return None
        value = graph.columns[self.name][row] if self.name in graph.columns else values[0]
        if source and source.type == "date" and not np.isnan(value):
            moment = np.datetime64(round((source.origin + float(value)) * 24 * 60), "m")
            return str(moment).removesuffix("T00:00")
        return None if np.isnan(value) else float(f"{value:.7g}")


def inputs_of(graph: Graph) -> list[Input]:
    """None where the features are made from the edges."""
    found = list[Input]()
    for source, places in [] if graph.encoding.structural else graph.sources:
        if source.type == "matrix" and len(places) <= _MOST_INPUTS:
            names = graph.encoding.matrix_names(len(places))
            found += [Input(names[place], range(place, place + 1)) for place in places]
        else:
            found.append(Input(source.name, places, (source.name,)))
    size = max(1, -(-len(found) // _MOST_INPUTS))
    return [_joined(found[first : first + size]) for first in range(0, len(found), size)]


def _joined(group: list[Input]) -> Input:
    first, last = group[0], group[-1]
    name = first.name if first is last else f"{first.name} to {last.name}"
    columns = tuple(column for each in group for column in each.columns)
    return Input(name, range(first.places.start, last.places.stop), columns)


def mixed(
    graph: Graph, rows: Rows, donors: Rows, source: Input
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
