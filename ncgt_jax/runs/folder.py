"""The run folder. docs/runs.md describes its format."""

import contextlib
import dataclasses
import importlib.metadata
import json
import platform
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import jax

from ncgt_jax.config import Config, DataConfig
from ncgt_jax.errors import NcgtError
from ncgt_jax.runs import checkpoints, claims, inputs, version_2
from ncgt_jax.storage import write_json, write_text


class Tried(NamedTuple):
    score: float | None  # On validation; None where the loss stopped being finite.
    dropped: bool = False  # Whether it was stopped early, being far behind.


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
)


class RunFolder:
    """Every process of a job makes the same calls; only the first writes."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().resolve()
        self._is_writer = jax.process_index() == 0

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
            "config": dataclasses.asdict(config),
            "versions": _versions(),
        }
        if self._is_writer:
            write_json(self.path / "run.json", manifest)

    def write_inputs(self, given: inputs.Inputs) -> None:
        if self._is_writer:
            inputs.write(self.path / "data", given)

    def variant_scores(self) -> VariantScores:
        path = self.path / "variants.json"
        tried = claims.read_json(path)["variants"] if path.exists() else []
        return {each.pop("changes"): Tried(**each) for each in tried}

    def write_variant_scores(self, scores: VariantScores) -> None:
        if self._is_writer:
            tried = [{"changes": changes} | each._asdict() for changes, each in scores.items()]
            write_json(self.path / "variants.json", {"variants": tried})

    def manifest(self) -> dict[str, Any]:
        if not (self.path / "run.json").is_file():
            raise NcgtError(f"{self.path} is not a run folder: it has no run.json.")
        stored = claims.read_manifest(self.path / "run.json", FORMAT_VERSION)
        return version_2.manifest(stored) if stored["format_version"] < 3 else stored

    def read_inputs(self) -> inputs.Inputs:
        manifest = self.manifest()
        settings = DataConfig(**manifest["config"]["data"]).changed()
        return inputs.read(self.path / "data", manifest["identity"]["data_fingerprint"], settings)

    def snapshot(self) -> checkpoints.Snapshot:
        return checkpoints.restore(self.path / "checkpoints")

    def restore(self) -> checkpoints.Snapshot:
        """For resuming: also forgets the metrics of epochs that will be run again."""
        snapshot = self.snapshot()
        if self._is_writer:
            kept = self._metric_lines()[: snapshot.epochs_done]
            write_text(self.path / "metrics.jsonl", "".join(kept))
        return snapshot

    def save(self, snapshot: checkpoints.Snapshot) -> None:
        checkpoints.save(self.path / "checkpoints", snapshot)

    def record(self, epochs: list[dict]) -> None:
        if self._is_writer:
            with (self.path / "metrics.jsonl").open("a") as file:
                file.writelines(json.dumps(_without_non_finite(epoch)) + "\n" for epoch in epochs)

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
        path = self.path / "results.json"
        return claims.read_json(path) if path.exists() else None

    def finish(self, results: dict[str, Any]) -> None:
        if self._is_writer:
            write_json(self.path / "results.json", results)


def _without_non_finite(epoch: dict[str, Any]) -> dict[str, Any]:
    """JSON has no NaN."""
    return {name: value if abs(value) < float("inf") else None for name, value in epoch.items()}


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in _LIBRARIES:
        # ncgt_jax itself has no metadata when it runs from a checkout.
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[library] = importlib.metadata.version(library)
    return versions
