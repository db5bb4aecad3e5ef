"""The immutable records that every layer shares."""

import dataclasses
import functools
import itertools
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp
from jaxtyping import Bool, Float, Int

from ncgt_jax.config import Config
from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.encoding import MATRIX, Encoding, Source
from ncgt_jax.schema.record import Schema
from ncgt_jax.showing import Summarised
from ncgt_jax.storage import fingerprint

Features: TypeAlias = sp.csr_array | np.ndarray  # (nodes, features), float32
Rows: TypeAlias = Int[np.ndarray, " rows"]  # node numbers
Anchors: TypeAlias = Int[np.ndarray, "examples arity"]  # the nodes that each example is about

UNLABELLED = -1
MAX_HOP = 98
UNREACHABLE = 99
SPLITS = ("train", "val", "test")
_DERIVED = {
    "undirected": {"adjacency"},
    "rows_by_id": {"ids"},
    "unlabelled_fingerprint": {"adjacency", "features"},
}


class Targets(NamedTuple):
    """What is to be predicted, where that cannot be held as one class a node."""

    kind: str  # "numbers" or "label_sets"
    names: tuple[str, ...]
    values: Float[np.ndarray, "nodes names"]  # NaN where unknown


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Graph(Summarised):
    """A graph with features, labels and splits. Get one from `from_frames` or another reader.

    The constructor is internal, and so are the attributes that are not listed here.

    Attributes:
        ids: Each node's id, as text. Every array is in this order, which need not be your table's.
        adjacency: The edges' weights, as a sparse matrix indexed by source and then target.
        undirected: The same made symmetric, with the larger weight of the two directions.
        features: A float32 matrix, dense or sparse, with a row for each node.
        labels: Each node's position in `class_names`, or -1 if it has no class.
        class_names: The classes. There are none if the target is a number or a set of labels.
        train: The row numbers of the training nodes, in rising order.
        val: The row numbers of the validation nodes.
        test: The row numbers of the test nodes.
        num_nodes: The number of nodes.
        num_features: The number of columns of `features`.

    Example:
        >>> graph = ncgt_jax.from_frames("nodes.csv", "edges.csv", label_column="topic")
        >>> graph.class_names[graph.labels[graph.ids.index("p1")]]
        'physics'
    """

    adjacency: sp.csr_array  # (nodes, nodes), float32 > 0, [source, target], indices sorted
    features: Features  # CSR has sorted indices and no stored zeros
    labels: Int[np.ndarray, " nodes"]  # int32, into class_names, or UNLABELLED
    train: Int[np.ndarray, " train"]  # int32, rising, labelled, disjoint from the other splits
    val: Int[np.ndarray, " val"]
    test: Int[np.ndarray, " test"]
    ids: tuple[str, ...]  # one a node, all different
    class_names: tuple[str, ...]
    schema: Schema = dataclasses.field(default_factory=Schema)
    encoding: Encoding = dataclasses.field(default_factory=Encoding)
    # What the reader did that the user should know: columns used and ignored, rows dropped.
    notes: tuple[str, ...] = ()
    targets: Targets | None = None  # If so, there are no classes.
    # A table's numeric columns as they were read, with NaN where missing. `features` scales them.
    columns: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    # Of an excerpt: the weight of each node's undirected edges that lead out of it.
    beyond: Float[np.ndarray, " nodes"] | float = 0.0
    # Of a later graph, once a model has it: each node's row in the training graph, or -1.
    origins: Int[np.ndarray, " nodes"] | None = None
    task: str = "auto"  # The task.kind that it was read for.
    of_task: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # Arrays, or JSON.

    title: ClassVar[str] = "A graph"
    unit: ClassVar[str] = "nodes"  # What its examples are called.

    @classmethod
    def of_edges(cls, ends: Int[np.ndarray, "2 edges"], nodes: int) -> "Graph":
        """Unweighted, and with nothing else."""
        adjacency = sp.csr_array((np.ones(ends.shape[1], bool), tuple(ends)), (nodes, nodes))
        none, labels = np.zeros(0, np.int32), np.full(nodes, UNLABELLED, np.int32)
        features = np.zeros((nodes, 0), np.float32)
        return cls(adjacency.astype(np.float32), features, labels, none, none, none, (), ())

    @property
    def num_nodes(self) -> int:
        return self.adjacency.shape[0]

    @property
    def num_features(self) -> int:
        return self.features.shape[1]

    @property
    def sources(self) -> list[tuple[Source, range]]:
        """Each thing that the user gave, and its places among the features."""
        sources = self.encoding.sources or (Source(MATRIX, "matrix", self.num_features),)
        ends = itertools.accumulate(source.width for source in sources)
        return [
            (each, range(end - each.width, end)) for each, end in zip(sources, ends, strict=True)
        ]

    @property
    def is_labelled(self) -> Bool[np.ndarray, " nodes"]:
        return ~np.isnan(self.targets.values).all(1) if self.targets else self.labels != UNLABELLED

    @functools.cached_property
    def parts(self) -> Int[np.ndarray, " nodes"]:
        """Each node's place in SPLITS, or -1."""
        parts = np.full(self.num_nodes, -1, np.int8)
        for part, name in enumerate(SPLITS):
            parts[getattr(self, name)] = part
        return parts

    @functools.cached_property
    def undirected(self) -> sp.csr_array:
        """The adjacency, symmetrised by the larger weight of the two directions."""
        symmetric = sp.csr_array(self.adjacency.maximum(self.adjacency.T))
        symmetric.sort_indices()
        return symmetric

    @functools.cached_property
    def rows_by_id(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.ids)}

    @functools.cached_property
    def visible(self) -> "Graph":
        """All that a selector or a model's inputs may read: only training nodes keep a label."""
        labels = np.full_like(self.labels, UNLABELLED)
        labels[self.train] = self.labels[self.train]
        if targets := self.targets:
            values = np.full_like(targets.values, np.nan)
            values[self.train] = targets.values[self.train]
            targets = targets._replace(values=values)
        hidden = self.changed(labels=labels, targets=targets)
        vars(hidden)["undirected"] = self.undirected  # One copy serves both.
        return hidden

    @functools.cached_property
    def revealed(self) -> "Graph":
        """With the validation and test labels as inputs, for nodes whose own is not scored."""
        if not len(self.val) + len(self.test):
            return self
        train = np.flatnonzero(self.parts >= 0).astype(np.int32)
        return self.changed(train=train, val=train[:0], test=train[:0])

    def groups(self, rows: Rows) -> Int[np.ndarray, " rows"]:
        """The same number for examples whose errors go together."""
        return rows

    def periods(self, rows: Rows) -> dict[str, Rows]:
        """Places among these rows, by the title of their period, where examples have times."""
        return {}

    def overview(self) -> list[str]:
        """The first lines of the data summary, where they are not those of a graph."""
        return []

    @property
    def lacks_times(self) -> bool:
        """Whether the data is dated and the labels are not, so that training must ask."""
        return bool(self.encoding.edge_time)

    def prepared(self, config: Config) -> "Graph":
        """To be trained on with these settings."""
        if config.task.horizon:
            raise NcgtError("task.horizon needs labels with a time. Name it in data.time_column.")
        if self.lacks_times:
            raise NcgtError(
                f"The edges are dated by {self.encoding.edge_time!r}, but the labels have no time, "
                "so later edges could give them away. Name the node table's column that says when "
                "each label was asked for in data.time_column or, if the labels do not depend on "
                "time, set data.time_column=none. In Python these go to from_frames."
            )
        return self

    @functools.cached_property
    def unlabelled_fingerprint(self) -> str:
        """Identifies the edges and features: all that contexts depend on."""
        return fingerprint(self.adjacency, self.features)

    @functools.cached_property
    def fingerprint(self) -> str:
        """Stored runs are checked against it, so a later field enters only where it is set."""
        splits = self.train, self.val, self.test
        targets = *(self.targets or ()), *self.of_task.values()
        return fingerprint(
            self.unlabelled_fingerprint, self.labels, *splits, self.ids, self.class_names, *targets
        )

    @functools.cached_property
    def columns_fingerprint(self) -> str:
        return fingerprint(*(part for column in self.columns.items() for part in column))

    def is_like(self, other: "Graph") -> bool:
        """Whether both have the same edges and features."""
        is_shared = self.adjacency is other.adjacency and self.features is other.features
        return is_shared or self.unlabelled_fingerprint == other.unlabelled_fingerprint

    def changed(self, **fields: Any) -> "Graph":
        """A copy, which keeps what has been derived from the fields that stay."""
        copy = dataclasses.replace(self, **fields)
        for name, needs in _DERIVED.items():
            if name in vars(self) and not needs & fields.keys():
                vars(copy)[name] = vars(self)[name]
        return copy

    def _summary(self) -> list[str]:
        from ncgt_jax.graph.summary import describe

        return [self.title, *describe(self)]


class Contexts(NamedTuple):
    """The contexts of some nodes. Slot 0 is the target; an empty slot repeats it, masked.

    Users unpack these fields and run folders store them by name, so they cannot change.
    """

    nodes: Int[np.ndarray, "rows slots"]
    hops: Int[np.ndarray, "rows slots"]
    mask: Bool[np.ndarray, "rows slots"]  # True where the slot holds a node
    scores: Float[np.ndarray, "rows slots"]  # what the selector ranked by; 0 in slot 0

    @classmethod
    def none(cls) -> "Contexts":
        return cls(*(np.zeros((0, 1), kind) for kind in (np.int32, np.int8, bool, np.float32)))

    @classmethod
    def alone(cls, rows: Rows) -> "Contexts":
        """Each with nothing but its target."""
        zeros = np.zeros((len(rows), 1), np.float32)
        return cls(rows.astype(np.int32)[:, None], zeros.astype(np.int8), zeros == 0, zeros)

    @property
    def targets(self) -> Rows:
        return self.nodes[:, 0]

    def places(self, num_nodes: int) -> Int[np.ndarray, " nodes"]:
        """Where each node's context is. For a node without one, 0."""
        places = np.zeros(num_nodes, np.int32)
        places[self.targets] = np.arange(len(self.targets))
        return places

    def take(self, positions: Int[np.ndarray, " taken"]) -> "Contexts":
        return Contexts(*(field[positions] for field in self))
