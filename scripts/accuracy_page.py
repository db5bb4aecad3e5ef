"""Rewrites the tables of docs/accuracy.md from the records of `benchmarks.accuracy nodes`.

A table stands between `<!-- ROWS: COLUMN COLUMN ... -->` and `<!-- end -->`. A column is a model,
`MODEL-MODEL` for their difference, or one of `runs`, `its_trees`, `published`, `lead` and
`base_rate`.
"""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from ncgt_jax.analysis.scores import with_spread
from ncgt_jax.analysis.sweep_tables import markdown
from ncgt_jax.config.metrics import spread
from ncgt_jax.storage import write_text

DOCS = Path(__file__).resolve().parents[1] / "docs"
PAGE = DOCS / "accuracy.md"
MISSING = "–"

_PUBLIC = "planetoid/cora", "planetoid/citeseer"
_OTHERS = "facebook", "twitch", "cora_ml", "chameleon_filtered", "texas"
ROWS = {
    "auto": [
        *((name, "roc_auc") for name in ("minesweeper", "tolokers", "tolokers_table")),
        ("tolokers_table", "average_precision"),
        *((name, "accuracy") for name in (*_OTHERS, *_PUBLIC)),
        ("county", "rmse"),
        *((name, "macro_average_precision") for name in ("pcg", "blogcatalog")),
        ("tolokers_rare", "average_precision"),
    ],
    "decisions": [
        ("county", "coverage"),
        *(("tolokers_rare", metric) for metric in ("brier", "precision", "recall")),
    ],
    "graph_bert": [
        (name, "accuracy")
        for name in (*_PUBLIC, "planetoid/pubmed", "cora", "citeseer", "pubmed", *_OTHERS)
    ],
}
TITLES = {
    "planetoid/cora": "Cora, public",
    "planetoid/citeseer": "CiteSeer, public",
    "planetoid/pubmed": "PubMed, public",
    "cora": "Cora, papers'",
    "citeseer": "CiteSeer, papers'",
    "pubmed": "PubMed, papers'",
    "facebook": "Facebook",
    "twitch": "Twitch",
    "texas": "Texas",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "macro_average_precision": "macro average precision",
    "rmse": "RMSE",
    "coverage": "coverage of the 90% interval",
    "brier": "Brier score",
    "base_rate": "base rate",
    "auto": "auto.py",
    "custom": "custom.py",
    "lightgbm": "LightGBM",
    "residual_gcn": "residual GCN",
    "no_edges": "no edges",
    "no_layers": "no layers",
    "gcn": "GCN",
    "mlp": "MLP",
    "paper": "paper's recipe",
    "encoder_off": "encoder off",
    "its_trees": "its trees",
    "published": "best published",
    "lead": "lead over GCN or MLP",
    "recipe-encoder_off": "the encoder adds",
    "transformer-no_edges": "the edges add",
    "transformer-no_layers": "the layers add",
}
# The page gives the sources.
PUBLISHED = {
    ("minesweeper", "roc_auc"): 0.979,
    ("tolokers", "roc_auc"): 0.859,
    ("chameleon_filtered", "accuracy"): 0.463,
    ("planetoid/cora", "accuracy"): 0.869,
    ("planetoid/citeseer", "accuracy"): 0.774,
}

Scores = dict[tuple[str, int], float]  # by split and seed


def read() -> dict[tuple[str, str], dict[str, Any]]:
    lines = (DOCS / "results" / "accuracy_scores.jsonl").read_text(encoding="utf-8").splitlines()
    return {(record["data"], record["model"]): record for record in map(json.loads, lines)}


def difference(ours: Scores, theirs: Scores) -> str:
    """With its standard error, over the runs that both have."""
    gaps = np.array([ours[run] - theirs[run] for run in ours if run in theirs])
    if not len(gaps):
        return MISSING
    error = f" ± {gaps.std(ddof=1) / len(gaps) ** 0.5:.3f}" if len(gaps) > 1 else ""
    return f"{gaps.mean():+.3f}{error}"


class Tables:
    def __init__(self) -> None:
        self._scores = read()

    def table(self, rows: str, columns: list[str]) -> str:
        has_metrics = len({metric for _, metric in ROWS[rows]}) > 1
        return markdown(
            [
                {"data": _title(name)}
                | ({"score": _title(metric)} if has_metrics else {})
                | {_title(column): self._cell(name, metric, column) for column in columns}
                for name, metric in ROWS[rows]
            ]
        )

    def _cell(self, name: str, metric: str, column: str) -> str:
        def tests(model: str, metric: str = metric) -> Scores:
            return {
                (split, seed): score
                for split, result in self._splits(name, model).items()
                for seed, score in enumerate(result.get(f"test_{metric}", []))
            }

        if column == "runs":
            return str(len(tests("recipe")))
        if column == "published":
            return f"{PUBLISHED[name, metric]:.3f}" if (name, metric) in PUBLISHED else MISSING
        if column == "base_rate":
            guessed = list(tests("auto", f"base_rate_{metric}").values())
            return f"{np.mean(guessed):.{_digits(metric)}f}" if guessed else MISSING
        if column == "its_trees":
            own = list(tests("auto", f"trees_{metric}").values())
            return f"{np.mean(own):.3f}" if own else MISSING
        if column == "lead":
            better = max(tests("gcn"), tests("mlp"), key=lambda runs: sum(runs.values()))
            return difference(tests("recipe"), better)
        if "-" in column:
            return difference(*map(tests, column.split("-")))
        if not tests(column):
            return MISSING
        # A run that was cut short must not pass for a mean over all the splits.
        done = len(self._splits(name, column))
        most = max(len(each["splits"]) for (data, _), each in self._scores.items() if data == name)
        note = f" ({done} of {most} splits)" if done < most else ""
        return with_spread(spread(list(tests(column).values())), _digits(metric)) + note

    def _splits(self, name: str, model: str) -> dict[str, dict[str, Any]]:
        if model == "recipe" and name in _OTHERS:
            model = "custom"
        return self._scores.get((name, model), {}).get("splits", {})


def _digits(metric: str) -> int:
    return 4 if metric == "brier" else 3  # With few positives, it is small whatever the model.


def _title(name: str) -> str:
    return TITLES.get(name, name)


def with_tables(page: str) -> str:
    tables = Tables()

    def block(found: re.Match) -> str:
        return f"{found[1]}\n{tables.table(found[2], found[3].split())}"

    return re.sub(r"(<!-- (\w+): ([\w -]+?) -->).*?(?=<!-- end -->)", block, page, flags=re.DOTALL)


if __name__ == "__main__":
    write_text(PAGE, with_tables(PAGE.read_text(encoding="utf-8")))
