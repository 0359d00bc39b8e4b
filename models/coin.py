"""The coin.

θ ~ Beta(α, β)
flipᵢ ~ Bernoulli(θ),  or  headsᵢ ~ Binomial(trialsᵢ, θ)
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from conjugant.core.arguments import refuse
from conjugant.core.errors import DataError
from conjugant.core.lazy import dist, numpyro
from conjugant.core.types import Array, Levels, Missing
from conjugant.models.base import Model, Program, groups, observations, of_group
from conjugant.reading.arrays import floats
from conjugant.reading.columns import Column, bits, counts, line_up


def coin(
    heads: Array | None,
    trials: Array | None,
    group: Array | None,
    weights: Array,
    alpha: float,
    beta: float,
    n_groups: int | None,
) -> None:
    with groups(n_groups):
        theta = numpyro.sample("theta", dist.Beta(alpha, beta))
    chance = of_group(theta, group)
    with observations(weights):
        if trials is None:
            numpyro.sample("flips", dist.Bernoulli(chance), obs=heads)
        else:
            numpyro.sample("heads", dist.Binomial(trials.astype(int), chance), obs=heads)


class Flips(NamedTuple):
    """Heads (rows,) out of trials (rows,), which are None for single flips."""

    heads: Array | None
    trials: Array | None
    weights: Array
    group: Array | None = None
    groups: Levels | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Coin(Model):
    """A coin whose chance of heads, ``theta``, has a Beta(``alpha``, ``beta``) prior.

    Examples
    --------
    >>> import conjugant as cj
    >>> float(cj.exact(cj.Coin(10, 10), 2, trials=10).mean()["theta"])
    0.4
    """

    alpha: float = 1.0
    beta: float = 1.0

    posterior = "conjugant.inference.posteriors.coin:CoinPosterior"

    def __post_init__(self) -> None:
        self._real("alpha", positive=True)
        self._real("beta", positive=True)

    @classmethod
    def from_quantiles(cls, quantiles: Mapping[float, float]) -> Self:
        """The coin whose prior has two given quantiles, as ``{probability: value of theta}``.

        Examples
        --------
        A rate that is between 2% and 10%, nine times in ten:

        >>> import conjugant as cj
        >>> model = cj.Coin.from_quantiles({0.05: 0.02, 0.95: 0.10})
        >>> cj.exact(model).quantile([0.05, 0.95])["theta"].round(9)
        array([0.02, 0.1 ])
        """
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
        return cls(special.btdtria(p, beta, low), beta)

    def read(
        self,
        flips: Any = None,
        trials: Any = None,
        *,
        heads: Any = None,
        weights: Any = None,
        by: Any = None,
        missing: Missing = "raise",
        size: int | None = None,
    ) -> Flips:
        """Read ``flips`` of 0 or 1, or counts of ``heads`` out of ``trials``."""
        if flips is not None and heads is not None:
            raise DataError("Both flips and heads are given: give one of them.")
        heads = flips if heads is None else heads
        outcomes = totals = None
        if trials is not None:
            outcomes = None if heads is None else counts(heads, "heads")
            totals = counts(trials, "trials")
            if np.ndim(trials) == 0:
                rows = (size or 1) if outcomes is None else len(outcomes)
                totals = Column("trials", np.broadcast_to(totals.values, rows))
            if outcomes is not None and len(outcomes) == len(totals):
                outcomes.allow(lambda h: ~(h > totals.values), "not exceed its number of trials")
        elif heads is not None:
            outcomes = bits(heads, "flips", "be 0 or 1 (for a count of heads, pass trials=)")
        sheet = line_up(
            {"heads": outcomes, "trials": totals},
            weights=weights,
            by=by,
            missing=missing,
            size=size,
        )
        return Flips(
            sheet.values("heads"),
            sheet.values("trials"),
            sheet.weights,
            sheet.values("by"),
            sheet.levels("by"),
        )

    def program(self, rows: Flips) -> Program:
        n_groups = None if rows.groups is None else len(rows.groups)
        return Program(
            coin,
            {
                "heads": None if rows.heads is None else rows.heads.astype(float),
                "trials": rows.trials,
                "group": rows.group,
                "weights": rows.weights,
            },
            {"alpha": self.alpha, "beta": self.beta, "n_groups": n_groups},
        )
