"""The integrated sites: coordinates φ on the real line for the continuous, and a list of the values
of the discrete.
"""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from conjugant.core.errors import NotConjugateError
from conjugant.core.types import Array, Numbers, Sites
from conjugant.inference.distributions.links import Link, Log, Logit, Scaled
from conjugant.inference.integration.recording import Recording
from conjugant.inference.integration.tape import Varying

MOST_SCALARS = 3
#: The most combinations of values that the discrete scalars may have.
MOST_CASES = 10_000


class Below(Link):
    """t = −log(high − x), for a parameter that has an upper bound alone."""

    def __init__(self, high: float) -> None:
        self.support = -np.inf, high

    def to_line(self, x: Array) -> Array:
        return -np.log(self.support[1] - x)

    def from_line(self, t: Array) -> Array:
        return self.support[1] - Log().from_line(-t)

    def log_slope(self, t: Array) -> Numbers:
        return -t


def link_between(low: float, high: float) -> Link:
    if low == -np.inf:
        return Link() if high == np.inf else Below(high)
    if high == np.inf:
        return Scaled(Log(), low) if low else Log()
    return Logit() if (low, high) == (0, 1) else Scaled(Logit(), low, high - low)


def bounds_of(recording: Recording, site: str) -> tuple[Array, Array]:
    """The ends of the support of each entry of a site, which must be known intervals."""
    parts, outline, problem = recording.fixed[site], recording.latents[site], ""
    if not parts["elementwise"]:
        problem = "its entries constrain one another, as those of a simplex do"
    elif "low" not in parts or "high" not in parts:
        problem = "its support depends on another latent (draw a fraction, and scale that)"
    elif outline.discrete and not np.all(parts["high"] - parts["low"] < MOST_CASES):
        problem = (
            f"it is discrete and not observed, and has over {MOST_CASES:,} values (if it is data, "
            "pass its values)"
        )
    if problem:
        raise NotConjugateError(
            f"Site {site!r} cannot be integrated over: {problem}. Sample the program with cj.nuts."
        )
    low, high = (np.broadcast_to(parts[end], outline.shape).ravel() for end in ("low", "high"))
    return low, high


class Scalars:
    """The sites that are integrated over. A node is a value of φ and one of the ``cases``.

    Attributes
    ----------
    continuous, discrete
        The shape of each site of either kind.
    links, owners
        For each coordinate of φ, its map to the real line, and its site.
    cases
        Each combination of values of the entries of the discrete sites, (cases, entries).
    """

    def __init__(self, recording: Recording, sites: Sequence[str]) -> None:
        outlines = {name: site for name, site in recording.latents.items() if name in sites}
        self.names = list(outlines)
        self.continuous = {k: site.shape for k, site in outlines.items() if not site.discrete}
        self.discrete = {k: site.shape for k, site in outlines.items() if site.discrete}

        def ends(names: dict[str, tuple[int, ...]]) -> list[tuple[float, float]]:
            return [pair for k in names for pair in zip(*bounds_of(recording, k), strict=True)]

        self.links = tuple(link_between(float(a), float(b)) for a, b in ends(self.continuous))
        self.owners = [k for k, shape in self.continuous.items() for _ in np.ndindex(shape)]
        self.ranges = [range(int(low), int(high) + 1) for low, high in ends(self.discrete)]
        if (count := math.prod(map(len, self.ranges))) > MOST_CASES:
            raise NotConjugateError(
                f"The discrete latents have {count:,} combinations of values, and at most "
                f"{MOST_CASES:,} are summed over. Sample the program with cj.nuts."
            )
        self.cases = np.array(list(product(*self.ranges)), int).reshape(count, len(self.ranges))
        self.inputs = {
            name: Varying(site.shape, np.dtype(np.int64 if site.discrete else float))
            for name, site in outlines.items()
        }

    def values(self, phi: Array, case: Array) -> Sites:
        """The sites at n nodes, from φ (n, d) and the position (n,) of each one's case."""
        x = np.array([link.from_line(t) for link, t in zip(self.links, phi.T, strict=True)])
        sites = split(x.T.reshape(phi.shape), self.continuous) | split(
            self.cases[case], self.discrete
        )
        return {name: sites[name] for name in self.names}

    def nodes(self, values: Sites) -> tuple[Array, Array]:
        """The inverse of :meth:`values`. Outside the support, φ is nan or the case is −1."""
        n = len(next(iter(values.values())))
        x, k = (join(values, shapes, n) for shapes in (self.continuous, self.discrete))
        phi = np.array([link.to_line(column) for link, column in zip(self.links, x.T, strict=True)])
        case, possible = np.zeros(n, int), np.ones(n, bool)
        for column, each in zip(k.T, self.ranges, strict=True):
            possible &= np.isin(column, each)
            case = case * len(each) + np.where(possible, column - each.start, 0).astype(int)
        return phi.T.reshape(x.shape), np.where(possible, case, -1)

    def log_slope(self, phi: Array) -> Array:
        """log |d sites / dφ|"""
        slopes = (link.log_slope(t) for link, t in zip(self.links, phi.T, strict=True))
        return sum(map(np.asarray, slopes), np.zeros(len(phi)))


def split(columns: Array, shapes: dict[str, tuple[int, ...]]) -> Sites:
    """An array (n, entries) as sites (n, *shape)."""
    sites, start = {}, 0
    for site, shape in shapes.items():
        stop = start + math.prod(shape)
        sites[site], start = columns[:, start:stop].reshape(len(columns), *shape), stop
    return sites


def join(values: Sites, shapes: dict[str, tuple[int, ...]], n: int) -> Array:
    """The inverse of :func:`split`."""
    parts = (np.reshape(values[site], (n, math.prod(shape))) for site, shape in shapes.items())
    return np.hstack([np.zeros((n, 0)), *parts])
