"""Plots of predictions against the truth, as data URLs."""

import numpy as np
from jaxtyping import Bool, Float
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter, PercentFormatter
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_recall_curve

from ncgt_jax.analysis.report.drawing import AMBER, BLUE, INK, data_url, legend, panels

_HEIGHT = 3.8
_MOST_GROUPS, _LEAST_IN_A_GROUP = 12, 20
_MOST_DOTS = 5000


def two_classes(
    probabilities: Float[np.ndarray, " rows"],
    is_positive: Bool[np.ndarray, " rows"],
    threshold: float,
) -> str:
    figure, (curve, calibration) = panels(["Precision", "Share that has the class"], "", _HEIGHT)
    precision, recall, _ = precision_recall_curve(is_positive, probabilities)
    curve.step(recall, precision, where="post", color=BLUE, lw=1.5)
    rate = is_positive.mean()
    curve.axhline(rate, color=INK, lw=0.9, ls="--", label=f"base rate {rate:.1%}")
    found = is_positive[probabilities >= threshold]
    name = f"threshold {threshold:.3g}" + ("" if len(found) else ": none flagged")
    point = (found.sum() / is_positive.sum(), found.mean()) if len(found) else ([], [])
    curve.plot(*point, "o", color=AMBER, ms=8, mec="white", label=name, clip_on=False)
    curve.set(xlim=(0, 1), ylim=(0, 1.02), xlabel="recall")
    legend(curve)
    _calibration(calibration, probabilities, is_positive, "predicted probability")
    return data_url(figure)


def confidence(confidences: Float[np.ndarray, " rows"], is_right: Bool[np.ndarray, " rows"]) -> str:
    titles = ["Share that is right", "Accuracy of the most confident predictions"]
    figure, (calibration, kept) = panels(titles, "share of the predictions kept", _HEIGHT)
    _calibration(calibration, confidences, is_right, "confidence")
    counts = np.arange(1, len(is_right) + 1)
    right = is_right[np.argsort(-confidences, kind="stable")].cumsum()
    kept.plot(counts / len(counts), right / counts, color=BLUE, lw=1.5)
    kept.set(xlim=(0, 1), ylim=(0, 1.02))
    kept.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return data_url(figure)


def _calibration(
    axes: Axes,
    probabilities: Float[np.ndarray, " rows"],
    is_true: Bool[np.ndarray, " rows"],
    across: str,
) -> None:
    """What was promised and what came true, in groups of like size that keep ties together."""
    groups = int(np.clip(len(is_true) // _LEAST_IN_A_GROUP, 3, _MOST_GROUPS))
    curve = calibration_curve(is_true, probabilities.clip(0, 1), n_bins=groups, strategy="quantile")
    points = np.array(curve[::-1])
    most = min(1.02, 1.15 * points.max())  # A rare class never leaves the corner.
    axes.plot([0, 1], [0, 1], color=INK, lw=0.9, ls="--", label="calibrated")
    axes.plot(*points, color=BLUE, lw=1.5, marker="o", ms=4, clip_on=False)
    axes.set(xlim=(0, most), ylim=(0, most), xlabel=across)
    legend(axes)


def numbers(
    actual: Float[np.ndarray, " rows"],
    value: Float[np.ndarray, " rows"],
    low: Float[np.ndarray, " rows"],
    high: Float[np.ndarray, " rows"],
    is_skewed: bool,
) -> str:
    """The prediction goes across, because the interval depends on it alone."""
    figure, (axes,) = panels(["True value"], "predicted value", height=5.6)
    figure.set_figwidth(7.2)
    order = np.argsort(value)
    if not np.isnan(low).all():
        band = value[order], low[order], high[order]
        axes.fill_between(*band, color=AMBER, alpha=0.25, lw=0, label="90% interval")
    shown = np.random.default_rng(0).permutation(len(value))[:_MOST_DOTS]
    size = float(np.clip(8000 / len(shown), 5, 30))
    axes.scatter(value[shown], actual[shown], size, BLUE, alpha=0.6, lw=0)
    both = np.concatenate([actual, value])
    ends = [both.min(), both.max()]
    axes.plot(ends, ends, color=INK, lw=0.9, ls="--", label="exact")
    if is_skewed and ends[0] > 0:
        axes.loglog()
        for axis in axes.xaxis, axes.yaxis:
            axis.set_tick_params(which="minor", length=0, labelsize=9, labelcolor=INK)
            if ends[1] > 30 * ends[0]:
                axis.set_minor_formatter(NullFormatter())
    elif is_skewed:  # Zeros have no logarithm, so the axes are linear near them.
        least, most = np.log10([np.quantile(both[both > 0], 0.05), ends[1]])
        powers = 10 ** np.arange(np.floor(least), np.floor(most) + 1)
        axes.set_xscale("symlog", linthresh=powers[0], linscale=0.5)
        axes.set_yscale("symlog", linthresh=powers[0], linscale=0.5)
        axes.set(xticks=[0, *powers], yticks=[0, *powers])
    axes.set_xlim(axes.get_ylim())
    legend(axes)
    return data_url(figure)
