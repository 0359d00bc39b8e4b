"""Rates of events: each group has its own, and the rates form a population.

μ ~ Gamma(½, with the mean ``prior_mean``),  which is Jeffreys' μ^(−½) as that mean grows
τ ~ HalfCauchy(4μ),  squeezed under a greatest value
λⱼ ~ Gamma with mean μ and standard deviation τ
countᵢ ~ Poisson(λ of its group · exposureᵢ)

``models/populations.py`` explains the greatest τ. Given μ and τ each λⱼ has a Gamma posterior, and
the two are integrated out: see ``inference/conjugate/pooled.py``.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from conjugant.core.lazy import dist, jnp, numpyro
from conjugant.core.types import Tensor
from conjugant.models.base import Model, Program, groups, of_group
from conjugant.models.counted import CountedRows
from conjugant.models.narrow import gamma_with
from conjugant.models.populations import grouped, half_cauchy_under, least_shape_for
from conjugant.models.priors import flat
from conjugant.models.rate import Rate, count_events

if TYPE_CHECKING:
    from conjugant.inference.posteriors.pooling.counts import HierarchicalRatePosterior  # noqa: F401


def hierarchical_rate(
    counts: Tensor | None,
    exposure: Tensor | None,
    group: Tensor,
    weights: Tensor,
    prior_mean: float | None,
    least_shape: float,
    n_groups: int,
) -> None:
    if prior_mean is None:
        mu = numpyro.sample("mu", flat(positive=True))
        numpyro.factor("mu_prior", -jnp.log(mu) / 2)
    else:
        mu = numpyro.sample("mu", dist.Gamma(0.5, 0.5 / prior_mean))
    greatest = mu / least_shape**0.5
    tau = numpyro.sample("tau", half_cauchy_under(greatest, 4 * mu))
    with groups(n_groups):
        rate = numpyro.sample("rate", gamma_with(mu, tau))
    count_events(of_group(rate, group), counts, exposure, weights)


@dataclass(frozen=True, eq=False, repr=False)
class HierarchicalRate(Model["HierarchicalRatePosterior"]):
    """A ``rate`` for each group, from a population with mean ``mu`` and sd ``tau``.

    The data are those of :class:`Rate`, with ``by=``. The default prior does not depend on the unit
    of exposure. A finite ``prior_mean``, which is a rough guess at ``mu``, makes it proper.

    Examples
    --------
    >>> import conjugant as cj
    >>> post = cj.exact(cj.HierarchicalRate(), [30, 52, 41, 0], [10, 10, 10, 0.5], by=list("abcd"))
    >>> post.mean()["rate"].round(1)
    array([3.1, 5.1, 4.1, 2. ])
    """

    prior_mean: float = math.inf

    posterior = "conjugant.inference.posteriors.pooling.counts:HierarchicalRatePosterior"
    hyperparameters = ("prior_mean",)

    read = Rate.read

    def __post_init__(self) -> None:
        self._real("prior_mean", positive=True, infinite=True)

    def program(self, rows: CountedRows) -> Program:
        return (rows := grouped(rows)).bind(
            hierarchical_rate,
            ("counts", "exposure"),
            prior_mean=None if math.isinf(self.prior_mean) else self.prior_mean,
            least_shape=least_shape_for(rows),
        )
