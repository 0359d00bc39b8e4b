"""The distribution whose log density is a given sum of terms, and its normaliser."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from conjugant.core.errors import ImproperPosteriorError
from conjugant.core.types import Array, Sites
from conjugant.inference.conjugate.dirichlet import Dirichlet, log_beta
from conjugant.inference.conjugate.family import Elementwise, Family
from conjugant.inference.conjugate.wishart import GaussianWishart
from conjugant.inference.distributions.triangular import LOG_2PI
from conjugant.inference.programs.forms import LatentLayout
from conjugant.inference.programs.joint import Covariance, GaussianNetwork, InOrder
from conjugant.inference.programs.rules import FAMILIES
from conjugant.inference.programs.sparse_qr import factorise
from conjugant.inference.programs.survey import not_conjugate
from conjugant.inference.programs.terms import LogDensity, Residuals, Scatter
from conjugant.inference.statistics.moments import triangle


class Solution(NamedTuple):
    """A joint distribution, in parts.

    Attributes
    ----------
    family
        All the parts together.
    log_integral
        The log integral of the terms: for a prior and a likelihood, the log evidence.
    a, b
        The parameters of each column's Beta, Dirichlet, Gamma or inverse-gamma.
    network, normal
        The Normal latents with a known or a scalar variance, and their columns.
    noise
        For each of those, the column of its variance or precision, or −1.
    covariances
        The part for each latent covariance.
    """

    family: Family
    log_integral: float
    a: Array
    b: Array
    network: GaussianNetwork | None
    normal: Array
    noise: Array
    covariances: dict[str, GaussianWishart | Covariance]


def _columns(layout: LatentLayout, sites: Any) -> Array:
    return np.concatenate([np.zeros(0, int), *(np.ravel(layout.columns(site)) for site in sites)])


def _unshared(site: str, latent: str) -> Exception:
    return not_conjugate(
        site,
        f"it involves {latent!r} with another variance than an earlier site or row does. A Normal "
        "latent's prior and everything that depends on it must all have known variances, or all "
        "share one unknown variance up to known factors",
    )


def _noise_of(layout: LatentLayout, residuals: list[Residuals]) -> Array:
    """The one variance that each column's rows have."""
    unset = -2
    noise = np.full(layout.width, unset)
    for site, matrix, _, of_row in residuals:
        columns, wanted = matrix.indices, of_row.repeat(np.diff(matrix.indptr))
        new = noise[columns] == unset
        noise[columns[new]] = wanted[new]
        if len(wrong := columns[noise[columns] != wanted]):
            raise _unshared(site, layout.owners(wrong)[0])
    return np.maximum(noise, -1)


def _wishart(site: str, scatters: list[Scatter]) -> GaussianWishart | Covariance:
    """From the factor [[√κ, √κ m], [0, root]] of all the rows [a y]."""
    means: dict[str | None, str] = {}
    for scatter in scatters:
        if scatter.mean and means.setdefault(scatter.mean, scatter.site) and len(means) > 1:
            raise not_conjugate(scatter.site, f"only one latent mean may share {site!r}")
    rows = np.concatenate([scatter.root for scatter in scatters])
    df = sum(scatter.power for scatter in scatters) - rows.shape[1]
    if not (mean := next(iter(means), None)):
        return Covariance.of(site, df, triangle(rows[:, 1:]))
    T = triangle(rows)
    return GaussianWishart(T[0, 1:] / T[0, 0], T[0, 0] ** 2, df - 1, T[1:, 1:], mean, site)


def solve(layout: LatentLayout, terms: LogDensity) -> Solution:
    """Integrate out the Normal latents, and read the rest off the totals.

    For p Normal latents that share a variance σ², with rows A x ≈ t and AᵀA = RᵀR,

        ∫ exp(−|A x − t|² / 2σ²) dx = (2πσ²)^(p/2) / |R| · exp(−|A x̂ − t|² / 2σ²)

    which takes p/2 from the variance's ``a``, and adds half the squared residual to its ``b``.
    """
    total, log_integral = LogDensity(terms.a.copy(), terms.b.copy()), terms.constant
    covariances = {}
    taken: dict[str, Scatter] = {}
    for site in layout.of_kind("InverseWishart"):
        part = _wishart(site, [scatter for scatter in terms.scatters if scatter.covariance == site])
        joint = part.joint if isinstance(part, Covariance) else part
        covariances[site] = part
        log_integral += joint.log_normaliser() if joint.marginal_df > 0 else np.inf
    for scatter in terms.scatters:
        if (
            scatter.mean
            and taken.setdefault(scatter.mean, scatter).covariance != scatter.covariance
        ):
            raise _unshared(scatter.site, scatter.mean)
    for residuals in terms.residuals if taken else ():
        for mean in layout.owners(residuals.matrix.indices):
            if mean in taken:
                raise _unshared(
                    taken[mean].site if residuals.site == mean else residuals.site, mean
                )

    shapes = {site: layout.shapes[site] for site in layout.of_kind("Normal") if site not in taken}
    normal = _columns(layout, shapes)
    noise = _noise_of(layout, terms.residuals)[normal]
    if terms.residuals:
        _, matrices, targets, noises = zip(*terms.residuals, strict=True)
        rows, target = sparse.vstack(matrices, format="csr"), np.concatenate(targets)
        if len(normal):
            rows = rows if len(normal) == layout.width else rows[:, normal]
            factor = factorise(rows, target)
            target = target - rows @ factor.location
            log_integral += len(normal) * LOG_2PI / 2 - np.log(factor.root.diagonal()).sum()
            total.add(noise, a=-0.5)
        of_row = np.concatenate(noises)
        total.add(of_row, b=target**2 / 2)
        log_integral -= np.sum(target[of_row < 0] ** 2) / 2

    parts: list[Family] = list(covariances.values())
    scaling: dict[str, Any] = dict.fromkeys(layout.owners(noise))
    for site in layout.of_kind("Dirichlet", *FAMILIES):
        a, b = total.a[layout.columns(site)], total.b[layout.columns(site)]
        if layout.kinds[site] == "Dirichlet":
            parts.append(Dirichlet(site, a))
            log_integral += log_beta(a).sum()
            continue
        marginal = FAMILIES[layout.kinds[site]](a, b)
        log_integral += marginal.log_normaliser().sum()
        if site in scaling:
            scaling[site] = marginal
        else:
            parts.append(Elementwise(site, marginal))
    network = None
    if len(normal):
        position = np.where(noise < 0, -1, np.searchsorted(_columns(layout, scaling), noise))
        parts.append(network := GaussianNetwork(shapes, factor, scaling, position))
    family = InOrder(tuple(parts), layout.sites)
    return Solution(family, log_integral, total.a, total.b, network, normal, noise, covariances)


def maximum_likelihood(layout: LatentLayout, likelihoods: list[LogDensity]) -> Sites:
    """The mode under flat priors. A probability or a rate that no data inform is nan."""
    terms = LogDensity.total(layout.width, likelihoods)
    unseen = (terms.a == 0) & (terms.b == 0)
    for site in layout.of_kind("Dirichlet"):
        columns = layout.columns(site)
        unseen[columns] = unseen[columns].all(axis=-1, keepdims=True)
    for site in layout.of_kind("Dirichlet", *FAMILIES):
        kind = layout.kinds[site]
        terms.add(layout.columns(site), -1 if kind == "InverseGamma" else 1, kind == "Beta")
    undetermined = ImproperPosteriorError(
        "The observations alone do not determine every Normal latent and covariance, so there is "
        "no one maximum-likelihood estimate. Use map()."
    )
    seen = {site for s in terms.scatters for site in (s.covariance, s.mean)}
    reach = np.zeros(layout.width)
    for residuals in terms.residuals:
        reach += residuals.matrix.power(2).sum(axis=0)
    for site in layout.of_kind("Normal", "InverseWishart"):
        if site not in seen and not np.all(reach[layout.columns(site)] > 0):
            raise undetermined
    for site in layout.of_kind("InverseWishart"):
        if sum(s.power for s in terms.scatters if s.covariance == site) <= layout.shapes[site][0]:
            raise undetermined
    with np.errstate(all="ignore"):
        fit = solve(layout, terms)
        if fit.network:  # each column must keep some of its length when the earlier are removed
            kept = fit.network.factor.root.diagonal() / np.sqrt(reach[fit.normal])
            if not np.all(kept > 1e-12):
                raise undetermined
        mode = fit.family.mode()
    for site in layout.of_kind("Dirichlet", *FAMILIES):
        mode[site] = np.where(unseen[layout.columns(site)], np.nan, mode[site])[()]
    return mode
