"""What the posteriors of the Gaussian-linear models share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from conjugant.core.arguments import listing
from conjugant.core.errors import DataError, ImproperPosteriorError
from conjugant.core.threads import over_blocks
from conjugant.core.types import Array, Sites
from conjugant.inference.conjugate.gaussian import GaussianLinear, apply, with_noise, with_prior
from conjugant.inference.conjugate.rank import least_squares, undetermined
from conjugant.inference.distributions.continuous import InverseGamma
from conjugant.inference.distributions.univariate import EPSILON, Distribution, quietly
from conjugant.inference.labelling import Axes
from conjugant.inference.posterior import Posterior, Surrogate, improper_prior, observed
from conjugant.inference.statistics.moments import Moments
from conjugant.inference.statistics.scan import scan
from conjugant.models.priors import LinearPrior, linear_prior
from conjugant.models.regression import Design, regression_program
from conjugant.models.scaled_priors import GPrior, Ridge
from conjugant.reading.arrays import dense, some
from conjugant.reading.columns import is_unit

PROPER = "a proper prior such as prior=cj.NormalInverseGamma(...)"


@dataclass(frozen=True, eq=False, repr=False)
class LinearPosterior(Posterior):
    """The posterior of y = w · x + noise, from the moments of the columns [X y]."""

    held_prior: LinearPrior | None = field(default=None, kw_only=True)

    site: ClassVar[str] = "w"
    remedy: ClassVar[str] = PROPER

    @property
    @abstractmethod
    def moments(self) -> Moments: ...

    @property
    def intercept(self) -> bool:
        return getattr(self.model, "intercept", True)

    @property
    def sigma(self) -> float | None:
        return getattr(self.model, "sigma", None)

    @property
    def n(self) -> float:
        return float(self.moments.n.sum())

    @cached_property
    def data_factor(self) -> Array:
        """The triangular factor of [X y], with the intercept's column."""
        return self.moments.factor(self.intercept)

    @cached_property
    def prior(self) -> LinearPrior:
        """The prior in numbers."""
        if self.held_prior is not None:
            return self.held_prior
        p = self.data_factor.shape[-1] - 1
        return linear_prior(self.model.prior).settle(
            p, self.intercept, lambda: (self.n, self.data_factor), self.sigma
        )

    @cached_property
    def factor(self) -> Array:
        """The same with the prior's rows added."""
        return with_prior(self.data_factor, self.prior.root, self.prior.mean[:, None])

    @cached_property
    def family(self) -> GaussianLinear:
        self.require_enough_data()
        return self._family(self.factor, self.moments.n)

    def prior_marginals(self) -> dict[str, Distribution]:
        if self.improper_in():
            return {}
        nothing = np.zeros_like(self.data_factor)
        T = with_prior(nothing, self.prior.root, self.prior.mean[:, None])
        return self._family(T, 0 * self.moments.n).marginals()

    def _family(self, T: Array, n: Array) -> GaussianLinear:
        scalar = self.site != "w"
        return GaussianLinear.update(self.prior, T, n, self.sigma, site=self.site, scalar=scalar)

    def require_enough_data(self) -> None:
        k, p = self.prior.root.shape
        needed = max(p - k, 0) if self.sigma is not None else p - k - 2 * self.prior.shape
        short = self.moments.n <= (needed if self.sigma is None else 0 if needed else -1)
        if some(short):
            rows = np.ravel(self.moments.n)[np.argmax(short)]
            raise ImproperPosteriorError(
                f"The posterior is improper: {rows:g} observations{self.where(short)} are too few "
                f"for {self.weight_names()}. Add data with update(), or pass {self.remedy}."
            )

    def require_density(self) -> None:
        family = self.family  # which raises if there are too few rows
        if self.sigma is None and self.prior.scale is None:
            terms = np.maximum.reduce(apply(abs(family.root), abs(family.location)), -1)
            exact = abs(self.factor[..., -1, -1]) <= 16 * EPSILON * terms
            if some(exact):
                raise ImproperPosteriorError(
                    f"The model fits the data{self.where(exact)} exactly, so the posterior is a "
                    f"point mass with no density. Pass {self.remedy}."
                )

    def require_proper_prior(self) -> None:
        if self.improper_in() and not isinstance(
            getattr(self.model, "prior", None), GPrior | Ridge
        ):
            raise improper_prior(self.remedy)

    def improper_in(self) -> tuple[str, ...]:
        k, p = self.prior.root.shape
        return (self.site,) * (k < p) + ("sigma2",) * (
            self.sigma is None and self.prior.scale is None
        )

    def fingerprint(self) -> dict[Any, Any]:
        n, mean = np.ravel(self.moments.n), np.ravel(self.moments.mean[..., -1])
        centre = n @ mean / (n.sum() or 1)
        scatter = np.sum(self.moments.root[..., -1] ** 2) + n @ (mean - centre) ** 2
        sd = np.sqrt(scatter / (n.sum() or 1))
        return {"n": n.sum(), "mean, to a share of the sd": [centre, sd], "sd": sd}

    def where(self, marked: Array) -> str:
        """For a message, the first group that is ``marked``."""
        groups = self.moments.groups
        return "" if groups is None else f" in group {groups[int(np.argmax(marked))]!r}"

    def weight_names(self) -> str:
        return self.site

    def with_stats(self, stats: Any) -> Self:
        return replace(self, stats=stats, held_prior=self.prior)

    def log_marginal(self) -> float:
        self.require_density()
        return np.sum(self.family.log_marginal(self.prior, self.factor, self.moments.n))

    def with_variance(self, sites: dict[str, Any], variance: Any) -> dict[str, Any]:
        """``sites``, and ``sigma2`` too unless it is known."""
        return sites if self.sigma is not None else sites | {"sigma2": variance}


@dataclass(frozen=True, eq=False, repr=False)
class DesignPosterior(LinearPosterior):
    """A regression on named columns."""

    @property
    @abstractmethod
    def columns(self) -> Sequence[Any]:
        """The names of the columns of X."""

    @property
    def coefficients(self) -> list[Any]:
        """The names of the weights."""
        name = "intercept"
        while name in self.columns:
            name += "_"
        return [name] * self.intercept + list(self.columns)

    @property
    def axes(self) -> Axes:
        return self.with_variance({"w": {"coefficient": self.coefficients}}, {})

    def weight_names(self) -> str:
        return f"the {len(self.coefficients)} weights {listing(self.coefficients)}"

    def require_enough_data(self) -> None:
        super().require_enough_data()
        k, p = self.prior.root.shape
        if (k < p or self.prior.scale is None) and (
            loose := undetermined(self.factor[:-1, :-1])
        ).size:
            names = listing([self.coefficients[j] for j in loose])
            raise ImproperPosteriorError(
                f"The posterior is improper: the columns {names} are collinear in these "
                f"{self.n:g} rows. Drop one, add data with update(), or pass {self.remedy}. "
                "mle() gives the minimum-norm solution."
            )

    @quietly
    def mle(self) -> Sites:
        """Least squares: of all the best w, the shortest. ``sigma2`` has the divisor n."""
        w, residual = least_squares(self.data_factor)
        return self.with_variance({"w": w}, residual / self.moments.n)

    @cached_property
    def _line(self) -> tuple[Array, Array, Array]:
        """A centre, slopes and an offset that take x to [w · x, xᵀR⁻¹].

        At the centre of the data, large offsets have not yet cancelled.
        """
        both = np.concatenate([self.family.location[:, None], self.family.inverse_root], axis=1)
        if not self.intercept:
            return 0.0, both.T, 0.0
        centre = self.moments.mean[:-1]
        return centre, both[1:].T, (both[0] + centre.dot(both[1:]))[:, None]

    def leverage(self, X: Array) -> tuple[Array, Array]:
        """For each row x, the posterior mean of w · x, and its variance divided by σ²."""
        centre, slopes, offset = self._line
        mean, variance = np.empty(X.shape[0]), np.empty(X.shape[0])

        def work(span: slice) -> None:
            Z = slopes.dot((dense(X[span]) - centre).T)
            Z += offset
            mean[span], variance[span] = Z[0], np.einsum("ij,ij->j", Z[1:], Z[1:])

        over_blocks(work, X.shape[0], len(slopes))
        return mean, variance

    def predictive(self, X: Array, noise: bool = True) -> Distribution:
        """y | x ~ StudentT(2aₙ, w · x, (bₙ/aₙ)(1 + xᵀ(RᵀR)⁻¹x)). Without ``noise``, drop the 1."""
        mean, variance = self.leverage(X)
        return with_noise(self.family.noise, mean, np.sqrt(variance + noise))

    def design_of(self, *data: Any, **options: Any) -> Design:
        """The rows [X y] that ``data`` give."""
        raise NotImplementedError

    def loo(self, *data: Any, **options: Any) -> Array:
        """Exact leave-one-out, with no refitting: log p(yᵢ | the other rows), of shape (rows,).

        ``data`` are those of this fit. Of a weighted row, one copy is left out; a row of weight
        zero is not in the fit, and has no entry. A prior that was set from the data stays as it is.
        With residual e and leverage h, leaving a row out moves its prediction by −e h / (1 − h),
        and takes ½ from aₙ and e² / 2(1 − h) from bₙ.
        """
        self.require_density()
        X, y, weights, *_ = self.design_of(*data, **options)
        y = observed(y, weights, "y")
        if not self.moments.is_like(scan([X, y[:, None]], weights)):
            raise DataError("loo needs the very data of this fit. For other data, use score().")
        mean, h = self.leverage(X)
        e, share, noise = y - mean, 1.0, self.family.noise
        if not is_unit(weights):
            e, h, share = e[weights > 0], h[weights > 0], np.minimum(weights[weights > 0], 1)
        rest = 1 - share * h
        a = noise.a - share / 2 if isinstance(noise, InverseGamma) else np.inf
        if some(rest <= 1e-10) or some(a <= 0):
            row = np.flatnonzero(weights)[np.argmax((rest <= 1e-10) | (a <= 0))]
            raise ImproperPosteriorError(
                f"Without row {row} the posterior is improper, so that row "
                f"cannot be left out. Add data, or pass {self.remedy}."
            )
        error = e / rest
        if isinstance(noise, InverseGamma):
            noise = InverseGamma(a, np.maximum(noise.b - share / 2 * e * error, 0))
        return with_noise(noise, 0.0, np.sqrt(1 + h / rest)).log_prob(error)

    def surrogate(self, most: int, rng: np.random.Generator) -> Surrogate:
        rows, weights = self.moments.pseudo_rows()
        design = Design(rows[:, :-1], rows[:, -1], weights)
        program = regression_program(design, self.intercept, self.model.prior, self.sigma)
        return Surrogate(program, self.labelled)
