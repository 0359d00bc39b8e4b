"""Models compared by their evidence."""

from collections.abc import Hashable, Mapping
from itertools import combinations
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import special

from conjugant.core.errors import DataError, ImproperPosteriorError
from conjugant.core.lazy import pd
from conjugant.inference.distributions.univariate import quietly
from conjugant.inference.posterior import Posterior
from conjugant.inference.statistics.signature import Signature

Name = TypeVar("Name", bound=Hashable)


class _Entrant(NamedTuple):
    name: Hashable
    posterior: Posterior
    signature: Signature


@quietly
def compare(posteriors: Mapping[Name, Posterior]) -> "pd.DataFrame":
    """Rank models of the same data, which are taken to be equally probable beforehand.

    Returns
    -------
    DataFrame
        A row for each model, the best first: its ``log_evidence``, its ``bayes_factor`` against
        the best, and its ``probability``.

    Examples
    --------
    >>> import conjugant as cj
    >>> coins = {"any": cj.Coin(1, 1), "nearly fair": cj.Coin(50, 50)}
    >>> cj.compare({name: cj.exact(m, 8, trials=10) for name, m in coins.items()}).round(2)
                 log_evidence  bayes_factor  probability
    any                 -2.40          1.00         0.65
    nearly fair         -3.01          0.54         0.35
    """
    values = list(posteriors.values()) if isinstance(posteriors, Mapping) else []
    if not values or not all(isinstance(post, Posterior) for post in values):
        raise DataError("posteriors must map names to posteriors, such as {'small': post}.")
    evidence = {}
    for name, post in posteriors.items():
        try:
            evidence[name] = post.log_evidence()
        except ImproperPosteriorError as error:
            raise ImproperPosteriorError(f"{name!r} cannot be compared. {error}") from None
    entrants = [_Entrant(name, post, post.signature()) for name, post in posteriors.items()]
    for a, b in combinations(entrants, 2):
        _require_comparable(a, b)
    names = sorted(evidence, key=lambda name: -evidence[name])
    logs = np.array([evidence[name] for name in names])
    table = np.array([logs, np.exp(logs - logs[0]), special.softmax(logs)]).T
    return pd.DataFrame(table, pd.Index(names), ["log_evidence", "bayes_factor", "probability"])


def _require_comparable(a: _Entrant, b: _Entrant) -> None:
    both = f"{a.name!r} and {b.name!r}"
    if not a.signature.matches(b.signature):
        n, m = a.posterior.n, b.posterior.n
        how = f"{n:g} and {m:g} observations" if n != m else "their observed values differ"
        raise DataError(
            f"{both} explain different data ({how}), so their evidences cannot be compared. Fit "
            "both to the same rows and response; for the order of an autoregression, use "
            "cj.select_order."
        )
    if a.signature.may_be_reordered(b.signature):
        raise DataError(
            f"{both} have the responses {a.signature.response!r} and {b.signature.response!r}, "
            "and no input in common. Those could be the same data or, as two rankings are, the "
            "same values in another order. If they are the same, give them one name."
        )
    if a.signature.is_discrete != b.signature.is_discrete:
        raise DataError(
            f"One of {both} gives the data a probability and the other a density, which depends "
            "on the units, so their evidences cannot be compared. Use two models of counts, or "
            "two of measurements."
        )
    if a.posterior.improper_in() != b.posterior.improper_in():
        raise ImproperPosteriorError(
            f"The priors of {both} are improper in different parameters, so their evidences have "
            "different arbitrary constants. Use the same kind of prior, and an intercept in both "
            "or in neither."
        )
