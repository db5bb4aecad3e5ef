"""A small synthetic database. It shows that things work, and supports no claim of accuracy."""

import numpy as np
import pandas as pd

START, DAY = pd.Timestamp("2024-01-01"), pd.Timedelta(days=1)
TIMES = [START + 30 * DAY * month for month in range(2, 9)]
ROW_SETTINGS = {
    "context.k": 5,
    "model": {"hidden_size": 8, "mlp_size": 7, "heads": 2, "layers": 1, "token_noise": 0.0},
    "train": {"epochs": 6, "min_epoch_steps": 12, "budget": 0, "learning_rate": 0.02},
    "train.alternatives": (),
    "trees": {"rounds": 30, "learning_rate": 0.2},
}


def shop_tables(customers=60, seed=0):
    """Each customer orders at a rate of their own, and the keen ones spend more."""
    random = np.random.default_rng(seed)
    rates = random.choice([0.2, 3.0], customers)
    owners = np.repeat(np.arange(customers), random.poisson(rates * 10))
    orders = pd.DataFrame(
        {
            "order_id": np.arange(len(owners)) + 1000,
            "customer_id": [f"c{each}" for each in owners],
            "time": START + pd.to_timedelta(random.integers(300 * 86400, size=len(owners)), "s"),
            "amount": (random.lognormal(size=len(owners)) * 10 * rates[owners]).round(2),
            "channel": random.choice(["web", "shop"], len(owners)),
        }
    )
    lines = pd.DataFrame({"order_id": np.repeat(orders.order_id.to_numpy(), 2)})
    lines["product_id"] = random.integers(1, 9, len(lines))
    lines["quantity"] = random.integers(1, 5, len(lines))
    ids = [f"c{each}" for each in range(customers)]
    return {
        "customers": pd.DataFrame({"customer_id": ids, "age": random.integers(18, 60, customers)}),
        "products": pd.DataFrame({"product_id": range(1, 9), "price": np.arange(8) * 1.5 + 2}),
        "orders": orders,
        "lines": lines,
    }


def shop_examples(tables, kind="classification"):
    """With a target of this `task.kind` from the next 30 days, and the settings that read it."""
    orders, found = tables["orders"], []
    for time in TIMES:
        coming = orders[orders.time.between(time, time + 30 * DAY, inclusive="right")]
        table = tables["customers"][["customer_id"]].assign(time=time)
        for name, part in [("target", coming), *coming.groupby("channel")]:
            table[name] = table.customer_id.map(part.groupby("customer_id").size()).fillna(0)
        found.append(table)
    table = pd.concat(found, ignore_index=True)
    if kind == "multilabel":
        flags = {name: (table[name] > 0).astype(int) for name in ("web", "shop")}
        return table.drop(columns="target").assign(**flags), {"label_columns": tuple(flags)}
    target = table.target + 0.5 if kind == "regression" else np.where(table.target, "stays", "goes")
    return table[["customer_id", "time"]].assign(target=target), {}
