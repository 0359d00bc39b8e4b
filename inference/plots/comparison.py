"""Draws against the exact posterior: their densities, and the difference of their CDFs."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from conjugant.inference.checking.mixing import mixing
from conjugant.inference.families.univariate import Distribution
from conjugant.inference.plots.canvas import (
    BLUE,
    INK,
    RED,
    SKY,
    Figure,
    legend,
    literal,
    page,
    panel,
)
from conjugant.inference.plots.choice import choose
from conjugant.inference.plots.window import Window, ceiling
from conjugant.models.lazy import stats
from conjugant.models.types import Array

if TYPE_CHECKING:
    from conjugant.inference.checking.report import Report

MOST_PANELS = 6
RULE = "in each site, those whose draws stray furthest"
#: Right draws stay within the bands of all the parameters at least this often.
LEVEL = 0.99
#: The CDFs are compared at this many points, and parameters are ranked at these quantiles.
POINTS = 60
PROBES = special.ndtr(np.linspace(-2, 2, 9))


def plot_report(report: "Report", parameters: Any) -> Figure:
    marginals = report.target.family.marginals()
    choice = choose(
        report.target, parameters, MOST_PANELS, lambda s: stray(marginals[s], report.draws[s])
    )
    heading = [repr(report), *choice.note(RULE)]
    figure, cells = page(len(choice.entries), 3.2, heading)
    name = "draws" if report.bayes_rule is None else "NUTS draws"
    for cell, (site, at, label) in zip(cells, choice.entries, strict=True):
        exact, draws = marginals[site].entry(*at), report.draws[site][(..., *at)]
        upper, lower = cell.subgridspec(2, 1, height_ratios=[3, 2], hspace=0)
        above = panel(figure, upper)
        below = panel(figure, lower, sharex=above)
        window = _window(exact, draws)
        _densities(above, window, exact, draws, name)
        _difference(below, window, exact, draws, report.target.size)
        window.frame(below)
        above.tick_params(labelbottom=False)
        above.xaxis.get_offset_text().set_visible(False)
        below.set_xlabel(literal(label))
        if cell.is_first_col():
            above.set_ylabel("density", fontsize=9)
            below.set_ylabel("CDF of draws\n− exact CDF", fontsize=9)
    return legend(figure)


def stray(exact: Distribution, draws: Array) -> Array:
    """For each entry, the largest gap between the two CDFs, in units of its binomial sd."""
    gaps = [
        np.abs((draws <= x).mean(axis=(0, 1)) - q) / np.sqrt(q * (1 - q))
        for q, x in zip(PROBES, exact.quantile(PROBES), strict=True)
    ]
    return np.where(exact.sd() == 0, 0, np.max(gaps, axis=0))


def _window(exact: Distribution, draws: Array) -> Window:
    """The exact posterior's window, with the bulk of the draws wherever that lies."""
    own = Window.around(exact)
    first, lower, upper, last = np.quantile(own.position(draws), [0.002, 0.25, 0.75, 0.998])
    reach = (1.5 if own.log else 4) * (upper - lower)
    return own.including(max(first, lower - reach), min(last, upper + reach))


def _densities(axes: Axes, window: Window, exact: Distribution, draws: Array, name: str) -> None:
    axes.set_yticks([])
    own = Window.around(exact)
    top = 0.0
    if not window.is_point:
        bins = int(np.clip(2.2 * draws.size ** (1 / 3), 8, 60))
        edges = window.edges(bins)
        height = np.histogram(draws, edges)[0] / (draws.size * window.width / bins)
        axes.stairs(height, edges, fill=True, color=SKY, alpha=0.7, label=name)
        top = height.max()
    if own.is_point:
        axes.axvline(exact.quantile(0.5), color=INK, label="exact")
    else:
        x = np.union1d(window.grid(), own.grid())
        axes.plot(x, window.density(exact, x), color=INK, label="exact")
        top = max(top, ceiling(own.density(exact, own.grid())))
    axes.set_ylim(0, 1.08 * top or 1)


def band(u: Array, effective: float, parameters: int) -> tuple[Array, Array]:
    """The limits of (CDF of right draws − u), where the exact CDF is ``u``.

    The count of draws below a point is binomial. Bonferroni's rule covers all points at once.
    """
    tail, n = (1 - LEVEL) / (2 * POINTS * parameters), max(round(effective), 1)
    return stats.binom.ppf(tail, n, u) / n - u, stats.binom.isf(tail, n, u) / n - u


def effective_draws(draws: Array) -> float:
    """The fewest that any of five points of the CDF has, and no more than there are draws."""
    if draws.shape[1] < 4:
        return draws.size
    cuts = np.quantile(draws, [0.05, 0.25, 0.5, 0.75, 0.95])
    time = mixing((draws[..., None] <= cuts).astype(float)).time
    finite = time[np.isfinite(time)]
    return draws.size / max(finite.max(), 1) if finite.size else len(draws)


def _difference(
    axes: Axes, window: Window, exact: Distribution, draws: Array, parameters: int
) -> None:
    axes.axhline(0, color=INK, lw=0.6)
    if window.is_point:
        axes.set_yticks([])
        return
    x = window.grid(POINTS)
    u = np.nan_to_num(exact.cdf(x), nan=1)
    gap = np.searchsorted(np.sort(draws, axis=None), x, side="right") / draws.size - u
    low, high = band(u, effective_draws(draws), parameters)
    axes.fill_between(x, low, high, color="0.85", lw=0, label=f"{LEVEL:.0%} band")
    axes.plot(x, gap, color=BLUE, lw=1.3)
    outside = (gap < low - 1e-9) | (gap > high + 1e-9)
    if outside.any():
        axes.plot(x[outside], gap[outside], "o", color=RED, ms=3.5, label="outside the band")
    reach = 1.15 * max(np.abs([low, high, gap]).max(), 1e-3)
    axes.set_ylim(-reach, reach)
