"""Each further seed of Graph-Bert, beside one in PyTorch as its authors compute it."""

import time

import numpy as np

import ncgt_jax
from benchmarks.parts import Options, caps, chosen, print_table
from benchmarks.speed.measure import call, scratch, train

_CONFIGS = "cora_topological", "pubmed_hybrid"


def in_pytorch(name: str, changes: dict[str, int]) -> dict[str, float]:
    """One seed's training alone, on our contexts."""
    import torch

    from benchmarks.peers import torch_graph_bert as peer
    from ncgt_jax.selector import select_contexts

    config = ncgt_jax.load_config(name).updated(changes)
    graph = ncgt_jax.load_graph(config)
    contexts = select_contexts(graph, config.context)
    roles = np.unique(np.diff(graph.undirected.indptr), return_inverse=True)[1]
    data = peer.make_data(
        graph.undirected,
        graph.features.toarray(),
        graph.labels,
        contexts.nodes,
        roles,
        contexts.hops,
    )
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = peer.GraphBert(peer.Sizes(graph.num_features, len(graph.class_names))).to(device)
    data = peer.Data(*(field.to(device) for field in data))
    splits = [torch.tensor(rows).long().to(device) for rows in (graph.train, graph.val, graph.test)]
    started = time.perf_counter()
    _, accuracy = peer.train(model, data, splits, config.train.epochs, config.train.learning_rate)
    return {"seconds": time.perf_counter() - started, "accuracy": accuracy}


def run(options: Options) -> None:
    seeds, rows = 2 if options.tiny else 20, []
    for name in chosen(options.sets, _CONFIGS):
        theirs = call(in_pytorch, name, caps(options))
        with scratch() as first, scratch() as second:
            one, _ = train(name, caps(options), first)
            many, results = train(name, caps(options) | {"train.num_seeds": seeds}, second)
        seconds, further = theirs.report["seconds"], (many.seconds - one.seconds) / (seeds - 1)
        ours = "{mean:.3f} ± {std:.3f}".format(**results["test_accuracy"])
        times = f"{seconds:.1f} s", f"{further:.2f} s", f"{seconds / further:.0f}×"
        peaks = f"{theirs.peak_gb:.2f} / {many.peak_gb:.2f}"
        rows.append([name, *times, peaks, f"{theirs.report['accuracy']:.3f} / {ours}"])
    header = ["config", "PyTorch, a seed", "ours, a further seed", "ratio"]
    header += ["peak GB, theirs / ours", "test accuracy, theirs / ours"]
    print_table(f"Each further seed of {seeds}", header, rows)
