"""Orbax checkpoints. One holds the whole of a run's progress, as host arrays."""

import contextlib
import dataclasses
import errno
import json
import logging
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

import jax
import numpy as np
from jax.experimental import multihost_utils

from ncgt_jax.errors import NcgtError
from ncgt_jax.forks import refuse_if_forked
from ncgt_jax.runs import version_1
from ncgt_jax.storage import fingerprint, write_json

_SUMS = "checksums.json"  # Of a checkpoint's files. Those of earlier releases have none.


class Best(NamedTuple):
    """A seed's weights at its best epoch so far."""

    epoch: int  # 0 until an epoch has finished.
    epochs_done: int
    weights: dict[str, np.ndarray]


@dataclasses.dataclass
class Snapshot:
    """By seed: the best of every seed begun, and the training state of the last ones."""

    best: dict[int, Best] = dataclasses.field(default_factory=dict)
    latest: dict[int, dict[str, Any]] = dataclasses.field(default_factory=dict)

    @property
    def epochs_done(self) -> int:
        return sum(best.epochs_done for best in self.best.values())


@contextlib.contextmanager
def _root_logger_kept() -> Iterator[None]:
    """Orbax logs through absl, which gives the root logger a handler for good if it has none."""
    placeholder = logging.NullHandler()
    logging.root.addHandler(placeholder)
    try:
        yield
    finally:
        logging.root.removeHandler(placeholder)


@_root_logger_kept()
def save(folder: Path, snapshot: Snapshot) -> None:
    """Every process calls this. Older checkpoints go once the new one has been read back."""
    refuse_if_forked("JAX")
    from orbax.checkpoint import v1 as ocp

    best = {seed: best._asdict() for seed, best in snapshot.best.items()}
    tree = {"best": _stacked(best)} | (
        {"latest": _stacked(snapshot.latest)} if snapshot.latest else {}
    )
    path = folder / str(_agreed(_newest(folder)) + 1)
    try:
        with _plainly_named(folder) as plain:
            ocp.save(plain / path.name, tree, custom_metadata={"sha256": _digest(tree)})
        if jax.process_index() == 0:
            # The marker of success holds the folder's absolute path, and is never read.
            found = (each for each in path.rglob("*") if each.name != "commit_success.txt")
            files = (each.relative_to(path) for each in found if each.is_file())
            write_json(path / _SUMS, {f.as_posix(): crc32((path / f).read_bytes()) for f in files})
        # A load involves every process, and on a network others may not see the save yet.
        if jax.process_count() == 1:
            _load(path)
    except Exception as error:
        if code := _system_code(error):
            raise OSError(
                code,
                f"Cannot write a checkpoint in {folder}: {os.strerror(code)}. "
                "Once that is mended, the same command resumes the run.",
            ) from error
        if jax.process_index() == 0:
            shutil.rmtree(path, ignore_errors=True)  # Or it would hide the sound one before it.
        raise
    if jax.process_index() == 0:
        for other in set(folder.iterdir()) - {path}:
            shutil.rmtree(other, ignore_errors=True)


@_root_logger_kept()
def restore(folder: Path) -> Snapshot:
    """The newest checkpoint, or an empty snapshot if there is none."""
    refuse_if_forked("JAX")
    if not (number := _agreed(_newest(folder))):
        return Snapshot()
    path = folder / str(number)
    try:
        tree = _load(path)
    except Exception as error:  # Orbax and TensorStore report damage in many ways.
        if _newest(folder) > number:  # A live run replaced it while we read.
            return restore(folder)
        if (code := _system_code(error)) and code != errno.ENOENT:
            raise NcgtError(
                f"Cannot read the checkpoint {path}: {os.strerror(code)}. Mend that and try "
                "again, and keep the run folder."
            ) from error
        raise NcgtError(
            f"The checkpoint {path} is damaged: a file is missing, cut short or changed. "
            "Restore it from a copy, or delete the run folder to train again."
        ) from error
    best = {
        seed: Best(int(fields["epoch"]), int(fields["epochs_done"]), fields["weights"])
        for seed, fields in _unstacked(tree["best"]).items()
    }
    latest = _unstacked(tree.get("latest", {"seeds": []}))
    return Snapshot(best, {seed: version_1.state(fields) for seed, fields in latest.items()})


def _load(path: Path) -> dict[str, Any]:
    from orbax.checkpoint import v1 as ocp

    # Orbax would find damage too, but leave its other reads to print their tracebacks.
    sums = json.loads((path / _SUMS).read_bytes()) if (path / _SUMS).exists() else {}
    if any(crc32((path / name).read_bytes()) != value for name, value in sums.items()):
        raise ValueError("A file has changed.")
    part = path / "state" / "ocdbt.process_0"
    with _plainly_named(path.parent) as folder, contextlib.ExitStack() as stack:
        plain = folder / path.name
        if part.exists() and not (path / "state" / "manifest.ocdbt").exists():
            # Earlier releases left this part unmerged under brackets. It holds every array.
            plain = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            shutil.copytree(path, plain, dirs_exist_ok=True)
            shutil.copytree(part, plain / "state", dirs_exist_ok=True)
        tree = ocp.load(plain)
        # Orbax does not checksum the arrays themselves.
        if _digest(tree) != ocp.metadata(plain).custom_metadata["sha256"]:
            raise NcgtError(f"{path} does not read back as it was saved. Check the disk.")
    return tree


@contextlib.contextmanager
def _plainly_named(folder: Path) -> Iterator[Path]:
    """Through a link if need be: Orbax takes [ and * for a pattern, and TensorStore \\ for /."""
    if not re.search(r"[\[*\\]", folder.as_posix()):
        yield folder
        return
    folder.mkdir(parents=True, exist_ok=True)
    # Orbax wants one path in all processes, so those of a host share the link.
    link = Path(tempfile.gettempdir(), f"ncgt-{_agreed(secrets.randbits(31))}")
    with contextlib.suppress(FileExistsError):
        link.symlink_to(folder, target_is_directory=True)
    if link.resolve() != folder.resolve():
        raise FileExistsError(errno.EEXIST, str(link))
    try:
        yield link
        multihost_utils.sync_global_devices("checkpoint link")
    finally:
        link.unlink(missing_ok=True)


def _system_code(error: BaseException | None) -> int | None:
    """The errno, if any. TensorStore has it in a ValueError's text, and Orbax wraps errors."""
    if error is None:
        return None
    if found := re.search(r"os_error_code='(\d+)'", str(error)):
        return int(found[1])
    if isinstance(error, MemoryError):
        return errno.ENOMEM
    return getattr(error, "errno", None) or _system_code(error.__cause__ or error.__context__)


def _newest(folder: Path) -> int:
    return max((int(path.name) for path in folder.glob("*") if path.name.isdigit()), default=0)


def _agreed(number: int) -> int:
    """The first process's. On a network file system, others may see an older listing."""
    return int(multihost_utils.broadcast_one_to_all(number)) if jax.process_count() > 1 else number


def _stacked(by_seed: dict[int, dict[str, Any]]) -> dict[str, Any]:
    """A save costs by the array, so seeds share one."""
    fields = jax.tree.map(lambda *leaves: np.stack(leaves), *by_seed.values())
    filled = {name: value for name, value in fields.items() if jax.tree.leaves(value)}
    return {"seeds": np.array(list(by_seed))} | filled


def _unstacked(tree: dict[str, Any]) -> dict[int, dict[str, Any]]:
    fields = {name: value for name, value in tree.items() if name != "seeds"}
    return {
        int(seed): jax.tree.map(lambda leaf, place=place: leaf[place], fields)
        for place, seed in enumerate(tree["seeds"])
    }


def _digest(tree: dict[str, Any]) -> str:
    return fingerprint(*jax.tree.leaves(tree))
