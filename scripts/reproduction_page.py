"""Rewrites the tables of docs/reproduction.md from the sweeps' results in docs/results/.

A table stands between `<!-- NAME by COLUMN -->` and `<!-- end -->`.
"""

import re
from pathlib import Path

import pandas as pd

from ncgt_jax.analysis.published import node_context_value
from ncgt_jax.analysis.sweep_tables import markdown
from ncgt_jax.config import Config
from ncgt_jax.storage import write_text

DOCS = Path(__file__).resolve().parents[1] / "docs"
PAGE = DOCS / "reproduction.md"


def read(name: str) -> pd.DataFrame:
    """The rows of published scores or, where nothing was published, of test accuracy."""
    rows = pd.read_csv(DOCS / "results" / f"{name}.csv", dtype=str, keep_default_na=False)
    rows = rows[(rows.published != "") | (rows.score == "test_accuracy")]
    figures = "mean", "std", "published", "difference"
    return rows.assign(**{name: pd.to_numeric(rows[name]) for name in figures})


def table(rows: pd.DataFrame, across: str) -> str:
    down = [name for name in rows.loc[:, :"score"] if name != across and rows[name].nunique() > 1]
    lines: dict[tuple, dict[str, str]] = {}
    for row in rows.to_dict("records"):
        settings = {name.split(".")[-1]: row[name] for name in down}
        published = "" if pd.isna(row["published"]) else f" ({row['published']:.3f})"
        heading = f"{across.split('.')[-1]}={row[across]}" if row[across].isdigit() else row[across]
        line = lines.setdefault(tuple(settings.values()), settings)
        line[heading] = f"{row['mean']:.3f} ± {row['std']:.3f}{published}"
    return markdown(list(lines.values()))


def caption(rows: pd.DataFrame) -> str:
    sentences = [f"{' or '.join(rows.seeds.unique())} seeds a cell."]
    if rows.published.count() > 1:
        sentences.append(
            f"Mean absolute difference from the paper: {rows.difference.abs().mean():.4f}; "
            f"mean difference: {rows.difference.mean():+.4f}."
        )
    if "context.method" in rows:
        hybrid, plain = (
            rows[rows["context.method"] == method].set_index("context.k")[["mean", "published"]]
            for method in ("hybrid", "topological")
        )
        ours, theirs = (hybrid - plain).mean()
        sentences.append(
            f"Hybrid minus topological at the same k, on average: {ours:+.3f} ({theirs:+.3f})."
        )
    return "\n".join(sentences)


def text_table(rows: pd.DataFrame) -> str:
    """Beside Table V's cells for the same contexts. They are of another graph, so stand apart."""
    lines = []
    for method, cells in rows.groupby("context.method", sort=False):
        words, sentences = cells.sort_values("data.text_model").to_dict("records")
        context = {name: each for name, each in words.items() if "context." in name and each}
        context = {name: int(each) if each.isdigit() else each for name, each in context.items()}
        arxiv = Config().updated(context | {"data.source": "ogbn-arxiv"})
        before, after = (
            node_context_value(arxiv.updated({"data.text_model": model}))["test_accuracy"]
            for model in ("", sentences["data.text_model"])
        )
        lines.append(
            {
                "method": method,
                "Cora: TF-IDF": "{mean:.3f} ± {std:.3f}".format_map(words),
                "Cora: Sentence-BERT": "{mean:.3f} ± {std:.3f}".format_map(sentences),
                "Cora: gain": f"{sentences['mean'] - words['mean']:+.3f}",
                "paper, ogbn-arxiv: skip-gram": f"{before:.3f}",
                "paper: Sentence-BERT": f"{after:.3f}",
                "paper: gain": f"{after - before:+.3f}",
            }
        )
    return f"{markdown(lines)}\n{' or '.join(rows.seeds.unique())} seeds a cell."


def with_tables(page: str) -> str:
    def block(found: re.Match) -> str:
        rows = read(found[2])
        if found[3] == "data.text_model":
            return f"{found[1]}\n{text_table(rows)}\n"
        return f"{found[1]}\n{table(rows, found[3])}\n{caption(rows)}\n"

    return re.sub(r"(<!-- (\w+) by (\S+) -->).*?(?=<!-- end -->)", block, page, flags=re.DOTALL)


if __name__ == "__main__":
    write_text(PAGE, with_tables(PAGE.read_text(encoding="utf-8")))
