"""Scores of ranked suggestions, as a recommender's user judges them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from ncgt_jax.config.metrics import TOP, spread
from ncgt_jax.graph.record import Rows
from ncgt_jax.tasks.intervals import deviations, with_intervals

NDCG = f"ndcg_at_{TOP}"
_MOST_RESAMPLED = 20_000


class Offers(NamedTuple):
    """Each source's candidates, and how many links it truly gets."""

    askers: Int[np.ndarray, " candidates"]  # Places among the sources.
    is_link: Bool[np.ndarray, " candidates"]
    origins: Any  # Each one's, as a word.
    wanted: Int[np.ndarray, " sources"]

    def hits(self, values: Float[np.ndarray, " candidates"]) -> Bool[np.ndarray, "sources top"]:
        """Whether each suggestion is a link. Of tied candidates the earlier comes first."""
        order = np.lexsort((-values, self.askers))
        ranks = ranks_among(self.askers[order])
        found, kept = np.zeros((len(self.wanted), TOP), bool), order[ranks < TOP]
        found[self.askers[kept], ranks[ranks < TOP]] = self.is_link[kept]
        return found

    def recall(self) -> dict[str, float]:
        """The share of a source's links that each origin is the first to offer, and of all."""
        shares = self.is_link / self.wanted[self.askers] / len(self.wanted)
        by_origin = {
            str(each): float(shares[self.origins == each].sum())
            for each in dict.fromkeys(self.origins)
        }
        return by_origin | {"all": float(shares.sum())}


def ranks_among(rising: Int[np.ndarray, " rows"]) -> Int[np.ndarray, " rows"]:
    """From 0, within each run of equal values."""
    return np.arange(len(rising)) - rising.searchsorted(rising)


def by_source(
    hits: Bool[np.ndarray, "sources top"], wanted: Int[np.ndarray, " sources"]
) -> dict[str, Float[np.ndarray, " sources"]]:
    ranks, possible = np.arange(1, hits.shape[1] + 1), np.minimum(wanted, hits.shape[1])
    gains = 1 / np.log2(ranks + 1)
    return {
        NDCG: hits @ gains / gains.cumsum()[possible - 1],
        f"recall_at_{TOP}": hits.sum(1) / wanted,
        f"map_at_{TOP}": (hits * hits.cumsum(1) / ranks).sum(1) / possible,
    }


def means(
    hits: Bool[np.ndarray, "sources top"], wanted: Int[np.ndarray, " sources"]
) -> dict[str, float]:
    return {name: float(each.mean()) for name, each in by_source(hits, wanted).items()}


def list_results(
    split: str, offers: Offers, values: Float[np.ndarray, "seeds candidates"]
) -> dict[str, Any]:
    by_seed = [means(offers.hits(seed), offers.wanted) for seed in values]
    scores = {f"{split}_{name}": spread([seed[name] for seed in by_seed]) for name in by_seed[0]}
    return {f"{split}_sources": len(offers.wanted)} | scores


def led_by_lists(
    results: dict[str, Any],
    split: str,
    offers: Offers,
    by_part: Mapping[str, Float[np.ndarray, "seeds candidates"]],
    rules: Mapping[str, Bool[np.ndarray, "sources top"]],
) -> dict[str, Any]:
    """The results, led by NDCG beside that of the model's parts and of some rules' suggestions."""
    hits = {title: [offers.hits(seed) for seed in seeds] for title, seeds in by_part.items()}
    hits |= {title: [each] for title, each in rules.items()}
    results = {
        name: dict(each) if name in ("parts", "classic") else each for name, each in results.items()
    }

    def mean_of(seeds: list[np.ndarray], top: int = TOP) -> dict[str, float]:
        by_seed = [means(each[:, :top], offers.wanted) for each in seeds]
        return {name: float(np.mean([seed[name] for seed in by_seed])) for name in by_seed[0]}

    for title in filter(None, hits):
        group = results.setdefault("classic" if title in rules else "parts", {})
        group[title] = group.get(title, {}) | mean_of(hits[title])
    shown = ["", *rules]
    results["ndcg_by_length"] = {
        title or "the model": [mean_of(hits[title], top)[NDCG] for top in range(1, TOP + 1)]
        for title in shown
    }
    results["candidate_recall"] = offers.recall()
    own = [by_source(each, offers.wanted) for each in hits[""]]

    def scores(seed: int, drawn: Rows) -> dict[str, float]:
        return {name: float(each[drawn].mean()) for name, each in own[seed].items()}

    errors = deviations(scores, len(own), np.arange(len(offers.wanted)), _MOST_RESAMPLED)
    led = with_intervals(
        {n: each for n, each in results.items() if n != "score"},
        split,
        NDCG,
        errors,
        len(offers.wanted),
    )
    return led | {"intervals": results.get("intervals", {}) | led["intervals"]}
