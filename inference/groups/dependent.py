"""Comparisons of groups that are independent only given their population, φ.

Each is the comparison of independent groups, averaged over the nodes of φ:

    P(θᵢ is the best) = Σₖ wₖ P(θᵢ is the best | φₖ)
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.polynomial import chebyshev, legendre
from scipy import special

from conjugant.core.types import Array, Numbers
from conjugant.inference.distributions.roots import first_float, normal_score, solve
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.inference.groups.best import compete
from conjugant.inference.groups.contrast import Contrast

#: The weight of the lightest nodes, which comparisons leave out.
NEGLIGIBLE = 1e-8
#: The few nodes that stand in for all integrate polynomials up to this degree as they do.
DEGREE = 10
#: The normal scores at which the panels of a contrast end, and the rule on each panel.
_SCORES = np.array([0.0, 1.0, 2.0, 3.2, 4.8, 8.0])
_POINTS, _WEIGHTS = legendre.leggauss(5)


def heavy(log_weights: Array) -> Array:
    """The positions of the nodes that are not negligible."""
    order = np.argsort(log_weights)
    return np.sort(order[np.cumsum(np.exp(log_weights[order])) > NEGLIGIBLE])


def fewer(weights: Array, spread: Array, mean: Array) -> tuple[Array, Array]:
    """A few of the nodes, with new weights that keep the expectations of smooth functions.

    By Carathéodory's theorem, any m expectations can be kept with at most m of the nodes, and
    non-negative least squares finds them. Those kept are of polynomials in the two variables,
    squeezed into (−1, 1), and of the spread itself.
    """
    from scipy.optimize import nnls

    typical = np.exp(weights @ np.log(spread))
    z = mean - weights @ mean
    u, v = (spread - typical) / (spread + typical), np.tanh(z / (6 * weights @ np.abs(z)))
    degrees = np.add.outer(range(DEGREE + 1), range(DEGREE + 1)).ravel()
    basis = chebyshev.chebvander2d(u, v, [DEGREE, DEGREE])[:, degrees <= DEGREE]
    root = np.sqrt(weights)
    orthonormal = np.linalg.qr(root[:, None] * np.column_stack([basis, spread / typical]))[0].T
    new = root * nnls(orthonormal, orthonormal @ root, maxiter=100 * len(root))[0]
    return np.flatnonzero(new), new[new > 0] / new.sum()


def along_rows(nodes: Array, log_weights: Array) -> tuple[Array, Array]:
    """Fewer nodes (spread, mean) and their weights: a Gauss rule for the mean at each spread.

    A contrast shrinks with the spread, so it needs every value of that. It varies slowly with the
    mean, which is a log or a logit. The rule's nodes are the eigenvalues of a Jacobi matrix.
    """
    kept = heavy(log_weights)
    nodes, weights, rows = nodes[kept], special.softmax(log_weights[kept]), []
    for spread in np.unique(nodes[:, 0]):
        t, w = nodes[nodes[:, 0] == spread, 1], weights[nodes[:, 0] == spread]
        if (count := 4 + int(8 * np.cov(t, aweights=w, bias=True) ** 0.5)) < len(t):
            centre, half = (t.max() + t.min()) / 2, np.ptp(t) / 2
            basis = chebyshev.chebvander((t - centre) / half, count - 1)
            Q = np.linalg.qr(np.sqrt(w)[:, None] * basis)[0]
            offsets, vectors = np.linalg.eigh(Q.T * (t - centre) @ Q)
            t, w = centre + offsets, w.sum() * vectors[0] ** 2
        rows.append([np.full(len(t), spread), t, w])
    table = np.hstack(rows)
    return table[:2].T, table[2]


@quietly
def compete_given(
    log_weights: Array,
    spread: Array,
    mean: Array,
    groups_at: Callable[[int], Distribution],
    minimize: bool,
) -> tuple[Array, Array]:
    """P(θᵢ is the best) and E|best θ − θᵢ|, where ``groups_at(k)`` is θ given the node k."""
    kept = heavy(log_weights)
    chosen, weights = fewer(special.softmax(log_weights[kept]), spread[kept], mean[kept])
    each = (np.array(compete(groups_at(k), minimize)) for k in kept[chosen])
    p_best, loss = sum(map(np.multiply, weights, each))  # type: ignore[misc]
    return p_best, loss


@dataclass(frozen=True, eq=False, repr=False)
class MixedContrast(Distribution):
    """A difference or a lift of two positive parameters, averaged over nodes.

    Attributes
    ----------
    weights, each
        The weights (nodes,), and the contrast of an x and a y that have the shape (nodes,).
    expectation, deviation
        The mean and the sd.
    """

    weights: Array
    each: Contrast
    expectation: float
    deviation: float

    @property
    def shape(self) -> tuple[int, ...]:
        return ()

    @property
    def support(self) -> tuple[float, float]:
        return self.each.support

    @cached_property
    def _ends(self) -> tuple[Array, Array]:
        """Quantiles (ends, nodes) of x and of y, on the line."""

        def quantiles(theta: Distribution) -> Array:
            def score(t: Array) -> Array:
                lower, upper = theta._line_cdf(t[0]), theta._line_sf(t[1])
                return np.array([normal_score(lower), -normal_score(upper)])

            z = np.array([-_SCORES, _SCORES])[..., None]
            lower, upper = solve(score, z, *theta._line_bulk())
            return np.concatenate([lower[:0:-1], upper])

        return quantiles(self.each.x), quantiles(self.each.y)

    def _rule(self, d: float) -> tuple[Array, Array, Array, Array]:
        """Positions of y (points, nodes), their probabilities, and the first and last y.

        Outside those two, either y has no mass or the x that makes ``d`` is beyond all of x's.
        """
        theirs, own = self.each._y_at(self._ends[0], d), self._ends[1]
        first, last = np.clip(theirs[[0, -1]], own[0], own[-1])
        ends = np.sort(np.clip(np.concatenate([own, theirs[1:-1]]), first, last), axis=0)
        half = np.diff(ends, axis=0)[:, None] / 2
        t = (ends[:-1, None] + half * (1 + _POINTS[:, None])).reshape(-1, len(self.weights))
        widths = (half * _WEIGHTS[:, None]).reshape(t.shape)
        return t, widths * np.exp(self.each.y._line_log_prob(t)), first, last

    def _tail(self, d: float, upper: bool) -> float:
        low, high = self.support
        if not low < d < high:
            return np.nan if np.isnan(d) else float((d >= high) != upper)
        (t, mass, first, last), x, y = self._rule(d), self.each.x, self.each.y
        at, outside = self.each._x_at(t, d), np.array([y._line_cdf(first), y._line_sf(last)])
        below, above = (mass * (tail := x._line_cdf(at))).sum(0), (mass * (1 - tail)).sum(0)
        own = outside[0] + above if upper else outside[1] + below
        return self.weights @ (own / (below + above + outside.sum(axis=0)))

    def _density(self, d: float) -> float:
        if not np.isfinite(d):
            return np.nan if np.isnan(d) else 0.0
        (t, mass, _, _), x = self._rule(d), self.each.x
        at = self.each._x_at(t, d)
        logs = x._line_log_prob(at) - x._link.log_slope(at) + self.each._slope(t)[1]
        return np.sum(mass * np.exp(logs), axis=0, where=np.isfinite(at)) @ self.weights

    def _mean(self) -> Numbers:
        return self.expectation

    def _sd(self) -> Numbers:
        return self.deviation

    def _quantile(self, q: Array) -> Array:
        return np.vectorize(self._root, [float])(q)

    def _root(self, q: float) -> float:
        """Each value of the CDF is dear, so this takes no more digits than the CDF has."""
        from scipy.optimize import brentq

        if q in (0, 1):
            return self.support[int(q)]
        centre, scale = self._bulk()

        @cache
        def miss(u: float) -> float:
            below = self._tail(float(centre + scale * np.sinh(u)), upper=False)
            return float(normal_score(np.asarray(below)) - normal_score(np.asarray(q)))

        inner = outer = float(np.arcsinh(special.ndtri(q)))
        step = -np.copysign(0.5, miss(inner))
        while miss(outer) * step < 0 and abs(outer) < 100:
            inner, outer, step = outer, outer + step, 2 * step
        if miss(inner) * miss(outer) < 0:
            outer = brentq(miss, inner, outer, xtol=1e-8, maxiter=30, disp=False)
        if abs(miss(outer)) < 1e-6:
            return float(centre + scale * np.sinh(outer))
        return float(first_float(lambda d: self._cdf(d) >= q, 0.0, *self.support))

    def _bulk(self) -> tuple[Array, Array]:
        x, y = (self.each.x._link.from_line(t[:, self.weights.argmax()]) for t in self._ends)
        middle = len(x) // 2
        centre = self.each._compare(x[middle], y[middle])
        return centre, np.abs(self.each._compare(x[middle + 1], y[middle - 1]) - centre)

    def _cdf(self, x: Array) -> Array:
        return np.vectorize(self._tail, [float])(x, False)

    def _sf(self, x: Array) -> Array:
        return np.vectorize(self._tail, [float])(x, True)

    def _log_prob(self, x: Array) -> Array:
        return np.log(np.vectorize(self._density, [float])(x))

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        nodes = rng.choice(len(self.weights), size, p=self.weights)
        x, y = (theta._take(nodes)._sample(rng, size) for theta in (self.each.x, self.each.y))
        return self.each._compare(x, y)

    mode = Contrast.mode
