"""links.py on dated links: training and suggesting, on public and synthetic data."""

import statistics
import time

import numpy as np
import pandas as pd

import ncgt_jax
from benchmarks.parts import Options, caps, chosen, print_table
from benchmarks.sets import RETAIL_PERIOD, retail_links
from benchmarks.speed.measure import call, seconds_of
from ncgt_jax.commands.startup import start_jax
from ncgt_jax.storage import data_dir

_SYNTHETIC = {"synthetic": 100_000, "synthetic_tenfold": 1_000_000}  # Links.


def purchases(count: int) -> pd.DataFrame:
    """Customers and products grow in number with the links."""
    random = np.random.default_rng(0)
    users = (count // 20 * random.random(count) ** 2).astype(int)
    items = (users % 50 * 7 + count // 100 * random.random(count) ** 3).astype(int)
    times = np.datetime64("2024-01-01", "s") + random.integers(10**7, size=count)
    return pd.DataFrame({"user": users, "item": items, "time": times})


def read(name: str, is_tiny: bool) -> ncgt_jax.Graph:
    if name in _SYNTHETIC:
        return ncgt_jax.from_links(purchases(_SYNTHETIC[name] // (50 if is_tiny else 1)))
    if name == "retail":
        return retail_links(RETAIL_PERIOD[0])
    (path,) = (data_dir() / "timed" / name).glob("ed*.parquet")
    return ncgt_jax.from_links(path)


def seconds(name: str, tiny: dict[str, int]) -> dict[str, float]:
    start_jax()
    links, started = read(name, bool(tiny)), time.perf_counter()
    model = ncgt_jax.fit(links, ncgt_jax.load_config("links").updated(tiny))
    trained = time.perf_counter()
    sources = model.suggest()["source"].unique()
    found = {
        "sources": len(sources),
        "fit": trained - started,
        "all": time.perf_counter() - trained,
    }
    return found | {
        "one": statistics.median(seconds_of(model.suggest, [each]) for each in sources[:5])
    }


def run(options: Options) -> None:
    rows = []
    for name in chosen(options.sets, ["college_msg", "wikipedia", "retail", *_SYNTHETIC]):
        found = (measured := call(seconds, name, caps(options))).report
        times = f"{found['fit']:.0f}", f"{found['all']:.1f}", f"{1000 * found['one']:.0f}"
        rows.append([name, f"{found['sources']:,}", *times, f"{measured.peak_gb:.2f}"])
    header = ["links", "sources", "`fit`, s", "`suggest` for all, s", "for one, ms", "peak GB"]
    print_table("Dated links, one seed, empty caches", header, rows)
