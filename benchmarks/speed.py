"""Times ncgt_jax against its peers, in turn, each in a process of its own with every core.

pip install ".[benchmark]" && python benchmarks/speed.py
"""

import contextlib
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import accuracy_records
from absl import app, flags
from accuracy_models import trials_of
from accuracy_sets import DATA_SETS
from arithmetic import graph_bert_seed
from measure import HERE, Measured, contender, measure, parts_flag, print_table, train_command

from ncgt_jax.machine import usable_cores

PARTS = parts_flag("step", "peers", "seeds", "start", "selection")
SEEDS = flags.DEFINE_integer("seeds", 20, "Seeds in the many-seed runs.", lower_bound=2)
DENSE = flags.DEFINE_boolean("dense_pubmed", False, "Invert PubMed densely too: 12 GB, minutes.")
PHASES = ("import", "read", "select", "compile", "train", "save", "evaluate")
# Without a search: Luo et al.'s depth for minesweeper, and a middling one.
GCN_LAYERS = {"minesweeper": 12, "tolokers": 4}
PUBMED = json.dumps({"source": "pubmed"})


def train(
    scratch: Path, config: str, seeds: int, cache: str = "", **environment: Any
) -> tuple[Measured, dict]:
    """Into a new run folder. Unless `cache` names used ones, context and JAX caches are empty."""
    workdir = Path(tempfile.mkdtemp(dir=scratch))
    arguments = f"--config={config}", f"--config.train.num_seeds={seeds}", f"--workdir={workdir}"
    folder = scratch / cache if cache else tempfile.mkdtemp(dir=scratch)
    run = measure(
        "-m", "ncgt_jax.train", "--verbose", *arguments, NCGT_CACHE_DIR=folder, **environment
    )
    return run, json.loads((workdir / "results.json").read_text())["test_accuracy"]


@contextlib.contextmanager
def on_cores(count: int) -> Iterator[None]:
    """For the processes started within. Linux only."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[-count:])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def step(scratch: Path) -> None:
    rows, data = [], json.dumps(DATA_SETS["tolokers"].data)
    for cores in sorted({1, usable_cores()}):
        with on_cores(cores):
            run = contender("transformer_step", data, NCGT_CACHE_DIR=scratch)
        found, row = run.report, [str(cores)]
        for seconds in found["ready"], found["looped"]:
            share = found["flops"] / seconds / found["gflops"] / 1e9
            row.append(f"{1000 * seconds:.1f} ms, {share:.0%}")
        rows.append([*row, f"{found['gflops']:.0f}"])
    header = ["cores", "on ready batches", "in the loop", "a large product, GFLOP/s"]
    title = f"A step of auto.py's transformer on tolokers, of {found['flops'] / 1e6:.0f} MFLOP"
    print_table(title, header, rows)


def tuned_gcn(name: str) -> tuple[str, dict[str, Any]]:
    """A title, and the settings that the accuracy benchmark's search chose, if it has run."""
    search = accuracy_records.read(HERE.parent / "docs/results", "searches")
    if found := search.get((name, "residual_gcn")):
        how, settings = "tuned", found["chosen"]
    else:
        trials = trials_of(name, "residual_gcn")
        how, settings = "untuned", next(t for t in trials if t["layers"] == GCN_LAYERS[name])
    return f"{how} residual GCN, {settings['layers']} × {settings['width']}", settings


def peers(scratch: Path) -> None:
    # Neither the disk's cache nor numba's, which fills once for an installation, is a run's cost.
    measure("-c", "import torch_geometric, lightgbm, sklearn.metrics")
    few = {"data.source": "cora", "train.max_steps": 1, "train.min_epoch_steps": 1}
    train_command("auto", few, scratch / "first", NCGT_CACHE_DIR=scratch / "first_cache")
    for name in GCN_LAYERS:
        settings = {f"data.{setting}": value for setting, value in DATA_SETS[name].data.items()}
        folder = scratch / name
        ours, results = train_command("auto", settings, folder, NCGT_CACHE_DIR=f"{folder}_cache")
        scores = {part: results[f"{part}_roc_auc"]["mean"] for part in ("val", "test")}
        title, tuned = tuned_gcn(name)
        gcn = contender("residual_gcn", name, json.dumps(tuned), scores["val"])
        title += ", to our score" if gcn.report["val"] >= scores["val"] else ", to its end"
        gcn = gcn._replace(seconds=gcn.seconds - gcn.report["overrun"])
        others = {title: gcn, "LightGBM": contender("boosted_trees", name)}
        runs = [("auto.py", ours, scores), *((at, run, run.report) for at, run in others.items())]
        rows = [
            [model, f"{run.seconds:.1f}", f"{ours.seconds / run.seconds:.2f}", f"{run.peak_gb:.2f}",
             f"{found['val']:.3f}", f"{found['test']:.3f}"]
            for model, run, found in runs
        ]  # fmt: skip
        header = ["model", "seconds", "auto.py's, of these", "peak GB", "val AUC", "test AUC"]
        print_table(f"{name}, first split, one seed, from process start to exit", header, rows)


def seeds(scratch: Path) -> None:
    peak_rate, rows = contender("matrix_product").report["gflops"], []
    for name in "cora_topological", "pubmed_hybrid":
        flops = graph_bert_seed(name)
        selection = "dense" if DENSE.value or name.startswith("cora") else "ours"
        torch = contender("torch_graph_bert", name, selection)
        one, _ = train(scratch, name, 1)
        many, accuracy = train(scratch, name, SEEDS.value)
        further = (many.seconds - one.seconds) / (SEEDS.value - 1)
        rows.append([
            name,
            f"{torch.report['train']:.1f} s", f"{further:.2f} s",
            f"{torch.report['train'] / further:.1f}×",
            f"{torch.peak_gb:.2f} / {many.peak_gb:.2f}",
            f"{torch.report['accuracy']:.3f} / {accuracy['mean']:.3f} ± {accuracy['std']:.3f}",
            f"{flops / further / 1e9:.0f} of {peak_rate:.0f}",
        ])  # fmt: skip
    header = [
        "config",
        "PyTorch, a seed",
        "ours, a further seed",
        "ratio",
        "peak GB, theirs / ours",
    ]
    header += ["test accuracy, theirs / ours", "our GFLOP/s, of a large matrix product's"]
    print_table(f"Each further seed of {SEEDS.value}", header, rows)


def start(scratch: Path) -> None:
    measure(
        "-c", "import torch_geometric, ncgt_jax.learners.train, orbax.checkpoint"
    )  # Disk cache.
    gcn = measure(HERE / "pyg_gcn.py", PUBMED)
    rows = [
        [
            "PyG GCN script",
            f"{gcn.seconds:.1f}",
            "1",
            f"{gcn.peak_gb:.2f}",
            f"{gcn.report['accuracy']:.3f}",
            *[""] * len(PHASES),
        ]
    ]
    for title, cache in (
        ("first run ever", ""),
        ("empty caches", "reused"),
        ("warm caches", "reused"),
    ):
        run, accuracy = train(scratch, "pubmed_hybrid", 1, cache, NUMBA_CACHE_DIR=scratch / "numba")
        figures = f"{run.seconds:.1f}", f"{run.seconds / gcn.seconds:.2f}", f"{run.peak_gb:.2f}"
        phases = [f"{run.phases.get(phase, 0):.1f}" for phase in PHASES]
        rows.append([f"ours, {title}", *figures, f"{accuracy['mean']:.3f}", *phases])
    header = ["run", "seconds", "of GCN's", "peak GB", "test accuracy", *PHASES]
    print_table("PubMed, one seed, from process start to exit", header, rows)


def selection(_: Path) -> None:
    ours = contender("our_pagerank", PUBMED, 30, 19_717).report
    theirs = contender("pyg_pagerank", PUBMED, ours["recall"], 4000).report
    recalls = f"recall {ours['recall']:.3f}, against {theirs['recall']:.3f} for PyG's `get_ppr`"
    faiss = contender("faiss_cosine").report
    pairs = {f"PageRank; {recalls}": (ours, theirs)} | {
        f"cosine, {storage} features; against FAISS": (
            contender("our_cosine", storage).report,
            faiss,
        )
        for storage in ("sparse", "dense")
    }
    rows = [
        [
            title,
            f"{our['seconds']:.2f}",
            f"{their['seconds']:.2f}",
            f"{our['seconds'] / their['seconds']:.2f}",
        ]
        for title, (our, their) in pairs.items()
    ]
    print_table(
        "The best 30 for every PubMed node", ["search", "ours, s", "peer, s", "of peer's"], rows
    )


def main(_: list[str]) -> None:
    parts = {"step": step, "peers": peers, "seeds": seeds, "start": start, "selection": selection}
    with tempfile.TemporaryDirectory() as scratch:
        for part in PARTS.value:
            parts[part](Path(scratch))


if __name__ == "__main__":
    app.run(main)
