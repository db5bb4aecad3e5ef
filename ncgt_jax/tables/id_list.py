"""Reads a list of node ids."""

import os
from collections.abc import Sequence

from ncgt_jax.errors import NcgtError
from ncgt_jax.tables.files import ending, existing_file, reading
from ncgt_jax.tables.forms.delimited import filled_lines, read_text
from ncgt_jax.tables.header import with_header
from ncgt_jax.tables.names import name_key
from ncgt_jax.tables.read import READERS, open_table


def read_id_list(path: str | os.PathLike, headings: Sequence[str], encoding: str) -> list[str]:
    """Ids in the order given: one a line, or a table's column called id, or by these headings."""
    file = existing_file(path)
    if ending(file) in (".csv", ".tsv", *READERS):
        table = open_table(file, "id", encoding)
        if table.has_header or len(table.columns) > 1:
            table = table if table.has_header else with_header(table)
            only = next(iter(table.columns)) if len(table.columns) == 1 else ""
            name = only or next(filter(None, map(table.find, headings)), "")
            name = name or table.require("id", "the nodes' ids")
            return _some(table.text(name).to_pylist(), path)
        lines = table.text("1").to_pylist()
    else:
        with reading(file, "a list of ids"):
            lines = filled_lines(read_text(file, encoding))
    has_header = bool(lines) and name_key(lines[0]) in ("id", *map(name_key, headings))
    return _some(lines[has_header:], path)


def _some(ids: list[str], path: str | os.PathLike) -> list[str]:
    if not ids:
        raise NcgtError(f"{path} lists no ids.")
    if "" in ids:
        raise NcgtError(
            f"{path} has no id in row {ids.index('') + 1:,} below the header. Fill it in, or "
            "remove the row."
        )
    return ids
