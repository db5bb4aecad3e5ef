"""configs/links.py on dated links, judged from outside through `score_pairs` and `suggest`.

python benchmarks/timed_links.py --folder=PATH --parts=college_msg,retail
"""

import dataclasses
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags
from measure import parts_flag
from sklearn.metrics import average_precision_score

import ncgt_jax
from ncgt_jax.commands.startup import start_jax

FOLDER = flags.DEFINE_string("folder", None, "Holds timed and databases.")
CHANGES = flags.DEFINE_string("changes", "{}", "Settings to change, as JSON.")
PARTS = parts_flag("college_msg", "wikipedia", "retail", "scale")
_RANKED_LINKS, _RIVALS, _SCORED_LINKS = 1000, 100, 5000
_RETAIL_PERIOD = "2011-10-10", "2011-11-09"


def trained(links: ncgt_jax.Graph) -> tuple[dict[str, ncgt_jax.Model], dict]:
    """The model, and each of its parts alone."""
    started = time.monotonic()
    model = ncgt_jax.fit(links, ncgt_jax.load_config("links").updated(json.loads(CHANGES.value)))
    facts = {"seconds": round(time.monotonic() - started), "score": model._run.results["score"]}
    facts["weights"] = [each.get("weight") for each in model._run.results.get("variants", [])]
    members = getattr(model._run.predictor, "members", ())
    alone = (dataclasses.replace(model._run, predictor=each.predictor) for each in members)
    return {"links.py": model} | dict(
        zip(("trees", "transformer", "no layers"), map(type(model), alone), strict=False)
    ), facts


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


def next_links(name: str) -> None:
    (path,) = (each for each in Path(FOLDER.value, "timed", name).glob("ed*.parquet"))
    models, facts = trained(ncgt_jax.from_links(path))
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
    print(name, json.dumps(facts), flush=True)


def ndcg(suggested: pd.DataFrame, later: pd.DataFrame) -> float:
    gains, later = 1 / np.log2(np.arange(2, 12)), later.drop_duplicates()
    hits = suggested.merge(later)
    found = pd.Series(gains[hits["rank"] - 1]).groupby(hits["source"]).sum()
    counts = later.groupby("source").size().clip(upper=10)
    return float((found.reindex(counts.index, fill_value=0) / gains.cumsum()[counts - 1]).mean())


def retail() -> None:
    """Trained on the tables up to a day, and judged on the purchases of the next 30."""
    folder, (start, end) = Path(FOLDER.value, "databases/online_retail"), _RETAIL_PERIOD
    tables = {path.stem: pd.read_parquet(path) for path in folder.glob("*.parquet")}
    past = {name: table[table["time"] <= start] for name, table in tables.items()}
    database = ncgt_jax.from_database(past, schema=folder / "schema.toml")
    question = {"entity": "customers", "target_entity": "products", "link_where": "quantity > 0"}
    models, facts = trained(ncgt_jax.from_links(database, **question))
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
    for title, ids in (
        ("all sources", None),
        ("one source", old["source"][:1]),
        ("one source", old["source"][-1:]),
    ):
        started, _ = time.monotonic(), model.suggest(ids)
        facts[f"seconds for {title}"] = round(time.monotonic() - started, 3)
    print("retail", json.dumps(facts), flush=True)


def scale() -> None:
    """Synthetic purchases, with ten times the links, customers and products."""
    for count in 100_000, 1_000_000:
        random = np.random.default_rng(0)
        users = (count // 20 * random.random(count) ** 2).astype(int)
        items = (users % 50 * 7 + count // 100 * random.random(count) ** 3).astype(int)
        times = np.datetime64("2024-01-01", "s") + random.integers(10**7, size=count)
        _, facts = trained(
            ncgt_jax.from_links(pd.DataFrame({"user": users, "item": items, "time": times}))
        )
        print(f"{count:,} synthetic links: {facts['seconds']} s", flush=True)


def main(_: list[str]) -> None:
    start_jax()
    for part in PARTS.value:
        {"retail": retail, "scale": scale}.get(part, lambda part=part: next_links(part))()


if __name__ == "__main__":
    app.run(main)
