"""The signature of the values that a function observes, by which ``cj.compare`` knows its data."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import numpyro.distributions as dist

from conjugant.core.types import Array, Levels
from conjugant.inference.distributions.discrete import log_choose
from conjugant.inference.programs.survey import Outline
from conjugant.inference.programs.tracing import Site
from conjugant.inference.statistics.signature import Signature, Variable


def signature_of(sites: list[Site], outlines: Mapping[str, Outline]) -> Signature:
    """That of one call. Each observed site is a variable."""
    observed = [site for site in sites if site.observed and len(site.kept)]
    return pooled([_of_site(site, outlines[site.name].discrete) for site in observed])


def _of_site(site: Site, discrete: bool) -> Signature:
    rows = site.known("value")
    y, weights = rows.ravel(), site.weights.repeat(rows[0].size)
    variable = Variable.pooled(weights, y, 0.0, 0.0, weights if discrete else 0.0)
    if site.kind not in (dist.BernoulliProbs, dist.BinomialProbs):
        return Signature({site.name: variable})
    # As for a Coin, the same heads out of other trials are other data.
    trials = site.known("total_count") if site.kind is dist.BinomialProbs else 1.0
    ways = np.where((y > 0) & (y < trials), log_choose(trials, y), 0.0)
    totals = {"heads": y, "tails": trials - y, "ways": ways}
    return Signature({site.name: variable}, {k: np.asarray(weights @ x) for k, x in totals.items()})


def pooled(parts: Sequence[Signature]) -> Signature:
    """The signature of all the parts' observations. It has the totals that every part has."""
    found: dict[Hashable, list[Variable]] = {}
    for part in parts:
        for name, variable in part.variables.items():
            found.setdefault(name, []).append(variable)
    variables = {name: Variable.pooled(*np.transpose(each)) for name, each in found.items()}
    details: dict[Hashable, Array | Levels] = {
        key: np.asarray(np.sum([part.details[key] for part in parts]))
        for key in (parts[0].details if parts else ())
        if all(key in part.details for part in parts)
    }
    return Signature(variables, details)
