"""The predictive distribution of the next values of a series."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import special

from conjugant.core.lazy import pd
from conjugant.core.types import Array
from conjugant.inference.distributions.continuous import Normal
from conjugant.inference.distributions.univariate import Distribution
from conjugant.inference.posteriors.design import Weights

#: Explosive paths stop growing here, so that their squares are still finite.
HUGE = 1e150


class Simulator(Protocol):
    """What gives the steps of a forecast that are not exact. :class:`Recursion` is one."""

    def paths(self, n: int, rng: np.random.Generator) -> Array: ...
    def given_parameters(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]: ...


@dataclass(frozen=True, eq=False)
class Recursion:
    """The model, run forwards from the last value of a series.

    Attributes
    ----------
    lags, lag_weights
        The lags, and where their weights are in w.
    past
        The last values, as many as the longest lag, oldest first.
    inputs
        Shape (times, len(w)): what multiplies w at each time, with zeros for the lags.
    skip
        How many of those times are a gap at the end of the series, before the forecast starts.
    noise
        The variance of the noise to come, over σ².
    """

    family: Weights
    lags: Array
    lag_weights: slice
    past: Array
    inputs: Array
    skip: int
    noise: float

    def run(self, w: Array, past: Array, push: Array) -> Array:
        """yₜ = pushₜ + Σ w_lag yₜ₋lag, as (times, n), for draws w (n, p) and push (times, n)."""
        d = len(past)
        paths = np.concatenate([np.broadcast_to(past[:, None], (d, len(w))), push])
        weights = np.ascontiguousarray(w[:, self.lag_weights].T[::-1])
        rows = slice(d) if d == len(self.lags) else d - self.lags[::-1]
        for t in range(len(push) if d else 0):
            paths[d + t] += np.einsum("ln,ln->n", weights, paths[t:][rows])
            paths[d + t].clip(-HUGE, HUGE, out=paths[d + t])
        return paths[d:]

    def paths(self, n: int, rng: np.random.Generator) -> Array:
        """Paths (n, steps), each with its own draw of the parameters."""
        draws = self.family.sample(n, rng)
        sigma = np.sqrt(self.noise) * self.family.sigma(draws)
        push = sigma.T * rng.standard_normal((len(self.inputs), n))
        push += self.inputs @ draws["w"].T
        return self.run(draws["w"], self.past, push)[self.skip :].T

    def given_parameters(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Means and sds (n, steps): given w and σ, a step is Normal(mean, σ² Σ response²)."""
        draws = self.family.sample(n, rng)
        w, impulse = draws["w"], np.zeros((len(self.inputs), n))
        impulse[0] = np.sqrt(self.noise)
        means = self.run(w, self.past, self.inputs @ w.T)
        spread = np.sqrt(np.cumsum(self.run(w, 0 * self.past, impulse) ** 2, axis=0))
        return means[self.skip :].T, self.family.sigma(draws) * spread[self.skip :].T


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Distribution):
    """Exact while every lag is an observed value; beyond, simulated from exact draws.

    Attributes
    ----------
    exact
        The Student-t distribution of the first steps. There may be none.
    moments
        For each step, the order from which its moments do not exist.
    draws, seed
        The paths that stand in for the later steps.
    labels
        The times of the steps.
    """

    exact: Distribution
    recursion: Simulator
    moments: Array
    draws: int
    seed: int
    labels: "pd.Index" = field(kw_only=True)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.labels),)

    def _heading(self) -> str:
        first, last = (str(self.labels[i]).removesuffix(" 00:00:00") for i in (0, -1))
        steps = len(self.labels)
        span = f"{first} to {last}, {steps:,} steps" if steps > 1 else first
        return f"Forecast of {span}"

    def _summary_of(self, positions: Array) -> "pd.DataFrame":
        """Each step needs the paths through those before it."""
        return self.summary().iloc[positions]

    @cached_property
    def _known(self) -> int:
        return self.exact.shape[0]

    @cached_property
    def _paths(self) -> Array:
        """The later steps of the paths, (steps, draws), with each step sorted."""
        paths = self.recursion.paths(self.draws, np.random.default_rng(self.seed))
        return np.sort(paths.T[self._known :])

    @cached_property
    def _given_parameters(self) -> tuple[Array, Array]:
        means, sds = self.recursion.given_parameters(self.draws, np.random.default_rng(self.seed))
        return means[:, self._known :], sds[:, self._known :]

    @property
    def _simulated(self) -> bool:
        return self._known < self.shape[0]

    def _split(self, x: Array) -> list[Array]:
        return np.split(x * np.ones(self.shape), [self._known], axis=-1)

    def _mean(self) -> Array:
        later = self._given_parameters[0].mean(axis=0) if self._simulated else []
        return np.where(self.moments > 1, np.append(self.exact.mean(), later), np.nan)

    def _sd(self) -> Array:
        sd = self.exact.sd()
        if self._simulated:
            means, sds = self._given_parameters
            sd = np.append(sd, np.sqrt(means.var(axis=0) + (sds**2).mean(axis=0)))
        return np.where(self.moments > 2, sd, np.where(self.moments > 1, np.inf, np.nan))

    def _quantile(self, q: Array) -> Array:
        first = self.exact.quantile(q[..., 0])
        if not self._simulated:
            return first
        at = q[..., 0] * (self.draws - 1)
        below, above = (self._paths.T[side(at).astype(int)] for side in (np.floor, np.ceil))
        later = below + (above - below) * (at % 1)[..., None]
        later = np.where(q == 0, -np.inf, np.where(q == 1, np.inf, later))
        return np.concatenate([first, later], axis=-1)

    def _cdf(self, x: Array) -> Array:
        first, later = self._split(x)
        for step, values in enumerate(self._paths if self._simulated else ()):
            share = np.searchsorted(values, later[..., step], side="right") / self.draws
            later[..., step] = np.where(np.isnan(later[..., step]), np.nan, share)
        return np.concatenate([self.exact.cdf(first), later], axis=-1)

    def _sf(self, x: Array) -> Array:
        later = 1 - self._cdf(x)[..., self._known :]
        return np.concatenate([self.exact.sf(self._split(x)[0]), later], axis=-1)

    def _log_prob(self, x: Array) -> Array:
        first, later = self._split(x)
        for at in np.ndindex(later.shape[:-1]) if self._simulated else ():
            each = Normal(*self._given_parameters).log_prob(later[at])
            later[at] = special.logsumexp(each, axis=0) - np.log(self.draws)
        return np.concatenate([self.exact.log_prob(first), later], axis=-1)

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return self.recursion.paths(size[0], rng)
