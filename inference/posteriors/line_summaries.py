"""The covariance of a regression's weights, and the posterior of its R²."""

from collections.abc import Hashable, Sequence

import numpy as np

from conjugant.core.errors import DataError
from conjugant.core.lazy import pd
from conjugant.core.types import Array
from conjugant.inference.conjugate.gaussian import GaussianLinear, Noise
from conjugant.inference.conjugate.shrinkage import Shrunk
from conjugant.inference.distributions.continuous import InverseGamma
from conjugant.inference.distributions.explained import Explained
from conjugant.inference.distributions.mixture import NEGLIGIBLE
from conjugant.inference.distributions.univariate import Distribution, quietly


def _mean_variance(noise: Noise) -> Array:
    return noise.mean() if isinstance(noise, InverseGamma) else np.square(noise)


@quietly
def covariance(family: GaussianLinear | Shrunk, shares: Array | None = None) -> Array:
    """Cov w = E[σ² Λₙ⁻¹] + Cov mₙ, over any nodes. A batch of families needs their ``shares``."""
    if isinstance(family, Shrunk):
        given, shares = family.at_nodes, np.exp(family.quadrature.log_weights)
        basis, noise = given.spectrum.basis, shares * _mean_variance(given.noise)
        within, means = (basis * (noise @ given.variance)) @ basis.T, given.location
    else:
        shares = np.ones(1) if shares is None else shares
        means, noise = np.atleast_2d(family.location), shares * _mean_variance(family.noise)
        F = family.inverse_root * np.sqrt(noise)[:, None, None]
        within = np.tensordot(F, F, ([0, 2], [0, 2]))
    if not np.isfinite(noise).all():  # the variances are infinite, and the rest do not exist
        return np.where(np.eye(len(within)), np.inf, np.nan)
    offsets = np.sqrt(shares)[:, None] * (means - shares @ means)
    return within + offsets.T @ offsets


def labelled_square(matrix: Array, names: Sequence[Hashable]) -> "pd.DataFrame":
    index = pd.Index(names, name="coefficient", tupleize_cols=False)
    return pd.DataFrame(matrix, index, index)


def explained(
    family: GaussianLinear | Shrunk, data: Array, n: float, intercept: bool
) -> Distribution:
    """R² for the n rows [X y] whose triangular factor is ``data``.

    Without the intercept's row and column, that factor is the one of the centred columns.
    """
    first = int(intercept)
    R = data[first:-1, first:-1]
    if n <= first or not R.any():
        raise DataError(
            "R² is the share of variance that slopes explain: add a column that varies."
        )
    if isinstance(family, GaussianLinear):
        U, s, _ = np.linalg.svd(R @ family.inverse_root[first:], full_matrices=False)
        mu = U.T @ R @ family.location[first:]
        return Explained(np.ones(1), mu[None], s[None] ** 2, family.noise, n - first, name="R²")
    shares = np.exp(family.quadrature.log_weights)
    kept = shares > NEGLIGIBLE
    given = family.given(family.quadrature.nodes[kept])
    s = given.spectrum.s[first:]
    mu, v = s * given.mean[:, first:], s**2 * given.variance[:, first:]
    return Explained(shares[kept] / shares[kept].sum(), mu, v, given.noise, n - first, name="R²")
