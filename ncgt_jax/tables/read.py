"""From a path or an object in memory to a Table. A new form of file is a line of READERS."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ncgt_jax.errors import NcgtError
from ncgt_jax.tables.files import SAVE_AGAIN, ending, existing_file, reading
from ncgt_jax.tables.forms import arrow, delimited, frames, neo4j, networks, workbook
from ncgt_jax.tables.header import starts_with_data, with_header, without_surroundings
from ncgt_jax.tables.table import Table

Reader = Callable[[Path, str, str], Table]  # Of a path, the table's role and data.encoding.

READERS: dict[str, tuple[str, Reader]] = {
    **dict.fromkeys((".parquet", ".pq"), ("Parquet", arrow.read_parquet)),
    **dict.fromkeys((".feather", ".arrow", ".arrows", ".ipc"), ("Arrow", arrow.read_feather)),
    **dict.fromkeys((".xlsx", ".xlsm"), ("an Excel workbook", workbook.read)),
    ".graphml": ("GraphML", networks.read_graphml),
}
NOT_READ = {
    (".xls", ".xlsb", ".ods", ".numbers"): "Save it as .xlsx or CSV.",
    (".gml", ".gexf", ".gv", ".dot"): "Save it as GraphML, or pass it to from_networkx.",
    (".json", ".jsonl", ".ndjson", ".xml"): "Save it as CSV or Parquet, or pass it to from_frames.",
    (".pkl", ".pickle", ".gpickle", ".pt"): "Pickles can run code. Save it as CSV or Parquet.",
    (".npy", ".npz", ".mtx", ".mat"): "Save it as CSV or Parquet, or pass it to from_arrays.",
    (".zip", ".tar", ".tgz", ".7z", ".xz"): "Unpack it first.",
}


def read_table(source: Any, role: str, encoding: str = "utf-8") -> Table:
    """A table with a row for each node. `role` is what messages and a workbook's sheet call it."""
    table = open_table(source, role, encoding)
    if not table.has_header and not starts_with_data(table):
        table = with_header(table)
    return neo4j.own_part(table, role)


def holds_nodes(edges: Any) -> bool:
    """Whether the edges' file has a table of nodes too."""
    return isinstance(edges, str | os.PathLike) and ending(Path(edges)) == ".graphml"


def open_table(source: Any, role: str, encoding: str = "utf-8") -> Table:
    """Unless it `has_header`, one may still be among its rows."""
    if isinstance(source, Table):
        return source
    if not isinstance(source, str | os.PathLike):
        if role == "edge" and isinstance(source, np.ndarray | list | tuple):
            source = frames.columns_of_pairs(source)
        with reading(f"The {role} table", "a data frame"):
            return frames.of_frame(f"The {role} table", source)
    path = Path(source).expanduser()
    with reading(path, "a table"):
        kind = ".parquet" if arrow.is_parquet(path) else ending(existing_file(path))
    for endings, advice in NOT_READ.items():
        if kind in endings:
            raise NcgtError(f"{path}: a {kind} file is not read as {role}s. {advice}")
    form, read = READERS.get(kind, ("a CSV or TSV table", delimited.read))
    with reading(path, form, SAVE_AGAIN):
        try:
            table = read(path, role, encoding)
        except (pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:  # The file is sound.
            raise NcgtError(
                f"{path} has a column that cannot be read: {str(error).splitlines()[0]}. Cast it "
                "to text or to 64-bit numbers, alike in all parts."
            ) from error
    return table if table.has_header else neo4j.with_distinct_headings(without_surroundings(table))
