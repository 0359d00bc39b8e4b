"""What a Gaussian posterior of the weights says of the line w · x at given inputs x."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from conjugant.core.errors import DataError
from conjugant.core.threads import over_blocks
from conjugant.core.types import Array, Matrix, Numbers
from conjugant.inference.conjugate.gaussian import GaussianLinear, Noise, with_noise
from conjugant.inference.distributions.continuous import InverseGamma
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.reading.arrays import is_sparse
from conjugant.reading.columns import is_unit


@dataclass(frozen=True, eq=False)
class Line:
    """The inputs X (rows, columns) that its methods take have no column for the intercept.

    Attributes
    ----------
    centre
        The mean of the fitted inputs, or None if there is no intercept. Inputs are measured from
        there, where large offsets have not yet cancelled.
    """

    family: GaussianLinear
    centre: Array | None

    @cached_property
    def _map(self) -> tuple[Array, Array, Array]:
        """A centre, slopes and an offset that take x to [mₙ · x, xᵀR⁻¹]."""
        both = np.column_stack([self.family.location, self.family.inverse_root])
        if self.centre is None:
            return np.zeros(len(both)), both, np.zeros(both.shape[1])
        return self.centre, both[1:], both[0] + self.centre @ both[1:]

    def _apply(self, X: Matrix) -> Array:
        """[mₙ · x, xᵀR⁻¹] for each row x, in the columns of the result."""
        centre, slopes, offset = self._map
        if is_sparse(X):
            return (X @ slopes + (offset - centre @ slopes)).T
        Z = slopes.T.dot((X - centre).T)
        Z += offset[:, None]
        return Z

    def leverage(self, X: Matrix) -> tuple[Array, Array]:
        """For each row x, the mean of w · x, and h = xᵀ(RᵀR)⁻¹x, its variance divided by σ²."""
        mean, h = np.empty(X.shape[0]), np.empty(X.shape[0])

        def work(span: slice) -> None:
            Z = self._apply(X[span])
            mean[span], h[span] = Z[0], np.einsum("ij,ij->j", Z[1:], Z[1:])

        over_blocks(work, X.shape[0], len(self._map[2]))
        return mean, h

    def predictive(self, X: Matrix, noise: Numbers) -> Distribution:
        """y | x ~ StudentT(2aₙ, mₙ · x, scale² = (bₙ/aₙ)(noise + h)), for noise = 1/precision."""
        mean, h = self.leverage(X)
        each = with_noise(self.family.noise, mean, np.sqrt(h + noise))
        return replace(each, joint=partial(self._draws, X, mean, noise))

    def _draws(
        self, X: Matrix, mean: Array, noise: Numbers, n: int, rng: np.random.Generator
    ) -> Array:
        """Each of the n draws takes one draw of w and σ for all the rows."""
        family = self.family
        sigma = family.sigma(family.sample(n, rng))
        z = rng.standard_normal((n, len(family.location)))
        draws = noise_draws(noise, (n, len(mean)), rng)

        def work(span: slice) -> None:
            Z = self._apply(X[span])
            if not np.allclose(Z[0], mean[span], rtol=1e-9, atol=0):  # X was not copied
                raise DataError("The inputs were edited after predict(): call it again.")
            draws[:, span] += z @ Z[1:]

        over_blocks(work, len(mean), len(self._map[2]))
        return mean + sigma * draws

    @quietly
    def leave_one_out(self, X: Matrix, y: Array, weights: Array, precisions: Array) -> Array:
        """log p(√precisionᵢ yᵢ | the other rows) for the fitted rows, or nan if it is improper."""
        mean, h = self.leverage(X)
        e, share, noise = y - mean, np.ones(()), self.family.noise
        if not is_unit(precisions):
            e, h = e * np.sqrt(precisions), h * precisions
        if not is_unit(weights):
            e, h, share = e[weights > 0], h[weights > 0], np.minimum(weights[weights > 0], 1)
        rest = 1 - share * h
        return left_out(noise, e, h, np.where(rest > 1e-10, rest, 0), share)


def noise_draws(noise: Numbers, size: tuple[int, int], rng: np.random.Generator) -> Array:
    """Normal draws (n, rows) whose variance is ``noise``."""
    return np.sqrt(noise) * rng.standard_normal(size) if np.any(noise) else np.zeros(size)


def left_out(noise: Noise, e: Array, h: Array, rest: Array, share: Array) -> Array:
    """The log density of each row with ``share`` of it left out, for rest = 1 − share · h.

    With residual e and leverage h, leaving a row out moves its prediction by −e h / (1 − h), and
    takes ½ from aₙ and e² / 2(1 − h) from bₙ.
    """
    error, proper = e / rest, rest > 0
    if isinstance(noise, InverseGamma):
        noise = InverseGamma(noise.a - share / 2, np.maximum(noise.b - share / 2 * e * error, 0))
        proper &= noise.a > 0
    return np.where(proper, with_noise(noise, 0.0, np.sqrt(1 + h / rest))._log_prob(error), np.nan)
