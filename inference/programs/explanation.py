"""Which rule applied to each site, in words."""

import numpy as np

from conjugant.inference.programs.batches import Batches
from conjugant.inference.programs.matching import family_name
from conjugant.inference.programs.tracing import label

#: A site that is used in more places than this has the rest counted, not named.
MOST_USES = 4


def _posterior(stats: Batches, site: str) -> str:
    layout, fit = stats.layout, stats.solution
    marginal, kind = fit.family.marginals()[site], layout.kinds[site]
    shown = "" if marginal.shape else f" {marginal!r}"
    if kind == "InverseWishart":
        return "inverse-Wishart"
    if kind != "Normal":
        each = "row" if kind == "Dirichlet" else "entry"
        several = len(marginal.shape) > (1 if kind == "Dirichlet" else 0)
        return shown.strip() or family_name(kind) + (f" in each {each}" if several else "")
    for covariance, part in fit.covariances.items():
        if site in part.marginals():
            return f"Normal given {covariance} (Normal-inverse-Wishart), and Student-t alone"
    noises = layout.owners(fit.noise[np.searchsorted(fit.normal, np.ravel(layout.columns(site)))])
    if not noises:
        return f"{shown.strip() or 'Normal'}, by linear-Gaussian conditioning"
    pair = f"Normal-{family_name(layout.kinds[noises[0]]).replace('Gamma', 'gamma')}"
    return f"Normal given {', '.join(noises)} ({pair}), and {shown.strip() or 'Student-t'} alone"


def role_of(uses: list[str]) -> str:
    """Where a latent enters, as a predicate."""
    if len(uses) > MOST_USES:
        uses = [*uses[: MOST_USES - 1], f"{len(uses) - MOST_USES + 1:,} more"]
    return f"enters {' and '.join(uses)}" if uses else "enters no other site"


def explain(stats: Batches) -> str:
    """One sentence for each latent site."""
    lines = []
    for site, kind in stats.priors.items():
        role = role_of(list(stats.terms.uses.get(site, ())))
        lines.append(
            f"{site}: its prior is {label(kind)}, and it {role}. "
            f"Its posterior is {_posterior(stats, site)}."
        )
    return "\n".join(lines)
