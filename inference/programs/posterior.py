"""A user's NumPyro function as a model, and its posterior."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conjugant.core.arguments import whole
from conjugant.core.errors import DataError
from conjugant.core.frozen import read_only
from conjugant.core.limits import require_room
from conjugant.core.signatures import refuses_shared_keywords
from conjugant.core.types import Data, Seed, Sites
from conjugant.inference.conjugate.family import Family, Update
from conjugant.inference.distributions.univariate import Distribution
from conjugant.inference.labelling import Axes
from conjugant.inference.posterior import Posterior
from conjugant.inference.programs import guards, predictive
from conjugant.inference.programs.batches import Batches
from conjugant.inference.programs.calls import Call
from conjugant.inference.programs.explanation import explain
from conjugant.inference.programs.solution import maximum_likelihood
from conjugant.inference.programs.survey import Outline, bind
from conjugant.models.base import Model, Program

#: The check whitens all the latents together, with a dense matrix, so it takes at most this many.
MOST_CHECKED = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Function(Model):
    """A plain NumPyro function, whose arguments are its data."""

    function: Callable[..., object]

    posterior = "conjugant.inference.programs.posterior:FunctionPosterior"

    def __repr__(self) -> str:
        return getattr(self.function, "__name__", None) or type(self.function).__name__

    def __call__(self, /, *data: Data, **options: Data) -> None:
        self.function(*data, **options)

    def read(self, /, *data: Data, **options: Data) -> Batches:
        """Trace the function on these arguments, and match each of its sites to a rule."""
        return Batches.of(*bind(Call(self.function, data, options)))

    def program(self, rows: Batches) -> Program:
        return rows.program


@dataclass(frozen=True, eq=False, repr=False)
class FunctionPosterior(Posterior[Family]):
    """The posterior of a user's function, under the function's own site names.

    Unlike a built-in model's, it keeps a copy of the data, since NUTS checks the function itself.
    """

    model: Function
    stats: Batches

    #: For the check's report.
    _method = "The posterior is the closed form of cj.exact."

    @classmethod
    def statistics(cls, model: Function, rows: Batches) -> Batches:
        rows.certify()
        return rows

    @property
    def prior(self) -> Family:
        return self.stats.blank().solution.family

    def condition(self, prior: Family, stats: Batches) -> Update[Family]:
        """The batches hold the function's own prior already."""
        return stats.solution.update

    @cached_property
    def _fit(self) -> Update[Family]:
        """Without :attr:`prior`, which costs as much to solve as the posterior does."""
        return read_only(self.stats.solution.update)

    def improper_in(self) -> tuple[str, ...]:
        return ()

    @property
    def axes(self) -> Axes:
        return self.stats.axes

    def score(self, /, *data: Data, **options: Data) -> float:
        """The joint log density of held-out data, log p(data | the data of this posterior)."""
        return self.stats.score(self.statistics_of(*data, **options))

    def mle(self) -> Sites:
        """The maximum-likelihood estimate. It ignores every latent site's own density."""
        return maximum_likelihood(self.stats.layout, [b.likelihood for b in self.stats.batches])

    def explain(self) -> str:
        """Which rule applied to each latent site, in a line of words for each."""
        return explain(self.stats)

    @refuses_shared_keywords
    def predict(self, /, *data: Data, site: str | None = None, **options: Data) -> Distribution:
        """The posterior predictive distribution of each entry of a site, in closed form.

        Parameters
        ----------
        *data, **options
            The function's arguments, with None for the observations.
        site
            The site to predict, where there are several.
        """
        call, outlines = self._bind(data, options)
        site = predictive.chosen_site(outlines, self.stats.layout, site)
        self._require_predictable(call, [site])
        found = predictive.closed_form(call, outlines, self.stats.layout, self.stats.solution, site)
        return found._named(site, kind="predictive")

    @refuses_shared_keywords
    def sample_predictive(
        self, n: int, /, *data: Data, seed: Seed = None, **options: Data
    ) -> Sites:
        """``n`` joint draws of each site that is given no observations, and each deterministic.

        The arguments after ``n`` are the function's, with None for the observations.
        """
        rng = np.random.default_rng(seed)
        call, outlines = self._bind(data, options)
        sites = predictive.outputs(outlines, self.stats.layout)
        self._require_predictable(call, sites)
        size = sum(np.prod(outlines[site].shape, dtype=float) for site in sites)
        require_room(whole(n, "n", 1) * size, "The draws", "Ask for fewer")
        key = rng.integers(2**32, size=2, dtype=np.uint32)
        return predictive.draw(call, outlines, self.sample(n, rng), key)

    def _bind(
        self, data: tuple[Data, ...], options: dict[str, Data]
    ) -> tuple[Call, dict[str, Outline]]:
        """A call to predict from, and its sites."""
        self.stats.require_unchanged(self.stats.batches[-1])
        call, outlines = bind(Call(self.model.function, data, options))
        guards.require_same_latents(outlines, self.stats.layout)
        return call, outlines

    def _require_predictable(self, call: Call, sites: list[str]) -> None:
        layout, marginals = self.stats.layout, self.family.marginals()
        # A typical value of each latent. The mean of a variance may not exist, but its mode does.
        typical = self.map() | {
            site: marginals[site].mean() for site in layout.of_kind("Beta", "Dirichlet", "Gamma")
        }
        guards.require_valid_inputs(call, sites, layout.arbitrary_point(), typical)
        guards.require_same_predictions([batch.call for batch in self.stats.batches], call, layout)

    def program_of_rows(self, most: int) -> Program:
        """The function itself, on all its rows and all its latents."""
        require_checkable(self.model, self._labelled.size, most)
        self.stats.require_unchanged(self.stats.batches[-1])
        return self.stats.program


def require_checkable(model: Function, size: int, most: int) -> None:
    if size > (limit := max(most, MOST_CHECKED)):
        raise DataError(
            f"{model!r} has {size:,} latent values, and cj.check samples at most "
            f"{limit:,} for a function of your own. Raise max_parameters, or pass the draws "
            "of cj.nuts on the function to cj.agreement."
        )
