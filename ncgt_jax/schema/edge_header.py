"""Whether an edge table's first row is a header, a line of counts, or an edge."""

from collections.abc import Sequence

import pyarrow as pa

from ncgt_jax.errors import NcgtError
from ncgt_jax.schema.record import TableSchema
from ncgt_jax.tables.header import first_rows, is_like, is_number, is_numbering, with_header
from ncgt_jax.tables.ids import as_integers, share_found
from ncgt_jax.tables.names import WEIGHTS, name_key, named_ends
from ncgt_jax.tables.table import Table, joined, text_column
from ncgt_jax.wording import WARNING, counted

FEW_ROWS = 20  # Among fewer, a pattern could be chance.


def from_first_edge(
    edges: Table, ids: pa.ChunkedArray, names: Sequence[str], stated: TableSchema
) -> Table:
    """`ids` are the nodes known so far, and `names` is data.edge_columns."""
    row, *below = first_rows(edges)
    if not names and len(edges) <= 3 and len(row) > 10 and all(map(is_number, row[1:])):
        raise NcgtError(  # PyTorch Geometric's edge_index, saved as it is.
            f"{edges.name} has {counted(len(edges), 'row')} of {len(row):,} cells, so each edge "
            "seems to be a column. Transpose it, or set data.edge_columns if it is not."
        )
    is_named = any(not name.isdigit() or name == "0" for name in names)
    is_named |= stated.has_header and len(stated.columns.keys() & set(row)) > 1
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
    later = [cells[1:] for cells in edges.columns.values()]
    is_edge = (
        all(map(is_number, filter(None, row[:2])))
        or share_found(text_column(edges.row(0)[:3]), ids)
        or (not len(ids) and share_found(text_column(edges.row(0)), joined(*later)))
        or (not len(ids) and is_like(row[0], [each[0] for each in below]))
        or (not below and (not stated.has_header or (not len(ids) and is_number(row[-1]))))
    )
    if not is_edge and len(row) == 2 and row[0] == row[1]:  # Such as node_id twice.
        return edges.after(1).noting(f"Skipped the header {' '.join(row)!r}.")
    return edges if is_edge else with_header(edges)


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
