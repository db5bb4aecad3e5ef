"""auto.py and its members on eight questions about five public databases."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

import ncgt_jax
from benchmarks.parts import Options, caps, chosen
from benchmarks.sets import QUESTIONS, Question
from ncgt_jax.commands.startup import start_jax

_SEEDS = 3
_FROZEN_AT = "2010-01-01"
_NO_LAYERS = {
    "model": {"architecture": "context_transformer", "layers": 0},
    "train.alternatives": (),
}


def run(options: Options) -> None:
    """Prints a line of JSON for each question."""
    start_jax()
    seeds = {"train.num_seeds": 1 if options.tiny else _SEEDS}
    config = ncgt_jax.load_config("auto").updated(seeds | caps(options))
    for name in chosen(options.sets, QUESTIONS):
        print(json.dumps({"question": name} | scores(QUESTIONS[name], config)), flush=True)


def scores(question: Question, config: ncgt_jax.Config) -> dict[str, Any]:
    database, metric = ncgt_jax.from_database(question.folder), question.metric
    examples = ncgt_jax.from_examples(
        database, question.entity, question.examples, horizon=question.horizon
    )
    model = ncgt_jax.fit(examples, config)
    results, members = model._run.results, model._run.predictor.networks
    control = next((each for each in members if not each.config.model.layers), None)
    control = control or ncgt_jax.fit(examples, config.updated(_NO_LAYERS))._run.predictor
    found = {"metric": metric, "auto.py": results[f"test_{metric}"]}
    found |= {part: own[metric] for part, own in results["parts"].items()}
    found["no layers"] = model._run.task.evaluate(control)[f"test_{metric}"]["mean"]
    found["interval"] = results["intervals"][metric]
    found["weights"] = {each["name"]: each["weight"] for each in results["variants"]}
    if question.database == "f1":
        found["frozen"] = _frozen(model, question.folder)[f"test_{metric}"]
    return found


def _frozen(model: ncgt_jax.Model, path: Path) -> dict:
    """The same model, with every row after the end of RelBench's database taken out."""
    tables = {file.stem: pd.read_parquet(file) for file in path.glob("*.parquet")}
    ended = {n: t[t["date"] <= _FROZEN_AT] if "date" in t else t for n, t in tables.items()}
    return model.evaluate(database=ended)
