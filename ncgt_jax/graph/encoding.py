"""How a graph was read, kept so that a changed graph can be read in the same way."""

import dataclasses
import itertools
from typing import Any

from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.record import Graph

VERSION = 2  # 1 had no dates or vectors, and matched categories by their exact spelling.
MATRIX = "the feature matrix"
NETWORKX_IDS = "networkx node"  # The id column's name; "id" is a common attribute.


@dataclasses.dataclass(frozen=True)
class Encoding:
    """Graph.encoding, with names. The features are the matrix, then the columns, then the text."""

    version: int = VERSION
    transform: str = "none"
    text_encoding: str = "utf-8"
    id_column: str = ""
    id_type: str = ""  # Arrow's name for it; empty if the table was text.
    label_column: str = ""
    label_type: str = ""
    label_separator: str = ""
    unlabelled: list[str] = dataclasses.field(default_factory=list)
    split_column: str = ""
    mask_columns: list[str] = dataclasses.field(default_factory=list)
    # If the split was drawn: the seed, and the shares of validation and test.
    drawn_split: list[float] = dataclasses.field(default_factory=list)
    edge_columns: list[str] = dataclasses.field(default_factory=list)
    nodes_from_edges: bool = False
    drop: list[str] = dataclasses.field(default_factory=list)
    sorted_by_id: bool = False  # Otherwise the nodes are in a published order.
    matrix_width: int = 0  # of data.features, or of a published set's own features
    matrix_columns: list[str] = dataclasses.field(default_factory=list)  # If it was a table.
    columns: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    text: dict[str, Any] = dataclasses.field(default_factory=dict)
    structural: bool = False

    @classmethod
    def of(cls, graph: Graph) -> "Encoding":
        stored = dict(graph.encoding)
        if "version" not in stored:  # A Graph that its user built directly.
            return cls(transform=stored.get("transform", "none"), matrix_width=graph.num_features)
        if stored["version"] > VERSION:
            raise NcgtError(
                f"The stored feature encoding has version {stored['version']}, and this release "
                f"reads up to {VERSION}. Upgrade ncgt_jax."
            )
        return cls(**stored)

    def sources(self, num_features: int) -> list[tuple[str, range]]:
        """The name of each thing that the user gave, and the features that it became."""
        widths = [("degrees", num_features)] if self.structural else []
        widths += [(MATRIX, self.matrix_width)] if self.matrix_width else []
        for each in self.columns:
            widths.append((each["name"], each.get("width", len(each.get("categories", [0])))))
        if self.text:
            rest = num_features - sum(width for _, width in widths)
            widths.append((", ".join(self.text["columns"]), rest))
        ends = itertools.accumulate(width for _, width in widths)
        return [
            (name, range(end - width, end)) for (name, width), end in zip(widths, ends, strict=True)
        ]

    def differences(self, other: "Encoding") -> list[str]:
        """The names of the features that do not mean the same in both."""
        ours, theirs = ({each["name"]: each for each in one.columns} for one in (self, other))
        names = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
        if self.text != other.text:
            names += dict.fromkeys(self.text.get("columns", []) + other.text.get("columns", []))
        return names + ["degrees"] * (self.structural != other.structural)

    def as_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)
