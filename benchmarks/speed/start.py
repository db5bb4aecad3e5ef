"""pubmed_hybrid.py from a cold start, by phase, beside a plain GCN in PyG."""

import json
import sys

from benchmarks.parts import Options, caps, print_table
from benchmarks.speed.measure import COST, measure, scratch, train

_PHASES = "import", "read", "select", "compile", "train", "save", "evaluate"
# Each run, and the folder of its context and JAX caches. All share numba's, which starts empty.
_CACHES = {
    "first run after installing": "first",
    "empty context and JAX caches": "reused",
    "warm caches": "reused",
}


def run(options: Options) -> None:
    imports = "import torch_geometric, ncgt_jax.learners.train, orbax.checkpoint"
    measure([sys.executable, "-c", imports])  # Fills the disk's cache.
    gcn = measure(
        [
            sys.executable,
            "-m",
            "benchmarks.peers.pyg_gcn",
            json.dumps({"source": "cora" if options.tiny else "pubmed"}),
        ]
    )
    rows = [["PyG GCN script", *gcn.cost, f"{gcn.report['accuracy']:.3f}", *[""] * len(_PHASES)]]
    with scratch() as shared:
        for title, cache in _CACHES.items():
            caches = {"NCGT_CACHE_DIR": shared / cache, "NUMBA_CACHE_DIR": shared / "numba"}
            with scratch() as folder:
                ours, results = train("pubmed_hybrid", caps(options), folder, **caches)
            phases = (f"{ours.phases.get(phase, 0):.1f}" for phase in _PHASES)
            rows.append([title, *ours.cost, f"{results['test_accuracy']['mean']:.3f}", *phases])
    header = ["run", *COST, "test accuracy", *_PHASES]
    print_table("PubMed, one seed, from process start to exit", header, rows)
