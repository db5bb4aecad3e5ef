"""Sparse matrices: SciPy's, in memory or as .npz, and Matrix Market files."""

import io
import os
import re
from pathlib import Path
from typing import Any

import pyarrow as pa
import scipy.sparse as sp

from ncgt_jax.tables.files import SAVE_AGAIN, ending, existing_file, reading
from ncgt_jax.tables.forms.arrow import is_parquet
from ncgt_jax.tables.forms.delimited import read_bytes
from ncgt_jax.tables.limits import require_room

BANNER = b"%%matrixmarket"
INTEGERS = re.compile(rb"\A(.*?)(unsigned-)?integer", re.IGNORECASE)


def read_matrix(source: Any) -> tuple[str, sp.coo_array, int] | None:
    """What messages call it, the matrix, and the number of its first row. None if it is none."""
    if sp.issparse(source):
        return "The adjacency matrix", sp.coo_array(source), 0
    if not isinstance(source, str | os.PathLike) or Path(source).expanduser().is_dir():
        return None
    if ending(path := existing_file(source)) == ".npz":
        with reading(path, "a matrix saved by scipy.sparse.save_npz"), path.open("rb") as file:
            matrix = sp.load_npz(file)
            getattr(matrix, "check_format", list)()  # SciPy trusts a file's indices.
            return str(path), sp.coo_array(matrix), 0
    with reading(path, "a table"), pa.input_stream(path) as stream:
        has_banner = not is_parquet(path) and stream.read(len(BANNER)).lower() == BANNER
        if not has_banner and ending(path) != ".mtx":
            return None
    import scipy.io

    with reading(path, "Matrix Market", SAVE_AGAIN):
        # Under a banner that says integer, SciPy would cut 0.7 to 0.
        data = INTEGERS.sub(rb"\1real", read_bytes(path), 1)
        rows, _, entries, *_ = scipy.io.mminfo(io.BytesIO(data))
        require_room(path, rows, "nodes")
        require_room(path, 3 * entries, "cells")
        return str(path), sp.coo_array(scipy.io.mmread(io.BytesIO(data), spmatrix=False)), 1
