"""Where things are kept on disk, how they are written, and how they are recognised."""

import contextlib
import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import scipy.sparse as sp


def data_dir() -> Path:
    """The folder of raw downloads."""
    return Path(
        os.environ.get("NCGT_DATA_DIR") or platformdirs.user_cache_path("ncgt_jax") / "data"
    )


def cache_dir() -> Path:
    """The folder of whatever can be derived again."""
    return Path(
        os.environ.get("NCGT_CACHE_DIR") or platformdirs.user_cache_path("ncgt_jax") / "derived"
    )


@contextlib.contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yields a hidden sibling to write to, which replaces `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid.uuid4().hex[:12]}-{path.name}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, f"Cannot write {path}: {error.strerror or error}") from error
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n")


def write_arrays(path: Path, arrays: dict[str, Any]) -> None:
    with atomic_path(path) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Every array of an .npz file. The zip format's checksums catch damage."""
    with path.open("rb") as file, np.load(file) as archive:
        return dict(archive)


def file_digests(*sources: Any) -> tuple[str, ...]:
    """Of those that are paths of files: enough to know each again, wherever it has been moved."""
    paths = (Path(each).expanduser() for each in sources if isinstance(each, str | os.PathLike))
    digests = []
    for path in filter(Path.is_file, paths):
        with path.open("rb") as file:
            digests.append(fingerprint(path.stat().st_size, file.read(1 << 16).hex())[:16])
    return tuple(digests)


def fingerprint(*parts: Any) -> str:
    """A SHA-256 of the content of arrays, CSR matrices and JSON values."""
    digest = hashlib.sha256()
    for part in parts:
        if sp.issparse(part):
            # SciPy picks the index width by itself, so it must not count.
            indices = part.indptr.astype(np.int64), part.indices.astype(np.int32, copy=False)
            digest.update(fingerprint(part.shape, *indices, part.data).encode())
        elif isinstance(part, np.ndarray):
            digest.update(f"{part.dtype.str}{part.shape}".encode())
            digest.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            digest.update(json.dumps(part, sort_keys=True).encode() + b"\0")
    return digest.hexdigest()
