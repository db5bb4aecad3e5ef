"""Reading a synthetic database of up to ten million rows, and describing its examples."""

import time
from pathlib import Path

import numpy as np
import pandas as pd

import ncgt_jax
from benchmarks.parts import Options, print_table
from benchmarks.speed.measure import call, scratch


def write_synthetic(folder: Path, rows: int, asks: int) -> None:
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
    asked = {"customer_id": (customers * random.random(asks) ** 2).astype(np.int64)}
    asked |= {"time": times(asks, 100), "target": random.integers(2, size=asks)}
    tables = {
        "orders": orders,
        "customers": {"customer_id": range(customers), "age": random.integers(18, 90, customers)},
        "shops": {"shop_id": range(shops), "size": random.random(shops)},
        "tasks/examples": asked,
    }
    (folder / "tasks").mkdir()
    for name, columns in tables.items():
        pd.DataFrame(columns).to_parquet(folder / f"{name}.parquet")


def describe(folder: str, asks: int) -> dict[str, float]:
    """Sorting and fitting count as describing. Both the summary and the tokens are made."""
    from ncgt_jax.describe.fitted import Fitted
    from ncgt_jax.describe.rows.describer import RowDescriber
    from ncgt_jax.tasks.classes import Classes

    started, config = time.perf_counter(), ncgt_jax.load_config("auto")
    database = ncgt_jax.from_database(folder)
    examples = ncgt_jax.from_examples(
        database, "customers", Path(folder, "tasks/examples.parquet"), horizon="30d"
    )
    read = time.perf_counter()
    describer = RowDescriber(
        Classes(examples, config).summariser(examples, config, Fitted()), config
    )
    for block in np.array_split(np.arange(asks), asks // 1024):
        describer.describe(block[:, None])
    return {"reading": read - started, "describing": time.perf_counter() - read}


def run(options: Options) -> None:
    sizes, asks = ([10_000], 2048) if options.tiny else ([1_000_000, 10_000_000], 100_000)
    rows = []
    for count in sizes:
        with scratch() as folder:
            write_synthetic(folder, count, asks)
            found = call(describe, folder, asks)
        seconds = (f"{each:.1f}" for each in found.report.values())
        rows.append([f"{count:,}", *seconds, f"{found.peak_gb:.2f}"])
    title = f"A synthetic database, and {asks:,} examples"
    print_table(title, ["rows", "seconds to read", "to describe", "peak GB"], rows)
