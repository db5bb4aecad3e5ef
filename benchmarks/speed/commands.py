"""quick.py, auto.py and LightGBM as whole commands, on tolokers_table and county."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.accuracy.nodes import records
from benchmarks.accuracy.nodes.runs import Run, execute
from benchmarks.parts import Options, caps, chosen, print_table
from benchmarks.sets import DATA_SETS
from benchmarks.speed.measure import COST, Measured, call, measure, scratch, train
from ncgt_jax.config.metrics import METRICS

_SETS = "tolokers_table", "county"
_TIMED_AS_SCORED = [name for name in DATA_SETS if name not in ("facebook", "tolokers_rare")]


def run(options: Options) -> None:
    for name in chosen(options.sets or _SETS, _TIMED_AS_SCORED):
        rows = [[title, *each.cost, score] for title, each, score in contenders(name, options)]
        header = ["command", *COST, f"test {METRICS[DATA_SETS[name].metric].title}"]
        print_table(f"{name}, one seed, from process start to exit", header, rows)


def contenders(name: str, options: Options) -> Iterator[tuple[str, Measured, str]]:
    data, key = DATA_SETS[name].data, f"test_{DATA_SETS[name].metric}"
    settings = {f"data.{at}": _as_flag(value) for at, value in data.items()} | caps(options)
    if not options.tiny:  # numba compiles once for an installation, which no command pays for here.
        with scratch() as folder:
            train("auto", settings | {"train.max_steps": 1, "train.min_epoch_steps": 1}, folder)
    for config in "quick", "auto":
        with scratch() as folder:
            ours, results = train(config, settings, folder)
        yield f"{config}.py", ours, f"{results[key]['mean']:.3f}"
    peers = {"LightGBM": ("lightgbm", {})}
    search = records.read(records.PAGE_RESULTS, "searches").get((name, "residual_gcn"))
    if options.gcn and search:  # The search for its settings is not counted.
        peers["residual GCN, {layers} layers of {width}".format(**search["chosen"])] = (
            "residual_gcn",
            search["chosen"],
        )
    for title, (model, changes) in peers.items():
        theirs = call(peer, name, model, changes, 2 if options.tiny else 0)
        yield title, theirs, f"{theirs.report[key][0]:.3f}"
    for script in options.script:
        other = measure([_filled(word, name) for word in shlex.split(script)])
        score = re.search(r"\d+\.\d+", other.output.rstrip().rpartition("\n")[2])
        yield f"`{script}`", other, f"{float(score[0]):.3f}" if score else "–"


def peer(name: str, model: str, changes: dict[str, Any], max_steps: int) -> dict[str, Any]:
    """With the reading of the graph and the building of its features."""
    return execute(Run(name, model, split=0, seeds=1, changes=changes, max_steps=max_steps))


def _as_flag(value: Any) -> Any:
    return ",".join(value) if isinstance(value, tuple) else value


def _filled(word: str, name: str) -> str:
    data, metric = DATA_SETS[name].data, DATA_SETS[name].metric
    facts = {
        "{folder}": data.get("source") or str(Path(data["nodes"]).parent),
        "{target}": data.get("label_column", ""),
        "{kind}": {"rmse": "number", "macro_average_precision": "labels"}.get(metric, "classes"),
    }
    for placeholder, fact in facts.items():
        word = word.replace(placeholder, fact)
    return word
