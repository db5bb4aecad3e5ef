"""What was fitted to turn columns into features, kept so that later tables get the same."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ncgt_jax.config.data import DataConfig
from ncgt_jax.schema.record import filled

MATRIX = "the feature matrix"


class Source(NamedTuple):
    """One thing that the user gave, and how it becomes `width` features."""

    name: str
    type: str  # A column's, or `matrix` or `degrees`.
    width: int = 1
    categories: tuple[str, ...] = ()
    origin: float = 0.0  # The day from which dates count.
    fill: float = 0.0  # Stands for a missing value.
    centre: float = 0.0
    scale: float = 1.0
    fences: tuple[float, ...] = ()  # Beyond them, a value counts by its logarithm.
    text: Mapping[str, Any] = {}  # The columns, and the model or the words with their rarity.


class Encoding(NamedTuple):
    sources: tuple[Source, ...] = ()  # The matrix, the columns, the text. Empty for a matrix alone.
    transform: str = "none"
    matrix_columns: tuple[str, ...] = ()  # If the matrix was a table.
    matrix_marks: str = ""
    sorted_by_id: bool = False  # Otherwise the nodes are in a published order.
    id_type: str = ""  # Arrow's name for it; empty if the table was text.
    label_type: str = ""
    is_split_drawn: bool = False
    edge_time: str = ""  # The column that dates the edges, if the labels have no time to go by.
    settings: Mapping[str, Any] = {}  # The data settings that the graph was read with.
    files: tuple[str, ...] = ()  # Digests of the files that were read.

    @property
    def config(self) -> DataConfig:
        return DataConfig(**self.settings)

    @property
    def structural(self) -> bool:
        """Whether the features are made from the edges."""
        return any(source.type == "degrees" for source in self.sources)

    def matrix_names(self, width: int) -> tuple[str, ...]:
        return self.matrix_columns or tuple(f"feature {place}" for place in range(width))

    def differences(self, other: "Encoding") -> list[str]:
        """The names of the features that do not mean the same in both."""
        ours, theirs = ({each.name: each for each in one.sources} for one in (self, other))
        return [
            name for name in ours | theirs if ours.get(name) != theirs.get(name) and name != MATRIX
        ]

    def as_json(self) -> dict[str, Any]:
        return filled(self) | {"sources": [filled(source) for source in self.sources]}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Encoding":
        def with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
            return {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}

        sources = [Source(**with_tuples(source)) for source in content["sources"]]
        return cls(**with_tuples(content | {"sources": sources}))
