"""The terms of Normal, log-normal, multivariate Normal and random-walk sites.

Each is a residual, value − mean, that is affine in the Normal latents, over a scale that is known,
or a known multiple of one unknown σ, or of the Cholesky factor of one unknown covariance.
"""

import numpy as np
import numpyro.distributions as dist
from scipy import sparse

from conjugant.core.arguments import listing
from conjugant.core.errors import DataError
from conjugant.core.types import Array
from conjugant.inference.distributions.covariance import solve_lower
from conjugant.inference.distributions.triangular import LOG_2PI, log_det
from conjugant.inference.programs.algebra import multiple_of, uniform
from conjugant.inference.programs.forms import (
    Affine,
    broadcast,
    is_known,
    positions_of,
    require_coefficients,
)
from conjugant.inference.programs.matching import linear, powers, require_power
from conjugant.inference.programs.terms import LogDensity, Residuals, Scatter
from conjugant.inference.programs.tracing import Site
from conjugant.inference.statistics.moments import triangle


def mean_of(site: Site) -> Affine:
    """The ``loc`` of each row, (rows, *event)."""
    loc = linear(site, "loc", site.rows("loc"), "Normal")
    site.require_finite(
        loc.offset + (loc.matrix @ np.zeros(site.layout.width)).reshape(loc.shape), "loc"
    )
    return broadcast(loc, (len(site.kept), *site.event))


def scale_of(site: Site) -> tuple[Array, Array]:
    """The scale as a known factor (rows,) times σ, and the column of σ's latent (rows,)."""
    scale = powers(site, "scale", site.rows("scale"))
    require_power(site, "scale", scale.column, scale.power, -2.0)
    site.require_finite(scale.factor, "scale")
    site.require(scale.factor > 0, scale.factor, "scale", "be positive")
    return scale.factor, scale.column


def covariance_of(site: Site) -> tuple[str, Array] | None:
    """If the Cholesky factor is c times that of a latent covariance: that site, and c (rows,)."""
    form, case = site.distinct("scale_tril")
    for latent in site.layout.sites_of(form):
        if site.layout.kinds[latent] == "InverseWishart":
            factor = multiple_of(form, site.layout.factor_columns(latent))
            if factor is None or not np.all(factor > 0):
                raise site.refusal("scale_tril", f"is not a known positive multiple of {latent!r}")
            return latent, factor[case]
    return None


def factors_of(site: Site) -> tuple[Array, Array, Array]:
    """Each row's Cholesky factor as σ L[case]: L (cases, d, d), and case and σ's column (rows,)."""
    form, case = site.distinct("scale_tril")
    scale = powers(site, "scale_tril", form)
    L = scale.factor
    if not (np.isfinite(L).all() and np.all(np.diagonal(L, axis1=1, axis2=2) > 0)):
        raise DataError(f"The covariance of {site.name} must be finite and positive definite.")
    if np.triu(L, 1).any():
        raise DataError(f"The scale_tril of {site.name} must be lower triangular.")
    if not (shared := uniform(scale)):
        names = listing(site.layout.sites_of(form))
        raise site.refusal("scale_tril", f"is not one latent of {names} times a known matrix")
    column, power = (part[:, 0, 0] for part in shared)
    require_power(site, "scale_tril", column, power, -2.0)
    return L, case, column[case]


def _residual(site: Site, terms: LogDensity) -> Affine:
    value = site.known("value") if site.observed else site.rows("value")
    if site.kind is dist.LogNormal and is_known(value):
        site.require(value > 0, value, "value", "be positive")
        value = np.log(value)
        terms.add_constant(-site.weights * value)
    value = linear(site, "value", value, "Normal")
    if site.kind is not dist.GaussianRandomWalk:
        return value.plus(mean_of(site).times(-1.0))
    step = np.arange(site.event[0])
    before = value.take(positions_of(value.shape)[:, step - 1])
    return value.plus(before.times(-1.0 * (step > 0)))


def add_normal(site: Site, terms: LogDensity) -> None:
    residual, weights = _residual(site, terms), site.weights
    d = site.event[0] if site.event else 1
    terms.add_constant(-weights * d * LOG_2PI / 2)
    if site.kind is not dist.MultivariateNormal:
        factor, noise = scale_of(site)
        volume = d * np.log(factor)
        whitened = residual.times((np.sqrt(weights) / factor).reshape(-1, *[1] * len(site.event)))
    elif found := covariance_of(site):
        terms.add_constant(-weights * d * np.log(found[1]))
        whitened = residual.times((np.sqrt(weights) / found[1])[:, None])
        terms.scatters.append(_scatter(site, whitened, found[0]))
        return
    else:
        L, case, noise = factors_of(site)
        require_coefficients(len(case) * d * d)
        blocks = solve_lower(L, np.broadcast_to(np.eye(d), L.shape))[case]
        blocks *= np.sqrt(weights)[:, None, None]
        at = np.arange(len(case) + 1)
        operator = sparse.bsr_array((blocks, at[:-1], at), shape=(len(case) * d,) * 2).tocsr()
        operator.eliminate_zeros()
        volume, whitened = log_det(L)[case], residual.through(operator, residual.shape)
    terms.add_constant(-weights * volume)
    terms.add(noise, a=weights * d / 2)
    target = -whitened.offset.ravel()
    terms.residuals.append(Residuals(site.name, whitened.matrix, target, noise.repeat(d)))


def slope_on_mean(site: Site, form: Affine) -> tuple[str | None, Array]:
    """For vectors (rows, d) that must be a μ + known, with one latent vector μ: its site, and a."""
    means = site.layout.sites_of(form)
    column, slope = form.single()
    if not means:
        return None, slope[:, 0]
    if len(means) == 1 and site.layout.shapes[means[0]] == site.event:
        aligned = (column == site.layout.columns(means[0])) | (column < 0)
        if np.all(aligned & (slope == slope[:, :1]) & (form.terms <= 1)):
            return means[0], slope[:, 0]
    raise site.refusal(
        "loc",
        f"involves {listing(means)}, but with an unknown covariance it must be known, or a "
        "multiple of one latent vector",
    )


def _scatter(site: Site, whitened: Affine, covariance: str) -> Scatter:
    mean, slope = slope_on_mean(site, whitened)
    root = triangle(np.column_stack([slope, -whitened.offset]))
    return Scatter(site.name, covariance, mean, site.weights.sum(), root)
