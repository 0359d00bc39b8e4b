"""Predictions from a user's function: closed forms where there are some, and draws always."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import jax
import numpy as np
import numpyro.distributions as dist
from numpyro.infer import Predictive

from conjugant.core.arguments import listing
from conjugant.core.errors import DataError, NotConjugateError
from conjugant.core.lazy import stats
from conjugant.core.limits import require_room
from conjugant.core.types import Array, Numbers, Sites
from conjugant.inference.conjugate.family import Family
from conjugant.inference.distributions.continuous import StudentT
from conjugant.inference.distributions.discrete import BetaBinomial, Categorical, NegativeBinomial
from conjugant.inference.distributions.univariate import Distribution
from conjugant.inference.programs import normals, rules
from conjugant.inference.programs.analysis import intensity, known_parameters, probabilities
from conjugant.inference.programs.calls import Call
from conjugant.inference.programs.forms import LatentLayout, is_known
from conjugant.inference.programs.joint import Covariance, with_noise
from conjugant.inference.programs.matching import chances
from conjugant.inference.programs.solution import Solution
from conjugant.inference.programs.survey import Outline, in_float64
from conjugant.inference.programs.tracing import Site, label, trace_sites


@dataclass(frozen=True, eq=False, repr=False)
class Compound(Distribution):
    """A distribution that SciPy has: ``law(a, b, c)`` returns it."""

    a: Array
    b: Array
    c: Numbers
    law: Callable[..., Any] = field(kw_only=True)

    @property
    def _frozen(self) -> Any:
        return self.law(self.a, self.b, self.c)

    @property
    def discrete(self) -> bool:
        return hasattr(self._frozen, "logpmf")

    @property
    def support(self) -> tuple[float, float]:
        return -1.0 if self.discrete else 0.0, np.inf

    def _mean(self) -> Array:
        return self._frozen.mean()

    def _sd(self) -> Array:
        return self._frozen.std()

    def _quantile(self, q: Array) -> Array:
        return np.maximum(self._frozen.ppf(q), 0)

    def _cdf(self, x: Array) -> Array:
        return self._frozen.cdf(x)

    def _sf(self, x: Array) -> Array:
        return self._frozen.sf(x)

    def _log_prob(self, x: Array) -> Array:
        return self._frozen.logpmf(x) if self.discrete else self._frozen.logpdf(x)

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return self._frozen.rvs(size, random_state=rng)


#: For u ~ Gamma(a, b), the distribution of an observation whose known parameter is c.
_OVER_GAMMA: dict[type, Callable[..., Any]] = {
    dist.Exponential: lambda a, b, c: stats.lomax(a, scale=b),
    dist.Gamma: lambda a, b, c: stats.betaprime(c, a, scale=b),
    dist.InverseGamma: lambda a, b, c: stats.betaprime(a, c, scale=1 / b),
    dist.Weibull: lambda a, b, c: stats.burr12(c, a, scale=b ** (1 / c)),
}


def _categorical(rng: np.random.Generator, probs: Array) -> Array:
    cumulative = np.cumsum(probs[..., :-1], axis=-1)
    return (cumulative <= rng.random((*probs.shape[:-1], 1))).sum(axis=-1)


def _multivariate_normal(rng: np.random.Generator, loc: Array, scale_tril: Array) -> Array:
    return loc + (scale_tril @ rng.standard_normal((*scale_tril.shape[:-1], 1)))[..., 0]


#: NumPy's draws from each distribution that has a closed-form predictive, by NumPyro's parameters.
SAMPLERS: dict[type, Callable[..., Array]] = {
    dist.BernoulliProbs: lambda rng, probs: rng.binomial(1, probs),
    dist.BinomialProbs: lambda rng, probs, total_count: rng.binomial(
        total_count.astype(int), probs
    ),
    dist.GeometricProbs: lambda rng, probs: rng.geometric(probs) - 1,
    dist.NegativeBinomialProbs: lambda rng, probs, total_count: rng.negative_binomial(
        total_count, 1 - probs
    ),
    dist.CategoricalProbs: _categorical,
    dist.Poisson: lambda rng, rate: rng.poisson(rate),
    dist.Exponential: lambda rng, rate: rng.exponential(1 / rate),
    dist.Gamma: lambda rng, rate, concentration: rng.gamma(concentration) / rate,
    dist.InverseGamma: lambda rng, rate, concentration: rate / rng.gamma(concentration),
    dist.Weibull: lambda rng, scale, concentration: scale * rng.weibull(concentration),
    dist.Normal: lambda rng, loc, scale: rng.normal(loc, scale),
    dist.LogNormal: lambda rng, loc, scale: rng.lognormal(loc, scale),
    dist.MultivariateNormal: _multivariate_normal,
}


def outputs(outlines: Mapping[str, Outline], layout: LatentLayout) -> list[str]:
    """The unobserved sites of a new call that are not the posterior's latents."""
    return [k for k, site in outlines.items() if not site.observed and k not in layout.shapes]


def chosen_site(outlines: Mapping[str, Outline], layout: LatentLayout, name: str | None) -> str:
    """The site to predict: the one that is named, or the only one that there is."""
    others = [site for site in outlines if site not in layout.shapes]
    choices = outputs(outlines, layout) or others
    if name not in others and (name is not None or len(choices) != 1):
        raise DataError(f"site is {name!r}: it must be one of {listing(others)}.")
    return name or choices[0]


def draw(
    call: Callable[[], None], outlines: Mapping[str, Outline], latents: Sites, key: Array
) -> Sites:
    """The other unobserved sites and the deterministic ones, for each draw of the latents."""
    with in_float64():
        drawn = Predictive(call, latents)(jax.numpy.asarray(key))
        observed = {name for name, site in outlines.items() if site.observed}
        values = {name: np.asarray(x) for name, x in drawn.items() if name not in observed}
    if not values:
        raise DataError("Every site is observed: pass None for the observations to be drawn.")
    return values


def closed_form(
    call: Call,
    outlines: Mapping[str, Outline],
    layout: LatentLayout,
    fit: Solution,
    name: str,
) -> Distribution:
    """The predictive distribution of each entry of one site."""
    site = next(site for site in trace_sites(call, outlines, layout) if site.name == name)
    size = int(np.prod(site.batch))
    site = replace(site, kept=np.arange(size), weights=np.ones(size))
    try:
        with np.errstate(all="ignore"):
            found = _predictive(site, fit)
    except NotConjugateError:
        found = None
    if found is None:
        raise no_closed_form(name, site.kind)
    return replace(found, joint=partial(_joint_draws, site, fit.family))


def no_closed_form(name: str, kind: type) -> NotConjugateError:
    return NotConjugateError(
        f"The predictive distribution of {name!r} ({label(kind)}) has no closed form here. Draw "
        "from it with sample_predictive()."
    )


def _joint_draws(site: Site, family: Family, n: int, rng: np.random.Generator) -> Array:
    """``n`` draws of a site. All the entries of each come from one draw of the latents."""
    layout = site.layout
    forms = {part: site.rows(part) for part in rules.parameters_of(site.kind, observed=True)}
    cells = layout.width + sum(math.prod(form.shape) for form in forms.values())
    require_room(n * cells, "The draws and their parameters", "Ask for fewer")
    x = layout.side_by_side(family.sample(n, rng))
    values = {
        part: np.broadcast_to(form, (n, *form.shape)) if is_known(form) else form.at(x)
        for part, form in forms.items()
    }
    return SAMPLERS[site.kind](rng, **values).reshape(n, *site.batch, *site.event)


def _predictive(site: Site, fit: Solution) -> Distribution | None:
    def shaped(*rows: Array) -> list[Array]:
        return [np.reshape(x, site.batch + np.shape(x)[1:])[()] for x in rows]

    if site.kind in rules.NORMALS:
        return _normal(site, fit, shaped)
    if site.kind is dist.CategoricalProbs:
        probs, case = probabilities(site)
        means = np.zeros(site.layout.width)
        for latent in site.layout.sites_of(probs):
            means[site.layout.columns(latent)] = fit.family.marginals()[latent].mean()
        table = (probs.matrix @ means).reshape(probs.shape) + probs.offset
        return Categorical(*shaped(np.log(table)[case]), levels=tuple(range(probs.shape[1])))
    if not (rule := rules.LIKELIHOODS.get(site.kind)):
        return None
    known = known_parameters(site, rule)
    c = next(iter(known.values()), np.ones(len(site.kept)))
    if isinstance(rule, rules.Events):
        u = intensity(site, rule, known)
        if site.kind not in SAMPLERS or np.any((u.column < 0) & (u.factor != 0)):
            return None
        a = np.where(u.column < 0, 1.0, fit.a[u.column])
        b = np.where(u.column < 0, np.inf, fit.b[u.column] / u.factor)
        if site.kind is dist.Poisson:
            return NegativeBinomial(*shaped(a, b))
        return Compound(*shaped(a, b, c), law=_OVER_GAMMA[site.kind])
    probs, case = probabilities(site)
    column, flipped, _ = (x[case, 0] for x in chances(site, probs))
    if np.any(column < 0) or np.any(c % 1):
        return None
    a, b = np.where(flipped, (fit.b[column], fit.a[column]), (fit.a[column], fit.b[column]))
    if site.kind in (dist.BernoulliProbs, dist.BinomialProbs):
        return BetaBinomial(*shaped(c, a, b))
    a, b = (a, b) if site.kind is dist.GeometricProbs else (b, a)
    return Compound(*shaped(a, b, c), law=lambda a, b, c: stats.betanbinom(c, a, b))


def _normal(site: Site, fit: Solution, shaped: Callable[..., list[Array]]) -> Distribution | None:
    if site.kind is dist.GaussianRandomWalk:
        return None
    mean = normals.mean_of(site)
    if site.kind is not dist.MultivariateNormal:
        own, noise = normals.scale_of(site)
    elif found := normals.covariance_of(site):
        part = fit.covariances[found[0]]
        joint = part.joint if isinstance(part, Covariance) else part
        latent, slope = normals.slope_on_mean(site, mean)
        if latent not in (None, joint.site):
            return None
        variance = np.outer(found[1] ** 2 + slope**2 / joint.precision, np.diag(joint.scale))
        location = mean.offset + np.outer(slope, joint.location)
        return StudentT(joint.marginal_df, *shaped(location, np.sqrt(variance / joint.marginal_df)))
    else:
        L, case, noise = normals.factors_of(site)
        own, noise = np.linalg.norm(L, axis=-1)[case], noise[:, None].repeat(L.shape[-1], axis=1)
    A, location, variance = mean.matrix[:, fit.normal], mean.offset, own**2
    shared = np.array_equal(fit.noise[A.indices], noise.ravel().repeat(np.diff(A.indptr)))
    if A.nnz != mean.matrix.nnz or not shared:
        return None
    if fit.network:
        best, _, inverse_root = fit.network.factor
        location = location + (A @ best).reshape(mean.shape)
        variance = variance + (A @ inverse_root).power(2).sum(axis=1).reshape(mean.shape)
    a, b = np.where(noise < 0, np.inf, (fit.a[noise], fit.b[noise]))
    location, spread, a, b = shaped(location, np.sqrt(variance), a, b)
    if site.kind is not dist.LogNormal:
        return with_noise(location, spread, a, b)
    if np.any(noise >= 0):
        return None
    return Compound(location, spread, 1.0, law=lambda a, b, c: stats.lognorm(b, scale=np.exp(a)))
