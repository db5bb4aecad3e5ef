"""auto.py's and Graph-Bert's commands on ogbn-arxiv's graph, with synthetic features."""

from pathlib import Path

import numpy as np

from benchmarks.parts import Options, caps, print_table
from benchmarks.speed.measure import COST, command, config_flags, predict, scratch, train

NODES, EDGES, CLASSES, WIDTH = 169_343, 1_166_243, 40, 128


def write_features(path: Path, nodes: int) -> None:
    features = np.lib.format.open_memmap(path, "w+", np.float32, (nodes, WIDTH))
    np.random.default_rng(0).standard_normal(dtype=np.float32, out=features)
    features.flush()


def run(options: Options) -> None:
    with scratch() as folder, scratch() as other:
        write_features(features := folder / "features.npy", NODES)
        data = {"data.source": "ogbn-arxiv", "data.features": features}
        data = {"data.source": "cora", "data.features": ""} if options.tiny else data
        runs = {"`train` with `auto.py`": train("auto", data | caps(options), folder)[0]}
        runs["its `predict` for all nodes"] = predict(folder)
        for method in "hybrid", "semantic":
            flags = config_flags("arxiv_skipgram", data | {"context.method": method})
            output = f"--output={other / f'{method}.npz'}"
            runs[f"{method} contexts with hops"] = command("contexts", other, *flags, output)
        title = "Graph-Bert's `train` for one full-batch epoch, with contexts cached"
        runs[title] = train("arxiv_skipgram", data | {"train.epochs": 1}, other)[0]
        runs["Graph-Bert's `evaluate`"] = command("evaluate", other, f"--workdir={other / 'run'}")
        runs["Graph-Bert's `predict` for all nodes"] = predict(other)
    rows = [[title, *each.cost] for title, each in runs.items()]
    print_table("Cora" if options.tiny else "ogbn-arxiv", ["whole command", *COST], rows)
