"""What the posteriors of the Gaussian-linear models share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from conjugant.inference.families.gaussian import GaussianLinear, with_prior
from conjugant.inference.families.univariate import EPSILON, Distribution, quietly
from conjugant.inference.labelling import Axes
from conjugant.inference.parallel import over_rows
from conjugant.inference.posterior import Posterior, Surrogate, improper_prior
from conjugant.inference.rank import least_squares, undetermined
from conjugant.inference.statistics.moments import Moments
from conjugant.inference.statistics.scan import BLOCK_CELLS
from conjugant.models.errors import ImproperPosteriorError
from conjugant.models.priors import LinearPrior, linear_prior
from conjugant.models.reading.arrays import dense, listing
from conjugant.models.regression import Design, regression_program
from conjugant.models.types import Array, Sites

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
        return float(np.sum(self.moments.n))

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
            p, self.intercept, lambda: (self.n, self.data_factor)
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
        k, p = self.prior.root.shape
        if k < p or (self.sigma is None and self.prior.scale is None):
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
        if np.any(short):
            rows = np.ravel(self.moments.n)[np.argmax(short)]
            raise ImproperPosteriorError(
                f"The posterior is improper: {rows:g} observations{self.where(short)} are too few "
                f"for {self.weight_names()}. Add data with update(), or pass {self.remedy}."
            )

    def require_density(self) -> None:
        self.family  # noqa: B018, which raises if there are too few rows
        if self.sigma is None and self.prior.scale is None:
            terms = np.abs(self.factor[..., :-1, :-1]) @ np.abs(self.family.location[..., None])
            exact = np.abs(self.factor[..., -1, -1]) <= 16 * EPSILON * terms.max(axis=(-1, -2))
            if np.any(exact):
                raise ImproperPosteriorError(
                    f"The model fits the data{self.where(exact)} exactly, so the posterior is a "
                    f"point mass with no density. Pass {self.remedy}."
                )

    def require_proper_prior(self) -> None:
        k, p = self.prior.root.shape
        if k < p or (self.sigma is None and self.prior.scale is None):
            raise improper_prior(self.remedy)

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
        if k < p and (loose := undetermined(self.factor[:-1, :-1])).size:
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

    def leverage(self, X: Array) -> tuple[Array, Array]:
        """For each row x, the posterior mean of w · x, and its variance divided by σ²."""
        w, inverse = self.family.location, self.family.inverse_root
        centre = self.moments.mean[:-1] if self.intercept else 0.0
        both = np.column_stack([w, inverse])
        # Measure from the centre of the data, where large offsets have not yet cancelled.
        offset = np.append(1, centre) @ both if self.intercept else 0.0
        slopes, height = both[int(self.intercept) :], max(BLOCK_CELLS // len(w), 256)
        mean, variance = np.empty(X.shape[0]), np.empty(X.shape[0])

        def work(start: int, stop: int) -> None:
            for first in range(start, stop, height):
                span = slice(first, min(first + height, stop))
                Z = (dense(X[span]) - centre) @ slopes
                Z += offset
                mean[span], variance[span] = Z[:, 0], np.einsum("ij,ij->i", Z[:, 1:], Z[:, 1:])

        over_rows(work, X.shape[0], X.shape[0] * len(w))
        return mean, variance

    def predictive(self, X: Array, noise: bool = True) -> Distribution:
        """y | x ~ StudentT(2aₙ, w · x, (bₙ/aₙ)(1 + xᵀ(RᵀR)⁻¹x)). Without ``noise``, drop the 1."""
        mean, variance = self.leverage(X)
        return self.family.linear(mean, np.sqrt(variance + noise))

    def surrogate(self, most: int, rng: np.random.Generator) -> Surrogate:
        rows, weights = self.moments.pseudo_rows()
        design = Design(rows[:, :-1], rows[:, -1], weights)
        program = regression_program(design, self.intercept, self.model.prior, self.sigma)
        return Surrogate(program, self.labelled)
