"""From the sites of a call to the terms of its prior and of its likelihood."""

from collections.abc import Mapping

import numpy as np
import numpyro.distributions as dist
from scipy.special import gammaln, xlogy

from conjugant.core.arguments import listing
from conjugant.core.errors import DataError, NotConjugateError
from conjugant.core.types import Array
from conjugant.inference.programs import rules
from conjugant.inference.programs.forms import Affine, LatentLayout, Monomial, positions_of
from conjugant.inference.programs.matching import chances, linear, powers, require_power
from conjugant.inference.programs.normals import add_normal
from conjugant.inference.programs.survey import Outline, SiteRefusal
from conjugant.inference.programs.terms import LogDensity
from conjugant.inference.programs.tracing import Site, label

#: NumPyro's negative binomial density can be off by this much in each row, from JAX's betaln.
BETALN_ERROR = 1e-5


def layout_of(outlines: Mapping[str, Outline]) -> LatentLayout:
    """The latent sites, each of which must have a prior in the table."""
    shapes, kinds = {}, {}
    for name, site in outlines.items():
        if site.kind is dist.Unit:
            raise SiteRefusal(name, "it is a factor, which may change the density in any way")
        if site.observed:
            continue
        if site.discrete:
            raise SiteRefusal(
                name, "it is discrete and not observed (if it is data, pass its values)"
            )
        if not (kind := rules.prior_kind(site.kind)):
            raise SiteRefusal(name, f"no rule covers its {label(site.kind)} prior")
        if kind == "InverseWishart" and len(site.shape) != 2:
            raise SiteRefusal(name, "it is a batch of covariances: give each its own site")
        shapes[name], kinds[name] = site.shape, kind
    require_latents(shapes)
    return LatentLayout(shapes, kinds)


def require_latents(latents: Mapping[str, object]) -> None:
    if not latents:
        raise NotConjugateError(
            "The function has no latent site, and so no posterior: it must call numpyro.sample "
            "without obs at least once."
        )


def analyse(sites: list[Site], layout: LatentLayout) -> tuple[LogDensity, LogDensity]:
    """The prior and the likelihood."""
    prior, likelihood = LogDensity.empty(layout.width), LogDensity.empty(layout.width)
    for site in filter(lambda site: len(site.kept), sites):
        terms = likelihood if site.observed else prior
        with np.errstate(all="ignore"):
            if site.kind in rules.NORMALS:
                add_normal(site, terms)
            elif not site.observed:
                _add_prior(site, terms)
            elif site.kind in rules.CATEGORICALS:
                _add_categorical(site, terms)
            elif isinstance(rule := rules.LIKELIHOODS.get(site.kind), rules.Trials):
                _add_trials(site, rule, terms)
            elif rule:
                _add_events(site, rule, terms)
            else:
                _add_other(site, terms)
        if not np.isfinite(terms.constant):
            raise DataError(
                f"The program gives {site.name} no finite density, whatever the latents are: "
                "look for a count where the rate or the chance is 0, or an invalid parameter."
            )
        for part, form in site.forms.items():
            for latent in layout.sites_of(form) if part != "value" else ():
                role = "covariance" if part == "scale_tril" else part
                words = f"the {role} of {site.name} ({label(site.kind)})"
                terms.uses.setdefault(latent, {})[words] = label(site.kind)
    return prior, likelihood


def _add_prior(site: Site, terms: LogDensity) -> None:
    rule, columns = rules.PRIORS[site.kind], site.layout.columns(site.name)
    values = [site.known(part) for part in rule.parameters]
    if site.kind is dist.Uniform:
        if np.any(values[0] != 0) or np.any(values[1] != 1):
            raise SiteRefusal(site.name, "a Uniform prior is conjugate only from 0 to 1")
    elif rule.kind != "InverseWishart":
        for part, value in zip(rule.parameters, values, strict=True):
            site.require(value > 0, value, part, "be positive")
    if rule.kind == "Dirichlet":
        terms.priors[site.name] = (values[0].reshape(columns.shape),)
        shapes = values[0].sum(axis=-1)
    elif rule.kind == "InverseWishart":
        df, root, d = values[0][0], values[1][0].T, len(columns)
        site.require(values[0] > d - 1, values[0], "concentration", f"exceed {d - 1}")
        if not (np.all(np.diag(root) > 0) and np.array_equal(root, np.triu(root))):
            raise DataError(f"The scale_tril of {site.name} must be a Cholesky factor.")
        terms.priors[site.name], shapes = (df, root), np.full(d, df / 2)
    else:
        a, b = (
            np.broadcast_to(x, columns.size).reshape(columns.shape)[()]
            for x in rule.convert(*values)
        )
        terms.priors[site.name], shapes = (a, b), a + b if rule.kind == "Beta" else a
    terms.magnitude += float(np.sum(gammaln(shapes + 1)))


def known_parameters(site: Site, rule: rules.Trials | rules.Events) -> dict[str, Array]:
    known = {part: site.known(part) for part in rule.known}
    for part, value in known.items():
        if site.kind is dist.BinomialProbs:
            site.require(rules.COUNT.allows(value), value, part, rules.COUNT.rule)
        elif part != "loc":
            site.require(value > 0, value, part, "be positive")
    return known


def _observations(site: Site, support: rules.Support, **known: Array) -> Array:
    y = site.known("value")
    site.require(support.allows(y, **known), y, "value", support.rule)
    return y


def probabilities(site: Site) -> tuple[Affine, Array]:
    """The chance of each outcome, (cases, outcomes), and the case of each row.

    A success is outcome 0 and a failure is outcome 1.
    """
    form, case = site.distinct("probs")
    probs = linear(site, "probs", form, "Beta", "Dirichlet")
    if site.kind not in rules.CATEGORICALS:
        both = probs.take(positions_of(probs.shape)[:, None].repeat(2, axis=1)).times(
            np.r_[1.0, -1.0]
        )
        probs = Affine(both.matrix, both.offset + np.array([0.0, 1.0]))
    # The sum is affine in the latents, so it is 1 everywhere if it is 1 at a random point.
    point = {name: value[None] for name, value in site.layout.arbitrary_point().items()}
    values = probs.at(site.layout.side_by_side(point))[0]
    site.require_finite(values.sum(axis=1)[case], "probs")
    if np.any(np.abs(values.sum(axis=1) - 1) > 1e-6):
        raise site.refusal("probs", "do not sum to 1")
    return probs, case


def _add_outcomes(site: Site, terms: LogDensity, outcome: Array | None, counts: Array) -> None:
    """``counts`` (rows, outcomes) of each outcome, or (rows,) of each row's ``outcome``."""
    probs, case = probabilities(site)
    table = np.zeros(probs.shape)
    np.add.at(table, case if outcome is None else (case, outcome), counts)
    column, flipped, factor = chances(site, probs)
    if np.any(factor < 0):
        raise DataError(f"The probs of {site.name} must lie between 0 and 1.")
    terms.add(column, a=table * ~flipped, b=table * flipped)
    terms.add_constant(xlogy(table, factor))


def _add_trials(site: Site, rule: rules.Trials, terms: LogDensity) -> None:
    known = known_parameters(site, rule)
    *counts, base = rule.terms(_observations(site, rule.support, **known), **known)
    _add_outcomes(site, terms, None, np.column_stack([site.weights * c for c in counts]))
    terms.add_constant(site.weights * base)
    trials = counts[0] + counts[1]
    terms.magnitude += float(np.sum(site.weights * gammaln(trials + 1)))
    if site.kind is dist.NegativeBinomialProbs:
        terms.slack += BETALN_ERROR * site.weights.sum()


def _add_categorical(site: Site, terms: LogDensity) -> None:
    y = _observations(site, rules.COUNT)
    if site.kind is dist.CategoricalProbs:
        outcomes = site.distinct("probs")[0].shape[-1]
        site.require(y < outcomes, y, "value", f"be less than {outcomes}, the number of outcomes")
        _add_outcomes(site, terms, y.astype(int), site.weights)
        return
    total = site.known("total_count")
    site.require(total == y.sum(axis=1), total, "total_count", "be the sum of the counts")
    _add_outcomes(site, terms, None, site.weights[:, None] * y)
    terms.add_constant(site.weights * gammaln(total + 1))
    terms.add_constant(-site.weights[:, None] * gammaln(y + 1))


def intensity(site: Site, rule: rules.Events, known: dict[str, Array]) -> Monomial:
    """The rule's u in each row: a known factor times a Gamma latent, or over an inverse-gamma."""
    part, power = rule.parameter, rule.power(**known)
    m = powers(site, part, site.rows(part))
    require_power(site, part, m.column, m.power, power)
    site.require_finite(m.factor, part)
    site.require(m.factor >= 0, m.factor, part, "have a factor that is not negative")
    return Monomial(m.factor**power, m.column, m.power * power)


def _add_events(site: Site, rule: rules.Events, terms: LogDensity) -> None:
    known = known_parameters(site, rule)
    u = intensity(site, rule, known)
    count, exposure, base = rule.terms(_observations(site, rule.support, **known), **known)
    count, exposure = site.weights * count, site.weights * exposure * u.factor
    terms.add(u.column, count, exposure)
    for constant in (site.weights * base, xlogy(count, u.factor), -exposure[u.column < 0]):
        terms.add_constant(constant)


def _add_other(site: Site, terms: LogDensity) -> None:
    """An observation with any other density is a constant, if no latent enters it."""
    if latents := site.layout.sites_of(site.forms["log_prob"]):
        what = f"its {label(site.kind)} likelihood"
        if site.kind.__name__.endswith("Logits"):
            what = f"a logit link, as in {label(site.kind)}"
        raise SiteRefusal(site.name, f"it depends on {listing(latents)}, and no rule covers {what}")
    terms.add_constant(site.weights * site.known("log_prob"))
