"""A program analysed once, for one choice of scalars, and its conjugate updates at many nodes."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import cast

import numpy as np
import numpyro.distributions as dist

from conjugant.core.arguments import listing
from conjugant.core.errors import DataError, NotConjugateError
from conjugant.core.types import Array
from conjugant.inference.distributions.univariate import quietly
from conjugant.inference.integration.columns import Columns
from conjugant.inference.integration.conditional import Conditional
from conjugant.inference.integration.counts import Likelihood, Prior
from conjugant.inference.integration.expansion import Expansion, is_free
from conjugant.inference.integration.matching import Obstacle, Totals
from conjugant.inference.integration.normals import Normals, Rows, normal_rows
from conjugant.inference.integration.recording import Recording
from conjugant.inference.integration.scalars import Scalars
from conjugant.inference.integration.tape import Varying, derive
from conjugant.inference.programs import rules
from conjugant.inference.programs.forms import Finding, Opaque, is_known
from conjugant.inference.programs.survey import SiteRefusal
from conjugant.inference.programs.tracing import Site, label

#: About the most numbers that one batch of nodes may need.
BATCH_CELLS = 2**21


def conjugate_kind(recording: Recording, site: str) -> str | None:
    """The family of a latent's prior, if it has a rule. A flat prior counts as Normal."""
    kind, parts = recording.latents[site].kind, recording.fixed[site]
    low, high = parts.get("low", np.nan), parts.get("high", np.nan)
    if kind is dist.ImproperUniform:
        on_the_line = parts["elementwise"] and np.all(low == -np.inf) and np.all(high == np.inf)
        return "Normal" if on_the_line else None
    if kind is dist.Uniform and not (np.all(low == 0) and np.all(high == 1)):
        return None
    family = rules.prior_kind(kind)
    weighted = family != "Normal" and np.any(parts.get("weights", np.nan) != 1)
    return None if family == "InverseWishart" or weighted else family


def parts_of(kind: type, is_prior: bool) -> tuple[str, ...]:
    """The parts that a site's rule reads."""
    if kind in rules.NORMALS:
        return "residual", "spread", "value"
    parts = rules.parameters_of(kind, observed=not is_prior)
    return (*parts, "value") if parts and not is_prior else parts


class Plan:
    """The posterior of the conjugate latents, and the density of the scalars, given any of those.

    ``recordings`` are calls that share their latents. Making a plan raises an :class:`Obstacle` if
    the other latents are not conjugate given the sites ``over``.

    Attributes
    ----------
    densities
        The log density of each site that no conjugate latent enters, with the site's name.
    uses
        For each conjugate latent, the sites that it enters.
    cells
        About how many numbers each node needs.
    """

    @quietly
    def __init__(self, recordings: Sequence[Recording], over: Sequence[str]) -> None:
        first = self.first = recordings[0]
        self.scalars = Scalars(first, over)
        kinds = {name: conjugate_kind(first, name) for name in first.latents if name not in over}
        for name in (name for name, kind in kinds.items() if not kind):
            raise Obstacle(
                name, f"no rule covers its {label(first.latents[name].kind)} prior", (name,)
            )
        shapes = {name: first.latents[name].shape for name in kinds}
        self.columns = Columns(shapes, cast(dict[str, str], kinds))
        self.expansion = Expansion(self.columns, self.scalars.inputs)
        self.uses: dict[str, dict[str, None]] = {name: {} for name in kinds}
        self.priors: list[Prior] = []
        self.densities: list[tuple[str, Varying]] = []
        self._rows: list[Rows] = []
        self._likelihoods: list[Likelihood] = []
        self._fixed = Totals(self.columns.one, 1)
        for recording in recordings:
            self._add_call(recording, with_priors=recording is first)
        self.normals = Normals(self._rows, self.columns)
        self.tape = self.expansion.tape(*(density for _, density in self.densities))
        counts = sum(8 * len(each.terms.entry) for each in self._likelihoods)
        self.cells = self.columns.width + 4 * self.columns.one + self.normals.cells + counts
        # Whether a sum of latents has one term in each row shows only at a node.
        tried = np.linspace(0, len(self.scalars.cases) - 1, 5).astype(int)
        phi = np.random.default_rng(0).uniform(-1, 1, (5, len(self.scalars.links)))
        if self._likelihoods:
            self.given(phi, tried)

    def _add_call(self, recording: Recording, with_priors: bool) -> None:
        latents = self.columns.shapes
        sites = {k: x for k, x in recording.outlines.items() if x.observed or with_priors}
        wanted = {name: parts_of(site.kind, name in latents) for name, site in sites.items()}
        free = []
        for name, forms in recording.find(self.expansion, wanted).items():
            if name not in latents and all(map(is_free, forms.values())):
                free.append(name)
            elif sites[name].kind is not dist.ImproperUniform:
                with self._blaming(name, list(forms.values())):
                    expanded = {part: self.expansion.expand(x) for part, x in forms.items()}
                    self._add_site(recording, recording.site(name, expanded, self.columns))
        found = recording.find(self.expansion, {name: ["log_prob"] for name in free})
        for name, forms in found.items():
            self._add_density(recording, name, forms["log_prob"])

    @contextmanager
    def _blaming(self, name: str, forms: list[Finding]) -> Iterator[None]:
        """Turn the refusal of a site into an obstacle."""
        try:
            yield
        except SiteRefusal as error:
            opaque: list[Finding] = [form for form in forms if isinstance(form, Opaque)]
            suspects = self.columns.sites_of(*(opaque[:1] or [x for x in forms if not is_free(x)]))
            own = [name] if name in self.columns.shapes else []
            raise Obstacle(name, error.reason, (*suspects, *own)) from None

    def _add_site(self, recording: Recording, site: Site) -> None:
        if "weights" not in recording.fixed[site.name]:
            raise SiteRefusal(site.name, "its mask or its scale depends on a latent")
        if not len(site.kept):
            return
        if site.kind in rules.NORMALS:
            if site.kind is dist.LogNormal and not is_known(site.forms["value"]):
                raise SiteRefusal(site.name, "no rule covers its LogNormal prior")
            self._rows.append(normal_rows(site, self.columns))
        elif site.name in self.columns.shapes:
            self.priors.append(Prior(site, self.columns))
        elif (likelihood := Likelihood(site, self.columns)).varies:
            self._likelihoods.append(likelihood)
        else:
            likelihood.add_to(self._fixed, np.ones((self.columns.width, 1)))
            _require_finite(site.name, self._fixed.constant)
        for latent in self.columns.sites_of(*site.forms.values()):
            if latent != site.name:
                self.uses[latent][f"{site.name} ({label(site.kind)})"] = None

    def _add_density(self, recording: Recording, name: str, logs: Finding | Varying) -> None:
        """A site that has no rule, or needs none."""
        repeats = math.prod(recording.shapes[name][0])
        if isinstance(logs, Varying):
            share = repeats / max(logs.size, 1)
            self.densities.append((name, derive(lambda x: share * x.sum(), (), logs)))
        elif is_known(logs):
            self._fixed.constant += logs.sum() * repeats / max(logs.size, 1)
            _require_finite(name, self._fixed.constant)
        else:
            kind, latents = recording.outlines[name].kind, self.columns.sites_of(logs)
            what = "a factor" if kind is dist.Unit else f"its {label(kind)} density"
            reason = f"it depends on {listing(latents)}, and no rule covers {what}"
            if not latents:
                raise NotConjugateError(
                    f"Site {name!r} cannot be followed. Sample it with cj.nuts."
                )
            raise Obstacle(name, reason, latents)

    def spans(self, n: int, extra: int = 0) -> Iterator[slice]:
        """Batches of n nodes that fit in memory, if each needs ``extra`` numbers more."""
        size = max(BATCH_CELLS // (self.cells + extra), 1)
        return (slice(start, min(start + size, n)) for start in range(0, n, size))

    @quietly
    def given(self, phi: Array, case: Array) -> Conditional:
        """The conjugate latents at one batch of nodes."""
        n = len(phi)
        outputs, accurate = self.tape(list(self.scalars.values(phi, case).values()), n)
        g, totals = self.expansion.factors(outputs, n), Totals(self.columns.one, n)
        totals.include(self._fixed)
        for likelihood in self._likelihoods:
            likelihood.add_to(totals, g)
        factor = self.normals.add_to(totals, g)
        updates = {prior.name: prior.update(totals, g) for prior in self.priors}
        logs = totals.constant + sum(outputs[len(outputs) - len(self.densities) :])
        for update in updates.values():
            logs = logs + update.log_evidence.reshape(n, -1).sum(axis=1)
        parts = {name: update.posterior for name, update in updates.items()}
        return Conditional(
            self.columns, self.normals, factor, parts, np.where(accurate, logs, np.nan)
        )

    @quietly
    def log_joint(self, phi: Array) -> Array:
        """log p(φ, case, data), (n, cases). It is nan where it cannot be computed."""
        cases = len(self.scalars.cases)
        logs = np.empty(len(phi) * cases)
        for span in self.spans(len(logs)):
            row, case = np.divmod(np.arange(span.start, span.stop), cases)
            logs[span] = self.given(phi[row], case).log_joint
        return logs.reshape(-1, cases) + self.scalars.log_slope(phi)[:, None]


def _require_finite(site: str, constant: Array) -> None:
    if not np.isfinite(constant).all():
        raise DataError(
            f"The program gives {site} no finite density, whatever the latents are: look for a "
            "missing value, a count where the rate or the chance is 0, or an invalid parameter."
        )
