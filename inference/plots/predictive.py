"""Predictive distributions, with the data that they are to be held against."""

from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from conjugant.core.errors import DataError
from conjugant.core.lazy import pd
from conjugant.core.types import Array, Data
from conjugant.inference.distributions.discrete import Categorical
from conjugant.inference.distributions.univariate import Distribution
from conjugant.inference.plots.canvas import (
    BLUE,
    INK,
    Figure,
    caption,
    legend,
    literal,
    page,
    panel,
)
from conjugant.inference.plots.levels import plot_levels
from conjugant.inference.plots.points import Observations, positions, read_points
from conjugant.inference.plots.window import Window, ceiling
from conjugant.reading.arrays import floats

#: The quantiles of the outer band, the inner band and the median.
QUANTILES = (0.025, 0.25, 0.5, 0.75, 0.975)
MOST_GROUPS, MOST_PANELS, MOST_BARS, MOST_CURVE_POINTS = 30, 9, 200, 5000
COMPARISONS = "difference", "lift", "contrast"
#: To take in zero, a comparison's panel grows by at most this many times its width.
ZERO_REACH = 20


def plot_predictive(distribution: Distribution, x: Data, data: Data) -> Figure:
    if isinstance(distribution, Categorical):
        return plot_levels(distribution, x, data)
    shape = distribution.shape
    if 0 in shape:
        raise DataError(f"The distribution has shape {shape}, so there is nothing to plot.")
    if not shape:
        if x is not None:
            raise DataError("x is given, but this is one distribution: pass its values as data=.")
        return _single(distribution, data)
    x = _varying_input(distribution) if x is None and not isinstance(data, pd.Series) else x
    given = distribution.labels if x is None else x
    along = positions(np.arange(shape[0]) if given is None else given, "x")
    if len(along.values) != shape[0]:
        raise DataError(f"x has {len(along.values):,} values: it must have {shape[0]:,}, one each.")
    points = None if data is None else read_points(data, along, shape)
    quantiles = distribution.quantile(QUANTILES).reshape(len(QUANTILES), shape[0], -1)
    # Groups are a tuple of labels, and stay apart even if they are numbers.
    grouped = not along.ordered or (x is None and _are_groups(given, points))
    columns = min(quantiles.shape[-1], MOST_PANELS)
    heading = []
    if columns < quantiles.shape[-1]:
        heading.append(f"Showing the first {columns} of {quantiles.shape[-1]:,} columns.")
    if grouped and shape[0] > MOST_GROUPS:
        heading.append(f"Showing {MOST_GROUPS} of {shape[0]:,}, evenly spaced by their medians.")
    height = 0.9 + 0.24 * min(shape[0], MOST_GROUPS) if grouped else 3.0 if columns == 1 else 2.2
    figure, cells = page(columns, height, heading)
    for column, cell in enumerate(cells):
        axes = panel(figure, cell)
        seen = None if points is None else points._replace(y=points.y[:, column])
        name = (points and points.y_name) or distribution.name or "value"
        if len(shape) > 1:
            at = np.unravel_index(column, shape[1:])
            labels = (
                str(each[int(i)])
                for (_, each), i in zip(distribution._dimensions()[1:], at, strict=True)
            )
            name = f"{name}[:, {', '.join(labels)}]"
        own = distribution._first_axis() if x is None else None
        across = along.name or own or (points and points.x_name)
        if grouped:
            _intervals(axes, along.values, quantiles[..., column], seen)
            axes.set(xlabel=caption(name), ylabel=literal(across or ""))
            if distribution.kind in COMPARISONS:
                _mark_comparison(axes, distribution)
        else:
            _bands(axes, along.values, quantiles[..., column], seen)
            unnamed = "time" if along.values.dtype.kind == "M" else "position" if x is None else ""
            axes.set(xlabel=literal(across or unnamed), ylabel=literal(name))
    return legend(figure)


def _varying_input(distribution: Distribution) -> "pd.Series | None":
    """The one input that differs between predictions, unless their rows have dates or names."""
    labels = distribution.labels
    if distribution.inputs is None or (labels is not None and pd.Index(labels).dtype.kind != "i"):
        return None
    columns = (
        pd.Series(positions(x, "x").values, name=k) for k, x in distribution.inputs().items()
    )
    varying = [column for column in columns if column.nunique() > 1]
    return varying[0] if len(varying) == 1 else None


def _mark_comparison(axes: Axes, distribution: Distribution) -> None:
    """The line at no difference, and a title that says what is compared."""
    axes.axvline(0, color=INK, lw=1, label="no difference")
    title = distribution.kind.capitalize()
    if not distribution.shape:
        above = float(distribution.sf(0))
        chance = (
            "over 99.9%" if above > 0.999 else "under 0.1%" if above < 0.001 else f"{above:.1%}"
        )
        title += f": the probability that it is above 0 is {chance}"
    axes.set_title(title, loc="left", fontsize=10)
    if distribution.kind == "lift":
        axes.xaxis.set_major_formatter(PercentFormatter(1))


def _are_groups(labels: Data, points: Observations | None) -> bool:
    return isinstance(labels, tuple) and (points is None or set(points.x) <= set(labels))


def _bands(axes: Axes, x: Array, quantiles: Array, data: Observations | None) -> None:
    order = np.argsort(x, kind="stable")
    order = order[np.linspace(0, len(x) - 1, min(len(x), MOST_CURVE_POINTS)).round().astype(int)]
    x, (low, lower, median, upper, high) = x[order], quantiles[:, order]
    if len(x) == 1:
        axes.vlines(x, low, high, color=BLUE, alpha=0.3, lw=6, label="95% interval")
        axes.vlines(x, lower, upper, color=BLUE, alpha=0.6, lw=6, label="50% interval")
    else:
        axes.fill_between(x, low, high, color=BLUE, alpha=0.16, lw=0, label="95% band")
        axes.fill_between(x, lower, upper, color=BLUE, alpha=0.32, lw=0, label="50% band")
    axes.plot(x, median, "o" if len(x) == 1 else "-", color=BLUE, label="median")
    if data is not None:
        many = len(data.x) > 500
        style: dict[str, Any] = {"color": INK, "label": "data", "rasterized": many}
        if data.joined:
            axes.plot(data.x, data.y, lw=0.9, marker="" if len(data.x) > 150 else ".", **style)
        else:
            axes.plot(data.x, data.y, ".", ms=2 if many else 5, alpha=0.55, mew=0, **style)
    if x.dtype.kind == "M":
        locator = dates.AutoDateLocator(minticks=3, maxticks=9)
        axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
    elif np.all(x % 1 == 0):
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
        axes.ticklabel_format(axis="x", useOffset=False)


def _intervals(axes: Axes, groups: Array, quantiles: Array, data: Observations | None) -> None:
    if len(groups) > MOST_GROUPS:
        ranks = np.linspace(0, len(groups) - 1, MOST_GROUPS).round().astype(int)
        shown = np.argsort(quantiles[2])[ranks]
        groups, quantiles = groups[shown], quantiles[:, shown]
    row, (low, lower, median, upper, high) = np.arange(len(groups)), quantiles
    axes.hlines(row, low, high, color=BLUE, lw=1.5, label="95% interval")
    axes.hlines(row, lower, upper, color=BLUE, lw=5, label="50% interval")
    axes.plot(median, row, "o", color=BLUE, mfc="white", label="median")
    if data is not None:
        place = {group: i for i, group in enumerate(groups)}
        rows = np.array([place.get(group, np.nan) for group in data.x], dtype=float)
        axes.plot(data.y, rows + 0.28, "|", color=INK, alpha=0.5, ms=5, label="data")
    axes.set_yticks(row, [literal(group, 24) for group in groups])
    axes.set_ylim(len(groups) - 0.4, -0.6)


def _single(distribution: Distribution, data: Data) -> Figure:
    """One density or mass function, over a histogram of the data."""
    figure, (cell,) = page(1, 2.8)
    axes, values = panel(figure, cell), np.zeros(0)
    if data is not None:
        values = floats(data, "data").ravel()
        values = values[np.isfinite(values)]
    if np.asarray(distribution.sample(1, 0)).dtype.kind in "iub":
        _masses(axes, distribution, values)
    else:
        _density(axes, distribution, values)
    name = getattr(data, "name", None)
    axes.set_xlabel(literal(name or distribution.name or "value", 70))
    if distribution.kind in COMPARISONS:
        _mark_comparison(axes, distribution)
    return legend(figure)


def _density(axes: Axes, distribution: Distribution, values: Array) -> None:
    window = own = Window.around(distribution)
    label = "predictive" if distribution.kind == "predictive" else "posterior"
    axes.set(yticks=[], ylabel="density")
    if own.is_point:
        axes.axvline(float(distribution.quantile(0.5)), color=BLUE, lw=2, label="point mass")
        return
    if values.size:
        window = own.including(*own.position(np.array([values.min(), values.max()])))
    if distribution.kind in COMPARISONS and max(own.low, -own.high) < ZERO_REACH * own.width:
        window = window.including(-0.05 * own.width, 0.05 * own.width)
    x = np.union1d(window.grid(), own.grid())
    density, (low, high) = window.density(distribution, x), distribution.interval(0.95)
    axes.plot(x, density, color=BLUE, lw=2, label=label)
    inside = list((low <= x) & (x <= high))
    axes.fill_between(x, density, where=inside, color=BLUE, alpha=0.15, lw=0, label="95% interval")
    top = ceiling(density)
    if values.size:
        height, edges = window.histogram(values, int(np.clip(4 * values.size**0.33, 10, 60)))
        axes.stairs(height, edges, color=INK, label="data")
        top = max(top, height.max())
    axes.set_ylim(0, 1.08 * top)
    window.frame(axes)


def _masses(axes: Axes, distribution: Distribution, values: Array) -> None:
    first, low, high, last = distribution.quantile([0.0005, 0.025, 0.975, 0.9995])
    first, last = np.floor(values.min(initial=first)), np.ceil(values.max(initial=last))
    step = np.ceil((last - first + 1) / MOST_BARS)
    k = np.arange(first, last + step, step)
    mass, inside = np.exp(distribution.log_prob(k)), (low <= k) & (k <= high)
    for part, alpha, label in (inside, 0.8, "95% interval"), (~inside, 0.3, "tails"):
        if part.any():
            axes.bar(k[part], mass[part], 0.85 * step, color=BLUE, alpha=alpha, label=label)
    if values.size > 1:
        share = np.histogram(values, np.append(k, k[-1] + step) - step / 2)[0] / values.size / step
        axes.plot(k[share > 0], share[share > 0], "o", color=INK, ms=4, label="share of the data")
    elif values.size:
        axes.axvline(values[0], color=INK, ls="--", label="data")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.set_ylabel("probability")
