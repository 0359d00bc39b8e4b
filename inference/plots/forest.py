"""An interval for each of many groups or weights, perhaps beside the estimate before pooling."""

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
from conjugant.inference.plots.window import LOG_RATIO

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
        The mean of the population: its posterior, or a number where it is fixed. With no raw
        estimates, it is only a line to judge the intervals by.
    kind
        What the labels are, such as the name of the column of groups.
    """

    name: str
    groups: Sequence[Hashable]
    pooled: Distribution
    raw: Array | None = None
    raw_interval: Array | None = None
    centre: Distribution | float | None = 0.0
    kind: str = ""


def plot_forest(*forests: Forest) -> Figure:
    """The groups in the order of their pooled means. Of too many, the highest and the lowest."""
    heading, height = forest_layout(forests)
    figure, cells = page(len(forests), height, [heading], 2)
    for cell, forest in zip(cells, forests, strict=True):
        draw_forest(panel(figure, cell), forest)
    return legend(figure)


def forest_layout(forests: Sequence[Forest]) -> tuple[str, float]:
    """A sentence on what is left out, if anything is, and the height of the panels in inches."""
    most, half = max((len(forest.groups) for forest in forests), default=0), MOST_GROUPS // 2
    heading = f"Showing the {half} highest and the {half} lowest of {most:,}."
    return heading if most > MOST_GROUPS else "", 0.9 + 0.26 * min(most, MOST_GROUPS + 1)


def draw_forest(axes: Axes, forest: Forest) -> None:
    if not np.isfinite(centres := forest.pooled.mean()).all():
        centres = forest.pooled.quantile(0.5)
    shown = np.argsort(-centres, kind="stable")
    rows, half = np.arange(min(len(shown), MOST_GROUPS)), MOST_GROUPS // 2
    if (hidden := len(shown) - MOST_GROUPS) > 0:
        shown, rows = np.r_[shown[:half], shown[-half:]], np.where(rows < half, rows, rows + 1)
        style = {"transform": axes.get_yaxis_transform(), "color": GREY, "fontsize": 9}
        axes.text(0.01, half, f"… {hidden:,} more …", va="center", **style)  # type: ignore[arg-type]
    low, median, high = forest.pooled._take(shown).quantile([0.025, 0.5, 0.975])
    shift, label = (0, "median") if forest.raw is None else (0.15, "pooled")
    axes.hlines(rows + shift, low, high, color=BLUE, lw=2)
    axes.plot(median, rows + shift, "o", color=BLUE, ms=5, label=f"{label}, with 95% interval")
    axes.set_yticks(rows, [literal(forest.groups[i], 24) for i in shown])
    axes.set(xlabel=caption(forest.name), ylabel=literal(forest.kind), ylim=(rows[-1] + 0.7, -0.7))
    if forest.raw is not None:
        _draw_pooling(axes, forest, shown, rows, (low, high))
    elif isinstance(forest.centre, float):
        axes.axvline(forest.centre, color=GREY, lw=1)
    elif low.min() > 0 and high.max() > LOG_RATIO * low.min() and forest.pooled.support[1] > 1:
        axes.set_xscale("log")
    few_ticks(axes)


def _draw_pooling(
    axes: Axes, forest: Forest, shown: Array, rows: Array, pooled: tuple[Array, Array]
) -> None:
    """The raw estimates of the groups that are ``shown``, and the mean that pulls them in."""
    low, high = pooled
    raw = ends = np.asarray(forest.raw)[shown]
    if forest.raw_interval is not None:
        ends = forest.raw_interval[:, shown]
        axes.hlines(rows - 0.15, *ends, color=RED, lw=1, alpha=0.6)
    axes.plot(raw, rows - 0.15, "o", color=RED, mfc="white", ms=5, label="the group's data alone")
    if isinstance(centre := forest.centre or 0.0, Distribution):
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
