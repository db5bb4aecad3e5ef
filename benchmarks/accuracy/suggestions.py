"""links.py's ten suggestions for every Facebook page, with a tenth of the links hidden."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

import ncgt_jax
from benchmarks.accuracy.timed_links import ndcg
from benchmarks.parts import Options, caps, print_table
from benchmarks.sets import facebook_links
from ncgt_jax.commands.startup import start_jax

TOP = 10


def allocation_suggestions(graph: ncgt_jax.Graph) -> pd.DataFrame:
    links = sp.csr_array(graph.undirected > 0, dtype=np.float64)
    links = links - sp.diags_array(links.diagonal())
    scores = links @ sp.diags_array(1 / links.sum(axis=1).clip(min=1)) @ links
    scores = sp.coo_array(scores - scores * links)
    table = pd.DataFrame({"source": scores.row, "target": scores.col, "score": scores.data})
    table = table.query("source != target and score > 0").sort_values("score", ascending=False)
    best = table.groupby("source").head(TOP)
    ids = np.array(graph.ids)
    return pd.DataFrame({"source": ids[best.source], "target": ids[best.target]}).assign(
        rank=best.groupby("source").cumcount().to_numpy() + 1
    )


def run(options: Options) -> None:
    """Each hidden link counts from both of its ends."""
    start_jax()
    known, hidden = facebook_links()
    graph = ncgt_jax.from_links(known[:3000] if options.tiny else known)
    model = ncgt_jax.fit(graph, ncgt_jax.load_config("links").updated(caps(options)))
    wanted = pd.concat([hidden, hidden.rename(columns={"source": "target", "target": "source"})])
    found = {
        "links.py": model.suggest(top=TOP).astype({"source": str, "target": str}),
        "resource allocation": allocation_suggestions(graph),
    }
    rows = [
        [name, f"{ndcg(each, wanted):.3f}", f"{len(each.merge(wanted)) / len(wanted):.3f}"]
        for name, each in found.items()
    ]
    print_table("Facebook, one seed", ["model", f"NDCG at {TOP}", f"recall at {TOP}"], rows)
