"""The coin.

θ ~ Beta(α, β)
flipᵢ ~ Bernoulli(θ),  or  headsᵢ ~ Binomial(trialsᵢ, θ)

The posterior is Beta(α + heads, β + tails): see ``inference/conjugate/dirichlet.py``.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from conjugant.core.errors import DataError
from conjugant.core.lazy import dist, numpyro
from conjugant.core.types import Data, Missing, Tensor
from conjugant.models.base import Model, Program, groups, observations, of_group
from conjugant.models.counted import CountedRows
from conjugant.models.elicitation import beta_with_quantiles
from conjugant.reading.columns import bits, counts, line_up, per_row

if TYPE_CHECKING:
    from conjugant.inference.posteriors.coin import CoinPosterior  # noqa: F401


def coin(
    heads: Tensor | None,
    trials: Tensor | None,
    group: Tensor | None,
    weights: Tensor,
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


@dataclass(frozen=True, eq=False, repr=False)
class Coin(Model["CoinPosterior"]):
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
    hyperparameters = ("alpha", "beta")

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
        return cls(*beta_with_quantiles(quantiles))

    def read(
        self,
        flips: Data = None,
        trials: Data = None,
        *,
        heads: Data = None,
        weights: Data = None,
        by: Data = None,
        missing: Missing = "raise",
        size: int | None = None,
    ) -> CountedRows:
        """Read ``flips`` of 0 or 1, or counts of ``heads`` out of ``trials``."""
        if flips is not None and heads is not None:
            raise DataError("Both flips and heads are given: give one of them.")
        heads = flips if heads is None else heads
        outcomes = totals = None
        if trials is not None:
            outcomes = None if heads is None else counts(heads, "heads")
            totals = per_row(counts(trials, "trials"), outcomes, size)
            if outcomes is not None and len(outcomes) == len(totals):
                outcomes.allow(lambda h: ~(h > totals.values), "not exceed its number of trials")
        elif heads is not None:
            outcomes = bits(heads, "flips", "be 0 or 1 (for a count of heads, pass trials=)")
        given = {"counts": outcomes, "exposure": totals}
        return CountedRows.of(line_up(given, weights=weights, by=by, missing=missing, size=size))

    def program(self, rows: CountedRows) -> Program:
        return rows.bind(coin, ("heads", "trials"), alpha=self.alpha, beta=self.beta)
