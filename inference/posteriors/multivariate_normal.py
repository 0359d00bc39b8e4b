"""The posterior of a multivariate Normal, from n rows with mean ȳ and scatter S.

κₙ = κ + n,  mₙ = (κ m + n ȳ) / κₙ
μ | Σ, Y ~ Normal(mₙ, Σ/κₙ)
Σ | Y ~ InverseWishart(ν + n, Ψ + S + (κ n / κₙ)(ȳ − m)(ȳ − m)ᵀ)

Under the reference prior, μ | Σ, Y ~ Normal(ȳ, Σ/n) and Σ | Y ~ InverseWishart(n − 1, S).
``families/wishart.py`` computes these from a triangular factor.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from conjugant.core.arguments import listing
from conjugant.core.errors import ImproperPosteriorError
from conjugant.core.types import Array, Sites
from conjugant.inference.conjugate.gaussian import LOG_2PI, GaussianLinear, invert_upper, log_det
from conjugant.inference.conjugate.rank import undetermined
from conjugant.inference.conjugate.wishart import GaussianWishart, pooled
from conjugant.inference.distributions.covariance import square
from conjugant.inference.distributions.multivariate_t import MultivariateStudentT
from conjugant.inference.distributions.univariate import EPSILON, Distribution, quietly
from conjugant.inference.labelling import Axes, Labelled
from conjugant.inference.posterior import Posterior, Surrogate, improper_prior, observed
from conjugant.inference.statistics.moments import Moments, triangle
from conjugant.inference.statistics.named import NamedMoments
from conjugant.inference.statistics.scan import scan
from conjugant.models.multivariate_normal import (
    MultivariateNormal,
    NormalInverseWishart,
    Vectors,
    WishartPrior,
)

PROPER = "a proper prior such as prior=cj.NormalInverseWishart(...)"


@dataclass(frozen=True, eq=False, repr=False)
class MultivariateNormalPosterior(Posterior):
    model: MultivariateNormal
    stats: NamedMoments

    has_columns: ClassVar[bool] = True

    @classmethod
    def statistics(cls, model: MultivariateNormal, rows: Vectors) -> NamedMoments:
        Y = observed(rows.Y, rows.weights, "Y")
        moments = scan([Y], rows.weights) if len(rows.weights) else Moments.empty(rows.width)
        return NamedMoments(moments, rows.width, rows.names)

    @property
    def n(self) -> float:
        return float(self.stats.moments.n)

    def fingerprint(self) -> dict[Any, Any]:
        mean, sd = self.stats.moments.mean, np.linalg.norm(self.stats.moments.root, axis=0)
        each = {(column, "mean"): [mean[j], sd[j]] for j, column in enumerate(self.columns)}
        return (
            each | {(column, "sd"): sd[j] for j, column in enumerate(self.columns)} | {"n": self.n}
        )

    @property
    def columns(self) -> Sequence[Any]:
        return self.stats.names or range(self.stats.width)

    @property
    def axes(self) -> Axes:
        axes = {"mu": {"column": self.columns}}
        if self.model.cov is None:
            axes["cov"] = {"column": self.columns, "other_column": self.columns}
        return axes

    @cached_property
    def prior(self) -> WishartPrior | None:
        """The prior in numbers, or None for the reference prior."""
        return self.model.settled(self.stats.width)

    @cached_property
    def known_root(self) -> Array:
        """The upper Cholesky factor of the covariance where that is known, else None."""
        factor = self.model.known_factor(self.stats.width)
        return None if factor is None else factor.T

    @cached_property
    def family(self) -> GaussianWishart | GaussianLinear:
        if self.prior is None:
            self._require_enough_data()
        return self._family(self.stats.moments)

    def _family(self, moments: Moments) -> GaussianWishart | GaussianLinear:
        if self.known_root is None:
            return GaussianWishart.update(self.prior, moments)
        both = pooled(self.prior, moments)
        root = triangle(self._whiten(np.eye(self.stats.width)).T)
        return GaussianLinear(both.mean, np.sqrt(both.n) * root, 1.0, site="mu")

    def _whiten(self, rows: Array) -> Array:
        """Rows in the coordinates where the known covariance is the identity."""
        return rows @ invert_upper(self.known_root)

    def _require_enough_data(self) -> None:
        d, moments = self.stats.width, self.stats.moments
        if self.n <= (needed := d if self.known_root is None else 0):
            raise ImproperPosteriorError(
                f"The posterior is improper: {self.n:g} rows are too few for the {d} columns "
                f"{listing(self.columns)}, which need more than {needed}. Add data with update(), "
                f"or pass {PROPER}."
            )
        if self.known_root is None:
            # A column is also lost if what the others leave of it is the rounding of its values.
            rounding = 4 * EPSILON * np.sqrt(self.n) * np.abs(moments.mean)
            lost = np.abs(np.diag(moments.root)) <= rounding
            if (loose := undetermined(moments.root - np.diag(lost * np.diag(moments.root)))).size:
                raise ImproperPosteriorError(
                    f"The posterior is improper: the columns "
                    f"{listing([self.columns[j] for j in loose])} are constant or collinear in "
                    f"these {self.n:g} rows. Drop one, add data with update(), or pass {PROPER}."
                )

    def require_proper_prior(self) -> None:
        if self.prior is None:
            raise improper_prior(PROPER)

    def prior_marginals(self) -> dict[str, Distribution]:
        nothing = Moments.empty(self.stats.width)
        return {} if self.prior is None else self._family(nothing).marginals()

    def log_marginal(self) -> float:
        """With Σ known, p(Y) = |2πΣ|^(−n/2) (κ/κₙ)^(d/2) exp(−tr(Σ⁻¹(Ψₙ − Ψ)) / 2)."""
        if isinstance(self.family, GaussianWishart):
            return self.family.log_marginal(self.prior, self.n)
        d, prior = self.stats.width, self.prior
        both = pooled(prior and prior._replace(root=np.zeros((d, d))), self.stats.moments)
        volume = d * LOG_2PI / 2 + log_det(self.known_root)
        value = -self.n * volume - d / 2 * np.log(both.n) - (self._whiten(both.root) ** 2).sum() / 2
        return value + (volume if prior is None else d / 2 * np.log(prior.precision))

    @quietly
    def mle(self) -> Sites:
        """The sample mean, and the scatter over n, which is singular unless n exceeds d."""
        moments = self.stats.moments
        n, mean = (moments.n, moments.mean.copy()) if moments.n else (np.nan, moments.mean * np.nan)
        if self.model.cov is not None:
            return {"mu": mean}
        return {"mu": mean, "cov": square(moments.root.T) / n}

    def predict(self) -> MultivariateStudentT:
        """The next row: StudentT(k, mₙ, (1 + 1/κₙ) Ψₙ / k), for k = νₙ − d + 1.

        With Σ known it is Normal(mₙ, (1 + 1/κₙ) Σ).
        """
        family, names = self.family, self.stats.names
        df, root = np.inf, self.known_root
        if isinstance(family, GaussianWishart):
            df, root = family.marginal_df, family.root / np.sqrt(family.marginal_df)
        precision = self.n + (0 if self.prior is None else self.prior.precision)
        root = root * np.sqrt(1 + 1 / precision)
        return MultivariateStudentT(df, family.location, root=root, names=names, labels=names)

    def surrogate(self, most: int, rng: np.random.Generator) -> Surrogate:
        """Of too many columns, some. Each one left out costs the others a degree of freedom."""
        d, known = self.stats.width, self.known_root is not None
        kept = min(d, max(2, most if known else int((np.sqrt(4 * most + 1) - 1) / 2)))
        part = self if kept == d else self._of_columns(np.sort(rng.choice(d, kept, replace=False)))
        program = part.model.program(Vectors(*part.stats.moments.pseudo_rows(), kept))
        family = part.family
        if self.prior is None and isinstance(family, GaussianWishart):  # no ν to take them from
            power = program.settings["power"] + (d - kept) / 2
            program = replace(program, settings=program.settings | {"power": power})
            family = replace(family, df=family.df - (d - kept))
        coverage = "" if kept == d else f"{kept} of {d:,} columns"
        return Surrogate(program, Labelled(family, part.axes), coverage)

    def _of_columns(self, chosen: Array) -> Self:
        """The fit of some columns, under their part of the prior."""
        whole, prior, left_out = self.stats.moments, self.prior, self.stats.width - len(chosen)
        moments = Moments(whole.n, whole.mean[chosen], triangle(whole.root[:, chosen]))
        cov = None if self.known_root is None else square(self.known_root[:, chosen].T)
        smaller = None
        if prior is not None:
            smaller = NormalInverseWishart(
                mean=prior.mean[chosen],
                precision=prior.precision,
                df=prior.df - left_out if cov is None else None,
                scale=square(prior.root[:, chosen].T),
            )
        names = tuple(self.columns[j] for j in chosen)
        stats = NamedMoments(moments, len(names), names)
        return type(self)(MultivariateNormal(smaller, cov), stats)
