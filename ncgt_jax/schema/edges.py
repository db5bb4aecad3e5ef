"""Reads an edge table: whether it has a header, and which columns are its ends and weights."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Float

from ncgt_jax.errors import NcgtError
from ncgt_jax.schema.adjacency import edges_of_matrix, edges_of_square
from ncgt_jax.schema.numbers import read_numbers
from ncgt_jax.tables.forms.neo4j import own_part
from ncgt_jax.tables.header import first_rows, is_like, is_number, is_numbering, with_header
from ncgt_jax.tables.ids import as_integers, share_found, without_fractions
from ncgt_jax.tables.names import WEIGHTS, is_edge_key_name, name_key, named_ends
from ncgt_jax.tables.read import open_table
from ncgt_jax.tables.table import Table, joined, text_column
from ncgt_jax.wording import WARNING, counted, examples

TIMES = 5e8, 4e9  # Unix times from 1985 to 2096, in seconds.
FEW_ROWS = 20  # Among fewer, a pattern could be chance.


class Ends(NamedTuple):
    """A table of pairs, before its ids are looked up."""

    table: Table
    names: tuple[str, str]  # The columns of sources and of targets.
    weights: Float[np.ndarray, " pairs"] | None
    nodes: pa.ChunkedArray | None = None  # A matrix also tells of nodes that have no edges.

    def text(self, end: int) -> pa.ChunkedArray:
        return self.table.text(self.names[end])

    def spelt_like(self, ids: pa.ChunkedArray, notes: list[str]) -> "Ends":
        """With 7.0 as 7, unless the `ids` known so far have 7.0."""
        columns = dict(self.table.columns)
        for end, name in enumerate(self.names):
            cells = self.text(end)
            if (whole := without_fractions(cells, ids)) is not cells:
                columns[name] = whole
                shown = examples(cells.filter(pc.not_equal(cells, whole)), 1)
                notes.append(f"Read ids in {name!r} of {self.table.name} as integers: {shown}.")
        return self._replace(table=self.table.changed(columns=columns))


def read_ends(
    source: Any,
    ids: pa.ChunkedArray,
    names: Sequence[str],
    notes: list[str],
    encoding: str = "utf-8",
) -> Ends:
    """`ids` are those known so far, if any, which help to tell a header from a first pair."""
    if isinstance(source, np.ndarray | list | tuple):
        names = ()
    if not (matrix := edges_of_matrix(source, ids)):
        edges = open_table(source, "edge", encoding)
        matrix = None if names else edges_of_square(edges, ids)
    if matrix:
        edges, nodes = matrix
        notes.extend(edges.notes)
        weights = _weights(edges, "weight") if "weight" in edges.columns else None
        return Ends(edges, ("source", "target"), weights, nodes)
    edges = own_part(edges if edges.has_header else _from_first_edge(edges, ids, names), "edge")
    notes.extend(edges.notes)
    names = _given_columns(edges, names) if names else _likely_columns(edges, ids, notes)
    notes.append(_account(edges, names))
    return Ends(edges, (names[0], names[1]), _weights(edges, names[2]) if names[2:] else None)


def _from_first_edge(edges: Table, ids: pa.ChunkedArray, names: Sequence[str]) -> Table:
    """Takes a header, or a line of counts, off the top."""
    row, *below = first_rows(edges)
    is_named = any(not name.isdigit() or name == "0" for name in names)
    if not names:
        _refuse_rows_of_ends(edges)
    # A lone number beside an empty cell is half an edge, unless pandas so heads a Series.
    is_unnamed = not row[0] and not (len(row) == 2 and row[1].isdigit() and row[1] != "0")
    if is_named or is_unnamed or named_ends(row) or set(map(name_key, row)) & set(WEIGHTS):
        return with_header(edges)
    if not names and _are_counts(row, edges.after(1), ids):
        return edges.after(1).noting(
            f"Skipped the first row, {' '.join(row)!r}, which counts the nodes and edges. If it "
            "is an edge, put a header above it."
        )
    if not names and is_numbering(row) and edges.separator != " " and len(row) > 1:
        return _below_pandas_header(edges, ids, below)
    later = (cells[1:] for cells in list(edges.columns.values())[:2])
    is_edge = (
        all(map(is_number, filter(None, row[:2])))
        or share_found(text_column(edges.row(0)[:2]), ids if len(ids) else joined(*later))
        or (not len(ids) and is_like(row[0], [each[0] for each in below]))
    )
    if not is_edge and len(row) == 2 and row[0] == row[1]:  # Such as node_id twice.
        return edges.after(1).noting(f"Skipped the header {' '.join(row)!r}.")
    return edges if is_edge else with_header(edges)


def _refuse_rows_of_ends(edges: Table) -> None:
    """PyTorch Geometric's edge_index, saved as it is, has a column for each edge."""
    if len(edges) <= 3 and len(edges.columns) > 10 and all(map(is_number, edges.row(0)[1:])):
        raise NcgtError(
            f"{edges.name} has {counted(len(edges), 'row')} of {len(edges.columns):,} cells, so "
            "each edge seems to be a column. Transpose it, or set data.edge_columns if it is not."
        )


def _are_counts(row: Sequence[str], rest: Table, ids: pa.ChunkedArray) -> bool:
    """`nodes edges`, or Matrix Market's `nodes nodes edges`."""
    if not (len(row) in (2, 3) and row[0].isdigit() and len(set(row[:-1])) == 1 and len(rest)):
        return False
    if row[-1] != str(len(rest)):
        return False
    if len(ids):
        return int(row[0]) == len(ids)
    ends = as_integers(joined(rest.text("1"), rest.text("2")))
    return ends is not None and int(row[0]) >= ends.max()


def _below_pandas_header(edges: Table, ids: pa.ChunkedArray, below: list[tuple[str, ...]]) -> Table:
    """pandas calls columns 0 and 1, which is also the likeliest first edge."""
    first = edges.separator.join(edges.row(0))
    no_such_nodes = len(ids) and share_found(text_column(["0", "1"]), ids) < 1
    no_such_ids = any(not is_number(cell) for row in below for cell in row[:2])
    has_fractions = all(row[2:] and "." in row[2] for row in below)
    # A list that starts from node 0 goes on from there.
    is_abrupt = len(below) >= FEW_ROWS and not {"0", "1", "2"} & set(below[0][:2])
    if below and (no_such_nodes or no_such_ids or has_fractions or is_abrupt):
        return edges.after(1).noting(
            f"Skipped {first!r}, as the header that pandas writes. If it is an edge, set "
            "data.edge_columns=1,2."
        )
    return edges.noting(
        f"{WARNING}{edges.name} starts with {first!r}, which is read as an edge. If it is the "
        "header that pandas writes, set data.edge_columns=0,1."
    )


def _given_columns(edges: Table, given: Sequence[str]) -> list[str]:
    by_number = {str(number): name for number, name in enumerate(edges.columns, 1)}
    return [
        edges.find(name) or by_number.get(name) or edges.require(name, "data.edge_columns")
        for name in given
    ]


def _likely_columns(edges: Table, ids: pa.ChunkedArray, notes: list[str]) -> list[str]:
    if (graph := edges.find("graph_id")) and (count := len(edges.text(graph).unique())) > 1:
        raise NcgtError(
            f"{edges.name} holds {count:,} graphs, by column {graph!r}. Keep one, or give the "
            "nodes ids that differ between graphs and set data.edge_columns."
        )
    weight = next(filter(None, map(edges.find, WEIGHTS)), "")
    if not edges.has_header and len(edges.columns) == 3:
        weight = "3" if _third_is_weight(edges, notes) else ""
    others = [name for name in edges.columns if name != weight]
    if not (ends := named_ends(others)):
        others = [name for name in others if len(others) == 2 or not edges.is_blank(name)]
        while len(others) > 2 and (key := next(filter(is_edge_key_name, others), "")):
            others.remove(key)
        if len(others) < 2:
            raise NcgtError(
                f"{edges.name} needs a column of sources and one of targets, separated by commas, "
                "tabs, semicolons or spaces."
            )
        ends = others[0], others[1]
        _doubt_row_numbers(edges, others if edges.has_header else list(edges.columns), ids, notes)
    return [*ends, weight] if weight else list(ends)


def _third_is_weight(edges: Table, notes: list[str]) -> bool:
    values, is_word, *_ = read_numbers(edges, "3")
    values = values[~np.isnan(values)]
    units = 1, 1e3, 1e6, 1e9
    if len(values) and any(
        TIMES[0] <= values.min() / u <= values.max() / u < TIMES[1] for u in units
    ):
        notes.append("The edges' third column looks like Unix times, so it is not their weight.")
        return False
    # Numbers in a spelling that is not read are refused as weights, and not passed over.
    has_digits = pc.all(
        pc.match_substring_regex(edges.text("3").filter(is_word), r"^\W*\d[\d,.]*$")
    )
    return bool(len(values) or has_digits.as_py())


def _doubt_row_numbers(
    edges: Table, names: list[str], ids: pa.ChunkedArray, notes: list[str]
) -> None:
    """A first column that counts the rows, before two that could both hold ids."""
    if len(names) < 3 or len(edges) < FEW_ROWS or not all(map(edges.is_plain, names[:3])):
        return
    for cells in edges.text(names[0])[:FEW_ROWS], edges.text(names[0]):
        numbers = as_integers(cells)
        if numbers is None or numbers[0] > 1 or (np.diff(numbers) != 1).any():
            return
    third = edges.text(names[2])[:1000]
    if share_found(third, ids if len(ids) else edges.text(names[1])) < (1 if len(ids) else 0.3):
        return
    doubt = (
        f"{edges.name}: column {names[0]!r} counts the rows, so the ends may be {names[1]!r} and "
        f"{names[2]!r}. data.edge_columns says which two they are."
    )
    if len(third.unique()) > FEW_ROWS / 2:
        raise NcgtError(doubt)
    notes.append(WARNING + doubt)


def _account(edges: Table, names: Sequence[str]) -> str:
    note = f"Edges go from column {names[0]!r} to {names[1]!r}"
    if not edges.has_header and len(edges):
        source, target = (edges.text(name)[0].as_py() for name in names[:2])
        note += f" (no header; the first is {source!r} -> {target!r})"
    note += f", weighted by {names[2]!r}." if names[2:] else ", unweighted."
    if unused := [name for name in edges.columns if name not in names]:
        note += f" Ignored {examples(unused, 10)}; data.edge_columns can name a weight."
    return note


def _weights(edges: Table, name: str) -> Float[np.ndarray, " edges"]:
    weights = read_numbers(edges, name)
    if weights.is_word.any():
        words = edges.text(name).filter(weights.is_word)
        raise NcgtError(
            f"{edges.name}: column {name!r} has {counted(len(words), 'weight')} not written as a "
            f"plain number like 1234.5: {examples(words)}. The first is of edge number "
            f"{weights.is_word.argmax() + 1:,}. Correct them, or name only the two ends in "
            "data.edge_columns."
        )
    return weights.values
