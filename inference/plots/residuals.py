"""A linear model's residuals: whether they bend, fan out, or have heavier tails than a Normal."""

from collections.abc import Hashable

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from conjugant.core.lazy import pd
from conjugant.core.types import Array
from conjugant.inference.plots import canvas
from conjugant.inference.plots.canvas import BLUE, GREY, INK, RED, SKY, Figure, literal

#: The most points of a panel, and the most bins whose means it joins.
MOST_POINTS, MOST_BINS = 3000, 12
#: Up to this many residuals, if they are over FAR sds, are named by their rows.
MOST_NAMED, FAR = 3, 2.5


def plot_residuals(
    line: Array, scaled: Array, weights: Array, labels: "pd.Index", outcome: Hashable
) -> Figure:
    """``scaled`` are the residuals in sds of the noise, at the fitted values ``line``."""
    heading = f"Residuals of {outcome}, in {len(line):,} rows."
    shown = np.arange(len(line))
    if len(line) > MOST_POINTS:
        heading += " The dots are a sample, with the largest."
        largest = np.argpartition(-np.abs(scaled), 100)
        others = np.random.default_rng(0).choice(largest[100:], MOST_POINTS - 100, replace=False)
        shown = np.append(largest[:100], others)
    figure, cells = canvas.page(2, 3.2, [heading])
    left, right = (canvas.panel(figure, cell) for cell in cells)
    left.axhline(0, color=GREY, linewidth=0.8)
    _dots(left, line[shown], scaled[shown])
    _bins(left, line, scaled, weights)
    named: list[int] = []
    for i in shown[np.argsort(-np.abs(scaled[shown]))[:MOST_NAMED]]:
        is_clear = np.all(abs(scaled[named] - scaled[i]) > np.ptp(scaled) / 25)  # of other names
        if abs(scaled[i]) > FAR and is_clear:
            named.append(i)
            name = literal(str(labels[i]).removesuffix(" 00:00:00"), 20)
            left.annotate(name, (line[i], scaled[i]), (3, 2), textcoords="offset points", size=8)
    left.set(xlabel=canvas.caption(f"fitted {outcome}"), ylabel="residual, in sds of the noise")
    canvas.few_ticks(left)
    _against_normal(right, scaled, weights)
    return canvas.legend(figure)


def _dots(axes: Axes, x: Array, y: Array) -> None:
    few = len(x) < 500
    axes.scatter(x, y, s=14 if few else 5, color=BLUE, alpha=0.6 if few else 0.35, linewidths=0)


def _bins(axes: Axes, line: Array, scaled: Array, weights: Array) -> None:
    """The mean and the sd in bins of fitted values, which show a bend and a fan."""
    if (count := min(int(np.sqrt(len(line)) / 1.5), MOST_BINS)) < 3:
        return
    edges = np.unique(np.quantile(line, np.arange(1, count) / count))
    place = np.searchsorted(edges, line)
    sizes = np.bincount(place, weights)

    def means(values: Array) -> Array:
        return np.bincount(place, weights * values)[sizes > 0] / sizes[sizes > 0]

    x, mean = means(line), means(scaled)
    sd = np.sqrt(np.maximum(means(scaled**2) - mean**2, 0))
    axes.plot(x, mean, color=RED, linewidth=1.8, label="local mean")
    axes.plot(x, mean + sd, color=RED, linewidth=1, linestyle="--", label="± local sd")
    axes.plot(x, mean - sd, color=RED, linewidth=1, linestyle="--")


def _against_normal(axes: Axes, scaled: Array, weights: Array) -> None:
    """The k-th of n sorted Normal values is Φ⁻¹ of a Beta(k, n + 1 − k), which gives the band."""
    order = np.argsort(scaled)
    n, rank = weights.sum(), np.cumsum(weights[order]) - (weights[order] - 1) / 2
    at = np.arange(len(order))
    if len(order) > MOST_POINTS:  # evenly spaced along the axis, so that the tails are whole
        reach = special.ndtri(1 - 0.5 / len(order))
        shares = special.ndtr(np.linspace(-reach, reach, MOST_POINTS))
        at = np.unique((shares * len(order)).astype(int))
    k = rank[at]
    expected = special.ndtri((k - 0.5) / n)
    low, high = (special.ndtri(special.betaincinv(k, n + 1 - k, q)) for q in (0.025, 0.975))
    axes.fill_between(expected, low, high, color=SKY, alpha=0.3, linewidth=0, label="95% if Normal")
    axes.plot(expected, expected, color=INK, linewidth=0.8)
    _dots(axes, expected, scaled[order[at]])
    axes.set(xlabel="quantile of a Normal", ylabel="sorted residuals")
