"""Coins from one mint: each group has its own chance, and the chances form a population.

μ ~ Beta(½, ½)
τ ~ HalfCauchy(4μ (1 − μ)),  squeezed under a greatest value
θⱼ ~ Beta with mean μ and standard deviation τ
headsᵢ ~ Binomial(trialsᵢ, θ of its group)

τ / μ(1 − μ) is about the standard deviation of the log odds, so its prior suits a chance of 10⁻⁶ as
well as one of ½. ``models/populations.py`` explains the greatest τ. Given μ and τ each θⱼ has a
Beta posterior, and the two are integrated out: see ``inference/conjugate/pooled.py``.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from conjugant.core.lazy import dist, jnp, numpyro
from conjugant.core.types import Tensor
from conjugant.models.base import Model, Program, groups, observations, of_group
from conjugant.models.coin import Coin
from conjugant.models.counted import CountedRows
from conjugant.models.narrow import beta_with
from conjugant.models.populations import (
    greatest_sd_of_chances,
    grouped,
    half_cauchy_under,
    least_shape_for,
)

if TYPE_CHECKING:
    from conjugant.inference.posteriors.pooling.counts import HierarchicalCoinPosterior  # noqa: F401


def hierarchical_coin(
    heads: Tensor | None,
    trials: Tensor | None,
    group: Tensor,
    weights: Tensor,
    least_shape: float,
    n_groups: int,
) -> None:
    mu = numpyro.sample("mu", dist.Beta(0.5, 0.5))
    scale = jnp.multiply(mu, 1 - mu)
    greatest = greatest_sd_of_chances(scale, least_shape)
    tau = numpyro.sample("tau", half_cauchy_under(greatest, 4 * scale))
    with groups(n_groups):
        theta = numpyro.sample("theta", beta_with(mu, tau))
    chance = of_group(theta, group)
    with observations(weights):
        if trials is None:
            numpyro.sample("flips", dist.Bernoulli(chance), obs=heads)
        else:
            numpyro.sample("heads", dist.Binomial(trials.astype(int), chance), obs=heads)


@dataclass(frozen=True, eq=False, repr=False)
class HierarchicalCoin(Model["HierarchicalCoinPosterior"]):
    """A chance ``theta`` for each group, from a population with mean ``mu`` and sd ``tau``.

    The data are those of :class:`Coin`, with ``by=``.

    Examples
    --------
    One head in two flips says little beside the other groups:

    >>> import conjugant as cj
    >>> heads, trials = [20, 24, 17, 22, 1], [100, 100, 100, 100, 2]
    >>> post = cj.exact(cj.HierarchicalCoin(), heads, trials, by=list("abcde"))
    >>> post.mean()["theta"].round(2)
    array([0.21, 0.22, 0.19, 0.21, 0.23])
    """

    posterior = "conjugant.inference.posteriors.pooling.counts:HierarchicalCoinPosterior"
    hyperparameters = ()

    read = Coin.read

    def program(self, rows: CountedRows) -> Program:
        least_shape = least_shape_for(rows := grouped(rows))
        return rows.bind(hierarchical_coin, ("heads", "trials"), least_shape=least_shape)
