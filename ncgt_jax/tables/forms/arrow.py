"""Parquet and Feather files, and whatever offers Arrow's interface, such as Polars."""

import contextlib
import re
import uuid
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from ncgt_jax.errors import NcgtError
from ncgt_jax.tables.files import COMPRESSED
from ncgt_jax.tables.forms.delimited import read_bytes
from ncgt_jax.tables.limits import require_room
from ncgt_jax.tables.names import UNNAMED
from ncgt_jax.tables.table import TEXT, Table, named

_INDEX = "__index_level_0__"
_PARTITION, _NO_VALUE = re.compile(r"([^/=]+)=([^/]*)/"), "__HIVE_DEFAULT_PARTITION__"
_PLAINER = {
    pa.string(): TEXT,
    pa.string_view(): TEXT,
    pa.binary_view(): pa.large_binary(),
    pa.float16(): pa.float32(),
}


def is_parquet(path: Path) -> bool:
    """Whatever it is called: pandas suggests df.parquet.gzip, and Hive gives parts no ending."""
    if path.is_dir():
        return bool(parts := _parts(path)) and (path.suffix == ".parquet" or is_parquet(parts[0]))
    if not path.is_file() or path.stat().st_size < 8:
        return False
    with pa.OSFile(str(path)) as file:
        return file.read(4) == file.read_at(4, file.size() - 4) == b"PAR1"


def read_parquet(path: Path, role: str, encoding: str) -> Table:
    """A file, or a folder of parts, which may lie in folders called column=value."""
    places, parts, cells, size = _parts(path) if path.is_dir() else [path], [], 0, 0
    for place in places:
        with pyarrow.parquet.ParquetFile(place if is_parquet(place) else _unpacked(place)) as file:
            for group in map(file.metadata.row_group, range(file.num_row_groups)):
                cells += sum(group.column(at).num_values for at in range(group.num_columns))
                size += group.total_byte_size
            require_room(path, cells, "cells")
            require_room(path, size, "bytes of text")
            parts.append(file.read(use_threads=False))
    if not path.is_dir():
        return of_arrow(str(path), parts[0])
    table = pa.concat_tables(map(_as_part, parts), promote_options="permissive")
    keys = [dict(_PARTITION.findall(place.relative_to(path).as_posix())) for place in places]
    owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    for name in (name for name in keys[0] if unquote(name) not in table.column_names):
        values = _partition_values([each.get(name, _NO_VALUE) for each in keys])
        table = table.append_column(unquote(name), values.take(owners))
    return of_arrow(str(path), table, has_order=not keys[0])


def _parts(folder: Path) -> list[Path]:
    """With part.2 before part.10, and without such as _SUCCESS."""
    names = (each.relative_to(folder).as_posix() for each in folder.rglob("*") if each.is_file())
    shown = sorted(name for name in names if not re.search(r"(^|/)(\.|_[^/=]*(/|$))", name))
    shown.sort(key=lambda name: re.sub(r"\d+", lambda number: number[0].zfill(20), name))
    return [folder / name for name in shown]


def _as_part(part: pa.Table) -> pa.Table:
    """A column with no values has an arbitrary type, which must give way to that of other parts."""
    for at, cells in enumerate(part.columns):
        if cells.null_count == len(part):
            part = part.set_column(at, part.column_names[at], pa.nulls(len(part)))
    return _with_range(part, only_named=True)


def _partition_values(texts: list[str]) -> pa.Array:
    values = pa.array([None if text == _NO_VALUE else unquote(text) for text in texts], TEXT)
    are_integers = all(re.fullmatch(rf"0|-?[1-9]\d{{0,17}}|{_NO_VALUE}", text) for text in texts)
    return values.cast(pa.int64()) if are_integers else values


def read_feather(path: Path, role: str, encoding: str) -> Table:
    require_room(path, path.stat().st_size, "bytes of text")
    with pa.input_stream(path) as start:
        is_stream = start.read(4) == b"\xff" * 4
    with (pa.ipc.open_stream if is_stream else pa.ipc.open_file)(_unpacked(path)) as file:
        return of_arrow(str(path), file.read_all())


def _unpacked(path: Path) -> Path | pa.BufferReader:
    return pa.BufferReader(read_bytes(path)) if path.suffix in COMPRESSED else path


def of_arrow(name: str, table: pa.Table, has_order: bool = True) -> Table:
    """With the index and the categories that pandas stored, as its data frame had them."""
    table, stored = _with_range(table) if has_order else table, table.schema.pandas_metadata or {}
    kinds = {each.get("field_name"): each["pandas_type"] for each in stored.get("columns", [])}
    columns, levels = [], []
    for key, cells in zip(table.column_names, table.columns, strict=True):
        is_category = kinds.get(key) == "categorical"  # Parquet keeps only those of text.
        columns.append((key, cells.dictionary_encode() if is_category else cells))
    for level in stored.get("index_columns", []):
        key = level if isinstance(level, str) else str(level["name"] or _INDEX)
        if key in table.column_names:
            columns = [column for column in columns if column[0] != key]
            levels.append((None if key.startswith("__index_level_") else key, table[key]))
        elif not has_order and key != _INDEX:
            raise NcgtError(
                f"{name} has lost its index {key!r}, which pandas does not store in partitions. "
                "Save it after reset_index()."
            )
    return with_index(name, columns, levels).changed(has_order=has_order)


def _with_range(table: pa.Table, only_named: bool = False) -> pa.Table:
    """pandas stores only the bounds of a RangeIndex. They hold unless rows have been cut since."""
    for level in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(level, dict) and (level["name"] or not only_named):
            key = str(level["name"] or _INDEX)
            rows = range(level["start"], level["stop"], level["step"])
            if len(rows) == len(table) and key not in table.column_names:
                return table.append_column(key, pa.array(rows, pa.int64()))
    return table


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
    if pa.types.is_decimal(cells.type):
        with contextlib.suppress(pa.ArrowInvalid):
            return cells.cast(pa.int64())
        with contextlib.suppress(pa.ArrowInvalid):  # Whole and longer: ids, which must stay exact.
            return cells.cast(pa.decimal256(76, 0)).cast(TEXT)
        return cells.cast(TEXT).cast(pa.float64())  # The direct cast can miss the nearest float.
    if pa.types.is_dictionary(cells.type) and cells.chunks:
        values = (_plain(pa.chunked_array([each.dictionary])).chunk(0) for each in cells.chunks)
        codes = (each.indices for each in cells.chunks)
        return pa.chunked_array(map(pa.DictionaryArray.from_arrays, codes, values))
    return cells.cast(_PLAINER[cells.type]) if cells.type in _PLAINER else cells
