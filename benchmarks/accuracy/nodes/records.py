"""The two files of a results folder, each with one line for a data set and model.

A line of scores has the `settings`, and under `splits` each split's data fingerprint, `code`
version, device and scores by seed. A line of searches has the count of trials and the winner.
"""

import json
from pathlib import Path
from typing import Any, TypeAlias

from filelock import FileLock

from ncgt_jax.storage import cache_dir, write_text

Record: TypeAlias = dict[str, Any]
PAGE_RESULTS = Path(__file__).resolve().parents[3] / "docs" / "results"


def read(folder: Path, kind: str) -> dict[tuple[str, str], Record]:
    path = _path(folder, kind)
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return {(record["data"], record["model"]): record for record in map(json.loads, lines)}


def add(folder: Path, kind: str, *new: Record) -> None:
    """Replaces the older lines, but keeps their other splits if the settings are the same."""
    cache_dir().mkdir(parents=True, exist_ok=True)
    with FileLock(cache_dir() / "accuracy.lock"):  # Several commands may share the folder.
        records = read(folder, kind)
        for record in new:
            key = record["data"], record["model"]
            old = records.get(key, {})
            if "splits" in old and old["settings"] == record["settings"]:
                splits = old["splits"] | record["splits"]
                record = record | {"splits": {at: splits[at] for at in sorted(splits, key=int)}}
            records[key] = record
        lines = (json.dumps(records[key]) + "\n" for key in sorted(records))
        write_text(_path(folder, kind), "".join(lines))


def _path(folder: Path, kind: str) -> Path:
    return folder / f"accuracy_{kind}.jsonl"
