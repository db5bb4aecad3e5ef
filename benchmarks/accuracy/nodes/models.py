"""The models of docs/accuracy.md: where each runs, its settings, and what its search tries."""

import itertools
import random
from typing import Any

from benchmarks.sets import DATA_SETS, TASK_SETS
from ncgt_jax import Config, load_config

# configs/auto.py, its controls and its opponents.
CURRENT = "auto", "transformer", "no_edges", "no_layers", "custom", "lightgbm", "residual_gcn"
# Graph-Bert's recipes, their controls and their opponents.
GRAPH_BERT = "recipe", "encoder_off", "gcn", "mlp", "semantic", "hybrid", "paper"

_GRAPH_BERT_ONLY = "planetoid/pubmed", "cora", "citeseer", "pubmed"
_CURRENT_ONLY = "minesweeper", "tolokers", "tolokers_table"
_ON_EVERY_TASK = "auto", "transformer", "no_edges", "no_layers", "lightgbm"

PEERS: dict[str, dict[str, Any]] = {
    "lightgbm": {"learning_rate": 0.05, "feature_fraction": 0.7, "max_steps": 1000, "patience": 50},
    "residual_gcn": {"max_steps": 2000, "patience": 300},
}
# Trials only have to rank the settings, so they are cut shorter than the runs that are scored.
PEER_TRIALS = {"residual_gcn": {"max_steps": 500, "patience": 100}}

_RESIDUAL_GCN_NAMES = "layers width norm residual dropout learning_rate weight_decay normalize_rows"
_RESIDUAL_GCN_TRIALS = [
    (2, 256, "layer", True, 0.5, 0.003, 5e-4, False),
    (2, 64, "none", True, 0.5, 0.01, 1e-2, False),
    (3, 256, "batch", True, 0.5, 0.003, 0.0, False),
    (3, 64, "layer", True, 0.2, 0.01, 0.0, False),
    (4, 128, "batch", True, 0.2, 0.01, 0.0, False),
    (6, 128, "layer", True, 0.3, 0.003, 0.0, False),
    (8, 64, "batch", True, 0.2, 0.01, 0.0, False),
    # Luo et al.'s shapes, dropouts and rates for minesweeper, Squirrel, Cora, CiteSeer and
    # chameleon. On the last three they do best without residuals or normalisation.
    (12, 64, "batch", True, 0.2, 0.01, 0.0, False),
    (4, 256, "batch", True, 0.7, 0.01, 5e-4, False),
    (3, 512, "none", False, 0.7, 0.001, 5e-4, True),
    (2, 512, "none", False, 0.5, 0.001, 1e-2, False),
    (5, 512, "none", False, 0.2, 0.005, 1e-3, False),
]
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


def meets(name: str, model: str) -> bool:
    """Whether the page has a cell of its own for this model on this data set."""
    if name in TASK_SETS:
        return model in _ON_EVERY_TASK
    if model in CURRENT:
        return name not in _GRAPH_BERT_ONLY
    is_custom = model == "recipe" and DATA_SETS[name].recipe == "custom"
    return name not in _CURRENT_ONLY and not is_custom


def seeds_of(name: str, model: str) -> int:
    """For each split."""
    data_set = DATA_SETS[name]
    if model in GRAPH_BERT or model == data_set.recipe:
        return data_set.seeds
    return 1 if data_set.splits > 1 else min(data_set.seeds, 3 if model == "auto" else 5)


def trial_size(name: str, model: str) -> tuple[int, int]:
    """The splits that a trial is validated on, and its seeds on each."""
    data_set = DATA_SETS[name]
    if model in GRAPH_BERT:
        return min(data_set.splits, 3), data_set.trial_seeds
    # The graphs with ten splits are the ones with too few validation nodes in any one.
    return 3 if data_set.splits >= 10 else 1, 1


def config_of(name: str, model: str) -> Config:
    """The settings of one of our models, before any tuning."""
    if model in ("auto", "custom"):
        return load_config(model)
    if model in CURRENT:
        control = {"no_edges": {"model.use_edges": False}, "no_layers": {"model.layers": 0}}
        fixed = {"train.budget": 0, "train.max_steps": 1500, "train.alternatives": ()}
        transformer = load_config("auto").updated(
            {"model.architecture": "context_transformer"} | fixed
        )
        return transformer.updated(control.get(model, {}))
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
    return recipe.updated({"context.method": model}) if model != "recipe" else recipe


def trials_of(name: str, model: str) -> list[dict[str, Any]]:
    """The changes that the model's search tries; none if it is not tuned."""
    data_set = DATA_SETS[name]
    if model == "residual_gcn":
        names = _RESIDUAL_GCN_NAMES.split()
        trials = [dict(zip(names, row, strict=True)) for row in _RESIDUAL_GCN_TRIALS]
        return [each for each in trials if each["width"] <= data_set.widest_gcn]
    if model == "no_layers":
        return _sample(_no_layers_space(config_of(name, model)), 4)
    if model == "gcn":
        return _sample(_BASELINE_SPACE, data_set.gcn_trials or data_set.trials)
    if model == "mlp":
        return _sample(_BASELINE_SPACE, data_set.trials)
    if model != "encoder_off":
        return []
    if data_set.recipe != "custom":  # These were tuned with the encoder off to begin with.
        return _sample(_around(config_of(name, model)), 6)
    linear = _sample(_ENCODER_OFF_SPACE, 32)
    return linear + [settings | {"model.residual_size": 64} for settings in linear]


def _sample(space: dict[str, list[Any]], count: int) -> list[dict[str, Any]]:
    """A fixed random sample of the grid, after its usual settings."""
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


def _no_layers_space(config: Config) -> dict[str, list[Any]]:
    """The optimiser takes both as data, so all the trials share one compilation."""
    rate, decay = config.train.learning_rate, config.train.weight_decay
    return {
        "train.learning_rate": [rate, round(3 * rate, 6)],
        "train.weight_decay": [decay, round(5 * decay, 6)],
    }
