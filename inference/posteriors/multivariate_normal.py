"""The posterior of a multivariate Normal, from n rows with mean ȳ and scatter S.

κₙ = κ + n,  mₙ = (κ m + n ȳ) / κₙ
μ | Σ, Y ~ Normal(mₙ, Σ/κₙ)
Σ | Y ~ InverseWishart(ν + n, Ψ + S + (κ n / κₙ)(ȳ − m)(ȳ − m)ᵀ)

Under the reference prior, μ | Σ, Y ~ Normal(ȳ, Σ/n) and Σ | Y ~ InverseWishart(n − 1, S).
``inference/conjugate/wishart.py`` computes these from a triangular factor.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conjugant.core.arguments import listing
from conjugant.core.errors import ImproperPosteriorError
from conjugant.core.types import Array, Data, Sites
from conjugant.inference.conjugate.family import Update
from conjugant.inference.conjugate.gaussian import GaussianLinear
from conjugant.inference.conjugate.rank import undetermined
from conjugant.inference.conjugate.wishart import GaussianWishart
from conjugant.inference.distributions.covariance import square
from conjugant.inference.distributions.multivariate_t import MultivariateStudentT
from conjugant.inference.distributions.triangular import invert_upper, log_det
from conjugant.inference.distributions.univariate import EPSILON, quietly
from conjugant.inference.labelling import Axes
from conjugant.inference.posterior import Posterior
from conjugant.inference.statistics.moments import Moments, triangle
from conjugant.inference.statistics.named import NamedMoments
from conjugant.inference.statistics.scan import scan
from conjugant.models.base import observed
from conjugant.models.multivariate_normal import (
    MultivariateNormal,
    Vectors,
    WishartPrior,
)
from conjugant.reading.weighting import one_precision

Conjugate = GaussianWishart | GaussianLinear


@dataclass(frozen=True, eq=False, repr=False)
class MultivariateNormalPosterior(Posterior[Conjugate]):
    model: MultivariateNormal
    stats: NamedMoments

    remedy = "prior=cj.NormalInverseWishart(mean=..., scale=...), in the units of the data"

    @classmethod
    def statistics(cls, model: MultivariateNormal, rows: Vectors) -> NamedMoments:
        Y = observed(rows.Y, rows.weights, "Y")
        moments = (
            scan([Y], rows.weights, rows.precisions)
            if len(rows.weights)
            else Moments.empty(rows.width)
        )
        return NamedMoments(moments, rows.width, rows.names)

    @property
    def columns(self) -> Sequence[Hashable]:
        return self.stats.names or range(self.stats.width)

    @property
    def axes(self) -> Axes:
        axes = {"mu": {"column": self.columns}}
        if self.model.cov is None:
            axes["cov"] = {"column": self.columns, "other_column": self.columns}
        return axes

    @cached_property
    def _known_root(self) -> Array | None:
        """The upper Cholesky factor of the covariance, where that is known."""
        factor = self.model.known_factor(self.stats.width)
        return None if factor is None else factor.T

    @cached_property
    def prior(self) -> Conjugate:
        d = self.stats.width
        reference = WishartPrior(np.zeros(d), 0.0, 0.0, np.zeros((d, d)))
        mean, precision, df, root = self.model.settled(d) or reference
        if self._known_root is None:
            return GaussianWishart(mean, precision, df, root)
        root = np.sqrt(precision) * _whitening(self._known_root) if precision else np.zeros((0, d))
        return GaussianLinear(mean, root, 1.0, site="mu")

    def condition(self, prior: Conjugate, stats: NamedMoments) -> Update[Conjugate]:
        """With Σ known and WᵀW = Σ⁻¹, each row is d measurements W y = W μ + Normal(0, 1)."""
        if prior.improper:
            self._require_enough_data()
        n, moments = float(stats.n), stats.moments
        constant = stats.width * moments.log_constant
        if isinstance(prior, GaussianWishart):
            return prior.update(n, moments.factor(intercept=True), float(moments.mass)).times(
                constant
            )
        assert self._known_root is not None
        W = _whitening(self._known_root)
        factor = np.zeros((len(W) + 1, len(W) + 1))
        factor[:-1] = np.sqrt(moments.mass) * np.column_stack([W, W @ moments.mean])
        factor[-1, -1] = np.linalg.norm(moments.root @ W.T)
        return prior.update(n * len(W), factor).times(n * log_det(W) + constant)

    def _require_enough_data(self) -> None:
        d, moments = self.stats.width, self.stats.moments
        if self.n <= (needed := d if self._known_root is None else 0):
            raise ImproperPosteriorError(
                f"The posterior is improper: {self.n:g} rows are too few for the {d} columns "
                f"{listing(self.columns)}, which need more than {needed}. Add data with update(), "
                f"or pass {self.remedy}."
            )
        if self._known_root is None:
            # A column is also lost if what the others leave of it is the rounding of its values.
            rounding = 4 * EPSILON * np.sqrt(moments.mass) * np.abs(moments.mean)
            lost = np.abs(np.diag(moments.root)) <= rounding
            if (loose := undetermined(moments.root - np.diag(lost * np.diag(moments.root)))).size:
                raise ImproperPosteriorError(
                    f"The posterior is improper: the columns "
                    f"{listing([self.columns[j] for j in loose])} are constant or collinear in "
                    f"these {self.n:g} rows. Drop one, add data with update(), or pass "
                    f"{self.remedy}."
                )

    @quietly
    def mle(self) -> Sites:
        """The sample mean, and the scatter over n, which is singular unless n exceeds d."""
        moments = self.stats.moments
        n, mean = (moments.n, moments.mean.copy()) if moments.n else (np.nan, moments.mean * np.nan)
        if self.model.cov is not None:
            return {"mu": mean}
        return {"mu": mean, "cov": square(moments.root.T) / n}

    def predict(self, *, precisions: Data = None) -> MultivariateStudentT:
        """The next row: StudentT(k, mₙ, (1 + 1/κₙ) Ψₙ / k), for k = νₙ − d + 1.

        With Σ known it is Normal(mₙ, (1 + 1/κₙ) Σ). A given precision p turns each 1 into 1/p.
        """
        family, names = self.family, self.stats.names
        noise = self.stats.moments.noise_of(one_precision(precisions))
        if isinstance(family, GaussianWishart):
            df = family.marginal_df
            root = family.root * np.sqrt((noise + 1 / family.precision) / df)
        else:
            assert self._known_root is not None
            df, root = np.inf, triangle(np.sqrt(noise) * self._known_root, family.inverse_root.T)
        return MultivariateStudentT(df, family.location, root=root, names=names, labels=names)


def _whitening(root: Array) -> Array:
    """An upper-triangular W with WᵀW = Σ⁻¹, from one with rootᵀroot = Σ."""
    return triangle(invert_upper(root).T)
