"""The sites of a plan that update a Beta, Gamma or Dirichlet latent, by ``programs/rules.py``."""

from typing import cast

import numpy as np
import numpyro.distributions as dist
from scipy import sparse
from scipy.special import gammaln, xlogy

from conjugant.core.arguments import listing
from conjugant.core.types import Array
from conjugant.inference.conjugate.dirichlet import Chances, Dirichlet
from conjugant.inference.conjugate.family import Family, Update
from conjugant.inference.conjugate.gamma import Rates
from conjugant.inference.distributions.continuous import Beta, InverseGamma
from conjugant.inference.distributions.gamma import Gamma
from conjugant.inference.integration.columns import Columns, rows_of
from conjugant.inference.integration.matching import Obstacle, Totals, coefficients, require_power
from conjugant.inference.programs import rules
from conjugant.inference.programs.forms import is_known
from conjugant.inference.programs.tracing import Site, label


class Prior:
    """The prior of a latent that is not Normal. Its parameters may depend on the scalars."""

    def __init__(self, site: Site, columns: Columns) -> None:
        self.name, self.rule = site.name, rules.PRIORS[site.kind]
        self.at = columns.columns(site.name)
        self.parameters = [coefficients(site, part) for part in self.rule.parameters]
        for part in self.rule.parameters:
            if is_known(site.forms[part]) and site.kind is not dist.Uniform:
                site.require((x := site.known(part)) > 0, x, part, "be positive")

    def update(self, totals: Totals, g: Array) -> Update[Family]:
        """The posterior and the evidence, with a first axis over the nodes."""
        shape = g.shape[1], *self.at.shape
        values = [(m @ g[: m.shape[1]]).T.reshape(shape) for m in self.parameters]
        a, b = totals.a.T[:, self.at], totals.b.T[:, self.at]
        if self.rule.kind == "Dirichlet":
            return Dirichlet(self.name, np.where(values[0] > 0, values[0], np.nan)).update(a)
        prior = (np.broadcast_to(x, shape) for x in self.rule.convert(*values))
        prior = (np.where(x > 0, x, np.nan) for x in prior)
        if self.rule.kind == "Beta":
            return Chances(self.name, Beta(*prior)).update(a, b)
        law = Gamma if self.rule.kind == "Gamma" else InverseGamma
        return Rates(self.name, law(*prior)).update(a, b)


def _sums_at_a_point(probs: sparse.csr_array, rows: int, columns: Columns) -> sparse.csr_array:
    """Each row's total chance. It is affine in the latents, so a random value of them serves."""
    point = {site: x[None] for site, x in columns.arbitrary_point().items()}
    x = np.append(columns.side_by_side(point)[0], 1.0)[columns.latent[probs.indices]]
    row = rows_of(probs) // (probs.shape[0] // rows)
    return sparse.csr_array((probs.data * x, (row, probs.indices)), (rows, probs.shape[1]))


class Likelihood:
    """A site whose chance or rate, in each row and at each node, depends on one latent at most."""

    def __init__(self, site: Site, columns: Columns) -> None:
        self.site, self.columns, self.rule = site, columns, rules.LIKELIHOODS.get(site.kind)
        self.part = self.rule.parameter if self.rule else "probs"
        if isinstance(self.rule, rules.Events):
            matrix = coefficients(site, self.part, "Gamma", "InverseGamma")
            powers = {part: self._exponent(part) for part in self.rule.known}
            self.power = np.broadcast_to(self.rule.power(**powers), len(site.kept))
            require_power(site, self.part, matrix, self.power)
        elif not (self.rule or is_known(site.forms["value"])):
            raise site.refusal("value", "is not known")
        else:
            matrix = coefficients(
                site, self.part, *(["Beta"] if self.rule else ["Beta", "Dirichlet"])
            )
        if not self.rule:
            self._sums = _sums_at_a_point(matrix, len(site.kept), columns)
        if site.kind is dist.CategoricalProbs:  # only the chance of what happened matters
            y, outcomes = site.known("value").astype(int), matrix.shape[0] // len(site.kept)
            matrix = matrix[np.arange(len(y)) * outcomes + y]
        self.terms = columns.terms(matrix)
        others = set(rules.parameters_of(site.kind, observed=True)) - {self.part}
        self.others = {part: coefficients(site, part) for part in (*others, "value")}
        #: Whether any of it depends on the scalars.
        self.varies = any(columns.varies[m.indices].any() for m in (matrix, *self.others.values()))

    def _exponent(self, part: str) -> Array:
        """A known parameter that may set the power of the latent."""
        if self.site.kind is dist.Weibull and not is_known(self.site.forms[part]):
            raise self.site.refusal(part, "is not known")
        return self.site.known(part) if self.site.kind is dist.Weibull else np.ones(())

    def _refuse(self, reason: str) -> Obstacle:
        latents = tuple(self.columns.owners(self.terms.latent))
        what = f"the {self.part} of its {label(self.site.kind)} {reason.format(listing(latents))}"
        return Obstacle(self.site.name, what, latents)

    def parameter(self, g: Array) -> tuple[Array, Array, Array]:
        """The latent (or −1), the slope on it and the offset of each entry, all (entries, n)."""
        terms, values = self.terms, self.terms.at(g)
        active, tied = (np.abs(values) > 0).astype(float), terms.latent >= 0
        if np.any(terms.total(active, tied) > 1):
            raise self._refuse("is a sum that involves {}, not a multiple of one latent")
        latent = terms.total(active * (terms.latent[:, None] + 1), tied).astype(int) - 1
        return latent, terms.total(values, tied), terms.total(values, ~tied)

    def intensity(self, g: Array) -> tuple[Array, Array]:
        """The latent of the rule's u, and the factor on it."""
        latent, slope, offset = self.parameter(g)
        if np.any((latent >= 0) & (np.abs(offset) > 0)):
            raise self._refuse("is a sum that involves {}, not a multiple of one latent")
        return latent, np.where(slope + offset >= 0, slope + offset, np.nan) ** self.power[:, None]

    def chance(self, g: Array) -> tuple[Array, Array, Array]:
        """For a chance c θ, c (1 − θ) or c: the latent θ, whether it is 1 − θ, and c."""
        latent, slope, offset = self.parameter(g)
        flipped = (slope < 0) & (offset == -slope) & (self.columns.kind[latent] == "Beta")
        c = np.where(latent < 0, offset, np.abs(slope))
        plain = (latent < 0) | flipped | ((slope > 0) & (offset == 0))
        if self.rule:  # the chance of a failure must be of that form too
            plain &= (latent < 0) | (c == 1)
        if np.any(~plain & np.isfinite(slope + offset)):
            raise self._refuse("mixes {} with other terms")
        return latent, flipped, np.where((c >= 0) & (c <= 1), c, np.nan)

    def known(self, g: Array) -> dict[str, Array]:
        """The value and the other parameters, (entries, n) or, if they are fixed, (entries, 1)."""
        varies = self.columns.varies
        return {
            part: m @ g[: m.shape[1], : None if varies[m.indices].any() else 1]
            for part, m in self.others.items()
        }

    def add_to(self, totals: Totals, g: Array) -> None:
        rule, known, weights = self.rule, self.known(g), self.site.weights[:, None]
        y = known.pop("value")
        if rule is None:
            totals.constant += self._add_categorical(totals, g, y)
            return
        first, second, base = rule.terms(y, **known)
        first, second = weights * first, weights * second
        if isinstance(rule, rules.Events):
            latent, c = self.intensity(g)
            totals.add(latent, first, second * c)
            logs = xlogy(first, c) - np.where(latent < 0, second * c, 0)
        else:
            latent, flipped, c = self.chance(g)
            totals.add(latent, np.where(flipped, second, first), np.where(flipped, first, second))
            logs = np.where(latent < 0, xlogy(first, c) + xlogy(second, 1 - c), 0 * c)
        for part, x in known.items():
            allowed = x >= 0 if self.site.kind is dist.BinomialProbs else (x > 0) | (part == "loc")
            logs = np.where(allowed, logs, np.nan)
        possible = rule.support.allows(y, **known)
        totals.constant += np.where(possible, logs + weights * base, -np.inf).sum(axis=0)

    def _add_categorical(self, totals: Totals, g: Array, y: Array) -> Array:
        if np.any(np.abs(self._sums @ g[: self._sums.shape[1]] - 1) > 1e-6):
            raise self._refuse("do not sum to 1")
        weights, base = self.site.weights, 0.0
        counts = weights[:, None]
        if self.site.kind is dist.MultinomialProbs:
            y = self.site.known("value")
            counts = (counts * y).reshape(-1, 1)
            base = weights @ (gammaln(y.sum(axis=1) + 1) - gammaln(y + 1).sum(axis=1))
        latent, flipped, c = self.chance(g)
        totals.add(latent, counts * ~flipped, counts * flipped)
        return cast(Array, base + xlogy(counts, c).sum(axis=0))
