"""Tables by class, which stay a readable size however many classes there are."""

import numpy as np
from jaxtyping import Int

from ncgt_jax.analysis.context_statistics import label_counts
from ncgt_jax.graph.record import UNLABELLED, Graph

_COLOURS = (
    *("#3b76c4", "#ef8a24", "#3a9d5d", "#d6453d", "#8e63c0", "#8c5a44"),
    *("#e67fbf", "#a9ad2a", "#22b5c7", "#1d2f6f", "#f2cc3a", "#7a1446"),
)
_OTHER_COLOUR, _UNLABELLED_COLOUR = "#8b929c", "#cfd4db"
MOST_COLOURED = len(_COLOURS)
MOST_COMPARED = 20  # In the confusion matrix and the label distributions.
MOST_SCORED = 200


class Classes:
    """The classes, largest first, so that each has one number and one colour on the whole page."""

    def __init__(self, graph: Graph) -> None:
        self.names = graph.class_names
        self.counts = label_counts(graph.labels, len(self.names))
        self.by_size = np.argsort(-self.counts, kind="stable")
        self.places = np.argsort(self.by_size)
        self.by_name = {name: label for label, name in enumerate(self.names)}

    def largest(self, most: int) -> list[int]:
        return self.by_size[:most].tolist()

    def colour(self, label: int) -> str:
        if label == UNLABELLED:
            return _UNLABELLED_COLOUR
        place = self.places[label]
        return _COLOURS[place] if place < MOST_COLOURED else _OTHER_COLOUR

    def pooled(self, counts: Int[np.ndarray, " classes"]) -> Int[np.ndarray, " shown"]:
        """Largest class first; those past MOST_COMPARED are added up in a last entry."""
        return np.add.reduceat(counts[self.by_size], np.arange(self._shown))

    def confusion(
        self, actual: Int[np.ndarray, " nodes"], predicted: Int[np.ndarray, " nodes"]
    ) -> Int[np.ndarray, "shown shown"]:
        """[actual, predicted], ordered and pooled as `pooled` does."""
        places = self.places.clip(max=MOST_COMPARED)
        matrix = np.zeros((self._shown, self._shown), int)
        np.add.at(matrix, (places[actual], places[predicted]), 1)
        return matrix

    @property
    def _shown(self) -> int:
        return min(len(self.names), MOST_COMPARED + 1)
