"""Reads an edge table by its schema, giving the ids at each edge's ends."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Float

from ncgt_jax.config.data import DataConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.schema.adjacency import edges_of_matrix, edges_of_square
from ncgt_jax.schema.edge_header import from_first_edge
from ncgt_jax.schema.edges import NO, YES, as_flags, infer_edges
from ncgt_jax.schema.numbers import read_numbers, respelt, with_marks
from ncgt_jax.schema.record import (
    DESTINATION,
    LEFT_OUT,
    LINKED,
    ONE_SIDED,
    SOURCE,
    TWO_SIDED,
    WEIGHT,
    Schema,
    TableSchema,
)
from ncgt_jax.tables.forms.neo4j import own_part, with_default_weights
from ncgt_jax.tables.ids import ABSENT, positions, read_ids
from ncgt_jax.tables.read import open_table
from ncgt_jax.tables.table import TEXT, Table, are_blank, distinct, joined, matches
from ncgt_jax.wording import WARNING, counted, examples

_NULL = r"^(NULL|null|\\N|NaN|nan|None|<NA>|#N/A|N/A|#REF!)$"
_STRAY_SHARE = 0.1


class Ends(NamedTuple):
    """Edges or pairs, before their ids are looked up."""

    name: str  # What messages call the table.
    schema: TableSchema
    ids: tuple[pa.ChunkedArray, ...]  # Of the sources, and of the targets.
    weights: Float[np.ndarray, " pairs"] | None = None
    others: tuple[pa.ChunkedArray, ...] = (joined(), joined())  # Nodes that are in no edge.
    is_text: bool = False  # Whether the ids are typed so, and not only saved as text.
    kind: str = ""  # What the shape of a matrix shows.

    @property
    def names(self) -> tuple[str, str]:
        return self.schema.first(SOURCE), self.schema.first(DESTINATION)

    def mentioned(self, *ends: int) -> pa.ChunkedArray:
        return distinct(*(each[end] for end in ends or (0, 1) for each in (self.ids, self.others)))

    def where(self, keep: Bool[np.ndarray, " pairs"]) -> "Ends":
        weights = None if self.weights is None else self.weights[keep]
        return self._replace(ids=tuple(ids.filter(keep) for ids in self.ids), weights=weights)

    def with_prefixes(self, prefixes: Sequence[str]) -> "Ends":
        """To keep two kinds of node apart. The schema notes them."""
        columns = dict(self.schema.columns)
        for name, prefix in zip(self.names, prefixes, strict=True):
            columns[name] = columns[name]._replace(prefix=prefix)
        ids, others = (tuple(map(prefixed, prefixes, each)) for each in (self.ids, self.others))
        schema = TableSchema(columns, self.schema.has_header)
        return self._replace(schema=schema, ids=ids, others=others)


def prefixed(prefix: str, ids: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_replace_slice(ids, 0, 0, prefix) if prefix else ids


def open_edges(
    source: Any, ids: pa.ChunkedArray, names: Sequence[str], stated: TableSchema, config: DataConfig
) -> Table:
    """With its header settled. `ids` are the nodes known so far, and `names` data.edge_columns."""
    table = with_marks(open_table(source, "edge", config.encoding), config.decimal_mark)
    table = table if table.has_header else from_first_edge(table, ids, names, stated)
    return own_part(table, "edge")


def read_edges(
    source: Any, ids: pa.ChunkedArray, stated: Schema, config: DataConfig, notes: list[str]
) -> Ends:
    """From a table, a list of pairs or a matrix. Prefixes are left to the caller."""
    names, schema = config.edge_columns, stated.edges
    kind = stated.kind if stated.kind == TWO_SIDED and config.link_kind else config.link_kind
    if isinstance(source, np.ndarray | list | tuple):  # It goes by position.
        source = open_table(source, "edge")
        has_third = not schema.columns or schema.first(WEIGHT) or schema.first(LINKED)
        names = tuple(source.columns)[: 3 if has_third else 2]
    if not (matrix := edges_of_matrix(source, ids, kind)):
        source = open_table(source, "edge", config.encoding)
        matrix = None if names else edges_of_square(source, ids, kind)
    if matrix:
        source, names = matrix[0], tuple(matrix[0].columns)
    table = open_edges(source, ids, names, schema, config)
    for name, column in schema.columns.items() if config.schema and not names else ():
        if column.role != LEFT_OUT:
            table.require(name, "data.schema")
    schema = schema if config.schema else respelt(schema, config)
    schema = infer_edges(table, ids, names, schema, bool(config.link_kind))
    table = with_default_weights(table, weight) if (weight := schema.first(WEIGHT)) else table
    ends = read_ends(table, schema, ids)
    notes.extend([*table.notes, _account(ends)])
    if matrix:
        is_square = len(matrix[1][0]) == len(matrix[1][1]) == len(distinct(*matrix[1]))
        ends = ends._replace(others=matrix[1], kind=ONE_SIDED if is_square else TWO_SIDED)
    if flag := ends.schema.first(LINKED):
        is_link = read_flags(table, flag)
        notes.append(f"Left out {counted((~is_link).sum(), 'row')} that {flag!r} marks as no edge.")
        ends = ends._replace(others=(ends.mentioned(0), ends.mentioned(1))).where(is_link)
    return _without_nulls(ends, ids, notes)


def read_ends(table: Table, schema: TableSchema, ids: pa.ChunkedArray) -> Ends:
    """Every row, in order."""
    names, weights = (schema.first(SOURCE), schema.first(DESTINATION)), None
    if name := schema.first(WEIGHT):
        weights, is_word = read_numbers(table, name, schema.columns[name].marks)
        if is_word.any():
            raise NcgtError(
                f"{table.name}: column {name!r} has {counted(is_word.sum(), 'weight')} not written "
                f"as a number: {examples(table.text(name).filter(is_word))}. The first is of edge "
                f"{is_word.argmax() + 1:,}. Correct them, or see data.edge_columns."
            )
    is_text = table.is_typed and table.columns[names[0]].type == TEXT
    found = tuple(read_ids(table, each, ids) for each in names)
    return Ends(table.name, schema, found, weights, is_text=is_text)


def read_flags(table: Table, name: str) -> Bool[np.ndarray, " pairs"]:
    cells = as_flags(table.text(name))
    if strange := set(cells.unique().to_pylist()) - {*YES, *NO}:
        raise NcgtError(
            f"{table.name}: column {name!r} must hold 1 for a link and 0 for none, not "
            f"{examples(sorted(strange))}. Correct them, or remove the column if all are links."
        )
    return np.asarray(pc.is_in(cells, pa.array(YES, TEXT)))


def check_new_ids(ends: Ends, listed: pa.ChunkedArray, notes: list[str]) -> None:
    """Of those that become nodes because an edge names them, with no table to vouch for them."""
    for name, cells in zip(ends.names, ends.ids, strict=True):
        new = (found := distinct(cells)).filter(positions(found, listed) == ABSENT)
        if len(empty := new.filter(pc.or_(are_blank(new), pc.equal(new, "#")))):
            raise NcgtError(
                f"{ends.name}: edge number {pc.index(cells, empty[0]).as_py() + 1:,} has no id in "
                f"column {name!r}. Fill it in, or remove the row."
            )
        odd = new.filter(matches(new, "^ | $|[^ -~]"))
        if len(odd) and len(twins := _twins(odd, distinct(listed, *ends.ids))):
            raise NcgtError(
                f"{ends.name}: column {name!r} has {counted(len(twins), 'id')} that only spaces or "
                f"the encoding of accents tell from another: {examples(twins)}. Write them alike, "
                "or list both nodes."
            )
        if 0 < len(strays := new.filter(~matches(new, r"^-?\d+$"))) <= _STRAY_SHARE * len(new):
            notes.append(
                f"{WARNING}{ends.name}: column {name!r} holds integers but for {examples(strays)}. "
                "Each is read as a node: correct or remove its rows if it is none."
            )


def _twins(some: pa.ChunkedArray, ids: pa.ChunkedArray) -> pa.ChunkedArray:
    """Those that look like another of the ids."""
    plain = pc.replace_substring(
        pc.utf8_normalize(pc.utf8_trim_whitespace(ids), "NFD"), "\xa0", " "
    )
    firsts = positions(plain, plain)
    return some.filter(np.bincount(firsts)[firsts[positions(some, ids)]] > 1)


def _without_nulls(ends: Ends, listed: pa.ChunkedArray, notes: list[str]) -> Ends:
    """A word such as NULL is a missing end, unless a node table has it. NA is, among integers."""
    for end, name in enumerate(ends.names):
        if pc.all(pc.ascii_is_decimal(ends.ids[end])).as_py():
            continue
        found = distinct(ends.ids[end])
        is_numbered = matches(found, r"^-?\d+$|^NA$|" + _NULL).all()
        nulls = found.filter(matches(found, _NULL + "|^NA$" * bool(is_numbered)))
        if len(nulls := nulls.filter(positions(nulls, listed) == ABSENT)):
            is_edge = positions(ends.ids[end], nulls) == ABSENT
            notes.append(
                f"{WARNING}left out {counted((~is_edge).sum(), 'row')} of {ends.name} with "
                f"{examples(nulls)} in {name!r}. If that is an id, list it in a node table."
            )
            ends = ends.where(is_edge)
    return ends


def _account(ends: Ends) -> str:
    note = f"Edges go from column {ends.names[0]!r} to {ends.names[1]!r}"
    if not ends.schema.has_header and len(ends.ids[0]):
        source, target = (ids[0].as_py() for ids in ends.ids)
        note += f" (no header; the first is {source!r} -> {target!r})"
    weight = ends.schema.first(WEIGHT)
    note += f", weighted by {weight!r}." if weight else ", unweighted."
    if unused := ends.schema.named(LEFT_OUT):
        note += f" Ignored {examples(unused, 10)}; data.edge_columns names other ends, or a weight."
    return note
