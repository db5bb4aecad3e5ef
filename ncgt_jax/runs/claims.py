"""A folder that belongs to one job: a versioned manifest says which, and a lock guards it."""

import contextlib
import errno
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import filelock

from ncgt_jax.errors import NcgtError

# Raised whenever the same settings and data would give other results than in the last release.
METHOD = 3


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise NcgtError(f"{path} is damaged: {error}") from error
    if not isinstance(content, dict):
        raise NcgtError(f"{path} is damaged: it holds no JSON object.")
    return content


def read_manifest(path: Path, newest_version: int) -> dict[str, Any]:
    manifest = read_json(path)
    if not isinstance(manifest.get("format_version"), int) or "identity" not in manifest:
        raise NcgtError(f"{path} is damaged, or was not written by ncgt_jax.")
    if manifest["format_version"] > newest_version:
        raise NcgtError(
            f"{path} has format version {manifest['format_version']}, and this ncgt_jax reads up "
            f"to {newest_version}. Upgrade ncgt_jax."
        )
    return manifest


def refuse_other_job(
    manifest: Path,
    identity: dict[str, Any],
    compared: Callable[[dict[str, Any]], tuple[dict[str, Any], dict[str, Any]]],
) -> None:
    """Passes if the folder is absent, empty, or this very job's. Writes nothing.

    `compared` gives the folder's identity and this one, in a form in which they can be equal.
    """
    folder = manifest.parent
    if folder.is_file():
        raise NcgtError(f"{folder} is a file, not a folder.")
    # Listed first, so that a manifest appearing just now is not taken for a stranger's file.
    is_occupied = any(folder.glob("[!.]*"))
    if not manifest.exists():
        if is_occupied:
            raise NcgtError(f"{folder} has files but no {manifest.name}. Choose another --workdir.")
        return
    theirs, ours = compared(json.loads(json.dumps(identity)))
    is_same_kind = theirs.get("kind") == ours["kind"]
    differences = [
        _difference(name, theirs.get(name, "the default"), ours.get(name, "the default"))
        for name in sorted(theirs | ours)
        if theirs.get(name) != ours.get(name) and (name == "kind" or is_same_kind)
    ]
    if differences:
        raise NcgtError(
            f"{folder} holds a different job: {'; '.join(differences)}. Choose another --workdir."
        )


def _difference(name: str, theirs: Any, ours: Any) -> str:
    if name.endswith("fingerprint"):
        return f"the {name.replace('_', ' ')} differs"
    return f"{name} is {theirs} there and {ours} here"


@contextlib.contextmanager
def locked(lock_file: Path, *, wait: bool) -> Iterator[bool]:
    """Yields whether it got the lock, which the system releases however the process dies."""
    # A soft lock is a marker file, which a killed job would leave behind.
    lock = filelock.FileLock(lock_file, fallback_to_soft=False)
    try:
        with contextlib.suppress(filelock.Timeout):
            lock.acquire(blocking=wait)
    except OSError as error:
        if error.errno != errno.ENOSYS:
            raise
        raise NcgtError(
            f"The file system of {lock_file.parent} has no file locks. Choose another --workdir."
        ) from error
    try:
        yield lock.is_locked
    finally:
        lock.release()


@contextlib.contextmanager
def exclusive(lock_file: Path) -> Iterator[None]:
    with locked(lock_file, wait=False) as is_ours:
        if not is_ours:
            raise NcgtError(f"Another process is still working in {lock_file.parent}.")
        yield
