"""The immutable records that every layer shares."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp
from jaxtyping import Bool, Float, Int

from ncgt_jax.storage import fingerprint

Features: TypeAlias = sp.csr_array | np.ndarray  # (nodes, features), float32
Rows: TypeAlias = Int[np.ndarray, " rows"]  # node numbers
Anchors: TypeAlias = Int[np.ndarray, "examples arity"]  # the nodes that each example is about

UNLABELLED = -1
MAX_HOP = 98
UNREACHABLE = 99
SPLITS = ("train", "val", "test")


class Targets(NamedTuple):
    """What is to be predicted, where that cannot be held as one class a node."""

    kind: str  # "numbers" or "label_sets"
    names: tuple[str, ...]
    values: Float[np.ndarray, "nodes names"]  # NaN where unknown


class Pairs(NamedTuple):
    """What a graph's links are, and those that are held out when they are to be predicted."""

    kind: str  # "undirected", "directed" or "two_sided"
    prefixes: tuple[str, ...]  # Put before the ids of sources and of targets, to keep them apart.
    is_split: bool  # Otherwise it holds only the pairs that the user gave.
    sides: Int[np.ndarray, " nodes"]  # int8
    val: Int[np.ndarray, "val_pairs 3"]  # int32: two nodes, and 1 if they are linked
    test: Int[np.ndarray, "test_pairs 3"]

    @classmethod
    def of(
        cls, kind: str, sides: Int[np.ndarray, " nodes"], prefixes: tuple[str, ...] = ("", "")
    ) -> "Pairs":
        nothing = np.zeros((0, 3), np.int32)
        return cls(kind, prefixes, False, sides.astype(np.int8), nothing, nothing)


@dataclasses.dataclass(frozen=True, eq=False)
class Graph:
    """A graph with features, labels and splits. The constructor is internal: use `from_*`.

    So are the attributes that docs/python.md does not list.
    """

    adjacency: sp.csr_array  # (nodes, nodes), float32 > 0, [source, target], indices sorted
    features: Features  # CSR has sorted indices and no stored zeros
    labels: Int[np.ndarray, " nodes"]  # int32, into class_names, or UNLABELLED
    train: Int[np.ndarray, " train"]  # int32, rising, labelled, disjoint from the other splits
    val: Int[np.ndarray, " val"]
    test: Int[np.ndarray, " test"]
    ids: tuple[str, ...]  # one a node, all different
    class_names: tuple[str, ...]
    # JSON: how the features were made, so that a changed graph can be read the same way.
    encoding: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    # What the reader did that the user should know: columns used and ignored, rows dropped.
    notes: tuple[str, ...] = ()
    targets: Targets | None = None  # If so, there are no classes.
    # A table's numeric columns as they were, float32 with NaN in gaps. `features` has them scaled.
    columns: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    # Of an excerpt: the weight of each node's undirected edges that lead out of it.
    beyond: Float[np.ndarray, " nodes"] | float = 0.0
    pairs: Pairs | None = None

    @property
    def num_nodes(self) -> int:
        return self.adjacency.shape[0]

    @property
    def num_features(self) -> int:
        return self.features.shape[1]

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
        hidden = dataclasses.replace(self, labels=labels, targets=targets)
        vars(hidden)["undirected"] = self.undirected  # One copy serves both.
        return hidden

    @functools.cached_property
    def unlabelled_fingerprint(self) -> str:
        """Identifies the edges and features: all that contexts depend on."""
        return fingerprint(self.adjacency, self.features)

    @functools.cached_property
    def fingerprint(self) -> str:
        """Stored runs are checked against it, so a later field enters only where it is set."""
        splits = self.train, self.val, self.test
        targets = *(self.targets or ()), *(self.pairs or ())
        return fingerprint(
            self.unlabelled_fingerprint, self.labels, *splits, self.ids, self.class_names, *targets
        )

    @functools.cached_property
    def columns_fingerprint(self) -> str:
        return fingerprint(*(part for column in self.columns.items() for part in column))

    def __repr__(self) -> str:
        return (
            f"Graph({self.num_nodes} nodes, {self.adjacency.nnz} directed edges, "
            f"{self.num_features} features, {len(self.class_names)} classes)"
        )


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

    @property
    def targets(self) -> Rows:
        return self.nodes[:, 0]

    def take(self, positions: Int[np.ndarray, " taken"]) -> "Contexts":
        return Contexts(*(field[positions] for field in self))
