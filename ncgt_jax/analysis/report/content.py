"""What a report says, as plain records. A part that is None or empty is left off the page."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jaxtyping import Float

from ncgt_jax.analysis.context_statistics import ContextStatistics
from ncgt_jax.config import Config, ModelConfig
from ncgt_jax.config.metrics import Metric
from ncgt_jax.graph.record import Graph, Rows

if TYPE_CHECKING:
    from ncgt_jax.analysis.explain import Explanation
    from ncgt_jax.analysis.report.outcomes import Outcome

OWN_SELECTOR = "own selector"  # In place of a method, for contexts from a user's function.


class Sample(NamedTuple):
    """The nodes behind a figure."""

    rows: Rows
    total: int  # How many there were to draw from.
    noun: str  # Such as "test node".

    @classmethod
    def of(cls, rows: Rows, noun: str, most: int) -> "Sample":
        return cls(rows, len(rows), noun).at_most(most)

    def at_most(self, count: int) -> "Sample":
        if len(self.rows) <= count:
            return self
        drawn = np.random.default_rng(0).choice(self.rows, count, replace=False)
        return self._replace(rows=np.sort(drawn))

    def __str__(self) -> str:
        whole = f"{self.total:,} {self.noun}{'' if self.total == 1 else 's'}"
        if len(self.rows) == self.total:
            return f"the {whole}"
        return f"a seeded random sample of {len(self.rows):,} of the {whole}"


class Predictions(NamedTuple):
    sample: Sample
    outcome: "Outcome"
    mistakes: list[int]  # Places in the sample, the worst first.
    reasons: list["Explanation"]  # For as many of them as there was time for.


class Embeddings(NamedTuple):
    sample: Sample
    vectors: Float[np.ndarray, "rows hidden"]
    seed: int


class Training(NamedTuple):
    choice: Metric | None  # What validation chose by; None for pre-training.
    history: list[dict]
    results: dict[str, Any]


class ContextAnalysis(NamedTuple):
    sample: Sample
    methods: dict[str, ContextStatistics]
    left_out: dict[str, str]  # Why, by method.
    used: str | None = None  # The method that the model uses.


@dataclasses.dataclass(frozen=True)
class Report:
    title: str
    graph: Graph  # It has classes only if the task is to predict them.
    config: Config
    settings: dict[str, Any]  # Those that matter here, by dotted name.
    contexts: ContextAnalysis | None  # A model of links has none for nodes.
    network: ModelConfig | None = None  # The one that gives the embeddings.
    notices: tuple[str, ...] = ()
    training: Training | None = None
    predictions: Predictions | None = None
    embeddings: Embeddings | None = None
    importances: Sequence[dict[str, Any]] = ()  # The largest first.
    schema_picture: str = ""  # Of a database.
    suggestions: Sequence[Any] = ()  # Explanations of pairs.
    is_two_sided: bool = False  # If so, the ends of a link can share no neighbour.
