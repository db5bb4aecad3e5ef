"""links.py on dated links, judged from outside through `score_pairs` and `suggest`."""

import dataclasses
import json
from typing import Any

import numpy as np
import pandas as pd

import ncgt_jax
from benchmarks.parts import Options, caps, chosen
from benchmarks.sets import (
    RETAIL_PERIOD,
    retail_links,
    retail_tables,
)
from ncgt_jax.commands.startup import start_jax
from ncgt_jax.storage import data_dir

_SETS = "college_msg", "wikipedia", "retail"
_RANKED_LINKS, _RIVALS, _SCORED_LINKS = 1000, 100, 5000


def trained(
    links: ncgt_jax.Graph, config: ncgt_jax.Config
) -> tuple[dict[str, ncgt_jax.Model], dict[str, Any]]:
    """The blend and each of its members alone, by title; and what training reported."""
    model = ncgt_jax.fit(links, config)
    models, results = {"links.py": model}, model._run.results
    for title, member in zip(
        ("trees", "transformer", "no layers"), model._run.predictor.members, strict=False
    ):
        models[title] = type(model)(dataclasses.replace(model._run, predictor=member.predictor))
    weights = {each["name"]: each["weight"] for each in results["variants"]}
    return models, {"score": results["score"], "weights": weights}


def rivals_of(edges: pd.DataFrame, asked: pd.DataFrame) -> pd.DataFrame:
    """Each link and 100 others, of which up to half are earlier partners of its source."""
    random, everyone, tables = np.random.default_rng(0), edges["target"].unique(), []
    for number, (source, target, moment) in enumerate(asked[["source", "target", "time"]].values):
        own = edges[edges["source"] == source]
        barred = [source, *own["target"][own["time"] == moment]]
        old = np.setdiff1d(own["target"][own["time"] < moment], barred)
        old = random.permutation(old)[: _RIVALS // 2]
        others = random.permutation(np.setdiff1d(everyone, [*old, *barred]))[: _RIVALS - len(old)]
        columns = {"source": source, "target": [target, *old, *others], "time": moment}
        tables.append(pd.DataFrame(columns).assign(question=number))
    return pd.concat(tables)


def negatives_of(edges: pd.DataFrame, test: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """As Poursafaei et al. 2022 draw them, for batches of 200 links."""
    random, historical = np.random.default_rng(0), []
    for _, batch in test.groupby(test.index // 200):
        times = edges["time"].searchsorted([batch["time"].min(), batch["time"].max()], "right")
        earlier, during = (
            edges[a:b][["source", "target"]].drop_duplicates() for a, b in ((0, times[0]), times)
        )
        absent = pd.concat([earlier, during, during, batch[["source", "target"]]]).drop_duplicates(
            keep=False
        )
        drawn = absent.iloc[random.choice(len(absent), len(batch), replace=False)]
        historical.append(drawn.assign(time=batch["time"].to_numpy()))
    drawn = test.assign(target=random.choice(edges["target"].unique(), len(test)))
    return {"random": drawn, "historical": pd.concat(historical)}


def next_links(name: str, config: ncgt_jax.Config) -> dict[str, Any]:
    """MRR among rivals, and average precision against two kinds of negatives."""
    from sklearn.metrics import average_precision_score

    (path,) = (data_dir() / "timed" / name).glob("ed*.parquet")
    models, facts = trained(ncgt_jax.from_links(path), config)
    edges = pd.read_parquet(path).rename(columns={"user_id": "source", "page_id": "target"})
    edges = edges.sort_values("time", kind="stable", ignore_index=True)
    test, columns = edges[edges["part"] == "test"], ["source", "target", "time"]
    asked = rivals_of(edges, test.sample(_RANKED_LINKS, random_state=0))
    test = test.sample(_SCORED_LINKS, random_state=0).sort_index()
    negatives = negatives_of(edges, test)
    for title, model in models.items():
        scores = model.score_pairs(asked[columns])["score"].to_numpy()
        ranks = pd.Series(-scores).groupby(asked["question"].to_numpy()).rank()
        facts[title] = {"mrr": (1 / ranks[asked.index == 0]).mean()}
        for kind, others in negatives.items():
            scores = model.score_pairs(pd.concat([test[columns], others[columns]]))["score"]
            facts[title][kind] = average_precision_score(scores.index < len(test), scores)
    return facts


def ndcg(suggested: pd.DataFrame, later: pd.DataFrame) -> float:
    gains, later = 1 / np.log2(np.arange(2, 12)), later.drop_duplicates()
    hits = suggested.merge(later)
    found = pd.Series(gains[hits["rank"] - 1]).groupby(hits["source"]).sum()
    counts = later.groupby("source").size().clip(upper=10)
    return float((found.reindex(counts.index, fill_value=0) / gains.cumsum()[counts - 1]).mean())


def retail(config: ncgt_jax.Config) -> dict[str, Any]:
    """Trained on the tables up to a day, and judged on the purchases of the next 30."""
    tables, (start, end) = retail_tables(), RETAIL_PERIOD
    models, facts = trained(retail_links(start), config)
    links = (
        tables["lines"]
        .query("quantity > 0")
        .merge(tables["invoices"][["invoice_id", "customer_id"]].dropna())
    )
    links = links.rename(columns={"customer_id": "source", "product_id": "target"}).astype(
        {"source": int}
    )
    old = links[links["time"] <= start][["source", "target"]].drop_duplicates()
    later = links[links["time"].between(start, end, "right") & links["source"].isin(old["source"])]
    later = later[["source", "target"]].drop_duplicates()
    new = pd.concat([later, old, old]).drop_duplicates(keep=False)
    for title, model in models.items():
        facts[title] = {"ndcg": ndcg(model.suggest(later["source"].unique(), at=start), later)}
    model = models["links.py"]
    facts["only new"] = ndcg(model.suggest(new["source"].unique(), at=start, repeats=False), new)
    return facts


def run(options: Options) -> None:
    """Prints a line of JSON for each data set."""
    start_jax()
    config = ncgt_jax.load_config("links").updated(caps(options))
    for name in chosen(options.sets, _SETS):
        found = retail(config) if name == "retail" else next_links(name, config)
        print(json.dumps({"set": name} | found), flush=True)
