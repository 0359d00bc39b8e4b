"""The three public calls: sample, compare, and both."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from conjugant.core.arguments import refuse, whole
from conjugant.core.errors import DataError
from conjugant.core.limits import MAX_CELLS, require_room
from conjugant.core.signatures import refuses_shared_keywords
from conjugant.core.types import Data, Seed, Sites
from conjugant.inference.checking.draws import read_draws
from conjugant.inference.checking.pseudo_rows import Surrogate, on_raw_rows, surrogate
from conjugant.inference.checking.report import Report
from conjugant.inference.checking.trees import WITHOUT_ROWS, add_groups
from conjugant.inference.checking.verdict import Judgement, judge
from conjugant.inference.checking.weights import resample
from conjugant.inference.conjugate.family import Family
from conjugant.inference.exact import as_model
from conjugant.inference.labelling import Labelled
from conjugant.inference.posterior import Posterior, posterior_of
from conjugant.models.base import Model, Program


@dataclass(frozen=True)
class _Run:
    """A posterior, its raw rows if they are at hand, and what NUTS is to sample."""

    posterior: Posterior
    rows: Any
    surrogate: Surrogate
    subset: tuple[int, int]

    @classmethod
    def of(
        cls,
        model: Any,
        data: Any,
        options: Any,
        most: int,
        rng: np.random.Generator,
        checks: bool = True,
    ) -> "_Run":
        """A check may run on a smaller problem. Draws alone must be of the posterior itself."""
        if isinstance(model, Posterior):
            if data or options:
                raise DataError("A posterior already holds its data: pass it alone.")
            posterior, rows = model, None
        elif _is_function(model):
            from conjugant.inference.integration.posterior import exact_or_integrated

            posterior = exact_or_integrated(model, data, options)
            rows = posterior.stats
        else:
            model = as_model(model)
            rows = model.read(*data, **options)
            posterior = posterior_of(model, rows)
            rows = rows if data or options else None  # with no arguments, a program generates
        if checks:
            posterior.require_closed_form()
        posterior.require_density()
        most = whole(most, "max_parameters", 1)
        subset = most if checks or posterior.separable else MAX_CELLS, int(rng.integers(2**31))
        return cls(posterior, rows, _surrogate(posterior, *subset, rows), subset)

    def identity(self) -> tuple[Program, Family, float | None]:
        """The program, the closed form and the constant that Bayes' rule must tie together."""
        posterior, (most, seed) = self.posterior, self.subset
        if self.rows is None:
            return self.surrogate.program, self.surrogate.target.family, None
        return on_raw_rows(posterior, self.rows, most, np.random.default_rng(seed))

    def sizes(self, chains: int, warmup: int, draws: int) -> tuple[int, int, int]:
        """Checked apart from sampling, so that a refusal need not wait for JAX to load."""
        sizes = whole(chains, "chains", 1), whole(warmup, "warmup", 1), whole(draws, "draws", 1)
        cells = chains * (warmup + draws) * self.surrogate.target.size
        require_room(cells, "The draws", "Ask for fewer")
        return sizes

    def sample(
        self,
        rng: np.random.Generator,
        sizes: tuple[int, int, int],
        meanwhile: Callable[[], object] = lambda: None,
    ) -> tuple[Sites, Sites]:
        from conjugant.inference.checking.sampler import sample

        program, target, _ = self.surrogate
        if own := getattr(self.posterior, "sample_by_nuts", None):
            return own(rng, *sizes, meanwhile)
        return sample(program, target.family, rng, *sizes, meanwhile)

    def tree(self, draws: Sites, stats: Sites, rng: np.random.Generator | None = None) -> Any:
        _, target, coverage = self.surrogate
        attrs = {"inference_library": "numpyro"}
        if coverage:
            attrs |= {"coverage": coverage, "conjugant_subset": json.dumps(self.subset)}
        tree = target.tree(draws, attrs, sample_stats=stats)
        if coverage or self.rows is None:
            tree.attrs["left_out"] = WITHOUT_ROWS
            return tree
        return add_groups(tree, self.posterior, self.rows, draws, rng)


def _is_function(model: object) -> bool:
    return callable(model) and not isinstance(model, Model | Posterior | type)


def _surrogate(posterior: Posterior, most: int, seed: int, rows: object = None) -> Surrogate:
    """The model's pseudo-rows or, for a model of a user's own that has none, the real rows."""
    if (found := surrogate(posterior, most, np.random.default_rng(seed))) is not None:
        return found
    if rows is None:
        raise DataError(f"{posterior.model!r} has no pseudo-rows: pass the model and its data.")
    return Surrogate(posterior.model.program(rows), posterior._labelled)


def read_rate(false_alarm: float) -> float:
    if not 0 < false_alarm < 1:
        raise refuse("false_alarm", (), false_alarm, "lie strictly between 0 and 1")
    return false_alarm


@refuses_shared_keywords
def nuts(
    model: Any,
    /,
    *data: Data,
    seed: Seed = 0,
    chains: int = 4,
    draws: int = 2500,
    warmup: int = 500,
    max_parameters: int = 1000,
    **options: Data,
) -> Any:
    """Sample a model's program with NumPyro's NUTS, in float64.

    Parameters
    ----------
    model, *data, **options
        As for :func:`exact`, or a posterior alone, or any NumPyro function and its arguments.
    seed, chains, draws, warmup
        ``draws`` and ``warmup`` are for each chain.
    max_parameters
        Where there are more independent parameters than this, a seeded subset is sampled, which
        the posterior group's ``coverage`` attribute describes. A mixed model is sampled whole.

    Returns
    -------
    xarray.DataTree
        With ``posterior``, ``sample_stats`` and, unless the rows are too many, ``observed_data``,
        ``log_likelihood`` and ``log_prior``.
    """
    if _is_function(model):
        from conjugant.inference.programs.calls import Call
        from conjugant.inference.programs.nuts import sample_program

        return sample_program(
            Call(model, data, options), seed=seed, chains=chains, draws=draws, warmup=warmup
        )
    rng = np.random.default_rng(seed)
    run = _Run.of(model, data, options, max_parameters, rng, checks=False)
    return run.tree(*run.sample(rng, run.sizes(chains, warmup, draws)))


@refuses_shared_keywords
def check(
    model: Any,
    /,
    *data: Data,
    seed: Seed = 0,
    chains: int = 4,
    draws: int = 2500,
    warmup: int = 500,
    max_parameters: int = 200,
    false_alarm: float = 0.001,
    **options: Data,
) -> Report:
    """Test the closed form against the model's program, by Bayes' rule and by NUTS.

    The arguments are those of :func:`nuts`. ``false_alarm`` bounds the chance that a right
    posterior gets the verdict "disagree". A function is solved by :func:`exact` if it can be, and
    otherwise by :func:`integrate`. The report's reason says which.

    Examples
    --------
    >>> import conjugant as cj
    >>> cj.check(cj.Coin(), [1, 0, 0, 1, 1]).verdict
    'agree'
    """
    rng, rate = np.random.default_rng(seed), read_rate(false_alarm)
    run = _Run.of(model, data, options, max_parameters, rng)
    sizes = run.sizes(chains, warmup, draws)
    from conjugant.inference.checking.bayes_rule import bayes_rule

    posterior, (_, target, coverage) = run.posterior, run.surrogate
    test = cache(partial(bayes_rule, *run.identity(), rng.spawn(1)[0]))
    values, stats = run.sample(rng, sizes, meanwhile=test)  # the two compile side by side
    rule = test()
    judgement = judge(target, values, int(stats["diverging"].sum()), rate)
    if not rule.holds:
        reason = (
            f"Bayes' rule fails: the program's log joint and the closed form differ by "
            f"{rule.error:.3g} nats, where rounding explains {rule.tolerance:.1g}."
        )
        sampled = f" {judgement.reason}" if judgement.verdict == "disagree" else ""
        judgement = Judgement("disagree", reason + sampled, 0.0, *judgement[3:])
    if method := getattr(posterior, "_method", ""):
        judgement = judgement._replace(reason=f"{judgement.reason} {method}")
    return Report(
        *judgement,
        posterior,
        target,
        values,
        coverage,
        rule,
        lambda: run.tree(values, stats, rng),
    )


def agreement(
    posterior: Posterior, draws: Data, *, log_weights: Data = None, false_alarm: float = 0.001
) -> Report:
    """Test any sampler's draws against an exact posterior.

    Parameters
    ----------
    posterior
        From :func:`exact`.
    draws
        An ArviZ DataTree, or a dict of arrays (chain, draw, ...) by site. The dict's entries
        ``"diverging"`` and ``"weights"`` or ``"log_weights"`` are used too, as are those of the
        tree's ``sample_stats``.
    log_weights
        For importance sampling or SMC, the log weight (chain, draw) of each draw, up to a constant.
    false_alarm
        Bounds the chance that right draws get the verdict "disagree".

    Examples
    --------
    >>> import conjugant as cj, numpy as np
    >>> post = cj.exact(cj.Coin(), 2, trials=10)
    >>> theta = np.random.default_rng(0).uniform(size=(4, 1000))
    >>> cj.agreement(post, {"theta": theta}).verdict
    'disagree'
    >>> log_weights = 2 * np.log(theta) + 8 * np.log1p(-theta)
    >>> cj.agreement(post, {"theta": theta}, log_weights=log_weights).verdict
    'agree'
    """
    require_posterior(posterior)
    posterior.require_density()
    attrs = getattr(getattr(draws, "posterior", None), "attrs", {})
    if subset := attrs.get("conjugant_subset"):
        _, target, coverage = _surrogate(posterior, *json.loads(subset))
    else:
        target, coverage = posterior._labelled, ""
    return report_on(posterior, target, coverage, draws, log_weights, false_alarm)


def require_posterior(posterior: object) -> None:
    if not isinstance(posterior, Posterior):
        raise refuse("posterior", (), type(posterior).__name__, "be a posterior from cj.exact")


def report_on(
    posterior: Posterior | None,
    target: Labelled,
    coverage: str,
    draws: Data,
    log_weights: Data,
    false_alarm: float,
) -> Report:
    """The verdict on another sampler's draws of ``target``."""
    values, divergences, weights = read_draws(target, draws, log_weights)
    judgement = judge(target, values, divergences, read_rate(false_alarm), weights)
    if weights is not None:  # tables and plots take no weights
        chosen = np.unravel_index(resample(weights.ravel()).reshape(weights.shape), weights.shape)
        values = {site: x[chosen] for site, x in values.items()}

    def tree() -> Any:
        return draws if hasattr(draws, "posterior") and weights is None else target.tree(values)

    return Report(*judgement, posterior, target, values, coverage, None, tree)
