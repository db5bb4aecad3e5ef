"""The schema as a TOML file, which `check` writes and a user may edit."""

import tomllib
from pathlib import Path

import tomli_w

from ncgt_jax.schema.record import Schema
from ncgt_jax.storage import write_text
from ncgt_jax.tables.files import existing_file, reading


def read_schema(name: str) -> Schema:
    """An empty name gives a schema that states nothing."""
    if not name:
        return Schema()
    with reading(path := existing_file(name), "TOML"):
        content = tomllib.loads(path.read_text("utf-8-sig"))
    return Schema.from_json(content, str(path))


def write_schema(path: Path, schema: Schema) -> None:
    write_text(path, tomli_w.dumps(schema.as_json()))
