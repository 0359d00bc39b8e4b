"""What the posteriors of the Gaussian-linear models share."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import numpy as np

from conjugant.core.errors import ImproperPosteriorError
from conjugant.core.types import Array
from conjugant.inference.conjugate.family import Update
from conjugant.inference.conjugate.gaussian import GaussianLinear
from conjugant.inference.conjugate.shrinkage import Shrunk
from conjugant.inference.distributions.continuous import InverseGamma
from conjugant.inference.distributions.triangular import apply
from conjugant.inference.distributions.univariate import EPSILON
from conjugant.inference.posterior import Posterior
from conjugant.inference.statistics import Statistics
from conjugant.inference.statistics.moments import Moments
from conjugant.models.priors import LinearPrior, linear_prior
from conjugant.models.scaled_priors import GPrior, Ridge

IN_UNITS = "prior=cj.NormalInverseGamma(...), with numbers in the units of the data"

T = TypeVar("T")
#: The family of the posterior where the prior has a hyperprior, if the model allows one.
F = TypeVar("F", bound=GaussianLinear | Shrunk)


@dataclass(frozen=True, eq=False, repr=False)
class LinearPosterior(Posterior[GaussianLinear | F]):
    """The posterior of y = w · x + noise, from the moments of the columns [X y]."""

    site: ClassVar[str] = "w"

    @abstractmethod
    def moments_of(self, stats: Any) -> Moments:
        """The moments of [X y] that ``stats`` hold."""

    @cached_property
    def moments(self) -> Moments:
        return self.moments_of(self.stats)

    @property
    def intercept(self) -> bool:
        return getattr(self.model, "intercept", True)

    @property
    def sigma(self) -> float | None:
        return getattr(self.model, "sigma", None)

    @cached_property
    def data_factor(self) -> Array:
        """The triangular factor of [X y], with the intercept's column."""
        return self.moments.factor(self.intercept)

    @cached_property
    def linear_prior(self) -> LinearPrior:
        """The prior in numbers, as the program takes it."""
        p, prior = self.data_factor.shape[-1] - 1, linear_prior(getattr(self.model, "prior", None))
        return prior.settle(p, self.intercept, lambda: (self.n, self.data_factor))

    @cached_property
    def prior(self) -> GaussianLinear:
        root, mean, shape, scale, _ = self.linear_prior
        noise = InverseGamma(shape, scale or 0.0) if self.sigma is None else self.sigma
        return GaussianLinear(mean, root, noise, self.site, scalar=self.site != "w")

    def condition(self, prior: GaussianLinear, stats: Statistics) -> Update[GaussianLinear]:  # type: ignore[override]
        moments = self.moments_of(stats)
        self._require_enough_rows(prior, np.asarray(moments.n))
        return prior.update(moments.n, moments.factor(self.intercept)).times(moments.log_constant)

    def _require_enough_rows(self, prior: GaussianLinear, n: Array) -> None:
        """Each flat direction takes a row, and an unknown σ² needs a shape aₙ above 0."""
        k, p = prior.root.shape[-2:]
        if isinstance(prior.noise, InverseGamma):
            short = n <= p - k - 2 * prior.noise.a
        else:
            short = (n <= 0) & (k < p)
        if np.any(short):
            raise ImproperPosteriorError(
                f"The posterior is improper: {n.flat[np.argmax(short)]:g} observations"
                f"{self.where(short)} are too few for {self.weight_names()}. Add data with "
                f"update(), or pass {self._remedy_for_few_rows(n)}."
            )

    def _remedy_for_few_rows(self, n: Array) -> str:
        return self.remedy

    def require_density(self) -> None:
        self._require_noise(self.family)

    def _require_noise(self, family: GaussianLinear | Shrunk) -> None:
        """Refuse residuals that are only the rounding of the terms of w · x."""
        if isinstance(family, Shrunk):
            if family.problem.is_point_mass:
                raise self._point_mass(np.array(True))
        elif isinstance(family.noise, InverseGamma) and "sigma2" in self.improper_in():
            terms = apply(abs(family.root), abs(family.location)).max(axis=-1)
            if np.any(exact := np.sqrt(2 * family.noise.b) <= 16 * EPSILON * terms):
                raise self._point_mass(exact)

    def _point_mass(self, exact: Array) -> ImproperPosteriorError:
        return ImproperPosteriorError(
            f"The model fits the data{self.where(exact)} exactly, so the posterior is a point "
            f"mass with no density. Pass {IN_UNITS}."
        )

    def require_proper_prior(self) -> None:
        """The improper factors of GPrior and Ridge cancel between the models that share them."""
        if not self._is_scaled:
            super().require_proper_prior()

    @property
    def _is_scaled(self) -> bool:
        """Whether the prior takes its scales from the columns."""
        return isinstance(getattr(self.model, "prior", None), GPrior | Ridge)

    def where(self, marked: Array) -> str:
        return ""

    def weight_names(self) -> str:
        return self.site

    def with_variance(self, sites: dict[str, T], variance: T) -> dict[str, T]:
        """``sites``, and ``sigma2`` too unless it is known."""
        return sites if self.sigma is not None else sites | {"sigma2": variance}
