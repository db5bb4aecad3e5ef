"""A database's copy in a folder: an Arrow file for each table, the schema, and a list of both."""

import hashlib
import json
import os
import shutil
import uuid
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ncgt_jax.database.record import Database, Reference, Rows, Values
from ncgt_jax.database.schema import SCHEMA_FILE, read_schema, write_schema
from ncgt_jax.errors import NcgtError
from ncgt_jax.storage import fingerprint, write_json
from ncgt_jax.tables.files import reading

VERSION = 1
_CONTENTS = "database.json"


def write_database(folder: str | os.PathLike, database: Database) -> None:
    """The folder appears whole or not at all. It may replace only an earlier copy."""
    folder = Path(folder).absolute()
    if folder.exists() and not (folder / _CONTENTS).exists():
        if not folder.is_dir() or any(folder.iterdir()):
            raise NcgtError(f"{folder} holds something other than a stored database.")
        folder.rmdir()
    new, old = (folder.with_name(f".partial-{uuid.uuid4().hex[:12]}") for _ in range(2))
    try:
        _write(new, database)
        if folder.exists():
            folder.rename(old)
        new.rename(folder)
    finally:
        for each in new, old:
            shutil.rmtree(each, ignore_errors=True)


def open_database(folder: str | os.PathLike) -> Database:
    """What `write_database` stored. Raises NcgtError if it is missing, damaged or too new."""
    folder = Path(folder)
    with reading(folder, "a stored database", "Restore it, or read the database again."):
        content = json.loads((folder / _CONTENTS).read_text("utf-8"))
        if content["version"] != VERSION:
            raise NcgtError(f"{folder} was stored by another version of ncgt_jax. Upgrade it.")
        if content.pop("checksum") != fingerprint(content):
            raise ValueError(f"{_CONTENTS} is damaged")
        for name, digest in content["files"].items():
            if _digest(folder / name) != digest:
                raise ValueError(f"{name} is damaged")
        tables = {
            layout["name"]: _rows(folder / f"{number}.arrow", layout)
            for number, layout in enumerate(content["tables"])
        }
        return Database(tables, read_schema(folder / SCHEMA_FILE), tuple(content["notes"]))


def _write(folder: Path, database: Database) -> None:
    write_schema(folder / SCHEMA_FILE, database.schema)
    options, layouts = pa.ipc.IpcWriteOptions(compression="zstd"), []
    for number, (name, rows) in enumerate(database.tables.items()):
        batch = _batch(rows)
        with pa.ipc.new_file(
            str(folder / f"{number}.arrow"), batch.schema, options=options
        ) as file:
            file.write_batch(batch)
        links = {each: [r.table, r.empty, r.dangling] for each, r in rows.references.items()}
        types = {each: values.type for each, values in rows.columns.items()}
        layouts.append({"name": name, "is_dated": rows.is_dated, "links": links, "types": types})
    files = {path.name: _digest(path) for path in sorted(folder.iterdir())}
    content = {"version": VERSION, "tables": layouts, "notes": database.notes, "files": files}
    write_json(folder / _CONTENTS, content | {"checksum": fingerprint(content)})


def _batch(rows: Rows) -> pa.RecordBatch:
    columns = {"times": rows.times, "hashes": rows.hashes}
    columns |= {} if rows.ids is None else {"ids": rows.ids}
    columns |= {f"reference {name}": link.rows for name, link in rows.references.items()}
    for name, (kind, cells) in rows.columns.items():
        if kind == "vector":
            cells = pa.FixedSizeListArray.from_arrays(cells.reshape(-1), cells.shape[1])
        columns[f"column {name}"] = cells
    return pa.record_batch(columns)


def _rows(path: Path, layout: dict[str, Any]) -> Rows:
    with pa.OSFile(str(path)) as file:
        batch = pa.ipc.open_file(file).get_batch(0)
    references = {
        name: Reference(table, batch[f"reference {name}"].to_numpy(), *counts)
        for name, (table, *counts) in layout["links"].items()
    }
    columns = {n: Values(kind, _cells(batch[f"column {n}"])) for n, kind in layout["types"].items()}
    ids = batch["ids"] if "ids" in batch.schema.names else None
    times, hashes = batch["times"].to_numpy(), batch["hashes"].to_numpy()
    return Rows(times, hashes, ids, references, columns, layout["is_dated"])


def _cells(stored: pa.Array) -> np.ndarray | pa.DictionaryArray:
    if pa.types.is_fixed_size_list(stored.type):
        return stored.flatten().to_numpy().reshape(len(stored), stored.type.list_size)
    return stored if pa.types.is_dictionary(stored.type) else stored.to_numpy()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
