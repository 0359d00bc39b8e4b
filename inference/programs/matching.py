"""Whether a parameter is the function of the latents that its rule needs."""

import numpy as np

from conjugant.core.arguments import listing
from conjugant.core.types import Array, Numbers
from conjugant.inference.distributions.univariate import EPSILON
from conjugant.inference.programs.forms import Affine, Form, LatentLayout, Monomial
from conjugant.inference.programs.tracing import Site

FAMILY_NAMES = {"InverseGamma": "inverse-gamma", "InverseWishart": "inverse-Wishart"}


def family_name(kind: str) -> str:
    return FAMILY_NAMES.get(kind, kind)


def of_kind(layout: LatentLayout, columns: Array, kind: str) -> Array:
    """Whether each of ``columns`` belongs to a latent of this family."""
    marked = np.zeros(layout.width + 1, bool)
    for site in layout.owners(columns):
        marked[layout.columns(site)] = layout.kinds[site] == kind
    return marked[columns]


def require_kinds(site: Site, part: str, form: Form, *kinds: str) -> None:
    for latent in site.layout.sites_of(form):
        if (kind := site.layout.kinds[latent]) not in kinds:
            raise site.refusal(
                part,
                f"depends on {latent!r}, whose prior is {family_name(kind)}, but only "
                f"{' or '.join(map(family_name, kinds))} is conjugate there",
            )


def linear(site: Site, part: str, form: Form, *kinds: str) -> Affine:
    """A parameter that must be affine in latents of these families."""
    require_kinds(site, part, form, *kinds)
    affine = site.layout.affine(form)
    assert affine  # only positive latents make monomials
    return affine


def powers(site: Site, part: str, form: Form) -> Monomial:
    """A parameter that must be a known factor times a power of one positive latent."""
    require_kinds(site, part, form, "Gamma", "InverseGamma")
    if monomial := site.layout.monomial(form):
        return monomial
    names = listing(site.layout.sites_of(form))
    raise site.refusal(part, f"is a sum that involves {names}, not a known multiple of one latent")


def require_power(site: Site, part: str, column: Array, power: Array, wanted: Numbers) -> None:
    """The parameter to the power ``wanted`` must go as a Gamma latent, or 1 / an inverse-gamma."""
    needed = np.where(of_kind(site.layout, column, "InverseGamma"), -1, 1) / wanted
    wrong = (column >= 0) & ~(np.abs(power - needed) <= 4 * EPSILON * np.abs(needed))
    if wrong.any():
        at = np.unravel_index(np.argmax(wrong), wrong.shape)
        (latent,) = site.layout.owners(np.array([column[at]]))
        raise site.refusal(
            "scale" if part == "scale_tril" else part,
            f"goes as {latent!r} to the power {power[at]:.15g}, but its "
            f"{family_name(site.layout.kinds[latent])} prior needs the power {needed[at]:.15g}",
        )


def chances(site: Site, probs: Affine) -> tuple[Array, Array, Array]:
    """Probabilities that must each be c·θ, c·(1 − θ) for a Beta θ, or a known c.

    Returns the column of θ, whether it is 1 − θ, and c.
    """
    column, slope = probs.single()
    flipped = (slope < 0) & (probs.offset == -slope) & of_kind(site.layout, column, "Beta")
    plain = (column < 0) | ((slope > 0) & (probs.offset == 0))
    if not np.all((plain | flipped) & (probs.terms <= 1)):
        raise site.refusal(
            "probs",
            f"mixes {listing(site.layout.sites_of(probs))} with other terms, but the chance of "
            "each outcome must be a known multiple of θ or of 1 − θ",
        )
    return column, flipped, np.where(column < 0, probs.offset, np.abs(slope))
