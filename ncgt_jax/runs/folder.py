"""The run folder. docs/runs.md describes its format."""

import contextlib
import importlib.metadata
import json
import math
import platform
import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from ncgt_jax.config import Config, DataConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.processes import process_index
from ncgt_jax.runs import claims, inputs, version_2
from ncgt_jax.storage import read_arrays, write_arrays, write_json, write_text

if TYPE_CHECKING:
    from ncgt_jax.runs.checkpoints import Snapshot


class Tried(NamedTuple):
    score: float | None  # On validation; None where the loss stopped being finite.
    dropped: bool = False  # Whether it was stopped early, being far behind.
    is_cut: bool = False  # Whether the clock had stopped the run by its end.


VariantScores: TypeAlias = dict[str, Tried]  # By a variant's text, in order.

FORMAT_VERSION = 3
_LIBRARIES = (
    "ncgt_jax",
    "jax",
    "jaxlib",
    "flax",
    "optax",
    "orbax-checkpoint",
    "numpy",
    "scipy",
    "numba",
    "lightgbm",
)


class RunFolder:
    """Every process of a job makes the same calls; only the first writes."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().resolve()
        self._is_writer = process_index() == 0

    def claim(self, identity: dict[str, Any]) -> contextlib.AbstractContextManager[None]:
        """Holds the folder for this job, or refuses without touching it."""
        self._refuse_other_job(identity)
        with contextlib.ExitStack() as held:
            if self._is_writer:
                held.enter_context(claims.exclusive(self.path / ".lock"))
                self._refuse_other_job(identity)  # Another job may have come and gone meanwhile.
            return held.pop_all()  # type: ignore[return-value]

    def _refuse_other_job(self, identity: dict[str, Any]) -> None:
        claims.refuse_other_job(self.path / "run.json", identity, self._compared)

    def _compared(self, ours: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """A run of an earlier method can be resumed, but its results are not today's."""
        theirs = (manifest := self.manifest())["identity"]
        if theirs["method"] != ours["method"] and self.results() is not None:
            raise NcgtError(
                f"{self.path} was trained by another version of ncgt_jax. It still predicts, and "
                "evaluate prints its scores. To train with this version, choose another --workdir."
            )
        theirs = theirs | {"method": ours["method"]}
        if manifest["format_version"] < 3:
            return version_2.comparable(theirs), version_2.comparable(ours)
        return theirs, ours

    @property
    def has_inputs(self) -> bool:
        return inputs.are_stored(self.path / "data")

    def write_manifest(self, identity: dict[str, Any], config: Config) -> None:
        manifest = {
            "format_version": FORMAT_VERSION,
            "identity": identity,
            "config": config.as_json(),
            "versions": _versions(),
        }
        if self.retuned():  # It goes on as it began, however often it is stopped.
            manifest["retuned"] = self.retuned()
        self.write("run.json", manifest)

    def retuned(self) -> dict[str, Any]:
        """Of a run that an earlier release began: the settings that its config had then."""
        return self.manifest().get("retuned", {}) if (self.path / "run.json").is_file() else {}

    def write_inputs(self, given: inputs.Inputs) -> None:
        if self._is_writer:
            inputs.write(self.path / "data", given)

    def part(self, name: str) -> "RunFolder":
        """Where one candidate keeps its progress."""
        return RunFolder(self.path / "candidates" / name)

    def remove(self, name: str) -> None:
        if self._is_writer and (path := self.path / name).exists():
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def read(self, name: str) -> dict[str, Any]:
        """A .json or .npz file's content, or nothing if there is no such file."""
        if not (path := self.path / name).exists():
            return {}
        if path.suffix == ".json":
            return claims.read_json(path)
        try:
            return read_arrays(path)
        except (ValueError, EOFError, zipfile.BadZipFile) as error:
            raise NcgtError(f"{path} is damaged: {error}") from error

    def write(self, name: str, content: str | Mapping[str, Any]) -> None:
        """Text, or the content of a .json or .npz file."""
        if not self._is_writer:
            return
        if isinstance(content, str):
            write_text(self.path / name, content)
        else:
            (write_json if name.endswith(".json") else write_arrays)(self.path / name, {**content})

    def variant_scores(self) -> VariantScores:
        tried = self.read("variants.json").get("variants", [])
        return {each.pop("changes"): Tried(**each) for each in tried}

    def write_variant_scores(self, scores: VariantScores) -> None:
        tried = [{"changes": changes} | each._asdict() for changes, each in scores.items()]
        self.write("variants.json", {"variants": tried})

    def manifest(self) -> dict[str, Any]:
        if not (self.path / "run.json").is_file():
            raise NcgtError(f"{self.path} is not a run folder: it has no run.json.")
        stored = claims.read_manifest(self.path / "run.json", FORMAT_VERSION)
        return version_2.manifest(stored) if stored["format_version"] < 3 else stored

    def read_inputs(self) -> inputs.Inputs:
        manifest = self.manifest()
        settings = DataConfig(**manifest["config"]["data"]).changed()
        return inputs.read(self.path / "data", manifest["identity"]["data_fingerprint"], settings)

    def snapshot(self) -> "Snapshot":
        from ncgt_jax.runs import checkpoints

        return checkpoints.restore(self.path / "checkpoints")

    def restore(self) -> "Snapshot":
        """For resuming: also forgets the metrics of epochs that will be run again."""
        snapshot = self.snapshot()
        if self._is_writer:
            kept = self._metric_lines()[: snapshot.epochs_done]
            write_text(self.path / "metrics.jsonl", "".join(kept))
        return snapshot

    def save(self, snapshot: "Snapshot") -> None:
        from ncgt_jax.runs import checkpoints

        checkpoints.save(self.path / "checkpoints", snapshot)

    def record(self, epochs: list[dict]) -> None:
        if self._is_writer:
            with (self.path / "metrics.jsonl").open("a") as file:
                file.writelines(map(_line, epochs))

    def write_history(self, epochs: list[dict]) -> None:
        self.write("metrics.jsonl", "".join(map(_line, epochs)))

    def history(self) -> list[dict]:
        try:
            return [json.loads(line) for line in self._metric_lines() if line.endswith("\n")]
        except ValueError as error:
            raise NcgtError(f"{self.path / 'metrics.jsonl'} is damaged: {error}") from error

    def _metric_lines(self) -> list[str]:
        path = self.path / "metrics.jsonl"
        return path.read_text().splitlines(keepends=True) if path.exists() else []

    def results(self) -> dict[str, Any] | None:
        """None until the run has finished."""
        return self.read("results.json") or None

    def finish(self, results: dict[str, Any]) -> None:
        self.write("results.json", results)


def _line(epoch: dict[str, Any]) -> str:
    """JSON has no NaN."""
    finite = {name: each if abs(each or 0) < math.inf else None for name, each in epoch.items()}
    return json.dumps(finite) + "\n"


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in _LIBRARIES:
        # ncgt_jax itself has no metadata when it runs from a checkout.
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[library] = importlib.metadata.version(library)
    return versions
