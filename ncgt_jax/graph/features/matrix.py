"""data.features: an array with a row for each node, or lists of feature numbers by id."""

import collections
import itertools
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from ncgt_jax.errors import NcgtError
from ncgt_jax.graph.matrices import LARGEST_VALUE, canonical_csr, indicators, row_blocks
from ncgt_jax.graph.record import Features
from ncgt_jax.tables.files import existing_file, reading
from ncgt_jax.tables.limits import require_room
from ncgt_jax.wording import counted, drop_hint, examples

MAX_FEATURES = 1_000_000


def is_table(source: Any) -> bool:
    """Whether the features are a data frame or a table's file, which `by_id` reads."""
    if isinstance(source, str | os.PathLike):
        return Path(source).suffix.lower() not in READERS
    return hasattr(source, "columns")


def open_features(source: Any) -> tuple[str, Any]:
    """What messages call the features, and a matrix or a mapping by id."""
    if isinstance(source, Mapping):
        return "features", {str(key): numbers for key, numbers in source.items()}
    if not isinstance(source, str | os.PathLike):
        with reading("features", "an array of numbers"):
            return "features", _numeric("features", source)
    path = existing_file(source)
    form, read = READERS[path.suffix.lower()]
    with reading(path, form):
        content = read(path)
        return str(path), content if isinstance(content, dict) else _numeric(str(path), content)


def finite_features(
    name: str, matrix: Features, ids: Sequence[str], drop: Sequence[str], notes: list[str]
) -> Features:
    if isinstance(matrix, np.ndarray):
        counts = np.concatenate([_is_bad(block).sum(axis=1) for block in row_blocks(matrix)])
    else:
        counts = np.diff(np.searchsorted(np.flatnonzero(_is_bad(matrix.data)), matrix.indptr))
    if not counts.any():
        return matrix
    fault = counted(int(counts.sum()), "infinite or NaN value")
    if "infinite_values" not in drop:
        where = examples(ids[row] for row in np.flatnonzero(counts).tolist())
        raise NcgtError(f"{name} has {fault}, at ids {where}. {drop_hint('infinite_values')}")
    notes.append(f"Set {fault} of {name} to 0.")
    cleaned = matrix.copy()
    values = cleaned if isinstance(cleaned, np.ndarray) else cleaned.data
    values[_is_bad(values)] = 0
    return cleaned


def _is_bad(values: np.ndarray) -> np.ndarray:
    return ~(np.abs(values) <= np.float32(LARGEST_VALUE))


def _numeric(name: str, content: Any) -> Features:
    is_kept = sp.issparse(content) or isinstance(content, np.memmap)
    matrix = content if is_kept else np.array(content)
    if matrix.dtype.kind not in "biuf" or matrix.ndim != 2:
        raise NcgtError(
            f"{name} must be numbers of shape (nodes, features), not {matrix.dtype} {matrix.shape}."
        )
    if not 0 < matrix.shape[1] <= MAX_FEATURES:
        raise NcgtError(
            f"{name} has {matrix.shape[1]:,} columns; 1 to {MAX_FEATURES:,} are allowed."
        )
    if hasattr(matrix, "check_format"):
        matrix.check_format()  # SciPy trusts a file's indices, and would crash on wrong ones.
    return canonical_csr(matrix) if sp.issparse(matrix) else matrix


def from_lists(
    name: str, lists: Mapping[str, Any], ids: Sequence[str], width: int, notes: list[str]
) -> Features:
    if missing := [node for node in ids if node not in lists]:
        raise NcgtError(
            f"{name} has no entry for {counted(len(missing), 'node')}: {examples(missing)}. Its "
            f"keys ({examples(lists)}) must be node ids; give [] to a node without features."
        )
    file_width = _width_of_lists(name, lists)
    if extra := len(lists) - len(ids):
        notes.append(f"Ignored the features of {counted(extra, 'id')} not among the nodes.")
    columns = np.fromiter(itertools.chain.from_iterable(lists[node] for node in ids), np.int32)
    rows = np.repeat(np.arange(len(ids)), [len(lists[node]) for node in ids])
    is_known = columns < (width or file_width)
    if unseen := len(np.unique(columns[~is_known])):
        notes.append(f"Ignored {counted(unseen, 'feature number')} not seen in training.")
    return indicators(rows[is_known], columns[is_known], (len(ids), width or file_width))


def _width_of_lists(name: str, lists: Mapping[str, Any]) -> int:
    def are_numbers(items: Any) -> bool:
        return isinstance(items, list | tuple | set) and all(
            type(item) is int and 0 <= item < MAX_FEATURES for item in items
        )

    advice = "Give feature values as a .npy array instead."
    if bad := [node for node, items in lists.items() if not are_numbers(items)]:
        raise NcgtError(
            f"{name} must list whole feature numbers from 0 to {MAX_FEATURES - 1:,} for each id, "
            f"and does not for {counted(len(bad), 'id')}: {examples(bad)}. {advice}"
        )
    width = 1 + max(max(items, default=0) for items in lists.values())
    if len(lengths := set(map(len, lists.values()))) == 1 and lengths.pop() > width:
        raise NcgtError(f"{name} seems to hold rows of values, not feature numbers. {advice}")
    return width


def _read_json(path: Path) -> dict[str, Any]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        counts = collections.Counter(key for key, _ in pairs)
        if repeated := [key for key, count in counts.items() if count > 1]:
            raise NcgtError(f"{path} repeats {counted(len(repeated), 'id')}: {examples(repeated)}.")
        return dict(pairs)

    require_room(path, path.stat().st_size, "bytes of JSON or XML")
    content = json.loads(path.read_text("utf-8-sig"), object_pairs_hook=without_repeats)
    if not isinstance(content, dict):
        raise NcgtError(f'{path} must have the form {{"id": [feature numbers], ...}}.')
    return content


def _read_sparse(path: Path) -> Any:
    with path.open("rb") as file:
        return sp.load_npz(file)


READERS = {
    ".npy": ("a NumPy array of numbers", lambda path: np.lib.format.open_memmap(path, "r")),
    ".npz": ("a matrix saved by scipy.sparse.save_npz", _read_sparse),
    ".json": ("UTF-8 JSON", _read_json),
}
