"""A sweep's folder: a file for each finished cell, which any number of jobs can add to."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from ncgt_jax.config import Config
from ncgt_jax.config.schema import sections_except
from ncgt_jax.errors import NcgtError
from ncgt_jax.runs import claims, version_2
from ncgt_jax.storage import fingerprint, write_json

FORMAT_VERSION = 2  # 1 went with run folders of formats 1 and 2.
_SECTIONS = sections_except("runtime")
_SOURCES = "data.", "train.pretrained"


def sweep_identity(base: Config, steps: Any) -> dict[str, Any]:
    """The grid is no part of it, so a folder can take further cells later."""
    return {"kind": "sweep", "steps": sorted(steps)} | base.changed(*_SECTIONS)


class SweepFolder:
    def __init__(self, path: str | Path, identity: dict[str, Any]) -> None:
        self.path, self._identity = Path(path).expanduser().resolve(), identity
        manifest = self.path / "sweep.json"
        self._refuse_other_sweep(manifest)
        if not manifest.exists():
            write_json(manifest, {"format_version": FORMAT_VERSION, "identity": identity})
        # Cells are named after their settings, less the defaults of their day.
        self._old_cells = {
            fingerprint(version_2.comparable(record["settings"])): name
            for name, record in _finished(self.path).items()
            if "method" not in record
        }

    def record(self, config: Config) -> dict[str, Any]:
        """A finished cell's has `results`, a failed one's `error`; otherwise it is empty."""
        path = self._file(config)
        old = self._old_cells.get(fingerprint(version_2.comparable(config.changed(*_SECTIONS))))
        path = path.with_name(old) if old else path
        return claims.read_json(path) if path.exists() else {}

    def write(self, config: Config, record: dict[str, Any]) -> None:
        write_json(
            self._file(config),
            {"settings": config.changed(*_SECTIONS), "method": claims.METHOD} | record,
        )

    def try_to_take(self, config: Config) -> AbstractContextManager[bool]:
        """Yields whether this job got the cell, or another is working on it."""
        return claims.locked(self.path / ".locks" / self._file(config).stem, wait=False)

    def tabulating(self) -> AbstractContextManager[bool]:
        """One job at a time, so that the last to finish writes the whole table."""
        return claims.locked(self.path / ".locks" / "tables", wait=True)

    def merge(self, other: Path) -> None:
        """Copies in the finished cells of another folder of the same sweep."""
        if not (other / "sweep.json").is_file():
            raise NcgtError(f"{other} is not a sweep's folder: it has no sweep.json.")
        self._refuse_other_sweep(other / "sweep.json")
        theirs = _finished(other)
        data: dict[str, str] = {}
        for record in [*_finished(self.path).values(), *theirs.values()]:
            settings = record["settings"].items()
            source = repr([item for item in settings if item[0].startswith(_SOURCES)])
            if data.setdefault(source, record["data_fingerprint"]) != record["data_fingerprint"]:
                raise NcgtError(f"{other} and {self.path} were run on different data.")
        for name, record in theirs.items():
            write_json(self.path / "cells" / name, record)

    def _refuse_other_sweep(self, manifest: Path) -> None:
        def compared(ours: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
            stored = claims.read_manifest(manifest, FORMAT_VERSION)
            if stored["format_version"] < 2:
                return version_2.comparable(stored["identity"]), version_2.comparable(ours)
            return stored["identity"], ours

        claims.refuse_other_job(manifest, self._identity, compared)

    def _file(self, config: Config) -> Path:
        return self.path / "cells" / f"{fingerprint(config.changed(*_SECTIONS))[:16]}.json"


def _finished(folder: Path) -> dict[str, dict[str, Any]]:
    records = {path.name: claims.read_json(path) for path in folder.glob("cells/[!.]*.json")}
    return {name: record for name, record in records.items() if "results" in record}
