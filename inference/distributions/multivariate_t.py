"""The predictive distribution of a row of correlated measurements."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from conjugant.core.arguments import require
from conjugant.core.errors import DataError
from conjugant.core.lazy import pd
from conjugant.core.threads import over_blocks
from conjugant.core.types import Array, Data, Levels, Numbers
from conjugant.inference.distributions.continuous import Normal, StudentT
from conjugant.inference.distributions.special import log_rising
from conjugant.inference.distributions.triangular import LOG_2PI, invert_upper, log_det
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.reading.arrays import all_finite, dense
from conjugant.reading.columns import matrix
from conjugant.reading.frames import as_frame, index_of


@dataclass(frozen=True, eq=False, repr=False)
class MultivariateStudentT(Distribution):
    """A Student-t with the scale matrix rootᵀroot, for an upper-triangular root (d, d).

    With infinite ``df`` it is a Normal. ``log_prob`` and ``sample`` are joint, over whole rows.
    The other methods describe each entry, as :attr:`entries` does.
    """

    df: float
    loc: Array
    root: Array = field(kw_only=True)
    names: Levels | None = field(default=None, kw_only=True)

    @property
    def entries(self) -> Distribution:
        """The marginal distribution of each entry."""
        scale = np.hypot.reduce(self.root, axis=0, initial=0)
        if np.isinf(self.df):
            return Normal(self.loc, scale, labels=self.labels)
        return StudentT(self.df, self.loc, scale, labels=self.labels)

    def entry(self, *index: int) -> Distribution:
        return self.entries.entry(*index)

    @quietly
    def cov(self) -> Array:
        """The covariance matrix. Where it does not exist it is inf or nan."""
        if self.df > 2:
            return self.root.T @ self.root / (1 - 2 / self.df)
        return np.where(np.eye(len(self.root)), self.sd(), np.nan)

    @quietly
    def log_prob(self, y: Data) -> Array:
        """The joint log density of each row of ``y``, (..., d). A frame's columns go by name."""
        d, y = len(self.loc), self._values(y)
        y = y[:, None] if d == 1 and y.ndim == 1 and len(y) != 1 else y
        if y.shape[-1:] != (d,):
            raise DataError(f"y has shape {y.shape}: each row must have {d} entries.")
        if y.ndim != 2:
            require(~np.isnan(y), y, "y", "not be missing")
            return self.log_prob(y.reshape(-1, d)).reshape(y.shape[:-1])[()]
        distance = self._distances(y)
        if not all_finite(distance):
            require(~np.isnan(y), y, "y", "not be missing")
            distance = np.where(np.isnan(distance), np.inf, distance)
        if math.isinf(self.df):
            return self._peak - distance / 2
        return self._peak - (self.df + d) / 2 * np.log1p(distance)

    @cached_property
    def _peak(self) -> float:
        """The log density at the centre."""
        d = len(self.loc)
        if math.isinf(self.df):
            return -d * LOG_2PI / 2 - log_det(self.root)
        gammas = log_rising(self.df / 2, d / 2)
        return gammas - d / 2 * np.log(self.df * np.pi) - log_det(self.root)

    @cached_property
    def _metric(self) -> tuple[Array, Array]:
        """A matrix that whitens a row, and the weights of the squares of its entries."""
        each = 1.0 if math.isinf(self.df) else 1 / self.df
        return invert_upper(self.root), np.full(len(self.loc), each)

    def _distances(self, Y: Array) -> Array:
        """The squared Mahalanobis distance of each row, over ``df`` if that is finite."""
        (inverse, weights), distance = self._metric, np.empty(len(Y))

        def work(span: slice) -> None:
            z = (Y[span] - self.loc).dot(inverse)
            np.square(z, out=z).dot(weights, out=distance[span])

        over_blocks(work, *Y.shape)
        return distance

    def _values(self, y: Data) -> Array:
        if as_frame(y, "y") is not None:
            y = matrix(y, "y", names=self.names, width=len(self.loc)).values
        elif self.names and (index := index_of(y)) is not None and set(self.names) <= set(index):
            y = pd.Series(y).loc[list(self.names)]  # one row of a pandas frame
        return super()._values(dense(y))

    def _mean(self) -> Numbers:
        return self.entries._mean()

    def _sd(self) -> Numbers:
        return self.entries._sd()

    def _quantile(self, q: Array) -> Array:
        return self.entries._quantile(q)

    def _cdf(self, x: Array) -> Array:
        return self.entries._cdf(x)

    def _sf(self, x: Array) -> Array:
        return self.entries._sf(x)

    def _log_prob(self, x: Array) -> Array:
        return self.entries._log_prob(x)

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        noise = rng.standard_normal(size) @ self.root
        if np.isfinite(self.df):
            noise *= np.sqrt(self.df / rng.chisquare(self.df, (size[0], 1)))
        return self.loc + noise
