"""Trains one model on one split, and scores each of its seeds."""

import dataclasses
import functools
import json
import time
from pathlib import Path
from typing import Any

import ncgt_jax
from benchmarks import peers
from benchmarks.accuracy.nodes.models import PEER_TRIALS, PEERS, config_of
from benchmarks.accuracy.nodes.scores import OURS_ONLY, metrics_of, score
from benchmarks.sets import DATA_SETS, columns_of, fingerprint_of, graph_of
from ncgt_jax import Config, Graph
from ncgt_jax.commands.startup import start_jax
from ncgt_jax.storage import fingerprint

_PEER_FILES = {"lightgbm": "boosted_trees.py", "residual_gcn": "residual_gcn.py"}
# Reading is left out, since the data has a fingerprint of its own.
_OUR_FOLDERS = "architectures", "describe", "learners", "selector", "tasks", "training"


@dataclasses.dataclass(frozen=True)
class Run:
    name: str
    model: str
    split: int
    seeds: int
    changes: dict[str, Any]  # What a search tries, or chose.
    max_steps: int = 0  # 0 leaves the model's own.
    is_trial: bool = False

    def config(self) -> Config:
        steps = {"train.max_steps": self.max_steps} if self.max_steps else {}
        changes = self.changes | steps | {"train.num_seeds": self.seeds}
        return config_of(self.name, self.model).updated(changes)

    def settings(self) -> dict[str, Any]:
        """As they are recorded."""
        if self.model not in PEERS:
            # The data set, not the config, says which graph is read.
            config = self.config()
            changed = config.changed("")
            unread = config.changed("data.", "runtime.").keys() - {"data.transform"}
            return json.loads(json.dumps({at: changed[at] for at in changed if at not in unread}))
        settings = PEERS[self.model] | (PEER_TRIALS[self.model] if self.is_trial else {})
        steps = {"max_steps": self.max_steps} if self.max_steps else {}
        return settings | self.changes | steps | {"num_seeds": self.seeds}


@functools.cache
def code_version(model: str) -> str:
    """A hash of the source that the model's scores depend on. Config files count as settings."""
    if model in PEERS:
        files = [Path(peers.__file__).with_name(_PEER_FILES[model])]
    else:
        package = Path(ncgt_jax.__file__).parent
        files = sorted(file for each in _OUR_FOLDERS for file in package.glob(f"{each}/**/*.py"))
    return fingerprint([file.read_text(encoding="utf-8") for file in files])[:16]


def execute(run: Run) -> dict[str, Any]:
    """One split's part of a record. A trial never sees which nodes are the test set."""
    started, graph = time.perf_counter(), graph_of(run.name, run.split)
    if run.is_trial:
        graph = _without_test(graph)
    facts, scores = (_peer if run.model in PEERS else _ours)(run, graph)
    return {
        "fingerprint": fingerprint_of(run.name, run.split),
        "code": code_version(run.model),
        **facts,
        "seconds": round(time.perf_counter() - started, 1),
        **{key: [round(float(seed), 5) for seed in seeds] for key, seeds in scores.items()},
    }


@functools.lru_cache(maxsize=3)  # What is cached for a graph then serves all its trials.
def _without_test(graph: Graph) -> Graph:
    return dataclasses.replace(graph, test=graph.test[:0])


def _wanted(graph: Graph, *more: str) -> list[tuple[str, str]]:
    parts = ("val", "test") if len(graph.test) else ("val",)
    return [(part, metric) for part in parts for metric in (*metrics_of(graph), *more)]


@functools.cache
def _jax_device() -> str:
    start_jax()
    import jax

    return jax.devices()[0].device_kind


def _ours(run: Run, graph: Graph) -> tuple[dict[str, Any], dict[str, list[float]]]:
    facts = {"device": _jax_device()}
    model = ncgt_jax.fit(graph, run.config())
    results = model._run.results  # `evaluate` would compute them again, and lacks the variants.
    keys = [f"{part}_{metric}" for part, metric in _wanted(graph, *OURS_ONLY)]
    scores = {key: results[key]["per_seed"] for key in keys if key in results}
    if "brier" in (guessing := results["guessing"]):
        scores[f"{guessing['split']}_base_rate_brier"] = [guessing["brier"]] * run.seeds
    for part, found in results.get("parts", {}).items():  # Means over the seeds.
        scores |= {f"test_{part}_{name}": [found[name]] for name in metrics_of(graph)}
    weights = {
        each["name"]: each.get("weight") for each in results.get("variants", []) if "name" in each
    }
    return facts | ({"weights": weights} if weights else {}), scores


def _peer(run: Run, graph: Graph) -> tuple[dict[str, str], dict[str, list[float]]]:
    settings = run.settings()
    seeds = range(settings.pop("num_seeds"))
    # Each peer's library is needed only by those who run it.
    if run.model == "lightgbm":
        from benchmarks.peers import boosted_trees

        device, columns = "cpu", columns_of(run.name, graph)
        by_seed = boosted_trees.estimates(graph, columns, settings, seeds)
    else:
        from benchmarks.peers import residual_gcn

        device = residual_gcn.device_name()
        merit = functools.partial(score, graph, DATA_SETS[run.name].metric, graph.val)
        by_seed = list(residual_gcn.probabilities(graph, settings, seeds, merit))
    scores = {}
    for part, metric in _wanted(graph):
        rows = getattr(graph, part)
        scores[f"{part}_{metric}"] = [score(graph, metric, rows, seed[rows]) for seed in by_seed]
    return {"device": device}, scores
