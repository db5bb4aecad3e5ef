"""links.py, its members and LightGBM, ranking the held-out pairs of five small graphs."""

from pathlib import Path

import numpy as np
import pandas as pd

import ncgt_jax
from benchmarks.accuracy.nodes.models import PEERS
from benchmarks.parts import Options, caps, chosen, print_table
from ncgt_jax.commands.startup import start_jax
from ncgt_jax.links.classic import classic_scores
from ncgt_jax.links.pairs import Ends, Pairs, pairs_of, seen, with_pairs
from ncgt_jax.links.task import ranking_scores
from ncgt_jax.storage import data_dir

_SETS = "usair", "celegans", "power", "yeast", "citeseer_heart"
_SEEDS = 3
_OURS = {
    "links.py": "",
    "its trees": "trees",
    "its transformer": "transformer",
    "no layers": "no layers",
}
_MODELS = *_OURS, "LightGBM", "resource allocation"


def read(folder: Path) -> ncgt_jax.Graph:
    optional = {"features": folder / "features.npz", "val_pairs": folder / "val.csv"}
    given = {name: path for name, path in optional.items() if path.exists()}
    return ncgt_jax.from_links(
        folder / "edges.csv", folder / "nodes.csv", test_pairs=folder / "test.csv", **given
    )


def scores_by_seed(
    graph: ncgt_jax.Graph, config: ncgt_jax.Config, pairs: Ends
) -> dict[str, list[np.ndarray]]:
    """Every model describes the pairs on the training edges alone."""
    from benchmarks.peers.boosted_pairs import boosted_scorers

    known = seen(with_pairs(graph, Pairs(*pairs_of(graph)[:4])))
    parts = ncgt_jax.fit(graph, config)._run.predictor.logits_by_part(known, pairs)
    found = {title: list(parts[part][..., 0]) for title, part in _OURS.items() if part in parts}
    scorers = boosted_scorers(known, PEERS["lightgbm"], range(config.train.num_seeds))
    found["LightGBM"] = [scorer(pairs) for scorer in scorers]
    return found | {title: [each] for title, each in classic_scores(known, pairs).items()}


def hard_negatives(folder: Path, graph: ncgt_jax.Graph) -> np.ndarray:
    """For each test link of the file: itself, then its own negatives."""
    rows = np.array([graph.rows_by_id[str(number)] for number in range(graph.num_nodes)])
    links = pd.read_csv(folder / "test.csv").query("linked == 1")[["source", "target"]].to_numpy()
    return rows[np.hstack([links[:, None], np.load(folder / "test_hard_negatives.npy")])]


def shown(values: list[float]) -> str:
    return f"{np.mean(values):.3f}" + (f" ± {np.std(values):.3f}" if len(values) > 1 else "")


def run(options: Options) -> None:
    start_jax()
    seeds = 1 if options.tiny else _SEEDS
    config = ncgt_jax.load_config("links").updated({"train.num_seeds": seeds} | caps(options))
    rows = []
    for name in chosen(options.sets, _SETS):
        folder = data_dir() / "links" / name
        graph, has_hard = read(folder), (folder / "test_hard_negatives.npy").exists()
        test = pairs_of(graph).test
        hard = hard_negatives(folder, graph) if has_hard else np.zeros((0, 2, 2), int)
        cells: dict[str, dict[str, str]] = {}
        by_model = scores_by_seed(graph, config, np.vstack([test[:, :2], hard.reshape(-1, 2)]))
        for model in _MODELS:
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
            for metric, values in figures.items():
                cells.setdefault(metric, {})[model] = shown(values)
        rows += [
            [name, metric, *(each.get(model, "–") for model in _MODELS)]
            for metric, each in cells.items()
        ]
    print_table(f"Test scores of {seeds} seeds", ["graph", "score", *_MODELS], rows)
