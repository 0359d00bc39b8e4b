"""Predictive distributions over labels."""

from typing import Any

import numpy as np

from conjugant.core.errors import DataError
from conjugant.core.types import Data
from conjugant.inference.distributions.discrete import Categorical
from conjugant.inference.plots.canvas import BLUE, INK, RED, Figure, legend, literal, page, panel
from conjugant.inference.plots.points import positions
from conjugant.reading.labels import encode

MOST_LEVELS, MOST_ROWS = 20, 30


def plot_levels(distribution: Categorical, x: Data, data: Data) -> Figure:
    """Bars for one distribution, and a shaded table for several. ``data`` are the true labels."""
    levels = distribution.levels
    logs = distribution.log_probs.reshape(-1, len(levels))
    if not len(logs):
        raise DataError("The distribution has no rows, so there is nothing to plot.")
    probs, heading = np.exp(logs[:MOST_ROWS]), []
    shown = np.arange(len(levels))
    if len(levels) > MOST_LEVELS:
        shown = np.argsort(-probs.sum(axis=0), kind="stable")[:MOST_LEVELS]
        heading.append(f"Showing the {MOST_LEVELS} most probable of {len(levels):,} outcomes.")
    name = literal(distribution.name or "outcome")
    names = [literal(levels[i], 24) for i in shown]
    codes = None if data is None else encode(data, "data", levels)[0]
    if not distribution.shape:
        figure, (cell,) = page(1, 0.8 + 0.24 * len(shown), heading)
        axes, row = panel(figure, cell), np.arange(len(shown))
        axes.barh(row, probs[0, shown], color=BLUE, alpha=0.8, label="predictive")
        if codes is not None and (codes := codes[codes >= 0]).size:
            share = np.bincount(codes, minlength=len(levels))[shown] / len(codes)
            axes.plot(share, row, "o", color=INK, mfc="white", label="share of the data")
        axes.set_yticks(row, names)
        axes.set(xlabel="probability", ylabel=name)
        axes.set(ylim=(len(shown) - 0.4, -0.6))
        return legend(figure)

    given = distribution.labels if x is None else x
    rows = positions(range(len(logs)) if given is None else given, "x")
    for argument, values in ("x", rows.values), ("data", codes):
        if values is not None and len(values) != len(logs):
            raise DataError(f"{argument} has {len(values):,} values: it must have {len(logs):,}.")
    if len(logs) > MOST_ROWS:
        heading.append(f"Showing the first {MOST_ROWS} of {len(logs):,} rows.")
    figure, (cell,) = page(1, 1.2 + 0.2 * len(probs), heading)
    axes = panel(figure, cell)
    image = axes.imshow(probs[:, shown], cmap="Blues", vmin=0, vmax=1, aspect="auto")
    figure.colorbar(image, label="probability")
    if codes is not None:
        row, column = np.nonzero(codes[:MOST_ROWS, None] == shown)
        axes.plot(column, row, "o", color=RED, mec="white", label="observed")
    tilt: dict[str, Any] = {"rotation": 45, "ha": "right"} if len("".join(names)) > 40 else {}
    axes.set_xticks(np.arange(len(shown)), names, **tilt)
    axes.set_yticks(np.arange(len(probs)), [literal(r, 24) for r in rows.values[:MOST_ROWS]])
    axes.set(xlabel=name, ylabel=literal(rows.name or distribution._first_axis() or "row"))
    return legend(figure)
