"""The discrete predictive distributions."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy import special

from conjugant.core.errors import DataError
from conjugant.core.lazy import pd
from conjugant.core.types import Array, Data, Levels, Numbers, Seed
from conjugant.inference.distributions import beta_binomial
from conjugant.inference.distributions.repeats import on_vectors, once_each
from conjugant.inference.distributions.roots import first_float, first_whole
from conjugant.inference.distributions.special import (
    beta_cdf,
    beta_deviance,
    deviance,
    log_beta,
    log_beta_peak,
    log_peak,
    log_poisson,
)
from conjugant.inference.distributions.tables import as_text, both_ends, index_over
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.reading.frames import require_aligned
from conjugant.reading.labels import encode

#: A CDF that falls short of q by this factor has only been rounded, and counts as reaching it.
_NEARLY = 1 - 1e-12


def log_choose(n: Numbers, k: Numbers) -> Array:
    return -np.log1p(n) - log_beta(n - k + 1, k + 1)


def _is_count(x: Array) -> Array:
    return (x >= 0) & (x < np.inf) & (x == np.floor(x))


def _shared(size: tuple[int, ...], *parameters: Numbers) -> tuple[int, ...]:
    """The size of the draws of a parameter, with one draw along each axis that it lacks."""
    return np.broadcast_shapes(size[:1] + (1,) * (len(size) - 1), *map(np.shape, parameters))


def level_at(levels: Levels, position: Array) -> Array:
    """The levels at some positions, in an array of their own type if they share one."""
    alike = len({type(level) for level in levels}) == 1 and np.isscalar(levels[0])
    return (np.array(levels) if alike else np.fromiter(levels, object))[position]


def draw_positions(logs: Array, rng: np.random.Generator) -> Array:
    """Positions along the last axis, with chances proportional to exp(logs), by Gumbel's trick."""
    return np.nanargmax(logs + rng.gumbel(size=logs.shape), axis=-1)


def _first_reaching(cumulative: Array, q: Array) -> Array:
    """The quantile of a distribution over the positions of the last axis."""
    return (cumulative[..., :-1] < q[..., None] * _NEARLY).sum(axis=-1)


def _at(table: Array, position: Array) -> Array:
    """The entries of the last axis of ``table`` at ``position``, with broadcasting."""
    shape = np.broadcast_shapes(table.shape[:-1], position.shape)
    position = np.broadcast_to(np.clip(position, 0, table.shape[-1] - 1).astype(int), shape)
    table = np.broadcast_to(table, shape + table.shape[-1:])
    return np.take_along_axis(table, position[..., None], axis=-1)[..., 0]


@dataclass(frozen=True, eq=False, repr=False)
class BetaBinomial(Distribution):
    """The number of heads in ``trials`` flips of a coin whose bias is Beta(a, b)."""

    trials: Numbers
    a: Numbers
    b: Numbers

    @property
    def support(self) -> tuple[float, float]:
        return -1.0, np.inf  # below 0, so that the CDF can be asked for its zero

    def _mean(self) -> Numbers:
        return self.trials * self.a / (self.a + self.b)

    def _sd(self) -> Numbers:
        total = self.a + self.b
        return np.sqrt(self._mean() * self.b / total * (total + self.trials) / (total + 1))

    @quietly
    def mode(self) -> Array:
        """The masses rise while k < (n + 1)(a − 1) / (a + b − 2) − 1, or else peak at an end."""
        n, a, b = self.trials, self.a, self.b
        inside = np.clip(np.ceil(np.divide((n + 1) * (a - 1), a + b - 2)) - 1, 0, n)
        return self._full(np.where(a + b > 2, inside, np.where(a > b, n, 0)))

    def _quantile(self, q: Array) -> Array:
        count = once_each(beta_binomial.quantile, q * _NEARLY, self.trials, self.a, self.b)
        return np.where(q == 1, self.trials, count)

    def _tail(self, x: Array, upper: bool) -> Array:
        n = np.maximum(self.trials, 1)
        k = np.clip(np.floor(np.nan_to_num(x)), 0, n - 1)
        mass = on_vectors(partial(beta_binomial.tail, upper=upper), n, self.a, self.b, k)
        return np.select([np.isnan(x), x < 0, x >= self.trials], [x, upper, not upper], mass)

    def _cdf(self, x: Array) -> Array:
        return self._tail(x, upper=False)

    def _sf(self, x: Array) -> Array:
        return self._tail(x, upper=True)

    def _log_prob(self, x: Array) -> Array:
        # p(x) = p(x | θ) p(θ) / p(θ | x) at any θ. At the posterior mean no large terms cancel.
        n, a, b = self.trials, self.a + x, self.b + (self.trials - x)
        theta, rest = a / (a + b), b / (a + b)
        ways = log_poisson(x, x) + log_poisson(n - x, n - x) - log_poisson(n, n)
        likelihood = ways - beta_deviance(x, n - x, theta, rest)
        prior = log_beta_peak(self.a, self.b) - beta_deviance(self.a, self.b, theta, rest)
        return np.where(_is_count(x) & (x <= n), likelihood + prior - log_beta_peak(a, b), -np.inf)

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        theta = rng.beta(self.a, self.b, _shared(size, self.a, self.b))
        return rng.binomial(np.asarray(self.trials, dtype=int), theta, size)


@dataclass(frozen=True, eq=False, repr=False)
class NegativeBinomial(Distribution):
    """A Poisson count whose mean is Gamma(shape a, rate b). If b is infinite, the count is 0."""

    a: Numbers
    b: Numbers

    @property
    def support(self) -> tuple[float, float]:
        return -1.0, np.inf

    @quietly
    def mode(self) -> Array:
        return self._full(np.floor(np.maximum(self.a - 1, 0) / self.b))

    def _mean(self) -> Numbers:
        return np.divide(self.a, self.b)

    def _sd(self) -> Numbers:
        return np.sqrt(self._mean() * (1 + np.divide(1, self.b)))

    def _quantile(self, q: Array) -> Array:
        # The search starts from a Normal's quantile, corrected for skewness.
        z, most = special.ndtri(q), 2**62
        guess = self._mean() + z * self._sd() + (z * z - 1) / 6 * (1 + np.divide(2, self.b))
        start = np.clip(np.nan_to_num(guess), 0, most).astype(int)

        def reached(k: Array) -> Array:
            return self._cdf(k) >= q * _NEARLY

        count = first_whole(reached, start, -1, most)
        if np.any(count == most):  # too large for an integer
            count = np.where(count == most, first_float(reached, guess, 0, np.inf), count)
        return np.where((q == 1) & (self._mean() > 0), np.inf, count)

    @property
    def _chances(self) -> tuple[Array, Array]:
        """b / (1 + b), and 1 less that."""
        return 1 / (1 + np.divide(1, self.b)), np.divide(1, 1 + self.b)

    def _cdf(self, x: Array) -> Array:
        below = beta_cdf(self.a, np.floor(x) + 1, *self._chances)
        return np.select([x < 0, x == np.inf], [0, 1], below)

    def _sf(self, x: Array) -> Array:
        above = beta_cdf(np.floor(x) + 1, self.a, *self._chances[::-1])
        return np.select([x < 0, x == np.inf], [1, 0], above)

    def _log_prob(self, x: Array) -> Array:
        # p(x) = p(x | λ) p(λ) / p(λ | x) at any λ. At the posterior mean no large terms cancel.
        total, (chance, rest) = self.a + x, self._chances
        ratio = log_peak(self.a) - deviance(self.a, total * chance) - log_peak(total)
        return np.where(_is_count(x), log_poisson(x, total * rest) + ratio, -np.inf)

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        # Entries that share one shape a share one draw of the rate, as exposures of one rate do.
        return rng.poisson(rng.gamma(self.a, size=_shared(size, self.a)) / self.b, size)


@dataclass(frozen=True, eq=False, repr=False)
class Categorical(Distribution):
    """One of ``levels``, with log probabilities of shape (..., levels).

    ``log_prob`` takes levels and ``sample`` returns them. The other methods describe the level's
    position, from 0: with two levels, ``mean()`` is the probability of the second.
    """

    log_probs: Array
    levels: Levels = field(kw_only=True)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.log_probs.shape[:-1]

    @property
    def probs(self) -> Array:
        return np.exp(self.log_probs)

    def __repr__(self) -> str:
        if self.shape:
            return super().__repr__()
        table = self.summary()
        if len(shown := both_ends(len(table))) < len(table):
            table = table.sort_values("probability", ascending=False, kind="stable")
        return f"<{self.name or type(self).__name__}>\n{as_text(table.iloc[shown], len(table))}"

    def summary(self, prob: float = 0.95) -> "pd.DataFrame":
        """The ``probability`` of each level or, for several rows, a column for each level."""
        levels = index_over([(self.name, self.levels)])
        if not self.shape:
            return pd.DataFrame({"probability": self.probs}, levels)
        return pd.DataFrame(self.probs.reshape(-1, len(levels)), self._index(), levels)

    def _summary_of(self, positions: Array) -> "pd.DataFrame":
        return self.summary().iloc[positions]

    def log_prob(self, y: Data) -> Array:
        require_aligned(y, self.labels, "y")
        labels = np.asarray(y, dtype=object)
        codes = encode(labels.reshape(-1), "y", self.levels)[0]
        if np.any(codes < 0):
            raise DataError(f"y[{np.argmin(codes)}] is missing: it must be a label.")
        return super().log_prob(codes.reshape(labels.shape))

    def sample(self, n: int, seed: Seed = None) -> Array:
        return level_at(self.levels, super().sample(n, seed))

    def _take(self, *index: Array | int) -> Distribution:
        return Categorical(self.log_probs[index], levels=self.levels)

    def mode(self) -> Array:
        return level_at(self.levels, self.log_probs.argmax(axis=-1))

    def _mean(self) -> Numbers:
        return self.probs @ np.arange(len(self.levels))

    def _sd(self) -> Numbers:
        deviation = np.arange(len(self.levels)) - np.expand_dims(self._mean(), -1)
        return np.sqrt((self.probs * deviation**2).sum(axis=-1))

    def _quantile(self, q: Array) -> Array:
        return _first_reaching(np.cumsum(self.probs, axis=-1), q)

    def _cdf(self, x: Array) -> Array:
        return np.where(x < 0, 0, _at(np.cumsum(self.probs, axis=-1), x))

    def _log_prob(self, x: Array) -> Array:
        return _at(self.log_probs, x)

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        if not self.shape:
            return rng.choice(len(self.levels), size, p=self.probs)
        return self._quantile(rng.uniform(size=size))
