"""How much can be read. Tables are held in memory, so their limits follow its size."""

from ncgt_jax.errors import NcgtError
from ncgt_jax.machine import addressable_memory

# The memory that reading takes for each, at its peak and with room for the interpreter.
BYTES_NEEDED = {
    "bytes of text": 8,
    "bytes of JSON or XML": 40,
    "cells": 80,
    "nodes": 600,
    "labels times nodes": 16,
}
MAX_COLUMNS = 20_000
MAX_ROW_BYTES = 16 << 20


def most(what: str) -> int:
    return min(addressable_memory() // BYTES_NEEDED[what], 2**31 - 1 if what == "nodes" else 2**62)


def require_room(name: object, count: int, what: str) -> None:
    if count > most(what):
        raise NcgtError(
            f"{name} has more than the {most(what):,} {what} that can be read in "
            f"{addressable_memory() / 2**30:.1f} GiB of memory. Leave some out, give wide features "
            "as a .npy file in data.features, or use a larger machine."
        )


def require_columns(name: object, count: int) -> None:
    if not 0 < count <= MAX_COLUMNS:
        raise NcgtError(
            f"{name} has {count:,} columns, and a table may have 1 to {MAX_COLUMNS:,}. Give wide "
            "features as a .npy or sparse .npz file in data.features."
        )
