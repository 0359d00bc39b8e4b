"""The statistics of a user's function: the terms of each call of it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import numpyro
from numpyro import handlers
from numpyro.infer.util import compute_log_probs

from conjugant.core.arguments import listing
from conjugant.core.errors import DataError, NotConjugateError
from conjugant.inference.checking.bayes_rule import bayes_rule
from conjugant.inference.checking.compiled import Closure
from conjugant.inference.labelling import Axes
from conjugant.inference.programs.analysis import analyse, layout_of
from conjugant.inference.programs.arguments import joined
from conjugant.inference.programs.calls import Call
from conjugant.inference.programs.forms import LatentLayout
from conjugant.inference.programs.solution import Solution, solve
from conjugant.inference.programs.survey import axes_of, bind, survey
from conjugant.inference.programs.terms import LogDensity
from conjugant.inference.programs.tracing import Site, trace_sites
from conjugant.inference.statistics.moments import Moments
from conjugant.inference.statistics.scan import scan

_SEPARATELY = "Fit all the data in one call"


def _moments(sites: list[Site]) -> Moments:
    total = Moments.empty(1)
    for site in sites:
        if site.observed and len(site.kept) and (values := site.known("value")).size:
            weights = site.weights.repeat(values.size // len(values))
            total = total.merge(scan([values.reshape(-1, 1)], weights))
    return total


@dataclass(frozen=True, eq=False)
class Batch:
    """One call of the function, with its likelihood and its number of observations.

    ``observed`` has the moments of all the observed values, which tell one data set from another.
    """

    call: Call
    likelihood: LogDensity
    n: float
    observed: Moments

    @cached_property
    def local_sites(self) -> list[str]:
        """The latent sites that grow with the data, as one for each row does."""
        try:
            after = survey(next(joined(self.call, self.call)))
        except Exception:  # the function fixes the length of its arguments, and so of its sites
            return []
        before = survey(self.call)
        return [
            name
            for name, site in after.items()
            if not site.observed and (name not in before or before[name].shape != site.shape)
        ]


@dataclass(frozen=True, eq=False)
class Batches:
    """Calls of one function that share their latents and their prior.

    The calls are kept, with their data, because NUTS checks the function itself.
    """

    layout: LatentLayout
    axes: Axes
    priors: dict[str, type]
    prior: LogDensity
    batches: tuple[Batch, ...]

    @classmethod
    def of(cls, function: Callable[..., Any], data: Any, options: dict[str, Any]) -> Self:
        call, outlines = bind(function, data, options)
        layout = layout_of(outlines)
        sites = trace_sites(call, outlines, layout)
        prior, likelihood = analyse(sites, layout)
        n = float(sum(site.weights.sum() for site in sites if site.observed))
        latents = {name: outlines[name] for name in layout.sites}
        priors = {name: site.kind for name, site in latents.items()}
        batch = Batch(call, likelihood, n, _moments(sites))
        return cls(layout, axes_of(latents), priors, prior, (batch,))

    @cached_property
    def terms(self) -> LogDensity:
        """The log joint density."""
        return LogDensity.total(
            self.layout.width, [self.prior, *(b.likelihood for b in self.batches)]
        )

    @cached_property
    def solution(self) -> Solution:
        return solve(self.layout, self.terms)

    @cached_property
    def program(self) -> Closure:
        """The first call, with the likelihood of each later one as a factor."""
        first, *later = (batch.call for batch in self.batches)
        latents = self.layout.sites

        def together() -> None:
            trace = handlers.trace(first).get_trace()
            values = {site: trace[site]["value"] for site in latents}
            for i, call in enumerate(later):
                with handlers.block():
                    logs = compute_log_probs(call, (), {}, values)[0]
                numpyro.factor(f"batch {i + 2}", sum(v for k, v in logs.items() if k not in values))

        magnitude = self.terms.magnitude + abs(self.solution.log_integral - self.terms.constant)
        return Closure(together if later else first, {}, {}, magnitude, self.terms.slack)

    def certify(self) -> None:
        """Raise unless the closed form and the function itself satisfy Bayes' rule."""
        family, evidence = self.solution[:2]
        with np.errstate(all="ignore"):
            rule = bayes_rule(self.program, family, evidence, np.random.default_rng(0))
        if not rule.holds:
            raise NotConjugateError(
                f"The closed form for {listing(self.layout.sites)} could not be certified: by "
                f"Bayes' rule it differs from the program by {rule.error:.3g} nats, where rounding "
                f"explains {rule.tolerance:.1g}. The function may not do the same on every call, "
                "or its numbers may be too extreme for float64. Sample the program with cj.nuts."
            )

    def merge(self, other: Self) -> Self:
        if local := self.batches[0].local_sites:
            raise DataError(
                f"The latents {listing(local)} grow with the data, so each batch has its own. "
                f"{_SEPARATELY} or, if they are shared, give their number as a plain int."
            )
        if list(self.layout.shapes.items()) != list(other.layout.shapes.items()):
            raise DataError(
                f"The latents have shapes {self.layout.shapes} in one batch and "
                f"{other.layout.shapes} in the other. {_SEPARATELY}, or fix their sizes."
            )
        if self.priors != other.priors or not self.prior.same_as(other.prior):
            raise DataError(
                f"The two batches have different priors. {_SEPARATELY}, or make the prior "
                "independent of the data."
            )
        if not self._add_up(self.batches[-1], other.batches[0]):
            raise DataError(
                "The function gives these batches another likelihood apart than together, as it "
                "does if it centres or scales its data, takes lags, or observes a constant. "
                f"{_SEPARATELY}, or prepare the data outside it, so that each row stands alone."
            )
        return replace(self, batches=self.batches + other.batches)

    def _add_up(self, first: Batch, second: Batch) -> bool:
        """Whether two batches have the evidence of one call on their rows, if there is one."""
        apart, found = replace(self, batches=(first, second)), []
        with suppress(Exception):  # the arguments are not rows, or the function fixes their length
            for call in joined(first.call, second.call):
                with suppress(Exception):
                    whole = self.of(call.function, call.data, call.options)
                    if whole.batches[0].n != first.n:  # else it reads fields, and not rows
                        found.append(whole.solution.log_integral)
        if not found:
            return True
        error = np.abs(np.subtract(found, apart.solution.log_integral)).min()
        return bool(error <= 1e-6 + 1e-10 * apart.program.magnitude)
