"""Hard posteriors that belong to none of the library's models, each with its exact answer."""

import numpy as np
from scipy import special

from conjugant.core.lazy import dist, jnp, numpyro
from conjugant.core.types import Array
from conjugant.inference.conjugate.family import Elementwise, Family
from conjugant.inference.conjugate.mixture import Integrated
from conjugant.inference.conjugate.quadrature import integrate
from conjugant.inference.distributions.continuous import Normal, StudentT
from conjugant.inference.distributions.links import Link, Log
from conjugant.inference.distributions.mixture import Mixture
from conjugant.inference.labelling import Labelled
from conjugant.models.base import Program
from conjugant.testing.target import Answer

#: Rubin's estimates of the effect of coaching in eight schools, and their standard errors.
EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def heavy_tails() -> Answer:
    """Five independent Student's t variables, with 3 degrees of freedom."""

    def program() -> None:
        numpyro.sample("x", dist.StudentT(3.0).expand([5]).to_event())

    family = Elementwise("x", StudentT(3.0, np.zeros(5), 1.0))
    return Answer(Program(program, {}), Labelled(family, {"x": {"entry": range(5)}}), 0.0)


def two_modes() -> Answer:
    """μ ~ ½ Normal(−5, 1) + ½ Normal(5, 1), and one y ~ Normal(μ, 3²), which is 1."""
    centres, y, noise = np.array([-5.0, 5.0]), 1.0, 3.0

    def program(centres: Array) -> None:
        prior = dist.MixtureSameFamily(dist.Categorical(jnp.ones(2) / 2), dist.Normal(centres, 1))
        numpyro.sample("y", dist.Normal(numpyro.sample("mu", prior), noise), obs=y)

    # Each component is updated alone, and its weight by its own evidence.
    logs = np.log(0.5) + Normal(centres, np.hypot(1, noise)).log_prob(y)
    variance = 1 / (1 + noise**-2)
    each = Normal(variance * (centres + y / noise**2), np.sqrt(variance))
    family = Elementwise("mu", Mixture(special.log_softmax(logs), each))
    exact = Labelled(family, {"mu": {}})
    return Answer(Program(program, {}, {"centres": centres}), exact, special.logsumexp(logs))


def neals_funnel() -> Answer:
    """v ~ Normal(0, 3²), and nine xᵢ ~ Normal(0, exp v)."""

    def program() -> None:
        v = numpyro.sample("v", dist.Normal(0, 3))
        numpyro.sample("x", dist.Normal(0, jnp.exp(v / 2)).expand([9]).to_event())

    def given(v: Array) -> Family:
        return Elementwise("x", Normal(np.zeros((len(v), 9)), np.exp(v / 2)))

    rule = integrate(lambda v: Normal(0.0, 3.0).log_prob(v[:, 0]), [0.0], tolerance=1e-9)
    exact = Labelled(Integrated(rule, {"v": ()}, given), {"v": {}, "x": {"entry": range(9)}})
    return Answer(Program(program, {}), exact, 0.0)


def eight_schools() -> Answer:
    """μ ~ Normal(0, 5²), τ ~ HalfCauchy(5), θⱼ ~ Normal(μ, τ²) and yⱼ ~ Normal(θⱼ, errorⱼ²)."""

    def program(effects: Array, errors: Array) -> None:
        mu = numpyro.sample("mu", dist.Normal(0, 5))
        tau = numpyro.sample("tau", dist.HalfCauchy(5))
        with numpyro.plate("school", 8):
            theta = numpyro.sample("theta", dist.Normal(mu, tau))
            numpyro.sample("y", dist.Normal(theta, errors), obs=effects)

    def log_density(phi: Array) -> Array:
        """Of φ = (μ, log τ), with the θ integrated out."""
        mu, tau = phi[:, 0], np.exp(phi[:, 1])
        prior = Normal(0.0, 5.0).log_prob(mu) + np.log(2 / np.pi * 5 * tau / (5**2 + tau**2))
        return prior + Normal(mu[:, None], np.hypot(tau[:, None], ERRORS)).log_prob(EFFECTS).sum(1)

    def given(phi: Array) -> Family:
        mu, tau = phi[:, :1], np.exp(phi[:, 1:])
        share = tau**2 / (tau**2 + ERRORS**2)
        return Elementwise("theta", Normal(mu + share * (EFFECTS - mu), ERRORS * np.sqrt(share)))

    rule = integrate(log_density, [0.0, 1.0], links=[Link(), Log()], tolerance=1e-5)
    family = Integrated(rule, {"mu": (), "tau": ()}, given)
    exact = Labelled(family, {"mu": {}, "tau": {}, "theta": {"school": list("ABCDEFGH")}})
    data = {"effects": EFFECTS, "errors": ERRORS}
    return Answer(Program(program, {}, data), exact, rule.log_evidence)
