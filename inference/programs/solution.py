"""The posterior whose log density is a given sum of terms, by the shared conjugate updates."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from conjugant.core.errors import ImproperPosteriorError
from conjugant.core.types import Array, Sites
from conjugant.inference.conjugate.dirichlet import Chances, Dirichlet
from conjugant.inference.conjugate.family import Family, Independent, Update
from conjugant.inference.conjugate.gamma import Rates
from conjugant.inference.conjugate.gaussian import update_weights
from conjugant.inference.conjugate.wishart import GaussianWishart, update_covariance
from conjugant.inference.distributions.continuous import Beta, InverseGamma
from conjugant.inference.distributions.gamma import Gamma
from conjugant.inference.distributions.triangular import LOG_2PI, log_det
from conjugant.inference.programs.forms import LatentLayout
from conjugant.inference.programs.joint import Covariance, GaussianNetwork, InOrder
from conjugant.inference.programs.sparse_qr import factorise
from conjugant.inference.programs.survey import SiteRefusal
from conjugant.inference.programs.terms import LogDensity, Residuals, Scatter
from conjugant.inference.statistics.moments import triangle

#: The parameters (a, b) that make each family's density constant.
_FLAT = {"Beta": (1.0, 1.0), "Gamma": (1.0, 0.0), "InverseGamma": (-1.0, 0.0), "Dirichlet": (1.0,)}


class Solution(NamedTuple):
    """A joint distribution, in parts.

    Attributes
    ----------
    update
        All the parts together, and the log evidence.
    a, b
        The parameters of each column's Beta, Gamma or inverse-gamma.
    parameters
        The same by site, with each Dirichlet's α, in the form of a prior's.
    network, normal
        The Normal latents with a known or a scalar variance, and their columns.
    noise
        For each of those, the column of its variance or precision, or −1.
    covariances
        The part for each latent covariance.
    """

    update: Update[Family]
    a: Array
    b: Array
    parameters: dict[str, tuple[Array, ...]]
    network: GaussianNetwork | None
    normal: Array
    noise: Array
    covariances: dict[str, GaussianWishart | Covariance]

    @property
    def family(self) -> Family:
        return self.update.posterior

    @property
    def log_evidence(self) -> float:
        return float(self.update.log_evidence)


def _columns(layout: LatentLayout, sites: Iterable[str]) -> Array:
    return np.concatenate([np.zeros(0, int), *(np.ravel(layout.columns(site)) for site in sites)])


def _unshared(site: str, latent: str) -> Exception:
    return SiteRefusal(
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


def _means_under_covariances(layout: LatentLayout, terms: LogDensity) -> dict[str, str]:
    """For each latent covariance that scales a latent mean, that mean. It may have no other."""
    first: dict[str, Scatter] = {}
    means: dict[str, str] = {}
    for scatter in terms.scatters:
        if not scatter.mean:
            continue
        if means.setdefault(scatter.covariance, scatter.mean) != scatter.mean:
            reason = f"only one latent mean may share {scatter.covariance!r}"
            raise SiteRefusal(scatter.site, reason)
        if first.setdefault(scatter.mean, scatter).covariance != scatter.covariance:
            raise _unshared(scatter.site, scatter.mean)
    for residuals in terms.residuals if first else ():
        for mean in layout.owners(residuals.matrix.indices):
            if mean in first:
                raise _unshared(
                    first[mean].site if residuals.site == mean else residuals.site, mean
                )
    return means


def _update_covariance(
    site: str, mean: str | None, terms: LogDensity
) -> Update[GaussianWishart | Covariance]:
    """The update of Σ, and of its mean μ, by all the rows [a y]. μ's own prior is one of those."""
    df, root = terms.priors[site]
    scatters, d = [scatter for scatter in terms.scatters if scatter.covariance == site], len(root)
    n = float(sum(scatter.power for scatter in scatters))
    data = triangle(np.zeros((0, d + 1)), *(scatter.root for scatter in scatters))
    counted_twice = n * d * LOG_2PI / 2  # the rows' terms already have their factors of 2π
    if mean is None:
        df_n, root_n, log_evidence = update_covariance(float(df), root, n, data[:, 1:])
        return Update(Covariance.of(site, df_n, root_n), log_evidence).times(counted_twice)
    mu = update_weights(np.zeros((1, d)), np.zeros((0, 1)), n, data)
    df_n, root_n, log_evidence = update_covariance(float(df), root, float(mu.rows), mu.residual)
    joint = GaussianWishart(mu.mean[0], mu.root[0, 0] ** 2, df_n, root_n, mean, site)
    return Update(joint, log_evidence).times(counted_twice - d * log_det(mu.root))


def _update_entries(
    site: str, kind: str, prior: tuple[Array, ...], a: Array, b: Array
) -> Update[Chances | Rates]:
    if kind == "Beta":
        return Chances(site, Beta(*prior)).update(a, b)
    return Rates(site, Gamma(*prior) if kind == "Gamma" else InverseGamma(*prior)).update(a, b)


def solve(layout: LatentLayout, terms: LogDensity) -> Solution:
    """Integrate out the Normal latents, and update each other latent's prior by its totals.

    For p Normal latents that share a variance σ², with rows A x ≈ t and AᵀA = RᵀR,

        ∫ exp(−|A x − t|² / 2σ²) dx = (2πσ²)^(p/2) / |R| · exp(−|A x̂ − t|² / 2σ²)

    which takes p/2 from the variance's count, and adds half the squared residual to its exposure.
    """
    means = _means_under_covariances(layout, terms)
    scalar = [site for site in layout.of_kind("Normal") if site not in means.values()]
    normal = _columns(layout, scalar)
    noise = _noise_of(layout, terms.residuals)[normal]
    total, constant = LogDensity(terms.a.copy(), terms.b.copy()), terms.constant
    if terms.residuals:
        _, matrices, targets, noises = zip(*terms.residuals, strict=True)
        rows, target = sparse.vstack(matrices, format="csr"), np.concatenate(targets)
        if len(normal):
            rows = rows if len(normal) == layout.width else rows[:, normal]
            factor = factorise(rows, target)
            target = target - rows @ factor.location
            constant += len(normal) * LOG_2PI / 2 - np.log(factor.root.diagonal()).sum()
            total.add(noise, a=-0.5)
        of_row = np.concatenate(noises)
        total.add(of_row, b=target**2 / 2)
        constant -= np.sum(target[of_row < 0] ** 2) / 2

    updates: dict[str, Update[Family]] = {}
    parameters: dict[str, tuple[Array, ...]] = {}
    covariances, scaling = {}, {}
    a, b, variances = np.zeros(layout.width), np.zeros(layout.width), layout.owners(noise)
    for site, prior in terms.priors.items():
        kind, at = layout.kinds[site], layout.columns(site)
        if kind == "InverseWishart":
            updates[site] = matrix = _update_covariance(site, means.get(site), terms)
            covariances[site] = matrix.posterior
        elif kind == "Dirichlet":
            updates[site] = table = Dirichlet(site, *prior).update(total.a[at])
            parameters[site] = (table.posterior.alpha,)
        else:
            updates[site] = each = _update_entries(site, kind, prior, total.a[at], total.b[at])
            a[at], b[at] = each.posterior.distribution.a, each.posterior.distribution.b
            parameters[site] = a[at], b[at]
            if isinstance(each.posterior, Rates) and site in variances:
                scaling[site] = each.posterior.distribution

    # The variances of the Normal latents are not independent of those, so they join their part.
    parts = [update.posterior for site, update in updates.items() if site not in scaling]
    network = None
    if len(normal):
        position = np.where(noise < 0, -1, np.searchsorted(_columns(layout, scaling), noise))
        shapes = {site: layout.shapes[site] for site in scalar}
        parts.append(network := GaussianNetwork(shapes, factor, scaling, position))
    product: Update[Family] = Independent.of(*updates.values()).times(constant)
    update = replace(product, posterior=InOrder(tuple(parts), layout.sites))
    return Solution(update, a, b, parameters, network, normal, noise, covariances)


def maximum_likelihood(layout: LatentLayout, likelihoods: list[LogDensity]) -> Sites:
    """The mode under flat priors. A probability or a rate that no data inform is nan."""
    terms = LogDensity.total(layout.width, likelihoods)
    unseen = (terms.a == 0) & (terms.b == 0)
    for site in layout.of_kind("Dirichlet"):
        columns = layout.columns(site)
        unseen[columns] = unseen[columns].all(axis=-1, keepdims=True)
    for site, kind in layout.kinds.items():
        shape = layout.shapes[site]
        if kind == "InverseWishart":
            terms.priors[site] = np.array(-1.0 - shape[0]), np.zeros(shape)
        elif kind in _FLAT:
            terms.priors[site] = tuple(np.full(shape, value) for value in _FLAT[kind])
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
    for site in layout.of_kind(*_FLAT):
        mode[site] = np.where(unseen[layout.columns(site)], np.nan, mode[site])[()]
    return mode
