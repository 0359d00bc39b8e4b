"""The interface of every posterior, and all of it that does not depend on the model."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from conjugant.core.arguments import listing, require, whole
from conjugant.core.errors import DataError, ImproperPosteriorError
from conjugant.core.lazy import pd
from conjugant.core.types import Array, Seed, Sites
from conjugant.inference.conjugate.joint import Family
from conjugant.inference.distributions.univariate import Distribution
from conjugant.inference.labelling import Axes, Labelled
from conjugant.models.base import Program
from conjugant.reading.arrays import floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Surrogate(NamedTuple):
    """What NUTS runs: the model's program on a few weighted pseudo-rows.

    Attributes
    ----------
    program
        Its posterior is the posterior of the real rows, or a marginal of that.
    target
        The closed form of that posterior.
    coverage
        In words, which parameters these are. Empty if they are all.
    """

    program: Program
    target: Labelled
    coverage: str = ""


def representative(counts: Array, most: int, rng: np.random.Generator) -> Array:
    """At most ``most`` sorted positions: the rarest, the commonest, and others at random."""
    if len(counts) <= (most := max(most, 2)):
        return np.arange(len(counts))
    order = np.argsort(counts, kind="stable")
    return np.sort([order[0], order[-1], *rng.choice(order[1:-1], most - 2, replace=False)])


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(ABC):
    """An exact posterior. It is immutable, and holds a model and statistics, never the rows.

    Attributes
    ----------
    model
        The model, with its prior.
    stats
        The sufficient statistics: a frozen record with an associative ``merge``.
    """

    model: Any
    stats: Any

    #: Whether new rows are read with ``like=stats``, so that they get the columns of this fit.
    has_columns: ClassVar[bool] = False

    # What each model's posterior provides.

    @classmethod
    @abstractmethod
    def statistics(cls, model: Any, rows: Any) -> Any:
        """The sufficient statistics of rows from ``model.read``."""

    @property
    @abstractmethod
    def n(self) -> float:
        """The number of observations, each counted with its weight."""

    @property
    @abstractmethod
    def family(self) -> Family:
        """The joint distribution. Raises ImproperPosteriorError while there is none."""

    @property
    @abstractmethod
    def axes(self) -> Axes:
        """For each site, the name and the labels of each of its axes."""

    @abstractmethod
    def mle(self) -> Sites:
        """The maximum-likelihood estimate, which ignores the prior."""

    @abstractmethod
    def predict(self, *inputs: Any, **options: Any) -> Distribution:
        """The posterior predictive distribution of new observations."""

    @abstractmethod
    def log_marginal(self) -> float:
        """The log integral of likelihood times prior, even if the prior is not normalised."""

    @abstractmethod
    def surrogate(self, most: int, rng: np.random.Generator) -> Surrogate:
        """Pseudo-rows for NUTS, on about ``most`` parameters if there are more to choose from."""

    def prior_marginals(self) -> dict[str, Distribution]:
        """The prior of each entry of each site whose prior is proper."""
        return {}

    def require_proper_prior(self) -> None:
        """Raise ImproperPosteriorError if the prior leaves the evidence undefined."""
        return

    def improper_in(self) -> tuple[str, ...]:
        """The sites whose prior is improper, wholly or in part."""
        return ()

    def fingerprint(self) -> dict[Any, Any]:
        """Numbers that all models of the same data share, by which ``cj.compare`` knows them."""
        raise DataError(f"The evidence of {self.model!r} cannot be compared with another's.")

    def require_density(self) -> None:
        """Raise ImproperPosteriorError if the posterior is a point mass."""
        return

    def with_stats(self, stats: Any) -> Self:
        """The posterior of other statistics under this very prior, even one fitted to the data."""
        return replace(self, stats=stats)

    # What follows from those.

    def __repr__(self) -> str:
        sites = ", ".join(
            f"{site}{list(map(len, axes.values())) or ''}" for site, axes in self.axes.items()
        )
        return f"<Posterior of {self.model!r} given {self.n:,.12g} observations: {sites}>"

    def _repr_html_(self) -> str:
        from conjugant.inference.plots.markup import posterior_html

        return posterior_html(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model, self.stats)  # without what is cached

    @property
    def labelled(self) -> Labelled:
        return Labelled(self.family, self.axes)

    def marginal(self, site: str) -> Distribution:
        """The distribution of each entry of a site, with ``cdf`` and ``sf`` for its tails."""
        marginals = self.family.marginals()
        if site not in marginals:
            raise DataError(f"site is {site!r}: it must be one of {listing(list(marginals))}.")
        return marginals[site]

    def mean(self) -> Sites:
        """The posterior mean of each site. One that does not exist is inf or nan."""
        return {site: m.mean() for site, m in self.family.marginals().items()}

    def sd(self) -> Sites:
        """The posterior standard deviation of each site. One that does not exist is inf or nan."""
        return {site: m.sd() for site, m in self.family.marginals().items()}

    def quantile(self, q: Any) -> Sites:
        """The marginal quantiles of each site, with the axes of ``q`` first."""
        return {site: m.quantile(q) for site, m in self.family.marginals().items()}

    def map(self) -> Sites:
        """The mode of the joint posterior density, in the sites' own coordinates."""
        return self.family.mode()

    def summary(self, prob: float = 0.95) -> "pd.DataFrame":
        """Each parameter's ``mean``, ``sd`` and equal-tailed interval from ``low`` to ``high``."""
        return self.labelled.summary(prob)

    def log_prob(self, params: Mapping[str, Any]) -> Array:
        """The joint log density at ``params``, whose values may have leading axes of draws."""
        self.require_density()
        return self.family.log_prob(read_sites(params, self.labelled.shapes, "params"))[()]

    @cached_property
    def _log_marginal(self) -> float:
        return self.log_marginal()

    def log_evidence(self) -> float:
        """The log marginal likelihood, log p(data). It needs a proper prior."""
        self.require_proper_prior()
        return np.float64(self._log_marginal)

    def score(self, *data: Any, **options: Any) -> float:
        """The joint log density of held-out data, log p(data | the data of this posterior)."""
        self.require_density()
        before = self._log_marginal
        after = self.with_stats(self.stats.merge(self.statistics_of(*data, **options)))
        if after.labelled.shapes != self.labelled.shapes:
            raise DataError(
                "The held-out data have a label that this posterior has not seen, and gives no "
                "probability to: declare every label before fitting."
            )
        return np.float64(after.log_marginal() - before)

    def sample(self, n: int, seed: Seed = None) -> Sites:
        """``n`` independent draws of each site, of shape (n, ...)."""
        return self.labelled.sample(whole(n, "n"), np.random.default_rng(seed))

    def to_arviz(self, draws: int = 1000, chains: int = 4, seed: Seed = 0) -> Any:
        """Independent draws as an ArviZ DataTree."""
        shape = whole(chains, "chains", 1), whole(draws, "draws", 1)
        sample = self.sample(chains * draws, seed)
        return self.labelled.tree({k: v.reshape(shape + v.shape[1:]) for k, v in sample.items()})

    def plot(self, parameters: Any = None) -> "Figure":
        """The prior, the scaled likelihood and the posterior of each parameter.

        Parameters
        ----------
        parameters
            A site such as ``"w"``, a row of :meth:`summary` such as ``"w[age]"``, a label such
            as ``"age"``, or a list of those. Of more than 12, the figure picks, and says how.
        """
        from conjugant.inference.plots.posterior import plot_posterior

        return plot_posterior(self, parameters)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the posterior to a file, atomically. ``cj.load`` reads it."""
        from conjugant.inference.saving.files import save

        save(self, path)

    def read(self, *data: Any, **options: Any) -> Any:
        """``model.read``, with the columns and the encoding of this fit."""
        like = {"like": self.stats} if self.has_columns else {}
        return self.model.read(*data, **options, **like)

    @classmethod
    def reduce(cls, model: Any, data: tuple[Any, ...], options: dict[str, Any]) -> Any:
        """The sufficient statistics of the arguments of ``model.read``."""
        return cls.statistics(model, model.read(*data, **options))

    def statistics_of(self, *data: Any, **options: Any) -> Any:
        """The sufficient statistics of new data."""
        like = {"like": self.stats} if self.has_columns else {}
        return self.reduce(self.model, data, options | like)

    def update(self, *data: Any, **options: Any) -> Self:
        """The posterior that one fit of the old and the new data gives."""
        return type(self)(self.model, self.stats.merge(self.statistics_of(*data, **options)))

    def merge(self, other: Self) -> Self:
        """The posterior that one fit of both posteriors' data gives. The prior counts once."""
        if not isinstance(other, Posterior) or other.model != self.model:
            theirs = getattr(other, "model", type(other).__name__)
            raise DataError(
                f"A posterior of {self.model!r} merges only with another of the same model and "
                f"prior, not with {theirs!r}."
            )
        return type(self)(self.model, self.stats.merge(other.stats))


def improper_prior(remedy: str) -> ImproperPosteriorError:
    return ImproperPosteriorError(
        f"The prior is improper, so the evidence is not defined. Pass {remedy}, or compare "
        "models by score() on held-out data."
    )


def observed(values: Array | None, weights: Array, name: str) -> Array:
    """An argument that a fit needs, unless there are no rows at all."""
    if values is None and len(weights):
        raise DataError(f"{name} is not given: a posterior needs it for each row.")
    return np.zeros(0, dtype=int) if values is None else values


def read_sites(
    values: Any, shapes: dict[str, tuple[int, ...]], name: str, leading: str | None = None
) -> Sites:
    """A user's value for each site, as float64. ``leading`` names the axes that must come first."""
    if not isinstance(values, Mapping):
        raise DataError(f"{name} is a {type(values).__name__}: it must map site names to arrays.")
    if absent := [site for site in shapes if site not in values]:
        raise DataError(
            f"{name} has {listing(list(values))}, but lacks {listing(absent)}: "
            "give each site, under its name in the model."
        )
    sites = {site: floats(values[site], f"{name}[{site!r}]") for site in shapes}
    first = next(iter(shapes))
    batch = sites[first].shape[: max(sites[first].ndim - len(shapes[first]), 0)]
    for site, value in sites.items():
        if value.shape != batch + shapes[site] or (
            leading and len(batch) != leading.count(",") + 1
        ):
            wanted = ", ".join([leading or "...", *map(str, shapes[site])])
            raise DataError(
                f"{name}[{site!r}] has shape {value.shape}: it must have shape ({wanted}), with "
                "the same leading axes at every site."
            )
        require(np.isfinite(value), value, f"{name}[{site!r}]", "be finite")
    return sites
