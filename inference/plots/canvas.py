"""Figures that belong to no pyplot window, their colours, and text that stays text."""

import io
import math
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import matplotlib.figure
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.gridspec import SubplotSpec
from matplotlib.ticker import LogLocator, MaxNLocator

# Okabe and Ito's colours. Curves differ in their dashes too, so that colour is never the only cue.
BLUE, SKY, RED, GREY, INK = "#0072B2", "#56B4E9", "#D55E00", "#767676", "#1a1a1a"
#: Inches.
PANEL_WIDTH, LEAST_WIDTH, LINE_HEIGHT = 3.2, 6.4, 0.2


class Figure(matplotlib.figure.Figure):
    """A Matplotlib figure that pyplot does not track, so it needs no display and no closing."""

    def png(self, dpi: float | None = None) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png", dpi=dpi or self.dpi)
        return picture.getvalue()

    def _repr_png_(self) -> bytes:
        return self.png()

    def show(self, warn: bool = True) -> None:
        """Hand the figure to pyplot, and open it in a window."""
        from matplotlib import pyplot

        if self.canvas.manager is None or not pyplot.fignum_exists(self.canvas.manager.num):
            pyplot.figure(FigureClass=lambda **_: self)  # type: ignore[arg-type]
        pyplot.show()


def literal(text: object, most: int | None = 36) -> str:
    """``text`` on one line of at most ``most`` characters, which is never read as mathematics."""
    line = " ".join(str(text).split())
    if most and len(line) > most:
        line = f"{line[: most // 2]}…{line[1 - most // 2 :]}"
    return line.replace("$", r"\$")


def caption(text: object) -> str:
    """A name under a panel, on at most two lines."""
    line = " ".join(str(text).split())
    first = next(iter(textwrap.wrap(line, 34)), "")
    return f"{literal(first)}\n{literal(line[len(first) :], 34)}".rstrip()


def page(
    panels: int, height: float, heading: Sequence[str] = (), most_columns: int = 3
) -> tuple[Figure, list[SubplotSpec]]:
    """A figure under some sentences, and a grid cell of ``height`` inches for each panel."""
    figure, (cells,) = banded_page([Band(panels, height, most_columns)], heading)
    return figure, cells


class Band(NamedTuple):
    """So many panels, each of ``height`` inches, in rows across a page."""

    panels: int
    height: float
    most_columns: int = 3

    @property
    def rows(self) -> int:
        return math.ceil(self.panels / self.most_columns)

    @property
    def columns(self) -> int:
        return math.ceil(self.panels / max(self.rows, 1))


def banded_page(
    bands: Sequence[Band], heading: Sequence[str]
) -> tuple[Figure, list[list[SubplotSpec]]]:
    """A figure under some sentences, and the cells of each band. A band may be empty."""
    width = max(PANEL_WIDTH * max(band.columns for band in bands), LEAST_WIDTH)
    lines = [line for text in heading for line in textwrap.wrap(text, int(12 * width))]
    heights = [band.height for band in bands for _ in range(band.rows)]
    size = width, sum(heights) + LINE_HEIGHT * len(lines) + 0.5
    figure = Figure(figsize=size, dpi=100, layout="constrained")
    figure.get_layout_engine().set(w_pad=0.08, h_pad=0.06)  # type: ignore[union-attr, call-arg]
    if lines:
        text = "\n".join(literal(line, None) for line in lines)
        figure.suptitle(text, x=0.1 / width, ha="left", fontsize=10)
    columns = math.lcm(*(band.columns for band in bands if band.panels))
    grid = figure.add_gridspec(len(heights), columns, height_ratios=heights)
    cells, top = [], 0
    for band in bands:
        span = columns // max(band.columns, 1)
        places = (divmod(i, band.columns) for i in range(band.panels))
        cells.append([grid[top + row, k * span : (k + 1) * span] for row, k in places])
        top += band.rows
    return figure, cells


def panel(figure: Figure, cell: SubplotSpec, sharex: Axes | None = None) -> Axes:
    axes = figure.add_subplot(cell, sharex=sharex)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=9)
    return axes


def few_ticks(axes: Axes) -> None:
    """Keep the numbers under a narrow panel apart."""
    if axes.get_xscale() == "linear":
        wide = axes.get_position().width > 0.5
        axes.xaxis.set_major_locator(MaxNLocator(8 if wide else 5, steps=[1, 2, 2.5, 5, 10]))
        axes.ticklabel_format(axis="x", scilimits=(-3, 6 if wide else 5))
    else:
        axes.xaxis.set_major_locator(LogLocator(numticks=6))


def legend(figure: Figure, title: str | None = None) -> Figure:
    """Add one legend under the panels, with each label once."""
    handles: dict[str, Artist] = {}
    for axes in figure.axes:
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            handles.setdefault(label, handle)
    if handles:
        # In inches, about: the text, and a key for each label.
        needed = sum(0.065 * len(label) + 0.55 for label in handles)
        figure.legend(
            handles.values(),
            handles.keys(),
            loc="outside lower center",
            ncols=math.ceil(len(handles) / math.ceil(needed / (1.05 * figure.get_figwidth()))),
            title=title and literal(title),
            title_fontsize=9,
            frameon=False,
            fontsize=9,
            columnspacing=1.4,
        )
    return figure
