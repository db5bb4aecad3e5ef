"""Edges given as a matrix: Matrix Market, SciPy's, or a table with a column for each node."""

from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from ncgt_jax.errors import NcgtError
from ncgt_jax.schema.numbers import plain_numbers, read_numbers
from ncgt_jax.schema.record import TWO_SIDED
from ncgt_jax.tables.forms.matrix import read_matrix
from ncgt_jax.tables.header import is_number, with_header
from ncgt_jax.tables.ids import ABSENT, numbering, positions
from ncgt_jax.tables.limits import require_room
from ncgt_jax.tables.names import named_ends
from ncgt_jax.tables.table import Table, as_text, text_column
from ncgt_jax.wording import examples

# The edges, and the ids of all the rows and of all the columns.
Listed: TypeAlias = tuple[Table, tuple[pa.ChunkedArray, pa.ChunkedArray]]
MOST_EDGE_COLUMNS = 4  # A wider square of numbers is no list of edges.


def edges_of_matrix(source: Any, ids: pa.ChunkedArray, kind: str) -> Listed | None:
    """If the source is a matrix without ids. `kind` is data.link_kind."""
    if not (found := read_matrix(source)):
        return None
    name, matrix, first = found
    require_room(name, max(matrix.shape), "nodes")
    if kind == TWO_SIDED or (kind == "auto" and matrix.shape[0] != matrix.shape[1]):
        rows, columns = (as_text(pa.chunked_array([np.arange(n) + first])) for n in matrix.shape)
        return _listed(name, rows, columns, matrix)
    size = len(ids) or matrix.shape[0]
    if matrix.shape != (size, size) or matrix.dtype.kind == "c":
        raise NcgtError(
            f"{name} is a {' x '.join(map(str, matrix.shape))} matrix of {matrix.dtype}, where "
            f"{size:,} nodes need a real one with a row and a column for each. To give other "
            "edges, list them as source and target."
        )
    ids = ids if len(ids) else as_text(pa.chunked_array([np.arange(size) + first]))
    ids = ids if (places := numbering(ids)) is None else ids.take(np.argsort(places))
    return _listed(name, ids, ids, matrix)


def edges_of_square(table: Table, ids: pa.ChunkedArray, kind: str) -> Listed | None:
    """If the table's header names nodes. A matrix that names none is refused."""
    header = list(table.columns) if table.has_header else [cell.strip() for cell in table.row(0)]
    body, width = table if table.has_header else table.after(1), len(header)
    if width < 3 or named_ends(header) or not all(map(table.is_plain, table.columns)):
        return None
    row_ids, is_matrix = body.text(next(iter(table.columns))), _is_mostly_zeros(body, ids)
    columns = set(header[1:])
    if len(body) == width - 1 == len(columns) and columns == set(row_ids.to_pylist()):
        if is_number(header[0]) and width <= MOST_EDGE_COLUMNS:
            return None  # Three edges can look so by chance.
        header = header[1:]
    elif len(body) == width == len(set(header)) and _are_nodes(header, ids):
        has_index = table.index is not None and set(header) == set(as_text(table.index).to_pylist())
        row_ids = as_text(table.index) if has_index else text_column(header)
    elif not is_matrix:
        return None
    elif kind in (TWO_SIDED, "auto") and len(row_ids.unique()) == len(body):
        header = header[1:]
    else:
        raise NcgtError(
            f"{table.name} looks like an adjacency matrix, {len(table):,} x {width:,}, that does "
            "not name its nodes. Put the same ids in its first row and first column, or pass it to "
            "from_arrays. If it is a list of edges, set data.edge_columns."
        )
    table = table if table.has_header else with_header(table)
    matrix = sp.vstack([_entries(table, name) for name in header], "coo").T
    return _listed(table.name, row_ids, text_column(header), matrix)


def _are_nodes(header: list[str], ids: pa.ChunkedArray) -> bool:
    if len(ids):
        is_all = len(header) > MOST_EDGE_COLUMNS or (
            len(header) == len(ids) and not header[0].isdigit()
        )
        return is_all and bool((positions(text_column(header), ids) != ABSENT).all())
    return len(header) > MOST_EDGE_COLUMNS and numbering(text_column(header)) is not None


def _entries(table: Table, name: str) -> sp.coo_array:
    values, is_word = read_numbers(table, name)
    if is_word.any():
        raise NcgtError(
            f"{table.name} is a matrix, but its column {name!r} has "
            f"{examples(table.text(name).filter(is_word))}. Write a weight, or 0 for no edge."
        )
    return sp.coo_array(np.where(np.isnan(values), 0, values)[None])


def _is_mostly_zeros(body: Table, ids: pa.ChunkedArray) -> bool:
    """Or else square, and all numbers. A list of edges has ids in its second column."""
    height, names = len(body), list(body.columns)
    if not height or (len(names) <= MOST_EDGE_COLUMNS and not height + 1 == len(names) == len(ids)):
        return False
    found = [plain_numbers(body.head(200), name) for name in names[1:200]]
    if any(each.is_word.any() for each in found):
        return False
    are_zero = np.nan_to_num([each.values for each in found]) == 0
    is_square = abs(height - len(names)) <= 2 and (are_zero.mean() > 0.1 or len(names) == len(ids))
    has_ids = len(np.unique(found[0].values)) > 12 and are_zero[0].mean() < 0.3
    return bool(is_square or (are_zero.mean() > 0.5 and not has_ids))


def _listed(
    name: str, row_ids: pa.ChunkedArray, column_ids: pa.ChunkedArray, matrix: sp.coo_array
) -> Listed:
    cells = {"source": row_ids.take(matrix.row), "target": column_ids.take(matrix.col)}
    if (matrix.data != 1).any():
        cells["weight"] = pa.chunked_array([matrix.data.astype(float)])
    note = f"Edges are the entries of {name}, whose rows are the nodes {examples(row_ids)}."
    return Table(name, cells, is_typed=False, notes=(note,)), (row_ids, column_ids)
