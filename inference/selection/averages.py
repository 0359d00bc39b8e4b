"""The weights and the predictions, averaged over the subsets.

Their means and standard deviations are exact sums over every subset (``moments.py``). Their CDFs
and quantiles are those of a mixture of a bounded number of Student-t components.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy import special

from conjugant.core.types import Array, Numbers
from conjugant.inference.conjugate.line import noise_draws
from conjugant.inference.distributions.continuous import StudentT
from conjugant.inference.distributions.mixture import Mixture
from conjugant.inference.distributions.on_demand import OnDemand
from conjugant.inference.distributions.univariate import Distribution, EntryOf
from conjugant.inference.selection.components import Components
from conjugant.inference.selection.moments import Below, all_subsets
from conjugant.inference.selection.weighing import Weigher

#: A table of the standard Student-t CDF runs from −REACH to REACH, with this many steps.
REACH, STEPS = 8, 2**16


@dataclass(frozen=True, eq=False)
class Average:
    """The posterior of the line over all the subsets.

    Attributes
    ----------
    centre
        The mean of each column of [X y], or None if there is no intercept.
    """

    weigher: Weigher
    centre: Array | None
    mass: Numbers

    @cached_property
    def moments(self) -> Below:
        return all_subsets(self.weigher)

    @cached_property
    def components(self) -> Components:
        return Components.of(self.weigher)

    def predictive(self, X: Array, noise: Numbers) -> "AveragedLine":
        """The line at the rows of ``X``, which has no column for the intercept."""
        if self.centre is None:
            return self._line(X, 0.0, 0.0, noise)
        # At the centre the line is Normal(mean of y, σ² / Σ precision), whatever the slopes are.
        return self._line(X - self.centre[:-1], self.centre[-1], float(1 / self.mass), noise)

    def _line(self, X: Array, offset: float, shared: float, noise: Numbers) -> "AveragedLine":
        tree = self.weigher.tree
        X = X[:, tree.order] / tree.lengths[:-1]
        lines = _Lines(self.components, X, offset, tree.lengths[-1], shared, noise)
        return AveragedLine(np.log(self.components.probability), lines, self.moments)

    def slopes(self, inclusion: Array, prob: float) -> Array:
        """The mean, sd and interval of each slope, (p, 4). It is 0 wherever it is left out."""
        tail, p = (1 - prob) / 2, len(inclusion)
        every = self._line(np.eye(p), 0.0, 0.0, noise=False)
        ends, parts = np.zeros((p, 2)), self.components
        for j, has in zip(self.weigher.tree.order, parts.taken.T, strict=True):
            at = np.flatnonzero(has[parts.subset])
            if len(at) and inclusion[j] > tail:
                shares = parts.probability[at] / parts.probability[at].sum()
                given = Mixture(np.log(shares), every.components._take(at, j))
                ends[j] = _quantiles_with_zero(given, inclusion[j], np.array([tail, 1 - tail]))
        return np.column_stack([every.mean(), every.sd(), ends])


def _quantiles_with_zero(given: Distribution, share: float, q: Array) -> Array:
    """Of a value that is drawn from ``given`` with probability ``share``, and otherwise is 0."""
    below = share * given.cdf(0.0)
    is_zero = (below < q) & (q < below + 1 - share)
    within = np.where(q <= below, q / share, 1 - (1 - q) / share)
    return np.where(is_zero, 0.0, given.quantile(np.where(is_zero, 0.5, within.clip(0, 1))))


@lru_cache(maxsize=4)
def _cdf_table(df: float) -> Array:
    return special.stdtr(df, np.linspace(-REACH, REACH, STEPS + 1))


@dataclass(frozen=True, eq=False, repr=False)
class _TabulatedT(StudentT):
    """Components that share one ``df``. Their CDFs are nearly all of the work of an interval.

    Straight lines between the entries of a table give them to 2e-9, several times faster.
    """

    def _cdf(self, x: Array) -> Array:
        z = (x - self.loc) / self.scale
        if z.size < STEPS / 8:
            return super()._cdf(x)
        table, inside = _cdf_table(float(np.ravel(self.df)[0])), np.abs(z) < REACH * (1 - 1e-9)
        position = (np.where(inside, z, 0) + REACH) * (STEPS / REACH / 2)
        step = position.astype(int)
        below = table[step] + (position - step) * (table[step + 1] - table[step])
        rest = (
            np.broadcast_to(values, z.shape)[~inside] for values in (self.df, self.loc, self.scale)
        )
        below[~inside] = StudentT(*rest)._cdf(np.broadcast_to(x, z.shape)[~inside])
        return below


@dataclass(frozen=True, eq=False, repr=False)
class _Lines(OnDemand):
    """offset + unit · (w · x + Normal(0, σ² (shared + noise))), of shape (components, rows).

    One draw of the ``shared`` part serves all the rows.
    """

    parts: Components
    X: Array
    offset: float
    unit: float
    shared: float
    noise: Numbers

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.parts.probability), len(self.X)

    def _take(self, *index: Array | int) -> StudentT:
        (components, i), (rows, j) = (np.unique(at, return_inverse=True) for at in index)
        mean, h = self.parts.line(components, self.X[rows])
        own = np.broadcast_to(self.noise, len(self.X))[rows]
        scale = np.sqrt(self.parts.variance[components, None] * (h + self.shared + own))
        return _TabulatedT(
            self.parts.df, self.offset + self.unit * mean[i, j], self.unit * scale[i, j]
        )

    def draws(self, n: int, rng: np.random.Generator) -> Array:
        """Draws (n, rows) of the mixture. Each takes one subset and one line for all the rows."""
        w, sigma = self.parts.sample(n, rng)
        errors = np.sqrt(self.shared) * rng.standard_normal((n, 1))
        errors = errors + noise_draws(self.noise, (n, len(self.X)), rng)
        return self.offset + self.unit * (w @ self.X.T + sigma * errors)


@dataclass(frozen=True, eq=False, repr=False)
class AveragedLine(Mixture):
    """A mixture of lines, with the ``exact`` moments of all the subsets."""

    components: _Lines
    exact: Below

    def _take(self, *index: Array | int) -> Distribution:
        """Some of the rows, which keep their exact moments."""
        rows = np.asarray(index[0])
        X, noise = self.components.X, np.broadcast_to(self.components.noise, self.shape)
        lines = replace(self.components, X=X[rows.ravel()], noise=noise[rows.ravel()])
        some = AveragedLine(self.log_weights, lines, self.exact)
        return (
            some if rows.ndim == 1 else EntryOf(some, (np.arange(rows.size).reshape(rows.shape),))
        )

    def _mean(self) -> Numbers:
        lines = self.components
        return lines.offset + lines.unit * (lines.X @ self.exact.mean[:0:-1, 0])

    def _sd(self) -> Numbers:
        lines = self.components
        from_slopes = ((lines.X @ self.exact.root[:, :0:-1, 0].T) ** 2).sum(axis=1)
        return lines.unit * np.sqrt(from_slopes + self.exact.sigma2 * (lines.shared + lines.noise))

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return self.components.draws(size[0], rng)
