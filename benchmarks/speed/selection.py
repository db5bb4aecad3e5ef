"""The best 30 nodes for every PubMed node, beside PyG's PageRank and FAISS."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from benchmarks.parts import Options, print_table
from benchmarks.speed.measure import call, seconds_of
from ncgt_jax import Graph, load_graph
from ncgt_jax.config import ContextConfig, DataConfig

RECALL_AT, RECALL_ROWS, ALPHA = 30, 200, 0.15
_PYG_ROWS = 4000  # Its time for all the nodes is scaled from so many.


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


def our_pagerank(source: str) -> dict:
    from ncgt_jax.selector.pagerank import PageRank

    graph = load_graph(DataConfig(source=source))
    config, rows = ContextConfig(method="topological", k=RECALL_AT), sampled(graph, RECALL_ROWS)
    ranking = PageRank(graph, config).top(rows, RECALL_AT)
    found = [nodes[mask] for nodes, mask in zip(ranking.nodes, ranking.mask, strict=True)]
    seconds = seconds_of(
        lambda: PageRank(graph, config).top(sampled(graph, graph.num_nodes), RECALL_AT)
    )
    return {"seconds": seconds, "recall": recall(exact_rows(graph, rows), found)}


def pyg_pagerank(source: str, our_recall: float) -> dict:
    """`get_ppr` at the finest ε, in steps of √2, whose recall does not exceed ours."""
    import torch
    from torch_geometric.utils import get_ppr

    graph = load_graph(DataConfig(source=source))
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
    while recall_at(epsilon / 2**0.5) <= our_recall and epsilon > 1e-7:
        epsilon /= 2**0.5
    timed = sampled(graph, _PYG_ROWS)
    setup = seconds_of(lambda: run(timed[:1], epsilon))
    seconds = (seconds_of(lambda: run(timed, epsilon)) - setup) * graph.num_nodes / len(timed)
    return {"seconds": seconds + setup, "recall": recall_at(epsilon), "epsilon": epsilon}


def _features(source: str, storage: str) -> Any:
    features = load_graph(DataConfig(source=source)).features
    return features.toarray() if storage == "dense" else features


def our_cosine(source: str, storage: str) -> dict:
    from ncgt_jax.selector.similarity import similarity

    features = _features(source, storage)
    rows = np.arange(features.shape[0], dtype=np.int32)
    similarity(features, "cosine").top(rows[:1], RECALL_AT)  # Loads the kernels.
    return {"seconds": seconds_of(lambda: similarity(features, "cosine").top(rows, RECALL_AT))}


def faiss_cosine(source: str) -> dict:
    import faiss

    features = _features(source, "dense")

    def search() -> None:
        faiss.normalize_L2(features)
        index = faiss.IndexFlatIP(features.shape[1])
        index.add(features)
        index.search(features, RECALL_AT + 1)

    return {"seconds": seconds_of(search)}


def run(options: Options) -> None:
    source = "cora" if options.tiny else "pubmed"
    ours, faiss = call(our_pagerank, source).report, call(faiss_cosine, source).report
    pyg = call(pyg_pagerank, source, ours["recall"]).report
    pairs = {f"PageRank at recall {ours['recall']:.3f}; PyG's at {pyg['recall']:.3f}": (ours, pyg)}
    for storage in "sparse", "dense":
        pairs[f"cosine, {storage} features; FAISS"] = (
            call(our_cosine, source, storage).report,
            faiss,
        )
    rows = [[title, *(f"{each['seconds']:.2f}" for each in pair)] for title, pair in pairs.items()]
    print_table(f"The best 30 for every node of {source}", ["search", "ours, s", "peer, s"], rows)
