"""Maps from a parameter x to a position t on the whole real line.

There, quadrature meets no boundary and no infinite density, and values of x that would round to a
boundary stay apart.
"""

import numpy as np
from scipy import special

from conjugant.core.types import Array, Numbers

#: Beyond this distance from zero, exp(t) nears the limits of float64.
FAR = 600.0


class Link:
    """t = x, for a parameter that may be any number."""

    #: Positions at which integrands bend, however far apart the distribution's quantiles are.
    bends = np.zeros(1)
    #: The range of x.
    support = -np.inf, np.inf

    def to_line(self, x: Array) -> Array:
        return x

    def from_line(self, t: Array) -> Array:
        return t

    def log_slope(self, t: Array) -> Numbers:
        """log dx/dt."""
        return 0.0

    def log_size(self, t: Array) -> Array:
        """log |x|."""
        return np.log(np.abs(t))

    def add(self, t: Array, d: float) -> Array:
        """The position of x + d."""
        return t + d

    def grow(self, t: Array, d: float) -> Array:
        """The position of x (1 + d)."""
        return t + t * d

    def shrink(self, t: Array, d: float) -> Array:
        """The position of x / (1 + d)."""
        return t / (1 + d)


class Log(Link):
    """t = log x, for a positive parameter."""

    support = 0.0, np.inf

    def to_line(self, x: Array) -> Array:
        return np.log(x)

    def from_line(self, t: Array) -> Array:
        return np.exp(np.minimum(t, FAR))

    def log_slope(self, t: Array) -> Numbers:
        return t

    def log_size(self, t: Array) -> Array:
        return t

    def add(self, t: Array, d: float) -> Array:
        return np.log(np.maximum(np.exp(t) + d, 0)) if d else t

    def grow(self, t: Array, d: float) -> Array:
        return t + np.log1p(d)

    def shrink(self, t: Array, d: float) -> Array:
        return t - np.log1p(d)


class Logit(Link):
    """t = log(x / (1 − x)), for a chance."""

    bends = np.sinh(np.linspace(-4.5, 4.5, 17))
    support = 0.0, 1.0

    def to_line(self, x: Array) -> Array:
        return special.logit(x)

    def from_line(self, t: Array) -> Array:
        return special.expit(t)

    def log_slope(self, t: Array) -> Numbers:
        return special.log_expit(t) + special.log_expit(-t)

    def log_size(self, t: Array) -> Array:
        return special.log_expit(t)

    def add(self, t: Array, d: float) -> Array:
        x, rest = special.expit(t) + d, special.expit(-t) - d
        return np.log(np.maximum(x, 0)) - np.log(np.maximum(rest, 0)) if d else t

    def grow(self, t: Array, d: float) -> Array:
        rest = special.expit(-t) - d * special.expit(t)
        return special.log_expit(t) + np.log1p(d) - np.log(np.maximum(rest, 0)) if d else t

    def shrink(self, t: Array, d: float) -> Array:
        return special.log_expit(t) - np.log(np.maximum(special.expit(-t) + d, 0)) if d else t


class Scaled(Link):
    """x = shift + scale · (the parameter of another link), with a positive scale.

    ``Scaled(Logit(), -1, 2)`` serves a correlation, and ``Scaled(Log(), 1)`` a number above 1.
    """

    def __init__(self, link: Link, shift: float, scale: float = 1.0) -> None:
        self.link, self.shift, self.scale = link, shift, scale
        self.support = shift + scale * link.support[0], shift + scale * link.support[1]

    def to_line(self, x: Array) -> Array:
        return self.link.to_line((x - self.shift) / self.scale)

    def from_line(self, t: Array) -> Array:
        return self.shift + self.scale * self.link.from_line(t)

    def log_slope(self, t: Array) -> Numbers:
        return np.log(self.scale) + self.link.log_slope(t)

    def log_size(self, t: Array) -> Array:
        return np.log(np.abs(self.from_line(t)))

    def add(self, t: Array, d: float) -> Array:
        return self.link.add(t, d / self.scale)

    def grow(self, t: Array, d: float) -> Array:
        return self.to_line(np.clip(self.from_line(t) * (1 + d), *self.support))


def link_for(low: float, high: float) -> Link:
    """The link with the smallest range that holds the values from ``low`` to ``high``."""
    if low < 0:
        return Link()
    return Logit() if high <= 1 else Log()
