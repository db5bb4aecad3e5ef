"""From a report's content to one HTML file, which needs no other and runs no script."""

import functools
import math
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from ncgt_jax.analysis.context_statistics import shares
from ncgt_jax.analysis.report import classes as by_class
from ncgt_jax.analysis.report import plots
from ncgt_jax.analysis.report.classes import Classes
from ncgt_jax.analysis.report.content import Report
from ncgt_jax.analysis.scores import (
    choices,
    headline,
    peers_of,
    remarks,
    shown,
    unit_of,
    variant_of,
)
from ncgt_jax.config.metrics import METRICS
from ncgt_jax.config.registry import ARCHITECTURES, TASKS
from ncgt_jax.graph.record import UNLABELLED, UNREACHABLE
from ncgt_jax.graph.summary import describe
from ncgt_jax.storage import write_text
from ncgt_jax.wording import counted


def write_page(path: Path, report: Report) -> None:
    write_text(path, render(report))


def render(report: Report) -> str:
    classes = Classes(report.graph)
    outcome = report.predictions and report.predictions.outcome
    lengths = report.training and report.training.results.get("ndcg_by_length")
    parts, lines = (_curves(report), _map(report, classes)), describe(report.graph)
    return _template().render(
        vars(report),
        summary=_nested(lines),
        question=next((line for line in lines if line.startswith("Question: ")), ""),
        changed=report.config.changed(""),
        classes=classes,
        ndcg_curve=lengths and plots.ndcg_curve(lengths),
        one=report.graph.unit[:-1],
        many=report.graph.unit,
        outcome=outcome,
        figures=outcome and outcome.figures(),
        **_context_figures(report, classes),
        **{name: value for part in parts for name, value in part.items()},
    )


def _nested(lines: list[str]) -> list[tuple[str, list[str]]]:
    """Each line of the data summary, with the indented lines that belong to it."""
    groups: list[tuple[str, list[str]]] = []
    for line in lines:
        if line.startswith(" ") and groups:
            groups[-1][1].append(line.strip())
        else:
            groups.append((line, []))
    return groups


def _curves(report: Report) -> dict[str, Any]:
    training, config = report.training, report.config
    if not training or not training.history:
        return {"curves": None}
    if not training.choice:
        tasks = config.pretrain.tasks, config.pretrain.epochs
        return {"curves": plots.encoder_curves(training.history, *tasks)}
    if "ndcg_by_length" in training.results:  # The epochs measure no suggestions.
        return {"curves": plots.loss_curves(training.history, training.results["best_epochs"])}
    choice = training.choice, training.results["best_epochs"]
    return {"curves": plots.classifier_curves(training.history, *choice)}


def _map(report: Report, classes: Classes) -> dict[str, Any]:
    if not report.embeddings:
        return {}
    (rows, *_), vectors, _ = report.embeddings
    labels, targets = report.graph.labels[rows], report.graph.targets
    # Pale grey sets unlabelled nodes apart, but is too faint for a whole map.
    plain = None if classes.counts.any() else plots.METHOD_COLOURS["topological"]
    colours: Any = [plain or classes.colour(label) for label in labels]
    coloured_by = None if plain else "true class"
    if targets and targets.kind == "numbers" and report.predictions:
        colours, coloured_by = targets.values[rows, 0], "true value"
    return {
        "embedding_map": plots.embedding_map(vectors, colours),
        "coloured_by": coloured_by,
        "maps_unlabelled": UNLABELLED in labels,
    }


def _context_figures(report: Report, classes: Classes) -> dict[str, Any]:
    if not report.contexts:
        return {}
    methods = report.contexts.methods
    counts = {"graph": classes.counts} | {name: each.labels for name, each in methods.items()}
    has_labels = classes.counts.any()
    label_shares = {name: shares(classes.pooled(counts[name])) for name in counts if has_labels}
    return {
        "hop_bars": plots.hop_bars(methods),
        "label_shares": label_shares,
        "largest_share": np.max([0, *map(np.max, label_shares.values())]),
        "chance": float(np.sum(shares(classes.counts) ** 2)),
    }


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": _number,
        "amount": _amount,
        "score": _score,
        "beside": _beside,
        "by_effect": lambda nodes: sorted(nodes, key=lambda node: -abs(node["effect"])),
        "missing": pd.isna,
        "counted": counted,
        "moment": lambda time: "–" if pd.isna(time) else str(time).removesuffix(" 00:00:00"),
    }
    environment.globals |= {
        "ARCHITECTURES": ARCHITECTURES,
        "TASKS": TASKS,
        "METRICS": METRICS,
        "peers_of": peers_of,
        "remarks": remarks,
        "headline": headline,
        "choices": choices,
        "shown": shown,
        "unit_of": unit_of,
        "variant_of": variant_of,
        "UNLABELLED": UNLABELLED,
        "UNREACHABLE": UNREACHABLE,
        "METHOD_COLOURS": plots.METHOD_COLOURS,
        "MOST_COLOURED": by_class.MOST_COLOURED,
        "MOST_COMPARED": by_class.MOST_COMPARED,
        "MOST_SCORED": by_class.MOST_SCORED,
    }
    return environment.get_template("page.html")


def _number(value: float, style: str = ".3f") -> str:
    return format(value, style) if math.isfinite(value) else "–"


def _amount(value: float, sign: str = "") -> str:
    """For the user's units, which may be millions or millionths."""
    return _number(value, sign + (",.0f" if 1000 <= abs(value) < 1e15 else ".4g"))


def _score(value: float, metric: str) -> str:
    if metric not in ("rmse", "mae"):
        return _number(value, "z.3f")
    return _number(value, "#.4g") if value < 999 else _amount(value)


def _beside(value: float, largest: float, sign: str = "+") -> str:
    """With the decimals that give the largest of its column three digits."""
    decimals = max(0, 2 - math.floor(math.log10(largest))) if 0 < largest < math.inf else 0
    return _number(value, f"{sign}z,.{decimals}f")
