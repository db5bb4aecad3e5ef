"""Parquet and Feather files, and whatever offers Arrow's interface, such as Polars."""

import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet

from ncgt_jax.tables.files import COMPRESSED
from ncgt_jax.tables.forms.delimited import read_bytes
from ncgt_jax.tables.limits import require_room
from ncgt_jax.tables.names import UNNAMED
from ncgt_jax.tables.table import TEXT, Table, named

_PLAINER = {
    pa.string(): TEXT,
    pa.string_view(): TEXT,
    pa.binary_view(): pa.large_binary(),
    pa.float16(): pa.float32(),
}


def read_parquet(path: Path, role: str, encoding: str) -> Table:
    """A file, or the folder of parts that Spark writes."""
    parts = sorted(path.glob("[!._]*")) if path.is_dir() else [path]
    files = [pyarrow.parquet.ParquetFile(_unpacked(part)) for part in parts]
    try:
        groups = [f.metadata.row_group(at) for f in files for at in range(f.num_row_groups)]
        chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
        require_room(path, sum(chunk.num_values for chunk in chunks), "cells")
        require_room(path, sum(group.total_byte_size for group in groups), "bytes of text")
        return of_arrow(str(path), pa.concat_tables(f.read(use_threads=False) for f in files))
    finally:
        for file in files:
            file.close()


def read_feather(path: Path, role: str, encoding: str) -> Table:
    require_room(path, path.stat().st_size, "bytes of text")
    with pa.ipc.open_file(_unpacked(path)) as file:
        return of_arrow(str(path), file.read_all())


def _unpacked(path: Path) -> Path | pa.BufferReader:
    return pa.BufferReader(read_bytes(path, "bytes of text")) if path.suffix in COMPRESSED else path


def of_arrow(name: str, table: pa.Table) -> Table:
    """With the index that pandas stored, as its data frame had it."""
    columns, levels = list(zip(table.column_names, table.columns, strict=True)), []
    for stored in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(stored, dict):
            rows = range(stored["start"], stored["stop"], stored["step"])
            if len(rows) == len(table):  # Or else the table has been cut since.
                levels.append((stored["name"], pa.chunked_array([pa.array(rows, pa.int64())])))
        elif stored in table.column_names:
            columns = [column for column in columns if column[0] != stored]
            levels.append((None if stored.startswith("__index_level_") else stored, table[stored]))
    return with_index(name, columns, levels)


def with_index(
    name: str,
    columns: list[tuple[str, pa.ChunkedArray]],
    levels: list[tuple[str | None, pa.ChunkedArray]],
) -> Table:
    """An index that has a name, or holds more than integers, is data and comes first."""
    index, names = None, [each.strip() for each, _ in columns]
    if len(levels) == 1 and levels[0][0] is None and pa.types.is_integer(levels[0][1].type):
        index, levels = levels[0][1], []
    unnamed = iter([UNNAMED, *(f"{UNNAMED} {place}" for place in range(1, len(levels)))])
    keys = [(next(unnamed) if each is None else str(each).strip(), c) for each, c in levels]
    first = [(key, cells) for key, cells in keys if key not in names]
    cells = [_plain(cells) for _, cells in first + columns]
    table = named(name, [key for key, _ in first] + names, cells)
    return table.changed(index=index, key=keys[0][0] if len(keys) == 1 else "")


def _plain(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """In a type that Arrow can compute with."""
    if isinstance(cells.type, pa.BaseExtensionType):
        cells = pa.chunked_array([each.storage for each in cells.chunks], cells.type.storage_type)
    if cells.type == pa.binary(16):
        ids = [value and str(uuid.UUID(bytes=value)) for value in cells.to_pylist()]
        return pa.chunked_array([ids], TEXT)
    if pa.types.is_dictionary(cells.type) and cells.chunks:
        values = (_plain(pa.chunked_array([each.dictionary])).chunk(0) for each in cells.chunks)
        codes = (each.indices for each in cells.chunks)
        return pa.chunked_array(map(pa.DictionaryArray.from_arrays, codes, values))
    return cells.cast(_PLAINER[cells.type]) if cells.type in _PLAINER else cells
