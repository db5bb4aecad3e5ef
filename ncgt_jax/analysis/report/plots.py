"""Plots of training, contexts and embeddings, as data URLs."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ncgt_jax.analysis.context_statistics import ContextStatistics, shares
from ncgt_jax.analysis.report.content import OWN_SELECTOR
from ncgt_jax.analysis.report.drawing import AMBER, BLUE, INK, data_url, legend, panels
from ncgt_jax.config.metrics import METRICS, Metric
from ncgt_jax.graph.record import UNREACHABLE

METHOD_COLOURS = {
    "topological": "#33658a",
    "semantic": "#e0a030",
    "hybrid": "#2a9d8f",
    OWN_SELECTOR: "#a4508b",
}
_TRAINING, _VALIDATION = AMBER, BLUE
_MOST_EPOCHS_DRAWN = 2000
_FARTHEST_BAR = 12


def classifier_curves(history: list[dict], choice: Metric, best_epochs: Sequence[int]) -> str:
    epochs, metric = pd.DataFrame(history, dtype=float), choice
    if choice.name == "loss":  # It has the first panel.
        metric = next(each for each in METRICS.values() if f"val_{each.name}" in epochs)
    figure, (losses, scores) = panels(["Loss", f"Validation {metric.title}"], "epoch")
    _curve(losses, epochs, "train_loss", _TRAINING, "training")
    _curve(losses, epochs, "val_loss", _VALIDATION, "validation")
    _curve(scores, epochs, f"val_{metric.name}", _VALIDATION)
    name = "best epoch" if len(best_epochs) == 1 else "median best epoch"
    for axes in losses, scores:
        axes.axvline(float(np.median(best_epochs)), color=INK, lw=0.9, ls="--", label=name)
    legend(losses)
    return data_url(figure)


def loss_curves(history: list[dict], best_epochs: Sequence[int]) -> str:
    epochs, (figure, (axes,)) = pd.DataFrame(history, dtype=float), panels(["Loss"], "epoch")
    _curve(axes, epochs, "train_loss", _TRAINING, "training")
    _curve(axes, epochs, "val_loss", _VALIDATION, "validation")
    axes.axvline(float(np.median(best_epochs)), color=INK, lw=0.9, ls="--", label="best epoch")
    legend(axes)
    return data_url(figure)


def ndcg_curve(by_title: Mapping[str, Sequence[float]]) -> str:
    figure, (axes,) = panels(["NDCG"], "suggestions for each source")
    for (title, scores), colour in zip(by_title.items(), METHOD_COLOURS.values(), strict=False):
        axes.plot(range(1, len(scores) + 1), scores, color=colour, marker="o", ms=3, label=title)
    axes.set_ylim(bottom=0)
    legend(axes)
    return data_url(figure)


def encoder_curves(history: list[dict], tasks: Sequence[str], epochs_a_task: int) -> str:
    """A panel a task, because their losses are on different scales."""
    epochs = pd.DataFrame(history, dtype=float)
    figure, row = panels([f"Training loss on {task}" for task in tasks], "epoch")
    for number, axes in enumerate(row):
        of_task = epochs[(epochs["epoch"] - 1) // epochs_a_task == number]
        _curve(axes, of_task, "train_loss", _TRAINING)
    return data_url(figure)


def over_seeds(epochs: pd.DataFrame, metric: str) -> pd.DataFrame:
    """The mean, min and max by epoch, of the seeds that got that far with a finite value."""
    summary = epochs.groupby("epoch")[metric].agg(["mean", "min", "max"])
    return summary.iloc[:: len(summary) // _MOST_EPOCHS_DRAWN + 1]


def _curve(axes: Axes, epochs: pd.DataFrame, metric: str, colour: str, name: str = "") -> None:
    summary = over_seeds(epochs, metric)
    marker = "o" if len(summary) == 1 else ""
    axes.fill_between(summary.index, summary["min"], summary["max"], color=colour, alpha=0.2, lw=0)
    axes.plot(summary.index, summary["mean"], color=colour, lw=1.5, marker=marker, label=name)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5], min_n_ticks=1))


def hop_bars(methods: Mapping[str, ContextStatistics]) -> str:
    figure, (axes,) = panels(["Share of context nodes"], "hops from the target")
    names = [*map(str, range(1, _FARTHEST_BAR)), f"{_FARTHEST_BAR}+", "no path"]
    places, width = np.arange(len(names)), 0.8 / len(methods)
    for number, (method, statistics) in enumerate(methods.items()):
        shifted = places + (number - (len(methods) - 1) / 2) * width
        heights = hop_shares(statistics.hops)
        axes.bar(shifted, heights, width * 0.92, color=METHOD_COLOURS[method], label=method)
    axes.set_xticks(places, names)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    legend(axes)
    return data_url(figure)


def hop_shares(counts: Int[np.ndarray, " hops"]) -> Float[np.ndarray, " bars"]:
    """From one hop on, with the far ones in one bar and the unreachable in another."""
    return np.add.reduceat(shares(counts), [*range(1, _FARTHEST_BAR + 1), UNREACHABLE])


def embedding_map(
    vectors: Float[np.ndarray, "nodes hidden"], colours: Sequence[str] | Float[np.ndarray, " nodes"]
) -> str:
    """Numbers in place of colours get a scale."""
    figure = Figure((7.2, 5.2), layout="constrained")
    axes, points = figure.add_subplot(), flattened(vectors)
    size = float(np.clip(16_000 / len(points), 12, 60))
    dots = axes.scatter(points[:, 0], points[:, 1], size, colours, edgecolors="white", lw=0.3)
    if isinstance(colours, np.ndarray):
        least, most = np.quantile(colours, [0.02, 0.98])  # Or one outlier would take the scale.
        dots.set_norm((LogNorm if 0 < 30 * least < most else Normalize)(least, most))
        scale = figure.colorbar(dots, shrink=0.6, extend="both")
        scale.ax.tick_params(length=0, labelsize=9, labelcolor=INK)
    axes.set_axis_off()
    return data_url(figure)


def flattened(vectors: Float[np.ndarray, "nodes hidden"]) -> Float[np.ndarray, "nodes 2"]:
    """By t-SNE. It cannot start from fewer than three different points or two dimensions."""
    from sklearn.manifold import TSNE

    vectors = np.nan_to_num(vectors, posinf=0, neginf=0)
    if vectors.shape[1] < 2 or len(np.unique(vectors, axis=0)) < 3:
        return np.pad(vectors, ((0, 0), (0, 1)))[:, :2]
    perplexity = min(30, (len(vectors) - 1) / 3)
    return TSNE(perplexity=max(perplexity, 1), max_iter=500, random_state=0).fit_transform(vectors)
