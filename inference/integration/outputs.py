"""The distributions of what follows from the latents: deterministic sites, and predictions."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import numpyro.distributions as dist
from scipy import sparse

from conjugant.core.errors import NotConjugateError
from conjugant.core.types import Array, Numbers
from conjugant.inference.distributions.discrete import BetaBinomial, NegativeBinomial
from conjugant.inference.distributions.mixture import BLOCK_CELLS, Mixture
from conjugant.inference.distributions.stacked import Stacked
from conjugant.inference.distributions.univariate import Distribution, quietly
from conjugant.inference.integration.columns import Columns
from conjugant.inference.integration.conditional import Conditional
from conjugant.inference.integration.counts import Likelihood
from conjugant.inference.integration.expansion import Expansion
from conjugant.inference.integration.joint import Joint, centres_and_widths, concatenated
from conjugant.inference.integration.marginals import Moved
from conjugant.inference.integration.matching import coefficients, require_power
from conjugant.inference.integration.recording import Recording
from conjugant.inference.programs import rules
from conjugant.inference.programs.forms import Affine
from conjugant.inference.programs.joint import with_noise
from conjugant.inference.programs.tracing import Site

#: Components are kept if there are at most this many, and are otherwise made as they are needed.
MOST_KEPT = 2**22
#: Past this many trials or events, float64 cannot tell a Beta or a Gamma from a known number.
CERTAIN = 1e15

#: From the conjugate latents and the columns at n nodes, to some entries' distributions (n, m).
Rule = Callable[[Conditional, Array, Array], Distribution]


class _NoClosedForm(Exception):
    pass


@dataclass(frozen=True, eq=False, repr=False)
class AtNodes(Distribution):
    """Components (nodes, ...) that are made a block at a time, by ``make(nodes, entries)``."""

    make: Callable[[Array, Array], Distribution] = field(kw_only=True)
    sizes: tuple[int, ...] = field(kw_only=True)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.sizes

    def _take(self, *index: Array | int) -> Distribution:
        flat = np.ravel_multi_index(index[1:], self.sizes[1:]) if index[1:] else 0
        (nodes, i), (entries, j) = (np.unique(x, return_inverse=True) for x in (index[0], flat))
        return self.make(nodes, entries)._take(
            i.reshape(np.shape(index[0])), j.reshape(np.shape(flat))
        )

    def _whole(self) -> Distribution:
        return self._take(*np.indices(self.sizes, sparse=True))

    def _mean(self) -> Numbers:
        return self._whole()._mean()

    def _sd(self) -> Numbers:
        return self._whole()._sd()

    def _cdf(self, x: Array) -> Array:
        return self._whole()._cdf(x)

    def _log_prob(self, x: Array) -> Array:
        return self._whole()._log_prob(x)

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        return self._whole()._sample(rng, size)


def _expansion(joint: Joint) -> Expansion:
    """With columns of its own, so that the plan's stay as they are."""
    columns = joint.plan.columns
    return Expansion(Columns(columns.shapes, columns.kinds), joint.plan.scalars.inputs)


def _mixture(
    joint: Joint, expansion: Expansion, rule: Rule, shape: tuple[int, ...], counts: bool = False
) -> Distribution:
    """The mixture over the nodes, unless they are too far apart for it."""
    plan, nodes, tape, size = joint.plan, joint.nodes, expansion.tape(), math.prod(shape)

    @quietly
    def make(chosen: Array, entries: Array) -> Distribution:
        parts = []
        extra = expansion.layout.width + len(entries) * (len(plan.normals.latents) + 8)
        for span in plan.spans(len(chosen), extra):
            phi, case = nodes.phi[chosen[span]], nodes.case[chosen[span]]
            g = expansion.factors(
                tape(list(plan.scalars.values(phi, case).values()), len(case))[0], len(case)
            )
            parts.append(rule(plan.given(phi, case), g, entries))
        return concatenated(parts)

    every, width, kept, lost = np.arange(len(nodes)), max(BLOCK_CELLS * 4 // len(nodes), 1), [], []
    for start in range(0, size, width):
        block = make(every, np.arange(start, min(start + width, size)))
        centres, widths = centres_and_widths(block)
        if (
            np.isnan(centres + widths).any()
            or not (counts or np.all(widths > 0))
            or nodes.rough(centres, widths).any()
        ):
            raise _NoClosedForm
        lost.append(nodes.unsettled(block.mean(), block.sd()))
        kept += [block] if counts or len(nodes) * size <= MOST_KEPT else []
    components: Distribution = AtNodes(make=make, sizes=(len(nodes), *shape))
    if kept:
        names = kept[0]._parameters()
        parameters: dict = {
            k: np.hstack([getattr(x, k) for x in kept]).reshape(components.shape) for k in names
        }
        components = replace(kept[0], **parameters)
    mixture, (means, sds) = (
        Mixture(nodes.log_weights, components),
        np.hstack(lost).reshape(2, *shape),
    )
    return Moved(mixture, 0.0, 1.0, means, sds) if sds.any() else mixture


def _normal(
    joint: Joint, columns: Columns, mean: sparse.csr_array, spread: sparse.csr_array | None = None
) -> Rule:
    """``mean`` of the Normal latents, plus any noise of that ``spread``. They must share one σ."""
    normals, terms = joint.plan.normals, columns.terms(mean)
    tied = terms.latent >= 0
    if np.any(columns.kind[terms.latent[tied]] != "Normal"):
        raise _NoClosedForm
    noise = np.full(terms.size, -1)
    entry, wanted = (
        terms.entry[tied],
        normals.noise[np.searchsorted(normals.latents, terms.latent[tied])],
    )
    if spread is not None:
        own = columns.terms(spread)
        entry, wanted = np.append(entry, own.entry), np.append(wanted, own.latent)
    noise[entry] = wanted
    if np.any(noise[entry] != wanted):
        raise _NoClosedForm

    def rule(given: Conditional, g: Array, entries: Array) -> Distribution:
        part = columns.terms(mean[entries])
        at = part.latent >= 0
        slopes = np.zeros((given.n, len(normals.latents), len(entries)))
        slopes[:, np.searchsorted(normals.latents, part.latent[at]), part.entry[at]] = part.at(g)[
            at
        ].T
        location = part.offset(g).T + (given.location[:, None] @ slopes)[:, 0]
        variance = given.factor.variances_of(slopes)
        if spread is not None:
            scale = (spread[entries] @ g[: spread.shape[1]]).T
            variance += np.where(scale > 0, scale, np.nan) ** 2
        return with_noise(location, np.sqrt(variance), *given.parameters(noise[None, entries]))

    return rule


def _one_latent(joint: Joint, expansion: Expansion, form: Affine) -> Distribution | None:
    """If each entry is a known affine function of one continuous entry of one site, that."""
    columns, (column, slope) = expansion.layout, form.single()
    if np.any(form.terms != 1):
        return None
    sources = {site: columns.columns(site) for site in columns.sites}
    for span, source in columns.sources:
        for site, shape in joint.plan.scalars.continuous.items():
            if source is expansion.scalars[site]:
                sources[site] = np.arange(span.start, span.stop).reshape(shape)
    for site, at in sources.items():
        if np.isin(column, at).all() and (marginal := joint.marginals()[site]):
            if at.shape:
                return Moved(
                    marginal._take(*np.unravel_index(column - at.min(), at.shape)),
                    form.offset,
                    slope,
                )
            if form.offset.size <= 64:
                copies = (
                    Stacked((marginal,) * form.offset.size, form.shape) if form.shape else marginal
                )
                return Moved(copies, form.offset, slope)
    return None


@quietly
def deterministic(joint: Joint, site: str) -> Distribution | None:
    """The exact distribution of a deterministic site, if it is affine in the latents."""
    expansion = _expansion(joint)
    expansion.least_size = 0  # so that 2 * sigma is not a column of its own
    form = expansion.expand(joint.plan.first.find(expansion, {site: ["value"]})[site]["value"])
    if not isinstance(form, Affine) or not form.offset.size:
        return None
    if found := _one_latent(joint, expansion, form):
        return found
    try:
        rule = _normal(joint, expansion.layout, expansion.layout.matrix_of(form))
        return _mixture(joint, expansion, rule, form.shape)
    except _NoClosedForm:
        return None


def _counts(likelihood: Likelihood, given: Conditional, g: Array, entries: Array) -> Distribution:
    """A Poisson or a binomial count, whose parameter is conjugate or is set by the scalars."""
    if isinstance(likelihood.rule, rules.Events):
        latent, c = (x[entries].T for x in likelihood.intensity(g))
        a, b = (np.where(latent < 0, CERTAIN, x) for x in given.parameters(latent))
        return NegativeBinomial(a, b / c)
    latent, flipped, c = (x[entries].T for x in likelihood.chance(g))
    a, b = given.parameters(latent)
    a, b = np.where(
        latent < 0, CERTAIN * np.clip([c, 1 - c], 1e-30, 1), np.where(flipped, (b, a), (a, b))
    )
    trials = likelihood.known(g).get("total_count", np.ones((len(likelihood.site.kept), 1)))
    return BetaBinomial(trials[entries].T, a, b)


_WITH_LOGITS: dict[type, type] = {
    dist.BernoulliLogits: dist.BernoulliProbs,
    dist.BinomialLogits: dist.BinomialProbs,
}


def kind_of(recording: Recording, site: str) -> type:
    """The distribution of a site, with a chance in place of any logit."""
    kind = recording.outlines[site].kind
    return _WITH_LOGITS.get(kind, kind)


@quietly
def predictive(joint: Joint, recording: Recording, name: str) -> Distribution | None:
    """The distribution of each entry of a site of a new call, if it has one at each node."""
    expansion, kind = _expansion(joint), kind_of(recording, name)
    columns, parts = expansion.layout, ("loc", "scale", "probs", "rate", "total_count")
    forms = recording.find(expansion, {name: parts})[name]
    forms = {part: expansion.expand(form) for part, form in forms.items()} | {"value": np.zeros(())}
    batch, size = recording.shapes[name][0], math.prod(recording.shapes[name][0])
    site = Site(name, kind, False, forms, batch, (), np.arange(size), np.ones(size), columns)
    try:
        if kind is dist.Normal:
            spread = coefficients(site, "scale", "Gamma", "InverseGamma")
            require_power(site, "scale", spread, -2.0)
            rule = _normal(joint, columns, coefficients(site, "loc", "Normal"), spread)
            return _mixture(joint, expansion, rule, batch)
        if site.kind in (dist.Poisson, dist.BernoulliProbs, dist.BinomialProbs):
            return _mixture(
                joint, expansion, partial(_counts, Likelihood(site, columns)), batch, counts=True
            )
    except (NotConjugateError, _NoClosedForm):
        return None
    return None
