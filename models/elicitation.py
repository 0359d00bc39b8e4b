"""Priors from statements that a person can make about a parameter."""

from collections.abc import Mapping

import numpy as np

from conjugant.core.arguments import refuse
from conjugant.reading.arrays import floats


def beta_with_quantiles(quantiles: Mapping[float, float]) -> tuple[float, float]:
    """The α and β of the Beta distribution that has two given quantiles."""
    from scipy import optimize, special

    if not isinstance(quantiles, Mapping) or len(quantiles) != 2:
        rule = "map two probabilities to values of theta, as in {0.05: 0.02, 0.95: 0.1}"
        raise refuse("quantiles", (), quantiles, rule)
    (p, low), (q, high) = sorted(floats(list(quantiles.items()), "quantiles").tolist())
    if not (0 < p < q < 1 and 0 < low < high < 1):
        rule = "have probabilities and values strictly between 0 and 1, which rise together"
        raise refuse("quantiles", (), quantiles, rule)

    def miss(log_beta: float) -> float:
        """At the upper quantile, for the α that meets the lower. It rises with β."""
        beta = np.exp(log_beta)
        return special.betainc(special.btdtria(p, beta, low), beta, high) - q

    start = next((x for x in range(-12, 33, 3) if miss(x + 3) > 0), None)
    if start is None or not miss(start) <= 0:
        raise refuse("quantiles", (), quantiles, "be less extreme for a Beta to meet them")
    beta = np.exp(optimize.brentq(miss, start, start + 3, xtol=1e-13))
    return special.btdtria(p, beta, low), beta
