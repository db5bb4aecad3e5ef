"""Edges given as a matrix: Matrix Market, SciPy's, or a table with a column for each node."""

import io
import os
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from jaxtyping import Float, Int

from ncgt_jax.errors import NcgtError
from ncgt_jax.schema.numbers import read_numbers
from ncgt_jax.tables.files import SAVE_AGAIN, ending, existing_file, reading
from ncgt_jax.tables.forms.delimited import read_bytes
from ncgt_jax.tables.header import first_rows, is_number, with_header
from ncgt_jax.tables.ids import ABSENT, numbering, positions
from ncgt_jax.tables.limits import require_room
from ncgt_jax.tables.names import named_ends
from ncgt_jax.tables.table import Table, as_text, text_column
from ncgt_jax.wording import examples

BANNER = b"%%matrixmarket"
MOST_EDGE_COLUMNS = 4  # A wider square of numbers is no list of edges.


def is_matrix_market(path: Path) -> bool:
    with reading(path, "a table"), pa.input_stream(path) as stream:
        return ending(path) == ".mtx" or stream.read(len(BANNER)).lower() == BANNER


def read_matrix_market(path: Path) -> Any:
    import scipy.io

    with reading(path, "Matrix Market", SAVE_AGAIN):
        data = bytes(read_bytes(path, "bytes of text"))
        rows, _, entries, *_ = scipy.io.mminfo(io.BytesIO(data))
        require_room(path, rows, "nodes")
        require_room(path, 3 * entries, "cells")
        return scipy.io.mmread(io.BytesIO(data))


def edges_of_matrix(source: Any, ids: pa.ChunkedArray) -> tuple[Table, pa.ChunkedArray] | None:
    """The edges and all the nodes' ids, if the source is a matrix whose rows have only numbers."""
    name, first = "The adjacency matrix", 0
    if isinstance(source, str | os.PathLike) and not Path(source).expanduser().is_dir():
        name = str(path := existing_file(source))
        if ending(path) == ".npz":
            with reading(path, "a matrix saved by scipy.sparse.save_npz"), path.open("rb") as file:
                source = sp.load_npz(file)
                getattr(source, "check_format", list)()  # SciPy trusts a file's indices.
        elif is_matrix_market(path):
            source, first = sp.coo_array(read_matrix_market(path)), 1
    if not sp.issparse(source):
        return None
    matrix, size = sp.coo_array(source), len(ids) or source.shape[0]
    if matrix.shape != (size, size) or matrix.dtype.kind == "c":
        raise NcgtError(
            f"{name} is a {' x '.join(map(str, matrix.shape))} matrix of {matrix.dtype}, where "
            f"{size:,} nodes need a real one with a row and a column for each. To give other "
            "edges, list them as source and target."
        )
    require_room(name, size, "nodes")
    ids = ids if len(ids) else as_text(pa.chunked_array([np.arange(size) + first]))
    if (places := numbering(ids)) is not None:
        ids = ids.take(np.argsort(places))
    order = "in the node table's order" if places is None else "counting up"
    note = (
        f"Edges are the entries of {name}. Its rows are the nodes from {ids[0].as_py()!r}, {order}."
    )
    return _listed(name, ids.take(matrix.row), ids.take(matrix.col), matrix.data, note), ids


def edges_of_square(table: Table, ids: pa.ChunkedArray) -> tuple[Table, pa.ChunkedArray] | None:
    """Likewise, if the table's header names nodes. A matrix that names none is refused."""
    header = list(table.columns) if table.has_header else [cell.strip() for cell in table.row(0)]
    height, width = len(table) - (not table.has_header), len(header)
    if width < 3 or named_ends(header) or not all(map(table.is_plain, table.columns)):
        return None
    body = table if table.has_header else table.after(1)
    if height == width - 1 == len(set(header[1:])) and set(header[1:]) == set(
        body.text(next(iter(table.columns))).to_pylist()
    ):
        if is_number(header[0]) and width <= MOST_EDGE_COLUMNS:
            return None  # Three edges can look so by chance.
        header, row_ids = header[1:], body.text(next(iter(table.columns)))
    elif height == width == len(set(header)) and _are_nodes(header, ids):
        has_index = table.index is not None and set(header) == set(as_text(table.index).to_pylist())
        row_ids = as_text(table.index) if has_index else text_column(header)
    else:
        _refuse_bare_matrix(table, ids)
        return None
    table = table if table.has_header else with_header(table)
    rows, values = zip(*(_entries(table, name) for name in header), strict=True)
    columns = np.repeat(np.arange(len(header)), [len(each) for each in rows])
    note = f"Edges are the entries of {table.name}, a matrix: from each row's node to a column's."
    ends = row_ids.take(np.concatenate(rows)), text_column(header).take(columns)
    return _listed(table.name, *ends, np.concatenate(values), note), row_ids


def _are_nodes(header: list[str], ids: pa.ChunkedArray) -> bool:
    if len(ids):
        is_all = len(header) > MOST_EDGE_COLUMNS or (
            len(header) == len(ids) and not header[0].isdigit()
        )
        return is_all and bool((positions(text_column(header), ids) != ABSENT).all())
    return len(header) > MOST_EDGE_COLUMNS and numbering(text_column(header)) is not None


def _entries(
    table: Table, name: str
) -> tuple[Int[np.ndarray, " edges"], Float[np.ndarray, " edges"]]:
    values, is_word, *_ = read_numbers(table, name)
    if is_word.any():
        raise NcgtError(
            f"{table.name} is a matrix, but its column {name!r} has "
            f"{examples(table.text(name).filter(is_word))}. Write a weight, or 0 for no edge."
        )
    rows = np.flatnonzero(np.nan_to_num(values))
    return rows, values[rows]


def _refuse_bare_matrix(table: Table, ids: pa.ChunkedArray) -> None:
    height, width = len(table), len(table.columns)
    if width <= MOST_EDGE_COLUMNS and not height == width == len(ids):
        return
    columns = {name: as_text(cells[:50]) for name, cells in table.columns.items()}
    cells = [cell for row in first_rows(Table("", columns))[1:] for cell in row[1:] if cell]
    if not cells or not all(map(is_number, cells)):
        return
    zeros = sum(float(cell) == 0 for cell in cells) / len(cells)
    has_ids = len(set(columns[list(columns)[1]].to_pylist())) > 3 and len(table) > 2 * width
    is_square = abs(height - width) <= 1 and (zeros > 0.1 or width == len(ids))
    if is_square or (zeros > 0.5 and not has_ids):
        raise NcgtError(
            f"{table.name} looks like an adjacency matrix, {height:,} x {width:,}, that does not "
            "name its nodes. Put the same ids in its first row and first column, or pass it to "
            "from_arrays. If it is a list of edges, set data.edge_columns."
        )


def _listed(
    name: str,
    sources: pa.ChunkedArray,
    targets: pa.ChunkedArray,
    weights: Float[np.ndarray, " edges"],
    note: str,
) -> Table:
    columns = {"source": sources, "target": targets}
    if (weights != 1).any():
        columns["weight"] = pa.chunked_array([weights.astype(float)])
    return Table(name, columns, notes=(note,))
