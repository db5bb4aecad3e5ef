"""What is still to run for one model on one data set, and the recording of what has run."""

import json
import statistics
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.accuracy.nodes import records
from benchmarks.accuracy.nodes.models import seeds_of, trial_size, trials_of
from benchmarks.accuracy.nodes.runs import Run, code_version
from benchmarks.sets import DATA_SETS, fingerprint_of
from ncgt_jax.config.metrics import METRICS
from ncgt_jax.storage import cache_dir, fingerprint, write_json


class Limits(NamedTuple):
    """Caps for a quick run; None is no cap."""

    seeds: int | None = None
    splits: int | None = None
    trials: int | None = None
    steps: int | None = None


class Study:
    """A search on validation, if the model has one, and then the winner's run on each split.

    A record outlasts changes of code, most of which change no score, unless `renew` is set.
    """

    def __init__(self, name: str, model: str, folder: Path, limits: Limits, renew: bool) -> None:
        self.name, self.model = name, model
        self._folder, self._limits, self._renew = folder, limits, renew
        self._code = code_version(model)
        self._searched = DATA_SETS[name].tuned_on or name
        splits, seeds = trial_size(self._searched, model)
        self._trials = [
            [
                self._run(self._searched, split, seeds, changes, is_trial=True)
                for split in range(splits)[: limits.splits]
            ]
            for changes in trials_of(self._searched, model)[: limits.trials]
        ]
        self.search_key = fingerprint([[_key(run) for run in trial] for trial in self._trials])[:16]

    def missing(self) -> list[Run]:
        """The trials still to run or, once there are none, the splits still to score."""
        if self._trials and not self._search():
            untried = [run for runs in self._trials for run in runs if not self._log(run).exists()]
            if untried:
                return untried
            self._record_search()
        return self._unscored()

    def record(self, run: Run, result: dict[str, Any]) -> None:
        if run.is_trial:
            write_json(self._log(run), result)
        else:
            record = {"data": self.name, "model": self.model, "settings": run.settings()}
            records.add(self._folder, "scores", record | {"splits": {str(run.split): result}})

    def _unscored(self) -> list[Run]:
        chosen = self._search()["chosen"] if self._trials else {}
        runs = [
            self._run(self.name, split, seeds_of(self.name, self.model), chosen)
            for split in range(DATA_SETS[self.name].splits)[: self._limits.splits]
        ]
        stored = records.read(self._folder, "scores")
        return [run for run in runs if not self._result(stored, run)]

    def _run(
        self, name: str, split: int, seeds: int, changes: dict[str, Any], is_trial: bool = False
    ) -> Run:
        seeds = min(seeds, self._limits.seeds or seeds)
        return Run(name, self.model, split, seeds, changes, self._limits.steps or 0, is_trial)

    def _result(self, stored: dict[tuple[str, str], records.Record], run: Run) -> dict[str, Any]:
        """The run's part of its record, if that has the same settings and data."""
        record = stored.get((run.name, run.model), {})
        result = record.get("splits", {}).get(str(run.split), {})
        is_same_data = result.get("fingerprint") == fingerprint_of(run.name, run.split)
        is_same = is_same_data and record["settings"] == run.settings()
        return result if is_same and self._stands(result) else {}

    def _search(self) -> records.Record:
        record = records.read(self._folder, "searches").get((self._searched, self.model), {})
        return record if record.get("key") == self.search_key and self._stands(record) else {}

    def _stands(self, found: dict[str, Any]) -> bool:
        return not self._renew or found["code"] == self._code

    def _log(self, trial: Run) -> Path:
        """Where a trial's score is kept, so that a stopped search goes on."""
        key = fingerprint(self.model, self._code, _key(trial))
        return cache_dir() / "accuracy_trials" / f"{key[:24]}.json"

    def _record_search(self) -> None:
        choice = METRICS[DATA_SETS[self._searched].metric]
        metric = f"val_{choice.name}"

        def score(trial: list[Run]) -> float:
            results = (json.loads(self._log(run).read_text(encoding="utf-8")) for run in trial)
            return round(statistics.mean(seed for each in results for seed in each[metric]), 5)

        winner = max(self._trials, key=lambda trial: choice.signed(score(trial)))
        record = {"data": self._searched, "model": self.model, "code": self._code}
        found = {"trials": len(self._trials), metric: score(winner), "chosen": winner[0].changes}
        records.add(self._folder, "searches", record | {"key": self.search_key} | found)


def _key(run: Run) -> tuple[dict[str, Any], str]:
    return run.settings(), fingerprint_of(run.name, run.split)
