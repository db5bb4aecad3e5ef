"""Accuracy by train.budget on ogbn-arxiv's true graph and labels, without features."""

import time

import numpy as np
import pandas as pd
import scipy.sparse as sp

import ncgt_jax
from benchmarks.parts import Options, caps, print_table
from benchmarks.sets import arxiv_table
from ncgt_jax.commands.startup import start_jax

_BUDGETS = 2, 8  # For the transformer alone.
_RESTARTS, _STEPS = (0.05, 0.1, 0.2, 0.4), 50


def read() -> ncgt_jax.Graph:
    nodes = pd.DataFrame({"label": arxiv_table("raw/node-label")[:, 0].astype(str), "split": ""})
    for part in "train", "valid", "test":
        nodes.loc[arxiv_table(f"split/time/{part}")[:, 0], "split"] = part
    edges = pd.DataFrame(arxiv_table("raw/edge"), columns=["source", "target"])
    nodes = nodes.assign(id=nodes.index, label="class " + nodes["label"])
    return ncgt_jax.from_frames(nodes, edges, id_column="id", label_column="label")


def label_propagation(graph: ncgt_jax.Graph) -> tuple[float, float]:
    """Zhou et al. 2004. The validation and test accuracy of the best restart on validation."""
    scale = sp.diags_array(graph.undirected.sum(axis=1).clip(min=1) ** -0.5)
    smoothing = sp.csr_array(scale @ graph.undirected @ scale, dtype=np.float32)
    known = np.zeros((graph.num_nodes, len(graph.class_names)), np.float32)
    known[graph.train, graph.labels[graph.train]] = 1
    found = []
    for restart in _RESTARTS:
        spread = known
        for _ in range(_STEPS):
            spread = (1 - restart) * (smoothing @ spread) + restart * known
        is_right = spread.argmax(1) == graph.labels
        found.append((is_right[graph.val].mean(), is_right[graph.test].mean()))
    return max(found)


def run(options: Options) -> None:
    start_jax()
    graph, auto, rows = read(), ncgt_jax.load_config("auto").updated(caps(options)), []
    alone = {"model.architecture": "context_transformer", "train.alternatives": ()}
    configs = {
        f"the transformer, budget {budget}": auto.updated(alone | {"train.budget": float(budget)})
        for budget in _BUDGETS
    }
    for title, config in (configs | {f"auto.py, budget {auto.train.budget:g}": auto}).items():
        started, results = time.monotonic(), ncgt_jax.fit(graph, config)._run.results
        scores = [f"{results[f'{part}_accuracy']['mean']:.3f}" for part in ("val", "test")]
        rows.append([title, *scores, f"{time.monotonic() - started:.0f}"])
        for part, own in results.get("parts", {}).items():
            rows.append([f"its {part}", "", f"{own['accuracy']:.3f}", ""])
    rows.append(["label propagation", *(f"{each:.3f}" for each in label_propagation(graph)), ""])
    print_table("One seed", ["model", "validation", "test", "seconds"], rows)
