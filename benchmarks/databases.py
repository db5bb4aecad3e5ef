"""configs/auto.py on the public databases, and what a large synthetic one costs.

python benchmarks/databases.py --folder=PATH --parts=accuracy --questions=top3,churn
"""

import json
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags
from measure import measure, parts_flag, print_table, train_command

import ncgt_jax
from ncgt_jax.commands.startup import start_jax
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.describe.rows.describer import RowDescriber
from ncgt_jax.tasks.classes import Classes

# The folder, the entity, the examples, the horizon and the metric.
QUESTIONS = {
    "top3": ("f1", "drivers", "driver-top3", "30d", "roc_auc"),
    "dnf": ("f1", "drivers", "driver-dnf", "30d", "roc_auc"),
    "position": ("f1", "drivers", "driver-position", "60d", "mae"),
    "distrust": ("bitcoin_otc", "nodes", "distrust", "90d", "roc_auc"),
    "churn": ("online_retail", "customers", "churn", "30d", "roc_auc"),
    "spend": ("online_retail", "customers", "spend", "30d", "rmse"),
    "late": ("flights", "flights", "late", "", "roc_auc"),
    "field": ("dblp", "authors", "hgb", "", "accuracy"),
}
FOLDER = flags.DEFINE_string("folder", None, "Holds f1, flights and the others.")
ASKED = flags.DEFINE_list("questions", list(QUESTIONS), "Those to run.")
ROWS = flags.DEFINE_list("rows", ["1000000", "10000000"], "Sizes of the synthetic database.")
DESCRIBE = flags.DEFINE_string(
    "describe", None, "Internal: times the synthetic one in this folder."
)
PARTS = parts_flag("accuracy", "cost", "scale")
_SEEDS, _DESCRIBED = 3, 100_000
_FROZEN_AT = "2010-01-01"


def accuracy() -> None:
    start_jax()
    for name in ASKED.value:
        folder, entity, task, horizon, metric = QUESTIONS[name]
        path = Path(FOLDER.value, folder)
        database = ncgt_jax.from_database(path)
        examples = ncgt_jax.from_examples(
            database, entity, path / f"tasks/{task}.parquet", horizon=horizon
        )
        config = ncgt_jax.load_config("auto").updated({"train.num_seeds": _SEEDS})
        alone = {
            "model": {"architecture": "context_transformer", "layers": 0},
            "train.alternatives": (),
        }
        model = ncgt_jax.fit(examples, config)
        results, members = model._run.results, model._run.predictor.networks
        control = next((each for each in members if not each.config.model.layers), None)
        control = control or ncgt_jax.fit(examples, config.updated(alone))._run.predictor
        found = {"question": name, "metric": metric, "auto.py": results[f"test_{metric}"]}
        found |= {part: scores[metric] for part, scores in results["parts"].items()}
        found["no layers"] = model._run.task.evaluate(control)[f"test_{metric}"]["mean"]
        found["interval"] = results["intervals"][metric]
        found["weights"] = {each["name"]: each["weight"] for each in results["variants"]}
        if folder == "f1":
            found["frozen"] = _frozen(model, path)[f"test_{metric}"]
        print(json.dumps(found), flush=True)


def _frozen(model: ncgt_jax.Model, path: Path) -> dict:
    """The same model, with every row after the end of RelBench's database taken out."""
    tables = {file.stem: pd.read_parquet(file) for file in path.glob("*.parquet")}
    ended = {n: t[t["date"] <= _FROZEN_AT] if "date" in t else t for n, t in tables.items()}
    return model.evaluate(database=ended)


def cost() -> None:
    rows = []
    for name in ASKED.value:
        folder, entity, task, horizon, _ = QUESTIONS[name]
        path = Path(FOLDER.value, folder)
        data = {"database": path, "entity": entity, "examples": path / f"tasks/{task}.parquet"}
        settings = {f"data.{each}": value for each, value in data.items()} | {
            "task.horizon": horizon
        }
        with tempfile.TemporaryDirectory() as scratch:
            run, _ = train_command("auto", settings, Path(scratch, "run"), NCGT_CACHE_DIR=scratch)
        rows.append([name, f"{run.seconds:.0f}", f"{run.peak_gb:.2f}"])
        print(rows[-1], run.phases, flush=True)
    print_table("The whole command, one seed, empty caches", ["question", "seconds", "GB"], rows)


def write_synthetic(folder: Path, rows: int) -> None:
    """Orders whose customers and shops follow a power law, so that the largest have a tenth."""
    random, customers, shops = np.random.default_rng(0), rows // 50, 1000

    def hubs(count: int) -> np.ndarray:
        return (count * random.random(rows) ** 5).astype(np.int64)

    def times(count: int, first: int = 0) -> np.ndarray:
        return (
            np.datetime64("2022-01-01", "s")
            + 86400 * first
            + random.integers(86400 * (730 - first), size=count)
        )

    orders = {"customer_id": hubs(customers), "shop_id": hubs(shops), "time": times(rows)}
    orders |= {
        "amount": random.lognormal(size=rows).round(2),
        "items": random.integers(9, size=rows),
    }
    orders["channel"] = pd.Categorical.from_codes(random.integers(4, size=rows), list("abcd"))
    asked = {"customer_id": (customers * random.random(_DESCRIBED) ** 2).astype(np.int64)}
    asked |= {"time": times(_DESCRIBED, 100), "target": random.integers(2, size=_DESCRIBED)}
    tables = {
        "orders": orders,
        "customers": {"customer_id": range(customers), "age": random.integers(18, 90, customers)},
        "shops": {"shop_id": range(shops), "size": random.random(shops)},
        "tasks/examples": asked,
    }
    (folder / "tasks").mkdir()
    for name, columns in tables.items():
        pd.DataFrame(columns).to_parquet(folder / f"{name}.parquet")


def describe(folder: Path) -> None:
    """Sorting and fitting count as describing. Both the summary and the tokens are made."""
    started, config = time.perf_counter(), ncgt_jax.load_config("auto")
    database = ncgt_jax.from_database(folder)
    examples = ncgt_jax.from_examples(
        database, "customers", folder / "tasks/examples.parquet", horizon="30d"
    )
    read = time.perf_counter()
    describer = RowDescriber(
        Classes(examples, config).summariser(examples, config, Fitted()), config
    )
    for block in np.array_split(np.arange(_DESCRIBED), _DESCRIBED // 1024):
        describer.describe(block[:, None])
    print(json.dumps({"reading": read - started, "describing": time.perf_counter() - read}))


def scale() -> None:
    rows = []
    for count in map(int, ROWS.value):
        with tempfile.TemporaryDirectory() as scratch:
            write_synthetic(Path(scratch), count)
            run = measure(__file__, f"--describe={scratch}")
        rows.append(
            [f"{count:,}", *(f"{each:.1f}" for each in run.report.values()), f"{run.peak_gb:.2f}"]
        )
    title = f"A synthetic database, and {_DESCRIBED:,} examples"
    print_table(title, ["rows", "seconds to read", "to describe", "GB"], rows)


def main(_: list[str]) -> None:
    if DESCRIBE.value:
        return describe(Path(DESCRIBE.value))
    for part in PARTS.value:
        {"accuracy": accuracy, "cost": cost, "scale": scale}[part]()


if __name__ == "__main__":
    app.run(main)
