"""The data sets of docs/accuracy.md, and the models that meet on each."""

import dataclasses
import functools
import itertools
import random
from typing import Any

import numpy as np

from ncgt_jax import Config, Graph, load_config, load_graph
from ncgt_jax.storage import data_dir


@dataclasses.dataclass(frozen=True)
class DataSet:
    data: dict[str, str]
    recipe: str = "custom"
    paper: str = "cora_hybrid"  # The papers give no settings for other graphs.
    splits: int = 1
    seeds: int = 5  # For each split.
    trials: int = 80  # Settings tried for GCN and for MLP: as many as the recipe had.
    gcn_trials: int = 0  # Fewer, where GCN is slow.
    trial_seeds: int = 2
    tuned_on: str = ""  # Another data set whose chosen settings this one takes.


def _citation(name: str, **rest: Any) -> dict[str, DataSet]:
    public = DataSet({"source": f"planetoid/{name}"}, f"{name}_best", f"{name}_hybrid", seeds=20)
    public = dataclasses.replace(public, **rest)
    papers = dataclasses.replace(public, data={"source": name}, seeds=5, trials=32, trial_seeds=1)
    if name == "pubmed":  # Both splits train on the same nodes.
        papers = dataclasses.replace(papers, tuned_on="planetoid/pubmed")
    return {f"planetoid/{name}": public, name: papers}


def _musae(folder: str, stem: str, **columns: str) -> dict[str, str]:
    files = {"nodes": "_target.csv", "edges": "_edges.csv", "features": ".json"}
    return {name: f"{data_dir() / folder / stem}{end}" for name, end in files.items()} | columns


DATA_SETS = {
    **_citation("cora", trials=240),
    **_citation("citeseer", trials=140),
    **_citation("pubmed", trials=100, trial_seeds=1),
    "facebook": DataSet(
        _musae("facebook", "facebook", label_column="page_type"),
        seeds=3,
        trials=70,
        gcn_trials=11,
        trial_seeds=1,
    ),
    "twitch": DataSet(
        _musae("twitch_engb", "ENGB", id_column="new_id", label_column="mature"), trial_seeds=1
    ),
    "cora_ml": DataSet({"source": f"{data_dir()}/npz/cora_ml.npz"}),
    "chameleon_filtered": DataSet(
        {"source": f"{data_dir()}/npz/chameleon_filtered.npz"}, splits=10, seeds=2, trial_seeds=1
    ),
    "texas": DataSet({"source": f"{data_dir()}/texas"}, splits=10, seeds=2, trial_seeds=1),
}
TUNED = "encoder_off", "gcn", "mlp"
CONTEXTS = "topological", "semantic", "hybrid"
MODELS = "recipe", *TUNED, *CONTEXTS, "paper"

_BASELINE_SPACE = {  # The first value of each makes the first trial.
    "data.transform": ["none", "row_normalized"],
    "model.hidden_size": [64, 16],
    "model.dropout": [0.5, 0.8],
    "model.input_dropout": [0.5, 0.0],
    "train.learning_rate": [0.01, 0.003, 0.03],
    "train.weight_decay": [5e-4, 0.0, 5e-5, 5e-3, 2e-2],
}
_ENCODER_OFF_SPACE = {
    "model.own_share": [0.3, 0.1, 0.6, 1.0],
    "model.feature_gates": [True, False],
    "model.input_dropout": [0.5, 0.1],
    "train.learning_rate": [0.01, 0.04],
    "train.schedule": ["constant", "linear"],
    "train.weight_decay": [2e-3, 2e-5, 2e-4, 1e-2],
}


@functools.lru_cache(maxsize=3)
def graph_of(name: str, split: int) -> Graph:
    settings = DATA_SETS[name].data | {"split_index": split}
    graph = load_graph(Config().updated({"data": settings}).data)
    if name != "facebook":
        return graph
    fifth = np.array(graph.ids, int) % 5
    parts = {"train": fifth < 3, "val": fifth == 3, "test": fifth == 4}
    return dataclasses.replace(
        graph, **{part: np.flatnonzero(rows).astype(np.int32) for part, rows in parts.items()}
    )


def config_of(name: str, model: str) -> Config:
    """A model's settings before any tuning."""
    if model in ("gcn", "mlp"):
        return Config().updated({"model.architecture": model})
    if model == "paper":
        paper = load_config(DATA_SETS[name].paper)
        # The papers' 200 steps on all their training nodes, which were at most 140.
        return paper.updated({"train.batch_size": 512, "train.max_steps": paper.train.epochs})
    recipe = load_config(DATA_SETS[name].recipe)
    if model == "encoder_off":
        # The search takes the place of the custom recipe's alternatives.
        searched = {"train.alternatives": ()} if DATA_SETS[name].recipe == "custom" else {}
        return recipe.updated({"model.encoder_weight": 0.0} | searched)
    return recipe.updated({"context.method": model}) if model in CONTEXTS else recipe


def trials_of(name: str, model: str) -> list[dict[str, Any]]:
    """A fixed random sample of the model's grid, after its usual settings."""
    data_set = DATA_SETS[name]
    if model == "gcn":
        return _sample(_BASELINE_SPACE, data_set.gcn_trials or data_set.trials)
    if model == "mlp":
        return _sample(_BASELINE_SPACE, data_set.trials)
    if data_set.recipe != "custom":  # These were tuned with the encoder off to begin with.
        return _sample(_around(config_of(name, model)), 6)
    linear = _sample(_ENCODER_OFF_SPACE, 32)
    return linear + [settings | {"model.residual_size": 64} for settings in linear]


def _sample(space: dict[str, list[Any]], count: int) -> list[dict[str, Any]]:
    usual, *others = itertools.product(*space.values())
    random.Random(0).shuffle(others)
    return [dict(zip(space, values, strict=True)) for values in [usual, *others][:count]]


def _around(recipe: Config) -> dict[str, list[Any]]:
    decays = {"train.weight_decay": [recipe.train.weight_decay * factor for factor in (1, 0.5, 2)]}
    if recipe.model.residual == "propagated":
        steps = [recipe.model.residual_steps + more for more in (0, -2, 2)]
        return {"model.residual_steps": steps} | decays
    shares = [round(recipe.model.own_share + more, 2) for more in (0, -0.1, 0.1)]
    return {"model.own_share": shares} | decays
