"""What the benchmarks time in-process. Each function runs alone and returns its figures.

Libraries are imported inside the functions, so that no contender pays for another's.
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from ncgt_jax import from_arrays
from ncgt_jax.config import ContextConfig, DataConfig, load_config
from ncgt_jax.graph.record import Graph
from ncgt_jax.reading import load_graph
from ncgt_jax.selector import select_contexts

RECALL_AT, RECALL_ROWS, ALPHA = 30, 200, 0.15
_SIDE, _STEPS = 2048, 30


def seconds_of(work: Callable[[], Any], tries: int = 1) -> float:
    times = []
    for _ in range(tries):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def _large_products() -> list[Callable[[], Any]]:
    """By NumPy's BLAS and by XLA. Either can be twice as fast as the other."""
    import jax.numpy as jnp

    ours, theirs = jnp.ones((_SIDE, _SIDE)), np.ones((_SIDE, _SIDE), np.float32)
    return [lambda: theirs @ theirs, lambda: (ours @ ours).block_until_ready()]


def matrix_product() -> dict:
    return {"gflops": 2 * _SIDE**3 / min(seconds_of(each, 10) for each in _large_products()) / 1e9}


def transformer_step(data: str) -> dict:
    """Seconds for a step of auto.py's transformer, on ready batches and as the loop runs it."""
    from ncgt_jax.commands.startup import start_jax

    start_jax()
    import jax
    from arithmetic import transformer_step

    from ncgt_jax.learners.train import Train
    from ncgt_jax.training.problem import stack

    settings = {"data": json.loads(data), "model.architecture": "context_transformer"}
    config = load_config("auto").updated(settings)
    job = Train(load_graph(config.data), config)
    loop = job.loop(job.select())
    (schedule,), blueprint = loop._schedules, loop._blueprint
    start = schedule.step.start(0, loop._initial_weights(0, blueprint))
    batches = [next(schedule._pieces([seed], range(1), 0)).batch for seed in range(_STEPS)]
    programs, shared = schedule._programs, lambda: schedule._shared

    def on_ready_batches() -> None:
        states = programs.place(stack([stack([start])] * jax.device_count()))
        for batch in batches:
            states = programs.train(states, shared(), batch)
        jax.block_until_ready(states)

    with schedule.on_devices():
        works = [on_ready_batches, lambda: schedule.advance([start], _STEPS, 1), *_large_products()]
        # In turn, so that all meet the same load. The first round compiles.
        ready, looped, *products = np.min([list(map(seconds_of, works)) for _ in range(8)], axis=0)
    distinct = np.mean([len(np.unique(batch.inputs.distinct)) for batch in batches])
    return {
        "ready": ready / _STEPS,
        "looped": looped / _STEPS,
        "flops": transformer_step(config, blueprint.shapes, distinct),
        "gflops": 2 * _SIDE**3 / min(products) / 1e9,
    }


def boosted_trees(name: str) -> dict:
    """With the building of its features."""
    from accuracy_runs import Run, execute

    scores = execute(Run(name, "lightgbm", split=0, seeds=1, changes={}))
    return {part: scores[f"{part}_roc_auc"][0] for part in ("val", "test")}


def residual_gcn(name: str, settings: str, aim: str) -> dict:
    """Stops once its validation ROC AUC reaches the `aim`."""
    import residual_gcn
    from accuracy_models import PEERS
    from accuracy_scores import score
    from accuracy_sets import graph_of

    graph, given = graph_of(name, 0), PEERS["residual_gcn"] | json.loads(settings)
    arrivals: list[float] = []

    def merit(estimates: np.ndarray) -> float:
        if (reached := score(graph, "roc_auc", graph.val, estimates)) < float(aim):
            return reached
        given["patience"] = 0  # It keeps these estimates, and ends at its next check.
        arrivals.append(time.perf_counter())
        return np.inf

    (found,) = residual_gcn.probabilities(graph, given, range(1), merit)
    splits = {"val": graph.val, "test": graph.test}
    scores = {part: score(graph, "roc_auc", rows, found[rows]) for part, rows in splits.items()}
    return scores | {"overrun": time.perf_counter() - arrivals[0] if arrivals else 0}


def torch_graph_bert(config_name: str, selection: str, epochs: str = "") -> dict:
    """One seed's training. With `selection="dense"` contexts come from the dense inverse too."""
    import torch
    import torch_graph_bert as baseline

    config = load_config(config_name)
    graph, started = load_graph(config.data), time.perf_counter()
    features = graph.features.toarray()

    def from_dense_inverse(graph: Graph, rows: np.ndarray, k: int) -> tuple:
        nodes = np.argsort(-intimacy[rows], axis=1)[:, : config.context.candidates]
        if config.context.method == "hybrid":
            nodes = np.stack([most_similar(*pair)[:k] for pair in zip(rows, nodes, strict=True)])
        return nodes, np.zeros(nodes.shape), np.ones(nodes.shape, bool)

    def most_similar(node: int, others: np.ndarray) -> np.ndarray:
        own, theirs = features[node] != 0, features[others] != 0
        return others[np.argsort(-(own & theirs).sum(1) / (own | theirs).sum(1), kind="stable")]

    if selection == "dense":
        intimacy = baseline.dense_intimacy(graph.undirected)
        np.fill_diagonal(intimacy, -1)
    selector = from_dense_inverse if selection == "dense" else None
    contexts = select_contexts(graph, config.context, selector=selector)
    selected = time.perf_counter()

    roles = np.unique(np.diff(graph.undirected.indptr), return_inverse=True)[1]
    data = baseline.make_data(
        graph.undirected, features, graph.labels, contexts.nodes, roles, contexts.hops
    )
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = baseline.GraphBert(baseline.Sizes(graph.num_features, len(graph.class_names))).to(
        device
    )
    data = baseline.Data(*(field.to(device) for field in data))
    splits = [torch.tensor(rows).long().to(device) for rows in (graph.train, graph.val, graph.test)]
    training = time.perf_counter()
    _, accuracy = baseline.train(
        model, data, splits, int(epochs or config.train.epochs), config.train.learning_rate
    )
    return {
        "select": selected - started,
        "train": time.perf_counter() - training,
        "accuracy": accuracy,
        "device": device,
    }


def exact_rows(graph: Graph, rows: np.ndarray) -> np.ndarray:
    """Rows of S by its power series, with the diagonal zeroed: (rows, nodes)."""
    scale = sp.diags_array(np.maximum(graph.undirected.sum(1), 1) ** -0.5)
    step = sp.csr_array((1 - ALPHA) * scale @ graph.undirected @ scale, dtype=np.float32)
    restart, scores = (
        (rows, np.arange(len(rows))),
        np.zeros((graph.num_nodes, len(rows)), np.float32),
    )
    for _ in range(70):
        scores = step @ scores
        scores[restart] += ALPHA
    scores[restart] = 0
    return scores.T


def recall(exact: np.ndarray, found: list[np.ndarray]) -> float:
    """The share of each row's true best that was found, ties counted as equal."""
    shares = []
    for scores, nodes in zip(exact, found, strict=True):
        best = np.sort(np.partition(scores, -RECALL_AT)[-RECALL_AT:])
        if len(best := best[best > 0]):
            shares.append((scores[nodes[:RECALL_AT]] >= best[0] * (1 - 1e-5)).sum() / len(best))
    return float(np.mean(shares))


def sampled(graph: Graph, count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(graph.num_nodes)[:count].astype(np.int32)


def our_pagerank(data: str, ranked: str, timed_rows: str) -> dict:
    from ncgt_jax.selector.pagerank import PageRank

    graph, count = load_graph(DataConfig(**json.loads(data))), int(ranked)
    config, rows = ContextConfig(method="topological", k=count), sampled(graph, RECALL_ROWS)
    ranking = PageRank(graph, config).top(rows, count)
    found = [nodes[mask] for nodes, mask in zip(ranking.nodes, ranking.mask, strict=True)]
    timed = sampled(graph, int(timed_rows))
    seconds = seconds_of(lambda: PageRank(graph, config).top(timed, count))
    return {
        "seconds": seconds * graph.num_nodes / len(timed),
        "recall": recall(exact_rows(graph, rows), found),
    }


def pyg_pagerank(data: str, our_recall: str, timed_rows: str) -> dict:
    """`get_ppr` at the finest ε, in steps of √2, whose recall does not exceed ours."""
    import torch
    from torch_geometric.utils import get_ppr

    graph = load_graph(DataConfig(**json.loads(data)))
    edges, degrees = (
        torch.tensor(np.stack(graph.undirected.nonzero())).long(),
        graph.undirected.sum(1),
    )

    def run(rows: np.ndarray, epsilon: float) -> tuple:
        return get_ppr(edges, ALPHA, epsilon, torch.tensor(rows).long(), graph.num_nodes)

    def recall_at(epsilon: float) -> float:
        (sources, nodes), weights = (part.numpy() for part in run(rows, epsilon))
        order = np.argsort(-weights / np.sqrt(degrees[nodes].clip(min=1)))
        sources, nodes = sources[order], nodes[order]
        return recall(exact, [nodes[(sources == row) & (nodes != row)] for row in rows])

    rows = sampled(graph, RECALL_ROWS)
    exact, epsilon = exact_rows(graph, rows), 4e-4
    while recall_at(epsilon / 2**0.5) <= float(our_recall) and epsilon > 1e-7:
        epsilon /= 2**0.5
    timed = sampled(graph, int(timed_rows))
    setup = seconds_of(lambda: run(timed[:1], epsilon))
    seconds = (seconds_of(lambda: run(timed, epsilon)) - setup) * graph.num_nodes / len(timed)
    return {"seconds": seconds + setup, "recall": recall_at(epsilon), "epsilon": epsilon}


def star_selection(method: str, nodes: str) -> dict:
    """Seconds on a synthetic star, and on a random graph with as many nodes and edges."""
    count, random = int(nodes), np.random.default_rng(0)
    features = random.standard_normal((count, 16), np.float32)
    context = load_config("auto").updated({"context.method": method}).context

    def seconds(sources: np.ndarray, targets: np.ndarray) -> float:
        links = sp.csr_array((np.ones(len(sources)), (sources, targets)), (count, count))
        graph = from_arrays(links, features)
        select_contexts(graph, context, rows=[1], cache=False)  # Loads the kernels.
        return seconds_of(lambda: select_contexts(graph, context, cache=False), 2)

    star = seconds(np.zeros(count - 1, int), np.arange(1, count))
    return {"star": star, "random": seconds(*random.integers(count, size=(2, count - 1)))}


def _pubmed_features(storage: str) -> Any:
    features = load_graph(DataConfig(source="pubmed")).features
    return features.toarray() if storage == "dense" else features


def our_cosine(storage: str) -> dict:
    from ncgt_jax.selector.similarity import similarity

    features = _pubmed_features(storage)
    rows = np.arange(features.shape[0], dtype=np.int32)
    similarity(features, "cosine").top(rows[:1], RECALL_AT)  # Loads the kernels.
    return {"seconds": seconds_of(lambda: similarity(features, "cosine").top(rows, RECALL_AT), 2)}


def faiss_cosine() -> dict:
    import faiss

    features = _pubmed_features("dense")

    def search() -> None:
        faiss.normalize_L2(features)
        index = faiss.IndexFlatIP(features.shape[1])
        index.add(features)
        index.search(features, RECALL_AT + 1)

    return {"seconds": seconds_of(search, 2)}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
