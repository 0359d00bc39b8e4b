"""A few groups' densities on one axis."""

from collections.abc import Hashable, Sequence
from functools import reduce

import numpy as np
from matplotlib.axes import Axes

from conjugant.inference.distributions.univariate import Distribution
from conjugant.inference.plots.canvas import BLUE, GREY, INK, SKY, literal
from conjugant.inference.plots.window import Window, ceiling

#: The colour and the dashes of each group. None is the solid blue of a posterior drawn alone.
STYLES = [
    ("#009E73", "-"),
    ("#CC79A7", "--"),
    (INK, "-."),
    ("#E69F00", (0, (5, 1, 1, 1, 1, 1))),
    (SKY, (0, (8, 2))),
    (BLUE, (0, (2, 1))),
]
MOST_OVERLAID = len(STYLES)


def draw_overlay(
    axes: Axes,
    groups: Sequence[Hashable],
    posteriors: Sequence[Distribution],
    prior: Distribution | None,
) -> None:
    """Each density, shaded over its 95% interval, and the prior that the groups share."""
    log = all(Window.around(each).log for each in posteriors)
    own = [Window.around(each, log) for each in posteriors]
    window = reduce(lambda a, b: a.including(b.low, b.high), own).widened(0.03, posteriors[0])
    top = 0.0
    for group, each, near, (colour, dashes) in zip(groups, posteriors, own, STYLES, strict=False):
        # The space keeps Matplotlib from hiding a label that starts with an underscore.
        label = literal(group, 24)
        label = f" {label}" if label.startswith("_") or not label else label
        if near.is_point:
            axes.axvline(float(each.quantile(0.5)), color=colour, ls=dashes, lw=2, label=label)
            continue
        x = np.union1d(window.grid(200), near.grid(200))
        density, (low, high) = window.density(each, x), each.interval(0.95)
        axes.plot(x, density, color=colour, ls=dashes, lw=2, label=label)
        inside = list((low <= x) & (x <= high))
        axes.fill_between(x, density, where=inside, color=colour, alpha=0.12, lw=0)
        top = max(top, ceiling(near.density(each, near.grid(200))))
    if prior is not None and not window.is_point:
        x = window.grid()
        axes.plot(x, window.density(prior, x), color=GREY, ls=":", lw=2, label="prior")
    axes.set(yticks=[], ylim=(0, 1.08 * top or 1))
    window.frame(axes)
