"""`predict_new` on graphs and databases: its time by their size, and its gap to `predict`."""

import statistics
import time

import numpy as np
import pandas as pd

import ncgt_jax
from benchmarks.parts import Options, print_table
from benchmarks.sets import DATA_SETS
from benchmarks.speed.database_scale import write_synthetic
from benchmarks.speed.measure import scratch, seconds_of
from ncgt_jax.commands.startup import start_jax

_NEW, _EDGES_A_NODE, _LABELLED, _CALLS = 10, 5, 2000, 21


def briefly(epochs: int) -> ncgt_jax.Config:
    """auto.py, with less training. The time of a prediction hardly depends on that."""
    return ncgt_jax.load_config("auto").updated({"train.epochs": epochs, "train.budget": 0})


def synthetic_nodes(ids: np.ndarray, random: np.random.Generator) -> pd.DataFrame:
    return pd.DataFrame({"id": ids} | {f"x{at}": random.normal(size=len(ids)) for at in range(8)})


def random_edges(sources: np.ndarray, nodes: int, random: np.random.Generator) -> pd.DataFrame:
    sources = np.repeat(sources, _EDGES_A_NODE)
    return pd.DataFrame({"source": sources, "target": random.integers(nodes, size=len(sources))})


def by_size(sizes: list[int]) -> None:
    rows, random = [], np.random.default_rng(0)
    for size in sizes:
        nodes = synthetic_nodes(np.arange(size), random)
        nodes["label"] = pd.Series(
            np.where(nodes.x0[:_LABELLED] > random.normal(size=_LABELLED), "a", "b")
        )
        graph = ncgt_jax.from_frames(nodes, random_edges(nodes.id, size, random))
        model, seconds = ncgt_jax.fit(graph, briefly(epochs=1)), []
        for _ in range(_CALLS):
            new = synthetic_nodes(size + np.arange(_NEW), random)
            edges, started = random_edges(new.id, size, random), time.perf_counter()
            model.predict_new(new, edges)
            seconds.append(time.perf_counter() - started)
        rows.append([f"{size:,}", f"{seconds[0]:.1f}", f"{1000 * statistics.median(seconds):.0f}"])
    header = ["nodes", "first call, s", "later calls, median ms"]
    print_table("Ten new nodes on a synthetic random graph", header, rows)


def by_rows(sizes: list[int]) -> None:
    rows = []
    for size in sizes:
        with scratch() as folder:
            write_synthetic(folder, size, _LABELLED)
            database = ncgt_jax.from_database(folder)
            asked = folder / "tasks/examples.parquet"
            examples = ncgt_jax.from_examples(database, "customers", asked, horizon="30d")
            orders = pd.read_parquet(folder / "orders.parquet")
        model, seconds = ncgt_jax.fit(examples, briefly(epochs=1)), []
        for call in range(_CALLS):  # Customer 0 is the largest hub.
            new = orders[:3].assign(customer_id=call, time=orders.time.max())
            seconds.append(seconds_of(model.predict_new, {"orders": new}))
        rows.append([f"{size:,}", f"{seconds[0]:.1f}", f"{1000 * statistics.median(seconds):.0f}"])
    header = ["rows", "first call, s", "later calls, median ms"]
    print_table("One customer with three new orders, in a synthetic database", header, rows)


def gap(epochs: int, count: int) -> None:
    data = DATA_SETS["tolokers_table"].data
    nodes, edges = pd.read_csv(data["nodes"]), pd.read_parquet(data["edges"])
    groups = nodes[nodes.part == "test"].sample(count * _NEW, random_state=0)

    def among(table: pd.DataFrame) -> pd.DataFrame:
        return edges[edges.source.isin(table.id) & edges.target.isin(table.id)]

    old = nodes.drop(groups.index)
    graph = ncgt_jax.from_frames(old, among(old), label_column="banned", split_column="part")
    model, pairs = ncgt_jax.fit(graph, briefly(epochs)), []
    for first in range(0, len(groups), _NEW):
        grown = pd.concat([old, new := groups[first : first + _NEW].assign(banned=None, part=None)])
        rebuilt = ncgt_jax.from_frames(grown, links := among(grown), like=graph)
        attaching = links[links.source.isin(new.id) | links.target.isin(new.id)]
        pairs.append((model.predict_new(new, attaching), model.predict(new.id, graph=rebuilt)))
    quick, exact = (pd.concat(side, ignore_index=True) for side in zip(*pairs, strict=True))
    gaps = (quick.p_1 - exact.p_1).abs()
    figures = gaps.median(), gaps.quantile(0.95), gaps.max(), (quick.label == exact.label).mean()
    print_table(
        f"{len(gaps)} nodes of tolokers_table, against the rebuilt graph",
        ["median gap in probability", "95th percentile", "largest", "same label"],
        [[f"{figure:.4f}" for figure in figures]],
    )


def run(options: Options) -> None:
    start_jax()
    by_size([2000] if options.tiny else [10_000, 1_000_000])
    by_rows([10_000] if options.tiny else [10_000, 1_000_000])
    gap(epochs=1 if options.tiny else 8, count=1 if options.tiny else 20)
