"""``cj.integrate``, and the posterior that it returns."""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self, cast

import jax
import numpy as np
from numpyro.infer import Predictive

from conjugant.core.arguments import listing, refuse, whole
from conjugant.core.errors import DataError, ImproperPosteriorError, NotConjugateError
from conjugant.core.lazy import pd
from conjugant.core.limits import require_room
from conjugant.core.signatures import refuses_shared_keywords
from conjugant.core.types import Array, Data, Seed, Sites
from conjugant.inference.checking.sampler import sample
from conjugant.inference.conjugate.family import Update
from conjugant.inference.distributions.univariate import Distribution
from conjugant.inference.integration import outputs
from conjugant.inference.integration.calls import AtPoint, Calls, Fitted, possible_point
from conjugant.inference.integration.certificate import certify, interior_draws
from conjugant.inference.integration.choice import choose_plan
from conjugant.inference.integration.derived import Derived
from conjugant.inference.integration.explanation import explain
from conjugant.inference.integration.joint import Funnelled, Joint
from conjugant.inference.integration.plan import Plan
from conjugant.inference.integration.recording import Recording
from conjugant.inference.integration.solving import solve
from conjugant.inference.labelling import Axes, Labelled
from conjugant.inference.lookup import find_one
from conjugant.inference.posterior import Posterior, posterior_of
from conjugant.inference.programs import guards, predictive
from conjugant.inference.programs.calls import Call
from conjugant.inference.programs.nuts import sample_program
from conjugant.inference.programs.posterior import Function, FunctionPosterior, require_checkable
from conjugant.inference.programs.rules import parameters_of
from conjugant.inference.programs.survey import Outline, SiteRefusal, axes_of, bind, in_float64
from conjugant.models.base import Model, Program

if TYPE_CHECKING:
    from xarray import DataTree


@dataclass(frozen=True, eq=False, repr=False)
class IntegratedFunction(Function):
    """A plain NumPyro function, and the sites to integrate over if its user has named them."""

    over: tuple[str, ...] | None = None

    posterior = "conjugant.inference.integration.posterior:IntegratedPosterior"

    def read(self, /, *data: Data, **options: Data) -> Calls:  # type: ignore[override]
        """Trace the function on these arguments."""
        return Calls((Fitted.of(Recording(*bind(Call(self.function, data, options)))),))


@dataclass(frozen=True, eq=False, repr=False)
class IntegratedPosterior(Posterior[Joint]):
    """The posterior of a user's function that is conjugate given a few scalars.

    It keeps a copy of the data, since NUTS checks the function itself.
    """

    model: IntegratedFunction
    stats: Calls

    @classmethod
    def statistics(cls, model: IntegratedFunction, rows: Calls) -> Calls:
        return rows

    @cached_property
    def _plan(self) -> Plan:
        return choose_plan([batch.recording for batch in self.stats.batches], self.model.over)

    @cached_property
    def _fit(self) -> Update[Joint]:
        joint = solve(self._plan, normalised=not self.improper_in())
        certify(joint, self.stats.program)
        return Update(joint, lambda: joint.log_evidence)

    def _solved(self) -> Self:
        """This posterior, once it is known to exist, so that a refusal comes at once."""
        self.log_marginal()
        return self

    @property
    def prior(self) -> Joint:
        raise DataError(
            "The prior of an integrated function has no closed form: draw from it with "
            "numpyro.infer.Predictive."
        )

    def condition(self, prior: Joint, stats: Calls) -> Update[Joint]:
        """The calls hold the function's own prior already."""
        return replace(self, stats=stats)._fit

    def prior_marginals(self) -> dict[str, Distribution]:
        return {}

    def improper_in(self) -> tuple[str, ...]:
        return (*self.stats.improper, *self.stats.factors)

    def require_proper_prior(self) -> None:
        if sites := self.improper_in():
            raise ImproperPosteriorError(
                f"The densities of {listing(sites)} are flat, masked or factors, and need not "
                "integrate to 1, so the evidence is not defined. log_marginal() gives the integral "
                "of the program as it is written, and score() compares models on held-out data."
            )

    @property
    def over(self) -> tuple[str, ...]:
        """The sites that are integrated or summed over."""
        return tuple(self._plan.scalars.names)

    @property
    def _method(self) -> str:
        """For the check's report."""
        return f"The posterior is that of cj.integrate, over {listing(self.over) or 'no scalar'}."

    @cached_property
    def axes(self) -> Axes:
        return axes_of(self.stats.first.latents, taken=self.stats.deterministic)

    def explain(self) -> str:
        """What became of each latent and deterministic site, in a line of words for each."""
        return explain(
            self.family, {k: self._derived.exact(k) is not None for k in self._derived.axes}
        )

    def mle(self) -> Sites:
        raise DataError(
            "An integrated function has no maximum-likelihood estimate in closed form. Use map(), "
            "or cj.optimize."
        )

    def with_prior(self, prior: object) -> Self:
        raise DataError("The prior is part of the function: change it there, and integrate again.")

    # Deterministic sites.

    @cached_property
    def _derived(self) -> Derived:
        return Derived(self.family, self.stats.deterministic)

    def marginal(self, site: str) -> Distribution:
        """The distribution of each entry of a latent, or of a deterministic site that is affine."""
        if site not in self._derived.axes:
            return super().marginal(site)
        return self._derived.require_exact(site)._named(site, self._derived.axes[site])

    @property
    def _axes_of_results(self) -> Axes:
        return self.axes | self._derived.axes

    def __getitem__(self, name: Hashable) -> Distribution:
        part = find_one(axes := self._axes_of_results, name)
        return part.of(self.marginal(part.site), axes)

    def _marginals(self) -> dict[str, Distribution]:
        derived = {site: self._derived.exact(site) for site in self._derived.axes}
        return self.family.marginals() | {k: x for k, x in derived.items() if x is not None}

    def mean(self) -> Sites:
        """The mean of each latent and affine site. One that does not exist is inf or nan."""
        return {site: m.mean() for site, m in self._marginals().items()}

    def sd(self) -> Sites:
        """The sd of each latent and affine site. One that does not exist is inf or nan."""
        return {site: m.sd() for site, m in self._marginals().items()}

    def quantile(self, q: Data) -> Sites:
        """The marginal quantiles of each latent and affine site, with the axes of ``q`` first."""
        return {site: m.quantile(q) for site, m in self._marginals().items()}

    def summary(self, prob: float = 0.95) -> "pd.DataFrame":
        """The ``mean``, ``sd``, ``low`` and ``high`` of each latent and deterministic entry.

        If any deterministic site is not affine, the column ``from_draws`` marks its rows.
        """
        return self._derived.after(super().summary(prob), prob)

    def sample(self, n: int, seed: Seed = None) -> Sites:
        """``n`` independent draws of each latent and deterministic site, of shape (n, ...)."""
        draws = self._latent_draws(n, np.random.default_rng(seed))
        return draws | self._derived.values(draws, list(self._derived.axes))

    def _latent_draws(self, n: int, rng: np.random.Generator) -> Sites:
        require_room(whole(n, "n") * self._labelled.size, "The draws", "Ask for fewer")
        return self.family.sample(n, rng)

    def to_arviz(
        self,
        draws: int = 1000,
        chains: int = 4,
        seed: Seed = 0,
        *,
        data: Data = None,
        **options: Data,
    ) -> "DataTree":
        """Independent draws of the latent and the deterministic sites, as an ArviZ DataTree."""
        tree = super().to_arviz(draws, chains, seed, data=data, **options)
        if sites := list(self._derived.axes):
            latents = self._labelled.arrays(tree["posterior"].dataset)
            flat = {site: x.reshape(chains * draws, *x.shape[2:]) for site, x in latents.items()}
            values = {
                k: x.reshape(chains, draws, *x.shape[1:])
                for k, x in self._derived.values(flat, sites).items()
            }
            tree["posterior"].update(
                Labelled(self.family, self._derived.axes).tree(values)["posterior"].dataset
            )
        return tree

    def _prior_draws(self, n: int, rng: np.random.Generator) -> Sites:
        first, key = self.stats.first, rng.integers(2**32, size=2, dtype=np.uint32)
        with in_float64():
            drawn = Predictive(first.call, num_samples=n, return_sites=list(first.latents))(
                jax.numpy.asarray(key)
            )
            return {site: np.asarray(drawn[site]) for site in first.latents}

    # Later calls.

    def _typical(self, n: int) -> list[Sites]:
        """Some draws, at the most probable node."""
        top = np.full(n, np.argmax(self.family.nodes.log_weights))
        draws = interior_draws(self.family, top, np.random.default_rng(0))
        return [{site: x[i] for site, x in draws.items()} for i in range(n)]

    def update(self, /, *data: Data, **options: Data) -> Self:
        """The posterior that one fit of the old and the new data gives."""
        return self.merge(replace(self, stats=self.read(*data, **options)))

    def merge(self, other: Self) -> Self:
        """The posterior that one fit of both posteriors' data gives. The prior counts once."""
        self._require_same_model(other)
        return replace(self, stats=self.stats.merge(other.stats, self._typical(2)))._solved()

    def score(self, /, *data: Data, **options: Data) -> float:
        """The joint log density of held-out data, log p(data | the data of this posterior)."""
        return self.update(*data, **options).log_marginal() - self.log_marginal()

    @refuses_shared_keywords
    def predict(self, /, *data: Data, site: str | None = None, **options: Data) -> Distribution:
        """The posterior predictive distribution of each entry of a site: a mixture over the nodes.

        Parameters
        ----------
        *data, **options
            The function's arguments, with None for the observations.
        site
            The site to predict, where there are several.
        """
        call, outlines, layout = self._bind(data, options)
        site = predictive.chosen_site(outlines, layout, site)
        self._require_predictable(call, layout, [site])
        found = outputs.predictive(self.family, recording := Recording(call, outlines), site)
        if found is None:
            raise predictive.no_closed_form(site, outlines[site].kind)
        return replace(found, joint=partial(self._draws_of, recording, site))

    def _draws_of(self, recording: Recording, site: str, n: int, rng: np.random.Generator) -> Array:
        """``n`` draws of a site. All the entries of each come from one draw of the latents."""
        shape, kind = recording.shapes[site][0], outputs.kind_of(recording, site)
        require_room(3 * n * math.prod(shape), "The draws and their parameters", "Ask for fewer")
        parts = recording.at_draws(
            self._latent_draws(n, rng), {site: parameters_of(kind, observed=True)}
        )[site]
        rows = {
            k: x.reshape(n, *[1] * (len(shape) + 1 - x.ndim), *x.shape[1:])
            for k, x in parts.items()
        }
        return predictive.SAMPLERS[kind](
            rng, **{k: np.broadcast_to(x, (n, *shape)) for k, x in rows.items()}
        )

    @refuses_shared_keywords
    def sample_predictive(
        self, n: int, /, *data: Data, seed: Seed = None, **options: Data
    ) -> Sites:
        """``n`` joint draws of each site that is given no observations, and each deterministic.

        The arguments after ``n`` are the function's, with None for the observations.
        """
        call, outlines, layout = self._bind(data, options)
        self._require_predictable(call, layout, predictive.outputs(outlines, layout))
        size = sum(math.prod(site.shape) for site in outlines.values() if not site.observed)
        require_room(whole(n, "n", 1) * size, "The draws", "Ask for fewer")
        rng = np.random.default_rng(seed)
        key = rng.integers(2**32, size=2, dtype=np.uint32)
        return predictive.draw(call, outlines, self._latent_draws(n, rng), key)

    def _bind(
        self, data: tuple[Data, ...], options: dict[str, Data]
    ) -> tuple[Call, dict[str, Outline], AtPoint]:
        """A call to predict from, its sites, and the latents."""
        self.stats.batches[-1].require_unchanged()
        call, outlines = bind(Call(self.model.function, data, options))
        guards.require_same_latents(outlines, layout := AtPoint(self._typical(1)[0]))
        return call, outlines, layout

    def _require_predictable(self, call: Call, layout: AtPoint, sites: list[str]) -> None:
        fitted = [batch.call for batch in self.stats.batches]
        guards.require_valid_inputs(call, sites, layout.point, layout.point)
        # What a discrete latent switches off at one of its values may matter at another.
        ends = ("low", "high") if self._plan.scalars.discrete else ()
        for each in (layout, *(AtPoint(possible_point(self.stats.first, end)) for end in ends)):
            guards.require_same_predictions(fitted, call, each)

    def program_of_rows(self, most: int) -> Program:
        """The function itself, on all its rows and all its latents."""
        require_checkable(self.model, self._labelled.size, most)
        self.stats.batches[-1].require_unchanged()
        return self.stats.program

    def sample_by_nuts(
        self,
        rng: np.random.Generator,
        chains: int,
        warmup: int,
        draws: int,
        meanwhile: Callable[[], object],
    ) -> tuple[Sites, Sites]:
        """The check's draws, and their statistics. Discrete latents get Gibbs steps."""
        joint, program = self.family, self.stats.program
        if not joint.plan.scalars.discrete:
            family = Funnelled.of(joint) if joint.nodes.rule else joint
            return sample(program, family, rng, chains, warmup, draws, meanwhile)
        tree = sample_program(
            Call(program.function, (), {}), seed=rng, chains=chains, draws=draws, warmup=warmup
        )
        values = self._labelled.arrays(tree["posterior"].dataset)
        stats = {str(name): x.values for name, x in tree["sample_stats"].data_vars.items()}
        return {site: values[site] for site in self.axes}, stats


@refuses_shared_keywords
def integrate(
    function: Callable[..., object],
    /,
    *data: Data,
    over: str | Iterable[str] | None = None,
    **options: Data,
) -> IntegratedPosterior | FunctionPosterior:
    """The posterior of a NumPyro function that is conjugate given at most three scalars.

    It integrates over those by quadrature, and sums over any that are discrete. The other latents
    are solved in closed form at every node. A function that needs no scalar gets :func:`exact`'s
    posterior, unless it has deterministic sites.

    Parameters
    ----------
    function, *data, **options
        A NumPyro function and its arguments.
    over
        The latent sites to integrate over. By default, the fewest that will do.

    Returns
    -------
    Posterior
        With ``explain()``, and the estimated ``error`` of the quadrature.

    Raises
    ------
    NotConjugateError
        If more than three scalars are needed, or the quadrature does not settle.
    ImproperPosteriorError
        If the posterior has no finite integral.

    Examples
    --------
    >>> import conjugant as cj, numpyro, numpyro.distributions as dist
    >>> def heights(y):
    ...     mu = numpyro.sample("mu", dist.Normal(170.0, 20.0))
    ...     sigma = numpyro.sample("sigma", dist.HalfNormal(10.0))
    ...     numpyro.sample("y", dist.Normal(mu, sigma), obs=y)
    >>> post = cj.integrate(heights, [163.0, 171.0, 180.0, 168.0, 175.0])
    >>> post.over, post.error < 1e-6
    (('sigma',), True)
    """
    if isinstance(function, type | Model) or not callable(function):
        rule = "be a NumPyro function of your own (cj.exact fits the built-in models)"
        raise refuse("function", (), function, rule)
    names = [over] if isinstance(over, str) or not isinstance(over, Iterable) else over
    named = None if over is None else tuple(dict.fromkeys(map(str, names)))
    model = IntegratedFunction(function, named)
    post, refusal = IntegratedPosterior(model, model.read(*data, **options)), None
    try:
        if post.over or post.stats.deterministic:
            return post._solved()
    except (NotConjugateError, DataError) as error:
        if named or "_plan" in vars(post):
            raise
        refusal = error
    try:  # which also knows covariances, and larger sparse factors
        return _exact(function, data, options)
    except NotConjugateError:
        if refusal:
            raise refusal from None
    return post._solved()


def _exact(
    function: Callable[..., object], data: tuple[Data, ...], options: dict[str, Data]
) -> FunctionPosterior:
    model = Function(function)
    return cast(FunctionPosterior, posterior_of(model, model.read(*data, **options)))


def exact_or_integrated(
    function: Callable[..., object], data: tuple[Data, ...], options: dict[str, Data]
) -> IntegratedPosterior | FunctionPosterior:
    """The closed form if there is one, and otherwise the posterior of :func:`integrate`."""
    try:
        return _exact(function, data, options)
    except SiteRefusal:
        model = IntegratedFunction(function)
    return IntegratedPosterior(model, model.read(*data, **options))._solved()


def with_remedy(
    error: NotConjugateError, model: Model, data: tuple[Data, ...], options: dict[str, Data]
) -> NotConjugateError:
    """A refusal of ``cj.exact``, pointing to :func:`integrate` if that has a plan."""
    if not (isinstance(error, SiteRefusal) and isinstance(model, Function)):
        return error
    try:
        plan = choose_plan([Recording(*bind(Call(model.function, data, options)))], None)
    except Exception:  # whatever the reason, the refusal stands as it is
        return error
    names = listing(plan.scalars.names)
    given = f"is conjugate given {names}" if plan.columns.sites else f"has no latent but {names}"
    remedy = f"The program {given}, so call" if names else "Call"
    return SiteRefusal(error.site, error.reason, f"{remedy} cj.integrate, or sample with cj.nuts")
