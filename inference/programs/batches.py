"""The statistics of a user's function: the terms of each call of it."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import chain
from typing import Self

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
from conjugant.inference.programs.arguments import as_one_row, joined
from conjugant.inference.programs.calls import Call
from conjugant.inference.programs.forms import LatentLayout
from conjugant.inference.programs.guards import require_rows_stand_alone
from conjugant.inference.programs.observed import pooled, signature_of
from conjugant.inference.programs.solution import Solution, solve
from conjugant.inference.programs.survey import Outline, axes_of, survey
from conjugant.inference.programs.terms import LogDensity
from conjugant.inference.programs.tracing import trace_sites
from conjugant.inference.statistics.signature import Signature

CHANGED = (
    "The function has changed since it was fitted: on the same arguments it gives another "
    "density, as it does if it reads a global variable that has a new value. Restore "
    "that, or fit again. Values that are passed as arguments are copied, and stay fixed."
)
DIFFERENT_PRIORS = (
    "The two batches have different priors. Fit all the data in one call, or make the "
    "prior independent of the data."
)


def together(calls: list[Call], latents: list[str]) -> Callable[[], None]:
    """The first call, with the likelihood of each later one as a factor."""
    first, *later = (call.in_jax for call in calls)

    def program() -> None:
        trace = handlers.trace(first).get_trace()
        values = {site: trace[site]["value"] for site in latents}
        for i, call in enumerate(later):
            with handlers.block():
                logs = compute_log_probs(call, (), {}, values)[0]
            numpyro.factor(f"batch {i + 2}", sum(v for k, v in logs.items() if k not in values))

    return program if later else first


@dataclass(frozen=True, eq=False)
class Batch:
    """One call of the function, with its likelihood, and the number and signature of its data."""

    call: Call
    likelihood: LogDensity
    n: float
    signature: Signature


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
    def of(cls, call: Call, outlines: dict[str, Outline]) -> Self:
        layout = layout_of(outlines)
        sites = trace_sites(call, outlines, layout)
        prior, likelihood = analyse(sites, layout)
        n = float(sum(site.weights.sum() for site in sites if site.observed))
        latents = {name: outlines[name] for name in layout.sites}
        priors = {name: site.kind for name, site in latents.items()}
        batch = Batch(call, likelihood, n, signature_of(sites, outlines))
        return cls(layout, axes_of(latents), priors, prior, (batch,))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """The fields alone. What is cached holds closures, which cannot be pickled."""
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @property
    def n(self) -> float:
        return sum(batch.n for batch in self.batches)

    def blank(self) -> Self:
        return replace(self, batches=())

    def signature(self) -> Signature:
        return pooled([batch.signature for batch in self.batches])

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
        function = together([batch.call for batch in self.batches], self.layout.sites)
        magnitude = self.terms.magnitude + abs(self.solution.log_evidence - self.terms.constant)
        return Closure(function, {}, {}, magnitude, self.terms.slack)

    def certify(self) -> None:
        """Raise unless the closed form and the function itself satisfy Bayes' rule."""
        family, evidence = self.solution.family, self.solution.log_evidence
        with np.errstate(all="ignore"):
            rule = bayes_rule(self.program, family, evidence, np.random.default_rng(0))
        if not rule.holds:
            raise NotConjugateError(
                f"The closed form for {listing(self.layout.sites)} could not be certified: by "
                f"Bayes' rule it differs from the program by {rule.error:.3g} nats, where rounding "
                f"explains {rule.tolerance:.1g}. The function may not do the same on every call, "
                "or its numbers may be too extreme for float64. Sample the program with cj.nuts."
            )

    def score(self, new: Self) -> float:
        """log p(new | these batches)"""
        both = self.merge(new)
        if self.layout.of_kind("Normal", "InverseWishart"):
            return both.solution.log_evidence - self.solution.log_evidence
        # After huge counts that difference would lose its digits, so the posterior is the prior.
        terms = LogDensity.total(self.layout.width, [batch.likelihood for batch in new.batches])
        terms.priors = self.solution.parameters
        return solve(self.layout, terms).log_evidence

    def require_unchanged(self, batch: Batch) -> None:
        """Refuse a function that no longer gives a batch the density that was fitted."""
        cause = None
        try:
            now = self.of(batch.call, survey(batch.call))
            if now._same_prior(self) and now.batches[0].likelihood.same_as(batch.likelihood):
                return
        except Exception as error:  # it ran on these very arguments before
            cause = error
        raise DataError(CHANGED) from cause

    def _same_prior(self, other: "Batches") -> bool:
        same_sites = list(self.layout.shapes.items()) == list(other.layout.shapes.items())
        return same_sites and self.priors == other.priors and self.prior.same_as(other.prior)

    def merge(self, other: Self) -> Self:
        """The batches of both. Neighbours are checked, so a batch with no rows is left out."""
        first, second = self.batches[-1], other.batches[0]
        self.require_unchanged(first)
        other.require_unchanged(second)
        if self.layout.shapes != other.layout.shapes:
            raise DataError(
                f"The latents have shapes {self.layout.shapes} in one batch and "
                f"{other.layout.shapes} in the other. Fit all the data in one call, or fix their "
                "sizes."
            )
        if not self._same_prior(other):
            raise DataError(DIFFERENT_PRIORS)
        if not (first.n and second.n):
            return self if first.n else other
        apart = replace(self, batches=(first, second))

        def adds_up(call: Call, outlines: dict[str, Outline]) -> bool:
            error = self.of(call, outlines).solution.log_evidence - apart.solution.log_evidence
            return abs(error) <= 1e-6 + 1e-10 * apart.program.magnitude

        readings = joined(first.call, second.call)
        if 1 in (first.n, second.n):  # the one observation may be a vector
            calls = (as_one_row(b.call) if b.n == 1 else b.call for b in (first, second))
            readings = chain(joined(*calls), readings)
        require_rows_stand_alone(first.call, readings, self.layout, adds_up, "likelihood")
        return replace(self, batches=self.batches + other.batches)
