"""auto.py, its controls, Graph-Bert's recipes and the peers, on graphs with node labels.

It writes the records behind docs/accuracy.md, and skips runs with the same settings and data.
"""

import statistics
import sys
from pathlib import Path
from typing import Any

from benchmarks.accuracy.nodes.models import CURRENT, GRAPH_BERT, meets
from benchmarks.accuracy.nodes.records import PAGE_RESULTS
from benchmarks.accuracy.nodes.runs import Run, execute
from benchmarks.accuracy.nodes.study import Limits, Study
from benchmarks.parts import Options, chosen
from benchmarks.sets import DATA_SETS

_TINY = Limits(seeds=1, splits=1, trials=1, steps=3)


def run(options: Options) -> None:
    folder = Path(options.results or PAGE_RESULTS)
    if options.tiny and folder.resolve() == PAGE_RESULTS:
        sys.exit("A tiny run would replace the page's records. Give it a folder with --results.")
    sets, models = chosen(options.sets, DATA_SETS), chosen(options.models, CURRENT + GRAPH_BERT)
    pairs = [(name, model) for name in sets for model in models if meets(name, model)]
    if not pairs:
        sys.exit("None of these models is run on any of these data sets.")
    for pair in pairs:
        study = Study(*pair, folder, _TINY if options.tiny else Limits(), options.renew)
        while runs := study.missing():  # First the trials, and then the winner's splits.
            if options.dry_run:
                print(*pair, len(runs), "trials" if runs[0].is_trial else "splits")
                break
            for each in runs:
                study.record(each, result := execute(each))
                print(_summary(each, result), flush=True)


def _summary(run: Run, result: dict[str, Any]) -> str:
    scores = {key: seeds for key, seeds in result.items() if isinstance(seeds, list)}
    means = ", ".join(f"{key} {statistics.mean(seeds):.4f}" for key, seeds in scores.items())
    trial = f", trial {run.changes}" if run.is_trial else ""
    return f"{run.name} {run.model}, split {run.split}{trial} ({result['seconds']} s): {means}"
