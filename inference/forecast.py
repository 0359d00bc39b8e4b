"""The predictive distribution of the next values of a series."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from conjugant.inference.families.continuous import Normal
from conjugant.inference.families.gaussian import GaussianLinear
from conjugant.inference.families.univariate import Distribution
from conjugant.models.types import Array, Seed


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Distribution):
    """Exact at the first step; beyond it, simulated from exact draws of the parameters.

    Attributes
    ----------
    first
        The exact distribution of the first step.
    family, intercept, past
        The posterior, and the last values of the series, newest first.
    steps, draws, seed
        How far to look, and the paths that stand in for the later steps.
    """

    first: Distribution
    family: GaussianLinear
    intercept: bool
    past: Array
    steps: int
    draws: int
    seed: Seed

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.steps,)

    def simulate(self, n: int, rng: np.random.Generator, noise: bool = True) -> tuple[Array, ...]:
        """Paths (n, steps), each with its own parameters, and each path's w and σ."""
        draws, d = self.family.sample(n, rng), len(self.past)
        w, sigma = draws["w"], self.family.sigma(draws)[:, 0]
        paths = np.empty((d + self.steps, n))
        paths[:d] = self.past[::-1, None]
        paths[d:] = sigma * rng.standard_normal((self.steps, n)) * noise + w[:, 0] * self.intercept
        lags = np.ascontiguousarray(w[:, int(self.intercept) :].T[::-1])
        for t in range(self.steps):
            paths[d + t] += np.einsum("ln,ln->n", lags, paths[t : d + t])
        return paths[d:].T, lags, sigma

    @cached_property
    def _seed(self) -> int:
        return int(np.random.default_rng(self.seed).integers(2**63))

    @cached_property
    def _paths(self) -> Array:
        return self.simulate(self.draws, np.random.default_rng(self._seed))[0]

    @cached_property
    def _given_parameters(self) -> Normal:
        """(draws, steps): given w and σ, each step is Normal."""
        means, lags, sigma = self.simulate(self.draws, np.random.default_rng(self._seed), False)
        d = len(lags)
        response = np.zeros((d + self.steps, self.draws))
        response[d] = 1
        for t in range(1, self.steps):
            response[d + t] = np.einsum("ln,ln->n", lags, response[t : d + t])
        return Normal(means, (sigma * np.sqrt(np.cumsum(response[d:] ** 2, axis=0))).T)

    def _join(self, first: Array, simulated: Array) -> Array:
        simulated[..., :1] = first
        return simulated

    def _mean(self) -> Array:
        return self._join(self.first.mean(), self._given_parameters.loc.mean(axis=0))

    def _sd(self) -> Array:
        given = self._given_parameters
        return self._join(
            self.first.sd(), np.sqrt(given.loc.var(axis=0) + (given.scale**2).mean(axis=0))
        )

    def _quantile(self, q: Array) -> Array:
        return self._join(
            self.first.quantile(q[..., 0]), np.quantile(self._paths, q[..., 0], axis=0)
        )

    def _cdf(self, x: Array) -> Array:
        x = x * np.ones(self.shape)
        return self._join(
            self.first.cdf(x[..., :1]), (self._paths <= x[..., None, :]).mean(axis=-2)
        )

    def _log_prob(self, x: Array) -> Array:
        x = x * np.ones(self.shape)
        each = self._given_parameters.log_prob(x[..., None, :])
        return self._join(
            self.first.log_prob(x[..., :1]), special.logsumexp(each, axis=-2) - np.log(self.draws)
        )

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return self.simulate(size[0], rng)[0]
