"""configs/links.py beside its control and peers, and what it costs on larger graphs.

pip install ".[benchmark]" && python benchmarks/links.py --folder=PATH
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from absl import app, flags
from measure import Measured, measure, parts_flag, print_table, train_command

import ncgt_jax
from ncgt_jax.links.classic import classic_scores
from ncgt_jax.links.pairs import Ends, Pairs, pairs_of, seen, with_pairs
from ncgt_jax.links.task import ranking_scores

_ALL_SETS = ["usair", "celegans", "power", "yeast", "citeseer_heart"]
FOLDER = flags.DEFINE_string("folder", None, "Holds links, facebook and ogbn_arxiv.", required=True)
SETS = flags.DEFINE_list("sets", _ALL_SETS, "The folders under links/ to score on.")
PARTS = parts_flag("accuracy", "suggestions", "scale")
_ARXIV_EDGES = "ogbn_arxiv/raw/edge.csv.gz"
SEEDS, TOP = range(3), 10
_OURS = {
    "links.py": "",
    "its trees": "trees",
    "its transformer": "transformer",
    "no layers": "no layers",
}
MODELS = flags.DEFINE_list("models", [*_OURS, "LightGBM", "resource allocation"], "The columns.")


def read(folder: Path) -> ncgt_jax.Graph:
    optional = {"features": folder / "features.npz", "val_pairs": folder / "val.csv"}
    given = {name: path for name, path in optional.items() if path.exists()}
    return ncgt_jax.from_links(
        folder / "edges.csv", folder / "nodes.csv", test_pairs=folder / "test.csv", **given
    )


def scores_by_seed(graph: ncgt_jax.Graph, pairs: Ends) -> dict[str, list[np.ndarray]]:
    """Every model describes the pairs on the training edges alone."""
    known = seen(with_pairs(graph, Pairs(*pairs_of(graph)[:4])))
    config = ncgt_jax.load_config("links").updated({"train.num_seeds": len(SEEDS)})
    parts = ncgt_jax.fit(graph, config)._run.predictor.logits_by_part(known, pairs)
    found = {title: list(parts[part][..., 0]) for title, part in _OURS.items() if part in parts}
    if "LightGBM" in MODELS.value:
        from boosted_pairs import boosted_scorers

        found["LightGBM"] = [scorer(pairs) for scorer in boosted_scorers(known, SEEDS)]
    return found | {title: [each] for title, each in classic_scores(known, pairs).items()}


def hard_negatives(folder: Path, graph: ncgt_jax.Graph) -> np.ndarray:
    """For each test link of the file: itself, then its own negatives."""
    rows = np.array([graph.rows_by_id[str(number)] for number in range(graph.num_nodes)])
    links = pd.read_csv(folder / "test.csv").query("linked == 1")[["source", "target"]].to_numpy()
    return rows[np.hstack([links[:, None], np.load(folder / "test_hard_negatives.npy")])]


def shown(values: list[float]) -> str:
    return f"{np.mean(values):.3f}" + (f" ± {np.std(values):.3f}" if len(values) > 1 else "")


def accuracy(_: Path) -> None:
    rows = []
    for name in SETS.value:
        folder = Path(FOLDER.value, "links", name)
        graph, has_hard = read(folder), (folder / "test_hard_negatives.npy").exists()
        test = pairs_of(graph).test
        hard = hard_negatives(folder, graph) if has_hard else np.zeros((0, 2, 2), int)
        cells: dict[str, list[str]] = {}
        by_model = scores_by_seed(graph, np.vstack([test[:, :2], hard.reshape(-1, 2)]))
        for model in MODELS.value:
            if not (found := by_model.get(model)):  # Validation gave it no weight.
                continue
            by_seed = [ranking_scores(each[: len(test)], test[:, 2] == 1) for each in found]
            figures = {"ROC AUC": [each["roc_auc"] for each in by_seed]}
            if has_hard:
                own = [each[len(test) :].reshape(hard.shape[:2]) for each in found]
                is_link = np.arange(hard.shape[1]) == 0
                figures["MRR"] = [each["mrr"] for each in by_seed]
                figures["MRR, hard negatives"] = [
                    float(np.mean([ranking_scores(row, is_link)["mrr"] for row in each]))
                    for each in own
                ]
            print(json.dumps({"set": name, "model": model} | figures), flush=True)
            for metric, values in figures.items():
                cells.setdefault(metric, []).append(shown(values))
        rows += [[name, metric, *each] for metric, each in cells.items()]
    print_table("Test scores of 3 seeds", ["graph", "score", *MODELS.value], rows)


def cost(step: str, run: Measured) -> list[str]:
    return [step, f"{run.seconds:.0f}", f"{run.peak_gb:.2f}"]


def allocation_suggestions(graph: ncgt_jax.Graph) -> set[tuple[str, str]]:
    links = sp.csr_array(graph.undirected > 0, dtype=np.float64)
    links = links - sp.diags_array(links.diagonal())
    scores = links @ sp.diags_array(1 / links.sum(axis=1).clip(min=1)) @ links
    scores = sp.coo_array(scores - scores * links)
    table = pd.DataFrame({"source": scores.row, "target": scores.col, "score": scores.data})
    table = table.query("source != target and score > 0").sort_values("score", ascending=False)
    best = table.groupby("source").head(TOP)
    return {(graph.ids[a], graph.ids[b]) for a, b in zip(best.source, best.target, strict=True)}


def suggestions(scratch: Path) -> None:
    """Recall is the share of hidden links found, each counted from both of its ends."""
    folder = Path(FOLDER.value, "facebook")
    edges = pd.read_csv(folder / "facebook_edges.csv", dtype=str).query("id_1 != id_2")
    hidden = edges.sample(frac=0.1, random_state=0)
    edges.drop(hidden.index).to_csv(scratch / "edges.csv", index=False)
    wanted = {pair for a, b in hidden.to_numpy() for pair in ((a, b), (b, a))}
    workdir, output = scratch / "facebook", scratch / "top.csv"
    trained, _ = train_command("links", {"data.edges": scratch / "edges.csv"}, workdir)
    given = f"--workdir={workdir}", f"--top={TOP}", f"--output={output}"
    suggested = measure("-m", "ncgt_jax.predict", *given)
    found = {
        "links.py": set(map(tuple, pd.read_csv(output, dtype=str)[["source", "target"]].values)),
        "resource allocation": allocation_suggestions(ncgt_jax.from_links(scratch / "edges.csv")),
    }
    rows = [[name, f"{len(each & wanted) / len(wanted):.3f}"] for name, each in found.items()]
    print_table("Facebook, a tenth of its links hidden", ["model", f"recall at {TOP}"], rows)
    rows = [cost("train", trained), cost(f"predict --top={TOP}", suggested)]
    print_table("Facebook", ["command", "seconds", "peak GB"], rows)


def scale(scratch: Path) -> None:
    edges, workdir = scratch / "arxiv.csv", scratch / "arxiv"
    table = pd.read_csv(Path(FOLDER.value, _ARXIV_EDGES), names=["source", "target"])
    table.to_csv(edges, index=False)
    trained, results = train_command("links", {"data.edges": edges}, workdir)
    pairs = table.sample(100_000, random_state=0).assign(target=lambda t: np.roll(t.target, 1))
    pairs.to_csv(scratch / "pairs.csv", index=False)
    given = f"--workdir={workdir}", f"--pairs={scratch / 'pairs.csv'}"
    scored = measure("-m", "ncgt_jax.predict", *given, f"--output={scratch / 'scores.csv'}")
    title = f"ogbn-arxiv's edges: test ROC AUC {results['test_roc_auc']['mean']:.3f}"
    rows = [cost("train", trained), cost("predict --pairs, 100,000", scored)]
    print_table(title, ["command", "seconds", "peak GB"], rows)


def main(_: list[str]) -> None:
    parts = {"accuracy": accuracy, "suggestions": suggestions, "scale": scale}
    with tempfile.TemporaryDirectory() as scratch:
        for part in PARTS.value:
            parts[part](Path(scratch))


if __name__ == "__main__":
    app.run(main)
