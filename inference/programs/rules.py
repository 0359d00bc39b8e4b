"""The table of conjugate pairs.

A rule writes a density as a function of one of its parameters, in one of two shapes:

    Trials:  p^successes · (1 − p)^failures · base       conjugate to a Beta p
    Events:  u^count · exp(−exposure · u) · base         conjugate to a Gamma u

where u is the parameter to the rule's ``power``. The categorical and the Normal densities have
shapes of their own, in ``analysis`` and ``normals``.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import numpyro.distributions as dist
from scipy.special import gammaln

from conjugant.core.types import Array, Numbers
from conjugant.inference.distributions.discrete import log_choose

#: Two statistics of each observation, and the log of the base.
RowStatistics = tuple[Numbers, Numbers, Numbers]


class Support(NamedTuple):
    """``allows(y, **known)`` is whether an observation is possible. ``rule`` follows "it must"."""

    allows: Callable[..., Array]
    rule: str


def _is_count(y: Array, **_: Array) -> Array:
    return (y >= 0) & (y == np.floor(y))


REAL = Support(lambda y, **_: np.isfinite(y), "be finite")
POSITIVE = Support(lambda y, **_: y > 0, "be positive")
NONNEGATIVE = Support(lambda y, **_: y >= 0, "not be negative")
COUNT = Support(_is_count, "be a whole number, at least 0")
BINARY = Support(lambda y: (y == 0) | (y == 1), "be 0 or 1")
BOUNDED = Support(
    lambda y, total_count: _is_count(y) & (y <= total_count),
    "be a whole number from 0 to total_count",
)
ABOVE_SCALE = Support(lambda y, scale: y >= scale, "be at least the scale")


class Prior(NamedTuple):
    """A prior: its family, its parameters, and the family's own from those."""

    kind: str
    parameters: tuple[str, ...]
    convert: Callable[..., tuple[Numbers, Numbers]] = lambda a, b: (a, b)


class Trials(NamedTuple):
    """``terms(y, **known)`` gives successes, failures and log base."""

    known: tuple[str, ...]
    support: Support
    terms: Callable[..., RowStatistics]
    parameter: str = "probs"


class Events(NamedTuple):
    """``terms(y, **known)`` gives count, exposure and log base. u = parameter ** power(**known)."""

    parameter: str
    known: tuple[str, ...]
    support: Support
    terms: Callable[..., RowStatistics]
    power: Callable[..., Numbers] = lambda **_: 1.0


PRIORS: dict[type, Prior] = {
    dist.Beta: Prior("Beta", ("concentration1", "concentration0")),
    dist.Uniform: Prior("Beta", ("low", "high"), lambda low, high: (1.0, 1.0)),
    dist.Gamma: Prior("Gamma", ("concentration", "rate")),
    dist.Chi2: Prior("Gamma", ("concentration", "rate")),
    dist.Exponential: Prior("Gamma", ("rate",), lambda rate: (1.0, rate)),
    dist.InverseGamma: Prior("InverseGamma", ("concentration", "rate")),
    dist.Dirichlet: Prior("Dirichlet", ("concentration",)),
    dist.InverseWishart: Prior("InverseWishart", ("concentration", "scale_tril")),
}


def _negative_binomial(y: Array, total_count: Array) -> RowStatistics:
    return y, total_count, log_choose(total_count + y - 1, y)


def _gamma(y: Array, concentration: Array) -> RowStatistics:
    return concentration, y, (concentration - 1) * np.log(y) - gammaln(concentration)


def _inverse_gamma(y: Array, concentration: Array) -> RowStatistics:
    return concentration, 1 / y, -(concentration + 1) * np.log(y) - gammaln(concentration)


def _weibull(y: Array, concentration: Array) -> RowStatistics:
    return 1, y**concentration, np.log(concentration) + (concentration - 1) * np.log(y)


LIKELIHOODS: dict[type, Trials | Events] = {
    dist.BernoulliProbs: Trials((), BINARY, lambda y: (y, 1 - y, 0)),
    dist.BinomialProbs: Trials(
        ("total_count",),
        BOUNDED,
        lambda y, total_count: (y, total_count - y, log_choose(total_count, y)),
    ),
    dist.GeometricProbs: Trials((), COUNT, lambda y: (1, y, 0)),
    dist.NegativeBinomialProbs: Trials(("total_count",), COUNT, _negative_binomial),
    dist.Poisson: Events("rate", (), COUNT, lambda y: (y, 1, -gammaln(y + 1))),
    dist.Exponential: Events("rate", (), NONNEGATIVE, lambda y: (1, y, 0)),
    dist.Gamma: Events("rate", ("concentration",), POSITIVE, _gamma),
    dist.InverseGamma: Events("rate", ("concentration",), POSITIVE, _inverse_gamma),
    dist.Pareto: Events(
        "alpha", ("scale",), ABOVE_SCALE, lambda y, scale: (1, np.log(y / scale), -np.log(y))
    ),
    dist.Weibull: Events(
        "scale", ("concentration",), POSITIVE, _weibull, lambda concentration: -concentration
    ),
    dist.Laplace: Events(
        "scale", ("loc",), REAL, lambda y, loc: (1, np.abs(y - loc), -np.log(2)), lambda loc: -1.0
    ),
    dist.HalfNormal: Events(
        "scale", (), NONNEGATIVE, lambda y: (0.5, y**2 / 2, np.log(2 / np.pi) / 2), lambda: -2.0
    ),
}

CATEGORICALS: dict[type, tuple[str, ...]] = {
    dist.CategoricalProbs: ("probs",),
    dist.MultinomialProbs: ("probs", "total_count"),
}

NORMALS: dict[type, tuple[str, ...]] = {
    dist.Normal: ("loc", "scale"),
    dist.LogNormal: ("loc", "scale"),
    dist.MultivariateNormal: ("loc", "scale_tril"),
    dist.GaussianRandomWalk: ("scale",),
}


def prior_kind(kind: type) -> str | None:
    """The family of a latent with this distribution. A subclass may have another density."""
    if kind in NORMALS and kind is not dist.LogNormal:
        return "Normal"
    return PRIORS[kind].kind if kind in PRIORS else None


def parameters_of(kind: type, observed: bool) -> tuple[str, ...]:
    """The parameters that the rule for a distribution reads. Without a rule, none."""
    if kind in NORMALS:
        return NORMALS[kind]
    if not observed:
        return PRIORS[kind].parameters if kind in PRIORS else ()
    if rule := LIKELIHOODS.get(kind):
        return rule.parameter, *rule.known
    return CATEGORICALS.get(kind, ())
