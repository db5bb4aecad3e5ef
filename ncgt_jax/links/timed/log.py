"""A log of dated links between the rows of one table or two, with the database around it."""

import dataclasses
import functools
from typing import Any, ClassVar, NamedTuple

import numpy as np
import scipy.sparse as sp
from jaxtyping import Int, Int32, Int64, UInt64

from ncgt_jax.database.conditions import meeting
from ncgt_jax.database.record import ALWAYS, NEVER, NO_ROW, Database, main_span
from ncgt_jax.database.times import shown_time
from ncgt_jax.database.ways import Step, followed
from ncgt_jax.graph.encoding import Encoding
from ncgt_jax.graph.features import structural
from ncgt_jax.graph.record import Anchors, Graph
from ncgt_jax.schema.record import UNDIRECTED
from ncgt_jax.wording import counted

# What is asked of a pair: whether it is the source's link at that very time, or one in the period
# that then begins.
NEXT, PERIOD = 0, 1


class Links(NamedTuple):
    """In order of time, and within a time by content."""

    sources: Int32[np.ndarray, " links"]
    targets: Int32[np.ndarray, " links"]
    times: Int64[np.ndarray, " links"]
    rows: Int32[np.ndarray, " links"]  # Of the links' table, or NO_ROW.
    hashes: UInt64[np.ndarray, " links"]

    def take(self, places: Any) -> "Links":
        return Links(*(field[places] for field in self))

    def between(self, start: int, end: int) -> "Links":
        """After `start`, and until `end`."""
        return self.take(slice(*self.times.searchsorted([start, end], "right")))


class Asked(NamedTuple):
    """Pairs at times. Each sees the links that are strictly earlier."""

    sources: Int[np.ndarray, " pairs"]  # NO_ROW for a node that is new.
    targets: Int[np.ndarray, " pairs"]
    times: Int64[np.ndarray, " pairs"]
    modes: Int[np.ndarray, " pairs"]

    def as_anchors(self) -> Anchors:
        """Anchors have 32 bits, so a time takes two."""
        sources, targets, times, modes = np.broadcast_arrays(*self)
        halves = np.ascontiguousarray(times, np.int64).view(np.int32).reshape(-1, 2)
        return np.column_stack([sources, targets, halves, modes]).astype(np.int32)

    @classmethod
    def of(cls, anchors: Anchors) -> "Asked":
        times = np.ascontiguousarray(anchors[:, 2:4], np.int32).view(np.int64)[:, 0]
        return cls(anchors[:, 0], anchors[:, 1], times, anchors[:, 4])


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class LinkLog(Graph):
    """Dated links, as `from_links` reads them. Its nodes and columns are in `database`."""

    database: Database = None  # type: ignore[assignment]
    further: Links | None = None  # Of a source that no table has. Its row is one past the last.
    base: "LinkLog | None" = None  # The log without those.
    title: ClassVar[str] = "Links in time"
    unit: ClassVar[str] = "sources"

    @classmethod
    def of(cls, database: Database, encoding: Encoding, notes: Any, **question: Any) -> "LinkLog":
        """`question` has the `ways` from the links' table to each end, `where` and `kind`."""
        own: dict[str, Any] = vars(Graph.of_edges(np.zeros((2, 0), int), 0))
        own["encoding"] = encoding._replace(sources=(structural.SOURCE._replace(width=1),))
        own |= {"task": "timed links", "of_task": question | {"database": database.fingerprint}}
        own["notes"] = tuple(notes)
        log = cls(**own, database=database)
        return log.changed(**log._as_graph())  # type: ignore[return-value]

    def _as_graph(self) -> dict[str, Any]:
        """Which pairs were ever linked, as the fields of any graph. No model reads them."""
        names = [self.names(end, np.arange(self.size(end) - 1)) for end in range(2)]
        if not self.is_one_sided and not set(names[0]).isdisjoint(names[1]):
            named = zip(self.ways, names, strict=True)
            names = [[f"{way[-1].column}:{name}" for name in own] for way, own in named]
        ids, places = np.unique(np.array(names[0] + names[1], object), return_inverse=True)
        ends = np.stack([places[self.links.sources], places[len(names[0]) + self.links.targets]])
        graph = Graph.of_edges(ends, len(ids))
        features = sp.csr_array((len(ids), 1), dtype=np.float32)
        return {
            "adjacency": graph.adjacency,
            "labels": graph.labels,
            "features": features,
            "ids": tuple(ids),
        }

    def changed(self, **fields: Any) -> Graph:
        copy = super().changed(**fields)
        if "links" in vars(self) and "database" not in fields:
            vars(copy)["links"] = self.links
        return copy

    @functools.cached_property
    def ways(self) -> list[tuple[Step, ...]]:
        return [tuple(Step(*step) for step in way) for way in self.of_task["ways"]]

    @property
    def table(self) -> str:
        return self.ways[0][0].table

    @property
    def sides(self) -> tuple[str, str]:
        return self.ways[0][-1].parent, self.ways[1][-1].parent

    @property
    def is_one_sided(self) -> bool:
        return self.sides[0] == self.sides[1]

    @property
    def cuts(self) -> tuple[int, int]:
        """The times of the last training link and of the last validation link."""
        return self.of_task["cuts"][0], self.of_task["cuts"][1]

    @functools.cached_property
    def links(self) -> Links:
        """An undirected link stands both ways. A node's link with itself is left out."""
        (sources, early), (targets, late) = (followed(self.database, way) for way in self.ways)
        times, hashes = np.maximum(early, late), self.database.tables[self.table].hashes
        is_kept = (times > ALWAYS) & (times < NEVER) & ~(self.is_one_sided & (sources == targets))
        is_kept &= meeting(self.database, self.table, self.of_task["where"], "data.link_where")
        found = [
            Links(sources, targets, times, np.arange(len(times), dtype=np.int32), hashes).take(
                is_kept
            )
        ]
        if self.of_task["kind"] == UNDIRECTED:
            first = found[0]
            found.append(
                first._replace(sources=first.targets, targets=first.sources, hashes=~first.hashes)
            )
        links = Links(*map(np.concatenate, zip(*found, *filter(None, [self.further]), strict=True)))
        return links.take(np.lexsort((links.hashes, links.times)))

    def size(self, end: int) -> int:
        """The rows of that side, and one more for a new source."""
        return self.database.tables[self.sides[end]].size + 1

    def names(self, end: int, rows: Int[np.ndarray, " rows"]) -> list[str]:
        ids = self.database.tables[self.sides[end]].ids
        assert ids is not None
        return ids.take(rows).to_pylist()

    def overview(self) -> list[str]:
        links, rows = self.links, self.database.tables[self.table].size
        span = " to ".join(map(shown_time, main_span(links.times))) if len(links.times) else ""
        count = len(np.unique(links.rows[links.rows != NO_ROW]))
        line = f"{counted(count, 'link')} from {self.sides[0]!r} to {self.sides[1]!r}"
        line += f", {span}." if count else "."
        if count < rows:
            line += (
                f" Another {rows - count:,} rows of {self.table!r} lack a time or an end, join a "
                "node to itself, or fail the condition."
            )
        return [*self.database.lines(), line]
