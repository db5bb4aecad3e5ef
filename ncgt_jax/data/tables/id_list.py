"""Reads a list of node ids."""

import os

from ncgt_jax.data.files import existing_file, reading
from ncgt_jax.data.tables.delimited import read_lines
from ncgt_jax.data.tables.table import is_parquet, name_key, open_table, with_header
from ncgt_jax.errors import NcgtError


def read_id_list(path: str | os.PathLike, id_column: str = "") -> list[str]:
    """Ids in the order given: one a line, or a table's column called `id_column` or id."""
    file = existing_file(path)
    if is_parquet(file) or {".csv", ".tsv"} & {suffix.lower() for suffix in file.suffixes[-2:]}:
        table, is_named = open_table(file, "id")
        if is_named or len(table.columns) > 1:
            table = table if is_named else with_header(table)
            only = next(iter(table.columns)) if len(table.columns) == 1 else ""
            name = only or table.find(id_column) or table.require("id", "the nodes' ids")
            return _some(table.text(name).to_pylist(), path)
        lines = table.text("1").to_pylist()
    else:
        with reading(file, "a list of ids"):
            lines = read_lines(file)
    has_header = bool(lines) and name_key(lines[0]) in ("id", name_key(id_column))
    return _some(lines[has_header:], path)


def _some(ids: list[str], path: str | os.PathLike) -> list[str]:
    if not ids:
        raise NcgtError(f"{path} lists no ids.")
    return ids
