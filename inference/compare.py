"""Models compared by their evidence."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from conjugant.core.errors import DataError, ImproperPosteriorError
from conjugant.core.lazy import pd
from conjugant.inference.distributions.univariate import quietly
from conjugant.inference.posterior import Posterior


@quietly
def compare(posteriors: Mapping[Any, Posterior]) -> "pd.DataFrame":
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
    (first, model), *others = posteriors.items()
    for name, post in others:
        if not _same_data(model.fingerprint(), post.fingerprint()):
            raise DataError(
                f"{first!r} and {name!r} explain different data ({model.n:g} and {post.n:g} "
                "observations), so their evidences cannot be compared. Fit both to the same rows "
                "and response; for the order of an autoregression, use cj.select_order."
            )
        if model.improper_in() != post.improper_in():
            raise ImproperPosteriorError(
                f"The priors of {first!r} and {name!r} are improper in different parameters, so "
                "their evidences have different arbitrary constants. Use the same kind of prior, "
                "and an intercept in both or in neither."
            )
    names = sorted(evidence, key=lambda name: -evidence[name])
    logs = np.array([evidence[name] for name in names])
    table = np.array([logs, np.exp(logs - logs[0]), special.softmax(logs)]).T
    return pd.DataFrame(table, pd.Index(names), ["log_evidence", "bayes_factor", "probability"])


def _same_data(a: dict[Any, Any], b: dict[Any, Any]) -> bool:
    return a.keys() == b.keys() and all(
        np.shape(a[key]) == np.shape(b[key])
        and np.allclose(a[key], b[key], rtol=0, atol=1e-10 * np.max(np.abs(a[key]), initial=0))
        for key in a
    )
