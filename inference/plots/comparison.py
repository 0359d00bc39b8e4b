"""Draws against the exact posterior: their densities, and the difference of their CDFs."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from conjugant.core.errors import DataError
from conjugant.core.types import Data
from conjugant.inference.plots import canvas
from conjugant.inference.plots.canvas import BLUE, GREY, INK, RED, SKY, Figure, caption, literal
from conjugant.inference.plots.choice import furthest
from conjugant.inference.plots.gaps import LEVEL, Gap, worst_jointly
from conjugant.inference.plots.window import Window, ceiling

if TYPE_CHECKING:
    from conjugant.inference.checking.report import Report

MOST_PANELS, MOST_CHAINS = 6, 16


def plot_report(report: "Report", parameters: Data) -> Figure:
    target, draws = report.target, report.draws
    if not next(iter(draws.values())).size:
        raise DataError("There are no draws to plot.")
    choice, marginals = furthest(target, draws, parameters, MOST_PANELS), target.family.marginals()
    gaps = [
        (caption(e.label), Gap.of(marginals[e.site].entry(*e.at), e.of(draws), target.size))
        for e in choice.entries
    ]
    heading = [repr(report), choice.note]
    hidden = report.verdict == "disagree" and not any(gap.outside.any() for _, gap in gaps)
    if hidden and parameters is None and (joint := worst_jointly(target, draws)):
        labels, sign, gap = joint
        if gap.outside.any():
            names = f"\n{sign} ".join(literal(label, 30) for label in labels)
            gaps.append((f"conditional normal score of\n{names}", gap))
            heading.append("Each parameter looks right alone. The last panel tests them jointly.")
    figure, cells = canvas.page(len(gaps), 3.3, heading)
    for cell, (label, gap) in zip(cells, gaps, strict=True):
        halves = cell.subgridspec(2, 1, height_ratios=[3, 2], hspace=0)
        above = canvas.panel(figure, halves[0])
        below = canvas.panel(figure, halves[1], sharex=above)
        _densities(above, gap, report.sampler)
        _difference(below, gap, apart=report.verdict == "inconclusive")
        gap.window.frame(below)
        above.tick_params(labelbottom=False)
        above.xaxis.get_offset_text().set_visible(False)
        below.set_xlabel(label)
        if cell.is_first_col():
            above.set_ylabel("density", fontsize=9)
            below.set_ylabel("CDF of draws\n− exact CDF", fontsize=9)
    return canvas.legend(figure)


def _densities(axes: Axes, gap: Gap, sampler: str) -> None:
    exact, window = gap.exact, gap.window
    own, top = Window.around(exact), 0.0
    if not window.is_point:
        height, edges = window.histogram(gap.draws, int(np.clip(2.2 * gap.draws.size**0.33, 8, 60)))
        axes.stairs(height, edges, fill=True, color=SKY, alpha=0.7, label=sampler)
        top = height.max()
    if own.is_point:
        axes.axvline(float(exact.quantile(0.5)), color=INK, label="exact")
    else:
        x = np.union1d(window.grid(), own.grid())
        axes.plot(x, window.density(exact, x), color=INK, label="exact")
        top = max(top, ceiling(own.density(exact, own.grid())))
    axes.set(yticks=[], ylim=(0, 1.08 * top or 1))


def _difference(axes: Axes, gap: Gap, apart: bool) -> None:
    """The gap in its band. Chains that have not mixed are drawn ``apart`` as well."""
    axes.axhline(0, color=INK, lw=0.6)
    if gap.window.is_point:
        axes.set_yticks([])
        return
    x, pooled, outside = gap.x, gap.pooled, gap.outside
    chains = gap.chains[: MOST_CHAINS if apart and len(gap.chains) > 1 else 0]
    axes.fill_between(x, gap.low, gap.high, color="0.85", lw=0, label=f"{LEVEL:.0%} band")
    for chain in chains:
        axes.plot(x, chain, color=GREY, lw=0.7, label="each chain")
    axes.plot(x, pooled, color=BLUE, lw=1.3, label="difference")
    if outside.any():
        axes.plot(x[outside], pooled[outside], "o", color=RED, ms=3.5, label="outside the band")
    reach = 1.15 * max(np.abs([gap.low, gap.high, pooled, *chains]).max(), 1e-3)
    axes.set_ylim(-reach, reach)
