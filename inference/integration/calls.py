"""The statistics of an integrated function: its calls, with what each was when it was fitted."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
import numpyro.distributions as dist

from conjugant.core.errors import DataError
from conjugant.core.types import Sites
from conjugant.inference.checking.compiled import Closure
from conjugant.inference.integration.recording import Recording
from conjugant.inference.integration.scalars import link_between
from conjugant.inference.programs.analysis import BETALN_ERROR, require_latents
from conjugant.inference.programs.arguments import as_one_row, joined
from conjugant.inference.programs.batches import CHANGED, DIFFERENT_PRIORS, together
from conjugant.inference.programs.calls import Call
from conjugant.inference.programs.forms import LatentLayout
from conjugant.inference.programs.guards import require_rows_stand_alone, require_same_latents
from conjugant.inference.programs.indexes import require_indexes_in_range
from conjugant.inference.programs.observed import pooled, signature_of
from conjugant.inference.programs.survey import Outline, survey
from conjugant.inference.statistics.signature import Signature


class AtPoint(LatentLayout):
    """The latents as the guards see them: their shapes, and one possible value of them all."""

    def __init__(self, point: Sites) -> None:
        super().__init__({site: np.shape(x) for site, x in point.items()}, dict.fromkeys(point, ""))
        self.point = point

    def arbitrary_point(self) -> Sites:
        return self.point


def possible_point(recording: Recording, end: str) -> Sites:
    """Values of moderate size, with each discrete latent at its ``"low"`` or ``"high"`` end."""
    rng, point = np.random.default_rng(end == "low"), {}
    for name, site in recording.latents.items():
        low, high = (
            recording.fixed[name].get(k, np.zeros(()) + (k == "high")) for k in ("low", "high")
        )
        if site.discrete:
            point[name] = np.broadcast_to(
                np.nan_to_num(low if end == "low" else high, posinf=1), site.shape
            ).astype(int)
        elif site.kind is dist.Dirichlet:
            point[name] = rng.dirichlet(np.full(site.shape[-1], 5.0), site.shape[:-1])
        else:
            link = link_between(np.max(low), np.min(high))
            point[name] = np.asarray(link.from_line(rng.uniform(0.1, 0.9, site.shape)))
    return point


def _same(a: Sites, b: Sites) -> bool:
    return a.keys() == b.keys() and all(
        a[k].shape == b[k].shape and np.allclose(a[k], b[k], 1e-12, 0, equal_nan=True) for k in a
    )


@dataclass(frozen=True, eq=False)
class Fitted:
    """One call, with the number and the signature of its data."""

    call: Call
    n: float
    signature: Signature
    #: The total log density of each site at each of the two possible points.
    fingerprint: list[Sites]

    @classmethod
    def of(cls, recording: Recording) -> Self:
        require_latents(recording.latents)
        sites, none = [], LatentLayout({}, {})
        for name, outline in recording.outlines.items():
            forms = recording.fixed[name]
            if outline.observed and outline.kind is not dist.Unit and "value" in forms:
                site = recording.site(name, forms, none)
                values = site.known("value")
                if "possible" in forms and len(values):
                    possible = np.broadcast_to(forms["possible"], site.batch).ravel()[site.kept]
                    site.require(
                        possible,
                        values.reshape(len(values), -1)[:, 0],
                        "value",
                        "lie in the support of its distribution",
                    )
                if site.kind is dist.MultinomialProbs and "total_count" in forms:
                    total = site.known("total_count")
                    site.require(
                        total == values.sum(axis=1),
                        total,
                        "total_count",
                        "be the sum of the counts",
                    )
                unknown_trials = site.kind is dist.BinomialProbs and "total_count" not in forms
                sites.append(replace(site, kind=dist.Distribution) if unknown_trials else site)
        n = float(sum(site.weights.sum() for site in sites))
        fingerprint = _fingerprint(recording)
        if recording.out_of_range:
            for end in ("low", "high"):
                require_indexes_in_range(recording.call, possible_point(recording, end), True)
        fitted = cls(recording.call, n, signature_of(sites, recording.outlines), fingerprint)
        vars(fitted)["recording"] = recording
        return fitted

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.call, self.n, self.signature, self.fingerprint)

    @cached_property
    def recording(self) -> Recording:
        """That of the fit or, after pickling, a new one."""
        return self.require_unchanged()

    def require_unchanged(self) -> Recording:
        """Refuse a function that no longer gives this call the density that was fitted."""
        cause = None
        try:
            now = Recording(self.call, survey(self.call))
            if all(map(_same, _fingerprint(now), self.fingerprint)):
                return now
        except Exception as error:  # it ran on these very arguments before
            cause = error
        raise DataError(CHANGED) from cause


def _fingerprint(recording: Recording) -> list[Sites]:
    found = []
    for end in ("low", "high"):
        point = possible_point(recording, end)
        logs = recording.log_densities(point)
        values = recording.at(point, "value", recording.deterministic)
        found.append(logs | {name: np.sum(x, dtype=float) for name, x in values.items()})
    return found


@dataclass(frozen=True, eq=False)
class Calls:
    """Calls of one function that share their latents and their prior."""

    batches: tuple[Fitted, ...]

    @property
    def n(self) -> float:
        return sum(batch.n for batch in self.batches)

    @property
    def first(self) -> Recording:
        return self.batches[0].recording

    def blank(self) -> Self:
        return replace(self, batches=())

    def signature(self) -> Signature:
        return pooled([batch.signature for batch in self.batches])

    @cached_property
    def factors(self) -> list[str]:
        """The sites that change the density, and are neither a latent nor data."""
        first = self.first
        observed = (name for name, site in first.outlines.items() if site.observed)
        return [
            k
            for k in observed
            if first.outlines[k].kind is dist.Unit or "value" not in first.fixed[k]
        ]

    @cached_property
    def improper(self) -> list[str]:
        """The latents whose priors are flat, masked or scaled."""
        first = self.first
        return [
            name
            for name, site in first.latents.items()
            if site.kind is dist.ImproperUniform
            or np.any(first.fixed[name].get("weights", np.nan) != 1)
        ]

    @cached_property
    def deterministic(self) -> dict[str, tuple[int, ...]]:
        """The deterministic sites that do not belong to the rows of one call."""
        first, *later = (batch.fingerprint[0] for batch in self.batches)
        shared = (k for k in self.first.deterministic if all(x.get(k) == first[k] for x in later))
        return {name: self.first.deterministic[name] for name in shared}

    @cached_property
    def program(self) -> Closure:
        sites = [site for batch in self.batches for site in batch.recording.outlines.values()]
        rows = sum(np.prod(site.shape) for site in sites if site.kind is dist.NegativeBinomialProbs)
        function = together([batch.call for batch in self.batches], list(self.first.latents))
        return Closure(function, {}, {}, 0.0, 1e-7 + BETALN_ERROR * rows)

    def merge(self, other: Self, points: list[Sites] | None = None) -> Self:
        """The calls of both, if their likelihoods add up, here and at any further ``points``."""
        first, second = self.batches[-1], other.batches[0]
        first.require_unchanged()
        second.require_unchanged()
        latents = first.recording.latents
        points = [
            *(points or []),
            *(possible_point(first.recording, end) for end in ("low", "high")),
        ]
        require_same_latents(second.recording.outlines, AtPoint(points[0]))
        if extra := second.recording.latents.keys() - latents.keys():
            raise DataError(f"{min(extra)!r} is not observed in this batch: pass its values.")
        logs = [
            [batch.recording.log_densities(point) for point in points] for batch in (first, second)
        ]
        priors = [[{name: each[name] for name in latents} for each in batch] for batch in logs]
        bounds = [
            {
                (k, end): x.recording.fixed[k].get(end, np.inf)
                for k in latents
                for end in ("low", "high")
            }
            for x in (first, second)
        ]
        if not all(map(_same, *priors)) or not all(
            np.array_equal(x, bounds[1][k]) for k, x in bounds[0].items()
        ):
            raise DataError(DIFFERENT_PRIORS)
        if self.factors and (first.call.independent or not (first.n and second.n)):
            raise DataError(
                f"The factor {self.factors[0]!r} may be part of the prior, which counts once, or "
                "of each batch's likelihood. Fit all the data in one call."
            )
        if not (first.n and second.n):
            return self if first.n else other

        def likelihood(each: Sites) -> float:
            return sum(float(x) for name, x in each.items() if name not in latents)

        def adds_up(call: Call, outlines: dict[str, Outline]) -> bool:
            whole = Recording(call, outlines)
            apart = np.array([likelihood(a) + likelihood(b) for a, b in zip(*logs, strict=True)])
            both = [likelihood(whole.log_densities(point)) for point in points]
            return bool(np.isfinite(apart).any()) and np.allclose(
                both, apart, 1e-10, 1e-6, equal_nan=True
            )

        readings = joined(first.call, second.call)
        if 1 in (first.n, second.n):  # the one observation may be a vector
            calls = (as_one_row(b.call) if b.n == 1 else b.call for b in (first, second))
            readings = chain(joined(*calls), readings)
        require_rows_stand_alone(first.call, readings, AtPoint(points[0]), adds_up, "likelihood")
        return replace(self, batches=self.batches + other.batches)
