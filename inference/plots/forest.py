"""Each group's own estimate beside its pooled one."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from conjugant.core.types import Array
from conjugant.inference.distributions.univariate import Distribution
from conjugant.inference.plots.canvas import (
    BLUE,
    GREY,
    RED,
    Figure,
    caption,
    few_ticks,
    legend,
    literal,
    page,
    panel,
)

MOST_GROUPS = 30
#: To take in the raw estimates, a panel grows on each side by at most this many times its width.
REACH = 1.5


class Forest(NamedTuple):
    """One panel.

    Attributes
    ----------
    name, groups
        What is estimated, and the label of each group.
    pooled
        The posterior of each group's value.
    raw, raw_interval
        Each group's estimate from its own data alone, which is nan if it has none, and perhaps the
        ends (2, groups) of a 95% interval.
    centre
        The mean of the population: its posterior, or a number where it is fixed.
    """

    name: str
    groups: Sequence[Hashable]
    pooled: Distribution
    raw: Array
    raw_interval: Array | None = None
    centre: Distribution | float = 0.0


def plot_forest(*forests: Forest) -> Figure:
    """The groups in the order of their pooled means. Of too many, the highest and the lowest."""
    most = max(len(forest.groups) for forest in forests)
    heading = []
    if most > MOST_GROUPS:
        half = MOST_GROUPS // 2
        heading.append(f"Showing the {half} highest and the {half} lowest of {most:,} groups.")
    figure, cells = page(len(forests), 0.9 + 0.26 * min(most, MOST_GROUPS + 1), heading, 2)
    for cell, forest in zip(cells, forests, strict=True):
        _draw(panel(figure, cell), forest)
    return legend(figure)


def _draw(axes: Axes, forest: Forest) -> None:
    shown = np.argsort(-forest.pooled.mean(), kind="stable")
    rows, half = np.arange(min(len(shown), MOST_GROUPS)), MOST_GROUPS // 2
    if (hidden := len(shown) - MOST_GROUPS) > 0:
        shown, rows = np.r_[shown[:half], shown[-half:]], np.where(rows < half, rows, rows + 1)
        style = {"transform": axes.get_yaxis_transform(), "color": GREY, "fontsize": 9}
        axes.text(0.01, half, f"… {hidden:,} more …", va="center", **style)  # type: ignore[arg-type]
    low, median, high = forest.pooled._take(shown).quantile([0.025, 0.5, 0.975])
    axes.hlines(rows + 0.15, low, high, color=BLUE, lw=2)
    axes.plot(median, rows + 0.15, "o", color=BLUE, ms=5, label="pooled, with 95% interval")
    raw = ends = forest.raw[shown]
    if forest.raw_interval is not None:
        ends = forest.raw_interval[:, shown]
        axes.hlines(rows - 0.15, *ends, color=RED, lw=1, alpha=0.6)
    axes.plot(raw, rows - 0.15, "o", color=RED, mfc="white", ms=5, label="the group's data alone")
    if isinstance(centre := forest.centre, Distribution):
        axes.axvspan(*map(float, centre.interval(0.95)), color=GREY, alpha=0.15, lw=0)
        centre = float(centre.quantile(0.5))
    axes.axvline(centre, color=GREY, ls=":", label="population mean")

    # Every point is in view, but a very wide raw interval runs off the side.
    left, right = np.nanmin([*low, *raw, centre]), np.nanmax([*high, *raw, centre])
    reach = REACH * (high.max() - low.min())
    left = min(left, max(np.nanmin(ends, initial=left), low.min() - reach))
    right = max(right, min(np.nanmax(ends, initial=right), high.max() + reach))
    if right > left:
        axes.set_xlim(left - 0.03 * (right - left), right + 0.03 * (right - left))
    axes.set_yticks(rows, [literal(forest.groups[i], 24) for i in shown])
    axes.set(xlabel=caption(forest.name), ylim=(rows[-1] + 0.7, -0.7))
    few_ticks(axes)
