"""Inclusion probabilities, beside the terms of the most probable subsets."""

from typing import TYPE_CHECKING

import numpy as np

from conjugant.inference.plots import canvas
from conjugant.inference.plots.canvas import BLUE, GREY, INK, Figure, literal

if TYPE_CHECKING:
    import pandas as pd

MOST_TERMS, MOST_SUBSETS = 40, 24


def plot_selection(inclusion: "pd.Series", top: "pd.DataFrame", heading: str) -> Figure:
    shown = inclusion.sort_values(ascending=False, kind="stable").iloc[-MOST_TERMS:]
    top, rows = top.iloc[:MOST_SUBSETS], np.arange(len(shown))
    notes = [
        f"{heading}.",
        f"The best {len(top)} hold {top['probability'].sum():.1%} of the probability.",
    ]
    if len(shown) < len(inclusion):
        notes.append(f"{len(inclusion) - len(shown):,} kept terms are not shown.")
    figure, (cell,) = canvas.page(1, 0.9 + 0.25 * max(len(shown), 3), notes)
    figure.set_figwidth(figure.get_figwidth() + 0.2 * len(top))
    halves = cell.subgridspec(1, 2, width_ratios=[12, max(len(top), 6)])

    bars = canvas.panel(figure, halves[0])
    labels = [f"{share:.2f}" for share in shown]
    bars.bar_label(bars.barh(rows, shown, 0.7, color=BLUE), labels, padding=3, fontsize=8)
    bars.set_yticks(rows, [literal(name, 28) for name in shown.index])
    bars.set(xlim=(0, 1.14), xticks=np.linspace(0, 1, 5), ylim=(max(len(rows), 1) - 0.4, -0.6))
    bars.spines["bottom"].set_bounds(0, 1)
    bars.set_xlabel("probability of inclusion")

    grid = canvas.panel(figure, halves[1])
    grid.sharey(bars)
    for column, terms in enumerate(top["terms"]):
        has = np.array([name in terms for name in shown.index], dtype=bool)
        grid.plot(np.full(has.sum(), column), rows[has], "s", color=INK, ms=7)
        grid.plot(np.full((~has).sum(), column), rows[~has], ".", color=GREY, ms=2)
    grid.set_xticks(
        range(len(top)), [f"{p:.3f}" if p >= 1e-3 else f"{p:.0e}" for p in top["probability"]]
    )
    grid.tick_params(axis="x", rotation=90, labelsize=8)
    grid.tick_params(axis="y", left=False, labelleft=False)
    grid.spines["left"].set_visible(False)
    grid.set(xlim=(-0.6, len(top) - 0.4), xlabel="the best subsets' probabilities")
    return figure
