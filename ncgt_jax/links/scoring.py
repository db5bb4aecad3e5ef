"""The final scores of a model of links, beside the classic ones on the same pairs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Float

from ncgt_jax.analysis.scores import spread
from ncgt_jax.architectures.interface import Feed
from ncgt_jax.learners.setup import Setup
from ncgt_jax.links.classic import classic_scores
from ncgt_jax.links.pairs import Ends
from ncgt_jax.links.task import Links, ranking_scores
from ncgt_jax.progress import timed
from ncgt_jax.runs.checkpoints import Best
from ncgt_jax.training.inference import infer


def pair_logits(
    setup: Setup, best: Mapping[int, Best], feed: Feed, pairs: Ends
) -> Float[np.ndarray, "seeds pairs 1"]:
    models = [seed.weights for seed in best.values()]
    chunks = infer(setup.network, feed, models, pairs.astype(np.int32))
    return np.concatenate([np.zeros((len(models), 0, 1)), *(c.logits for c in chunks)], axis=1)


def evaluate_links(setup: Setup, task: Links, best: Mapping[int, Best]) -> dict[str, Any]:
    results: dict[str, Any] = {
        "best_epochs": [seed.epoch for seed in best.values()],
        "epochs": [seed.epochs_done for seed in best.values()],
        "metric": task.choice.name,
    }
    for split, rows in task.rows.items():
        results[f"{split}_pairs"] = len(rows)
        if not len(rows):
            continue
        view, pairs, is_link = task.view(split), rows[:, :2], rows[:, 2] == 1
        with timed("evaluate"):
            logits = pair_logits(setup, best, setup.architecture.pair_feed(view), pairs)
        by_seed = [task.scores(seed[:, 0], split) for seed in logits]
        for name in by_seed[0]:
            results[f"{split}_{name}"] = spread([seed[name] for seed in by_seed])
        if split == "val":
            results["calibration"] = task.calibrate(task.estimates(logits))
        if split == "test" or not len(task.rows["test"]):
            classic = classic_scores(view, pairs).items()
            results["classic"] = {title: ranking_scores(each, is_link) for title, each in classic}
            # Two standard errors of the ROC AUC of scores that know nothing.
            luck = 2 * ((len(rows) + 1) / (12 * is_link.sum() * (~is_link).sum())) ** 0.5
            is_beaten = bool(results[f"{split}_roc_auc"]["mean"] > 0.5 + luck)
            guessing = task.scores(np.zeros(len(rows)), split)
            results["guessing"] = {"split": split, "is_beaten": is_beaten} | guessing
    return results
