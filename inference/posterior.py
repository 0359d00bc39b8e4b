"""The interface of every posterior, and all of it that does not depend on the model."""

import inspect
import os
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from conjugant.core.arguments import listing, require, whole
from conjugant.core.errors import DataError, ImproperPosteriorError
from conjugant.core.frozen import read_only
from conjugant.core.lazy import pd
from conjugant.core.types import Array, Data, Levels, Seed, Sites
from conjugant.inference.conjugate.family import Family, Update
from conjugant.inference.distributions.tables import with_labels
from conjugant.inference.distributions.univariate import Distribution
from conjugant.inference.labelling import Axes, Labelled, shapes_of
from conjugant.inference.lookup import find_one
from conjugant.inference.statistics import HasSignature, Statistics
from conjugant.inference.statistics.signature import Signature
from conjugant.models.base import Model, Names
from conjugant.reading.arrays import floats

if TYPE_CHECKING:
    from xarray import DataTree

    from conjugant.inference.plots.canvas import Figure

F = TypeVar("F", bound=Family)
D = TypeVar("D", bound=Distribution)
NO_NAMES = Names()


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(ABC, Generic[F]):
    """An exact posterior in the family F. It is immutable, and never holds the rows.

    Attributes
    ----------
    model
        The model, with its prior.
    stats
        The sufficient statistics.
    names
        What the data call the observations and their groups, for the axes of plots.
    """

    model: Model
    stats: Statistics
    names: Names = field(default=NO_NAMES, kw_only=True)

    #: What an error recommends when it asks for a proper prior.
    remedy: ClassVar[str] = "a proper prior"
    #: Whether NUTS can sample some of the parameters without the others.
    separable: ClassVar[bool] = True

    # What each model's posterior provides.

    @classmethod
    @abstractmethod
    def statistics(cls, model: Any, rows: Any) -> Statistics:
        """The sufficient statistics of rows from ``model.read``."""

    @property
    @abstractmethod
    def prior(self) -> F:
        """The prior, as a member of the conjugate family."""

    @abstractmethod
    def condition(self, prior: F, stats: Any) -> Update[F]:
        """``prior`` updated by ``stats``. It raises ImproperPosteriorError if they are too few."""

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

    # What follows from those.

    def __post_init__(self) -> None:
        read_only(self.stats)

    @cached_property
    def _fit(self) -> Update[F]:
        return read_only(self.condition(self.prior, self.stats))

    @property
    def family(self) -> F:
        """The joint distribution. It raises ImproperPosteriorError while there is none."""
        return self._fit.posterior

    @property
    def n(self) -> float:
        """The number of observations, each counted with its weight."""
        return float(np.sum(self.stats.n))

    @property
    def error(self) -> float:
        """The estimated error of the quadrature over hyperparameters, or 0 for a closed form."""
        return self.family.error

    def log_marginal(self) -> float:
        """The log integral of likelihood times prior, even if the prior is not normalised."""
        self.require_density()
        return np.sum(self._fit.log_evidence)

    def prior_marginals(self) -> dict[str, Distribution]:
        """The prior of each entry of each site, or nothing if the prior is improper."""
        return {} if self.improper_in() else self._before_data().marginals()

    def _before_data(self) -> F:
        """A proper prior, on the axes of this posterior."""
        return self.condition(self.prior, self.stats.blank()).posterior

    def _prior_draws(self, n: int, rng: np.random.Generator) -> Sites:
        return Labelled(self._before_data(), self.axes).sample(n, rng)

    def improper_in(self) -> tuple[str, ...]:
        """The sites whose prior is improper, wholly or in part."""
        return self.prior.improper

    def require_proper_prior(self) -> None:
        """Raise ImproperPosteriorError if the prior leaves the evidence undefined."""
        if self.improper_in():
            raise ImproperPosteriorError(
                f"The prior is improper, so the evidence is not defined. Pass {self.remedy}, or "
                "compare models by score() on held-out data."
            )

    def require_closed_form(self) -> None:
        """Raise if only a sampler can serve this model, whatever rows are added."""
        return

    def require_density(self) -> None:
        """Raise ImproperPosteriorError if the posterior is a point mass, as few can be."""
        return

    def signature(self) -> Signature:
        """What every model of the same observations shares, by which ``cj.compare`` knows them."""
        if not isinstance(self.stats, HasSignature):
            raise DataError(
                f"{self.model!r} cannot tell which data it saw: give its posterior a signature(), "
                "or compare log_evidence() yourself."
            )
        return self.stats.signature()

    def __repr__(self) -> str:
        sites = ", ".join(
            f"{site}{list(shape) or ''}" for site, shape in shapes_of(self.axes).items()
        )
        return f"<Posterior of {self.model!r} given {self.n:,.12g} observations: {sites}>"

    def _repr_html_(self) -> str:
        from conjugant.inference.plots.markup import posterior_html

        return posterior_html(self)

    def __reduce__(self) -> tuple[type[Self], tuple[Model, Statistics], dict[str, Names]]:
        return type(self), (self.model, self.stats), {"names": self.names}  # nothing cached

    def _predicted(self, predictive: D, unnamed: str, groups: Levels | None = None) -> D:
        """``predictive`` under the data's own names, with an entry for each of any ``groups``."""
        axes = None if groups is None else {self.names.groups or "group": groups}
        return predictive._named(self.names.outcome or unnamed, axes, "predictive")

    @property
    def _labelled(self) -> Labelled:
        return Labelled(self.family, self.axes)

    def marginal(self, site: str) -> Distribution:
        """The distribution of each entry of a site, with ``cdf`` and ``sf`` for its tails."""
        marginals = self.family.marginals()
        if site not in marginals:
            raise DataError(f"site is {site!r}: it must be one of {listing(list(marginals))}.")
        return marginals[site]._named(site, self.axes[site])

    def __getitem__(self, name: Hashable) -> Distribution:
        """The distribution of a site ``"w"``, of an entry ``"w[age]"``, or of a label ``"age"``.

        Examples
        --------
        >>> import conjugant as cj
        >>> post = cj.exact(cj.Coin(), [1, 8], trials=[10, 10], by=["B", "A"])
        >>> post["B"]
        Beta(a=2, b=10)
        >>> post["theta"].summary()["mean"].round(2).to_dict()
        {'A': 0.75, 'B': 0.17}
        """
        part = find_one(axes := self.axes, name)
        return part.of(self.family.marginals()[part.site], axes)

    #: Python would otherwise loop over a posterior by asking for ``post[0]``, ``post[1]``, ...
    __iter__: ClassVar[None] = None

    def contrast(self, coefficients: Mapping[Any, float]) -> Distribution:
        """The distribution of a linear combination of one site's entries.

        Parameters
        ----------
        coefficients
            A number for each entry that takes part, which is named as in ``post[name]``.

        Examples
        --------
        >>> import conjugant as cj
        >>> birds = cj.datasets.penguins().dropna()
        >>> post = cj.exact(cj.LinearRegression("mass ~ species - 1"), birds)
        >>> post.contrast({"species[Chinstrap]": 1, "species[Adelie]": -1}).sf(0).round(2).item()
        0.65
        """
        from conjugant.inference.combinations import read_contrast

        site, c, title = read_contrast(self.axes, coefficients)
        self.require_density()
        return self._combination(site, c)._named(title, kind="contrast")

    def _combination(self, site: str, c: Array) -> Distribution:
        from conjugant.inference.combinations import combination

        return combination(self.family, site, c)

    @property
    def _axes_of_results(self) -> Axes:
        """The axes of the sites, and of any that are only derived from those."""
        return self.axes

    def label(self, values: Mapping[str, Data]) -> dict[str, "Array | pd.Series | pd.DataFrame"]:
        """A result by site, such as ``mle()``, with each array as a Series over its labels.

        One with a further axis, such as several quantiles or draws, gets a column for each.
        """
        axes = self._axes_of_results
        if not isinstance(values, Mapping) or not set(values) <= set(axes):
            raise DataError(
                f"values must map some of the sites {listing(list(axes))} to arrays, as mean() "
                "does. For one site's array, use post[site].label(values)."
            )
        return {site: with_labels(x, [*axes[site].items()], site) for site, x in values.items()}

    def mean(self) -> Sites:
        """The posterior mean of each site. One that does not exist is inf or nan."""
        return {site: m.mean() for site, m in self.family.marginals().items()}

    def sd(self) -> Sites:
        """The posterior standard deviation of each site. One that does not exist is inf or nan."""
        return {site: m.sd() for site, m in self.family.marginals().items()}

    def quantile(self, q: Data) -> Sites:
        """The marginal quantiles of each site, with the axes of ``q`` first."""
        return {site: m.quantile(q) for site, m in self.family.marginals().items()}

    def map(self) -> Sites:
        """The mode of the joint posterior density, in the sites' own coordinates."""
        return self.family.mode()

    def summary(self, prob: float = 0.95) -> "pd.DataFrame":
        """Each parameter's ``mean``, ``sd`` and equal-tailed interval from ``low`` to ``high``."""
        return self._labelled.summary(prob)

    def log_prob(self, params: Mapping[str, Data]) -> Array:
        """The joint log density at ``params``, whose values may have leading axes of draws."""
        self.require_density()
        return self.family.log_prob(read_sites(params, self._labelled.shapes, "params"))[()]

    def log_evidence(self) -> float:
        """The log marginal likelihood, log p(data). It needs a proper prior."""
        self.require_proper_prior()
        return np.float64(self.log_marginal())

    def score(self, /, *data: Data, **options: Data) -> float:
        """The joint log density of held-out data, log p(data | the data of this posterior).

        That is the evidence of the held-out data, with this posterior as their prior.
        """
        self.require_density()
        return np.sum(self.condition(self.family, self._held_out(*data, **options)).log_evidence)

    def _held_out(self, /, *data: Data, **options: Data) -> Statistics:
        """The statistics of new data, on the axes of this posterior."""
        stats = self.stats.blank().merge(self.statistics_of(*data, **options))
        self._require_known_labels(stats)
        return stats

    def _require_known_labels(self, stats: Statistics) -> None:
        if shapes_of(type(self)(self.model, stats).axes) != shapes_of(self.axes):
            raise DataError(
                "The held-out data have a label that this posterior has not seen, and gives no "
                "probability to: declare every label before fitting."
            )

    def sample(self, n: int, seed: Seed = None) -> Sites:
        """``n`` independent draws of each site, of shape (n, ...)."""
        return self._labelled.sample(whole(n, "n"), np.random.default_rng(seed))

    def to_arviz(
        self,
        draws: int = 1000,
        chains: int = 4,
        seed: Seed = 0,
        *,
        data: Data = None,
        **options: Data,
    ) -> "DataTree":
        """Independent draws as an ArviZ DataTree.

        Parameters
        ----------
        data, **options
            The arguments of the fit, with several positional ones as a tuple. The tree then also
            has ``observed_data``, ``posterior_predictive``, ``log_likelihood``, ``log_prior`` and,
            if it is proper, ``prior``. A warning names any that are too large, and are left out.
        """
        shape = whole(chains, "chains", 1), whole(draws, "draws", 1)
        sample = self.sample(chains * draws, rng := np.random.default_rng(seed))
        sample = {site: x.reshape(shape + x.shape[1:]) for site, x in sample.items()}
        if data is None and not options:
            return self._labelled.tree(sample)
        from conjugant.inference.checking.trees import tree_with_data

        return tree_with_data(self, sample, data, options, rng)

    def plot(self, parameters: Data = None) -> "Figure":
        """The prior, the scaled likelihood and the posterior of each parameter.

        Groups share one axis, and many groups or weights are drawn as a forest.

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

    def read(self, /, *data: Data, **options: Data) -> Any:
        """``model.read``, with the columns and the encoding of this fit."""
        like = {"like": self.stats} if _reads_like(type(self.model)) else {}
        return self.model.read(*data, **options, **like)

    def statistics_of(self, /, *data: Data, **options: Data) -> Any:
        """The sufficient statistics of new data."""
        return self.statistics(self.model, self.read(*data, **options))

    def update(self, /, *data: Data, **options: Data) -> Self:
        """The posterior that one fit of the old and the new data gives."""
        return replace(self, stats=self.stats.merge(self.statistics_of(*data, **options)))

    def with_prior(self, prior: object) -> Self:
        """The posterior of the same statistics under another prior. It needs no rows.

        Parameters
        ----------
        prior
            What the model takes as ``prior=``, or the whole model with other hyperparameters,
            such as ``cj.Coin(2, 2)``.

        Examples
        --------
        >>> import conjugant as cj
        >>> float(cj.exact(cj.Coin(), 8, trials=10).with_prior(cj.Coin(5, 5)).mean()["theta"])
        0.65
        """
        kind, free = type(self.model), self.model.hyperparameters
        if not isinstance(prior, Model) and "prior" in vars(self.model):
            prior = replace(self.model, prior=prior)  # type: ignore[call-arg]
        if type(prior) is not kind:
            raise DataError(
                f"prior is {prior!r}: it must be a cj.{kind.__name__}(...) with other values of "
                f"{listing(free)}."
            )
        if others := [name for name in self.model._differences(prior) if name not in free]:
            raise DataError(
                f"{prior!r} differs from {self.model!r} in {listing(others)}, and not only in its "
                "prior: keep those as they are, or fit it to the rows."
            )
        return replace(self, model=prior)

    def merge(self, other: Self) -> Self:
        """The posterior that one fit of both posteriors' data gives. The prior counts once."""
        self._require_same_model(other)
        return replace(self, stats=self.stats.merge(other.stats))

    def _require_same_model(self, other: object) -> None:
        if not isinstance(other, Posterior) or other.model != self.model:
            theirs = getattr(other, "model", type(other).__name__)
            raise DataError(
                f"A posterior of {self.model!r} merges only with another of the same model and "
                f"prior, not with {theirs!r}."
            )


@cache
def _reads_like(kind: type[Model]) -> bool:
    return "like" in inspect.signature(kind.read).parameters


@cache
def posterior_type(kind: type[Model]) -> type[Posterior]:
    """The class that a model names as its posterior."""
    named = kind.posterior
    return pkgutil.resolve_name(named) if isinstance(named, str) else named


def posterior_of(model: Model, rows: object, names: Names = NO_NAMES) -> Posterior:
    """The posterior given rows from ``model.read``."""
    kind = posterior_type(type(model))
    return kind(model, kind.statistics(model, rows), names=names)


def read_sites(
    values: Data, shapes: dict[str, tuple[int, ...]], name: str, leading: str | None = None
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
