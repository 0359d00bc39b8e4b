"""The stretch of the axis on which a density is drawn."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.axes import Axes

from conjugant.core.types import Array
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.inference.plots.canvas import few_ticks

POINTS = 400
#: A positive parameter gets a logarithmic axis if its upper quantiles differ by this factor.
LOG_RATIO = 100
#: The ends of a logarithmic axis.
LEAST, GREATEST = 1e-100, 1e100


@dataclass(frozen=True)
class Window:
    """From ``low`` to ``high``, which like all positions here are powers of ten if ``log``."""

    low: float
    high: float
    log: bool = False

    @classmethod
    def around(cls, distribution: Distribution, log: bool | None = None) -> Self:
        """Nearly all of the mass, less the far end of a heavy tail."""
        q = distribution.quantile([0.0005, 0.25, 0.75, 0.9995])
        if log is None:
            log = bool(distribution.support[0] >= 0 and np.any(q[2:] / LOG_RATIO > q[1:3]))
        axis = cls(0, 0, log)
        return cls(*axis._bulk(*axis.position(q)), log)

    def with_bulk(self, draws: Array) -> Self:
        """With nearly all of ``draws`` too, wherever they lie."""
        quantiles = np.quantile(self.position(draws), [0.002, 0.25, 0.75, 0.998])
        return self.including(*self._bulk(*quantiles))

    def _bulk(self, first: float, lower: float, upper: float, last: float) -> tuple[float, float]:
        reach = (1.5 if self.log else 4) * (upper - lower)
        return max(first, lower - reach), min(last, upper + reach)

    @property
    def width(self) -> float:
        return self.high - self.low

    @property
    def is_point(self) -> bool:
        """Whether it is too narrow for float64 to draw a curve in."""
        return not self.width > 1e-12 * max(abs(self.low), abs(self.high), 1e-250)

    def position(self, values: Array) -> Array:
        return np.log10(np.clip(values, LEAST, GREATEST)) if self.log else np.asarray(values)

    def value(self, positions: Array) -> Array:
        return 10.0**positions if self.log else positions

    def including(self, *positions: float) -> Self:
        return type(self)(min(self.low, *positions), max(self.high, *positions), self.log)

    def widened(self, factor: float, distribution: Distribution) -> Self:
        """With ``factor`` times its width added at each end, as far as the support goes."""
        low, high = self.position(np.array(distribution.support))
        margin = factor * self.width
        return type(self)(max(self.low - margin, low), min(self.high + margin, high), self.log)

    def edges(self, bins: int) -> Array:
        return self.value(np.linspace(self.low, self.high, bins + 1))

    def grid(self, points: int = POINTS) -> Array:
        """Values strictly inside, since a density may be infinite at the ends."""
        return self.edges(2 * points)[1::2]

    @quietly
    def density(self, distribution: Distribution, x: Array) -> Array:
        """The density per unit of the axis."""
        return np.exp(distribution.log_prob(x)) * (x * np.log(10) if self.log else 1)

    def histogram(self, values: Array, bins: int) -> tuple[Array, Array]:
        """The heights, per unit of the axis, and the edges."""
        edges = self.edges(bins)
        return np.histogram(values, edges)[0] / (values.size * self.width / bins), edges

    def frame(self, axes: Axes) -> None:
        if self.log:
            axes.set_xscale("log")
        if not self.is_point:
            axes.set_xlim(*self.edges(1))
        few_ticks(axes)


def ceiling(density: Array) -> float:
    """The height to show: the peak, unless the density runs off to infinity at an end."""
    inner = density[len(density) // 50 : -(len(density) // 50)]
    return float(min(np.nanmax(density), 1.5 * np.nanmax(inner))) or 1.0
