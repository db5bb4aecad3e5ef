"""A sweep's results as CSV, Markdown and LaTeX."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from ncgt_jax.analysis.export import write_table
from ncgt_jax.analysis.scores import with_spread
from ncgt_jax.config.metrics import METRICS, Metric
from ncgt_jax.config.sweeps import Cell, shown
from ncgt_jax.storage import write_text

_METHOD_SETTINGS = "context.method", "context.metric", "context.m"
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
}


class Outcome(NamedTuple):
    cell: Cell
    record: Mapping[str, Any]
    published: Mapping[str, float]

    @property
    def scores(self) -> dict[str, dict[str, Any]]:
        results = self.record.get("results", {})
        return {
            name: score
            for name, score in results.items()
            if isinstance(score, dict) and "mean" in score
        }

    @property
    def choice(self) -> Metric:
        """What validation chose by. The first release did not record it."""
        name = self.record.get("results", {}).get("metric", self.cell.config.train.select_by)
        return METRICS.get(name, METRICS["accuracy"])

    @property
    def headline(self) -> Metric:
        """The score to show. A loss tells a reader little."""
        if self.choice.name != "loss":
            return self.choice
        return next(
            (each for each in METRICS.values() if f"val_{each.name}" in self.scores), self.choice
        )

    @property
    def tested(self) -> dict[str, Any]:
        return self.scores.get(f"test_{self.headline.name}", {})

    @property
    def status(self) -> str:
        if "results" in self.record:
            return "done"
        return "failed" if "error" in self.record else "not run"


def long_table(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """A row for each score of each cell."""
    rows, names = [], _varied(outcomes)
    for outcome in outcomes:
        for name in outcome.scores or outcome.published or [f"test_{outcome.headline.name}"]:
            score, published = outcome.scores.get(name, {}), outcome.published.get(name, np.nan)
            mean, per_seed = score.get("mean", np.nan), score.get("per_seed", [])
            figures = {
                "score": name,
                "mean": mean,
                "std": score.get("std", np.nan),
                "seeds": len(per_seed),
                "published": published,
                "difference": mean - published,
                "per_seed": " ".join(f"{value:.4f}" for value in per_seed),
                "status": outcome.status,
            }
            rows.append(_settings(outcome.cell, names) | figures)
    return pd.DataFrame(rows).round(5)


def _varied(outcomes: Sequence[Outcome]) -> list[str]:
    return list(dict.fromkeys(name for outcome in outcomes for name in outcome.cell.settings))


def _settings(cell: Cell, names: list[str]) -> dict[str, str]:
    return {name: shown(cell.settings[name]) if name in cell.settings else "" for name in names}


def headline_rows(outcomes: Sequence[Outcome]) -> list[dict[str, str]]:
    """For people: the published scores, or else the test headline, or else every score."""
    rows, names = [], _varied(outcomes)
    titles = {outcome.headline.title for outcome in outcomes if outcome.scores}
    heading = f"val {titles.pop()}" if len(titles) == 1 else "val"
    for outcome in outcomes:
        scores, headline = outcome.scores, outcome.headline.name
        val, test = f"val_{headline}", f"test_{headline}"
        validation = f"{scores[val]['mean']:.4f}" if val in scores else ""
        usual = [test] if test in scores or not scores else list(scores)
        for name in outcome.published or usual:
            score, published = scores.get(name), outcome.published.get(name)
            figures = {
                "score": name,
                heading: validation,
                "result": with_spread(score) if score else outcome.status,
                "seeds": str(len(score["per_seed"])) if score else "",
                "published": "" if published is None else f"{published:.4f}",
                "difference": f"{score['mean'] - published:+.4f}" if score and published else "",
            }
            rows.append(_settings(outcome.cell, names) | figures)
    return rows


def best_by_validation(outcomes: Sequence[Outcome]) -> list[str]:
    """A sentence for each data set, since validation scores of different sets do not compare."""
    by_data: dict[Any, list[Outcome]] = {}
    for outcome in outcomes:
        if "val_loss" in outcome.scores:
            data = outcome.cell.config.data
            by_data.setdefault(
                (data.source, data.nodes, data.split_index, data.split_seed), []
            ).append(outcome)
    lines = []
    for group in by_data.values():
        metric = group[0].choice
        name, shown = f"val_{metric.name}", group[0].headline
        rivals = (outcome for outcome in group if name in outcome.scores)
        best = max(rivals, key=lambda outcome: metric.signed(outcome.scores[name]["mean"]))
        test = best.scores.get(f"test_{shown.name}")
        tested = f", test {shown.title} {with_spread(test)}" if test else ""
        lines.append(
            f"Best by validation: {best.cell} ({name} {best.scores[name]['mean']:.4f}{tested})."
        )
    return lines


def hybrid_gains(outcomes: Sequence[Outcome]) -> list[dict[str, str]]:
    """Hybrid minus topological at the same k. A seed starts both alike, so seeds are paired."""

    def others(outcome: Outcome) -> str:
        settings = outcome.cell.settings
        return repr(sorted(item for item in settings.items() if item[0] not in _METHOD_SETTINGS))

    def of_method(method: str) -> list[Outcome]:
        tested = (outcome for outcome in outcomes if outcome.tested)
        return [outcome for outcome in tested if outcome.cell.config.context.method == method]

    topological = {others(outcome): outcome for outcome in of_method("topological")}
    rows, names = [], _varied(outcomes)
    for hybrid in of_method("hybrid"):
        if plain := topological.get(others(hybrid)):
            gains = np.subtract(*(each.tested["per_seed"] for each in (hybrid, plain)))
            figures = {"gain": f"{gains.mean():+.4f}", "95% interval": paired_interval(gains)}
            rows.append(_settings(hybrid.cell, names) | figures)
    return rows


def paired_interval(gains: np.ndarray) -> str:
    if len(gains) < 2:
        return "needs two seeds"
    margin = stats.t.ppf(0.975, len(gains) - 1) * stats.sem(gains)
    return f"{gains.mean() - margin:+.4f} to {gains.mean() + margin:+.4f}"


def _grid(rows: list[dict[str, str]]) -> list[list[str]]:
    names = [name for name in rows[0] if any(row[name] for row in rows)]
    return [names, *([row[name] for name in names] for row in rows)]


def markdown(rows: list[dict[str, str]]) -> str:
    header, *body = ([markdown_text(cell) for cell in line] for line in _grid(rows))
    return "".join(f"| {' | '.join(line)} |\n" for line in (header, ["---"] * len(header), *body))


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&$]|(?<!\w)_", r"\\\g<0>", " ".join(text.split()))


def latex(rows: list[dict[str, str]]) -> str:
    def escaped(text: str) -> str:
        return re.sub(
            r"[\\~^±<>|&%$#_{}]", lambda found: _LATEX.get(found[0], f"\\{found[0]}"), text
        )

    header, *body = (" & ".join(map(escaped, line)) + r" \\" for line in _grid(rows))
    opening = rf"\begin{{tabular}}{{{'l' * len(_grid(rows)[0])}}}"
    return "\n".join(
        [opening, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}", ""]
    )


def write_tables(folder: Path, outcomes: Sequence[Outcome]) -> None:
    rows, gains = headline_rows(outcomes), hybrid_gains(outcomes)
    write_table(folder / "results.csv", long_table(outcomes))
    write_text(folder / "results.tex", latex(rows))
    parts = [markdown(rows), *(f"{markdown_text(line)}\n" for line in best_by_validation(outcomes))]
    if gains:
        title = next(outcome.headline.title for outcome in outcomes if outcome.tested)
        parts += [f"Test {title}, hybrid minus topological (paired t interval):\n", markdown(gains)]
    write_text(folder / "results.md", "\n".join(parts))
