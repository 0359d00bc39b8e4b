"""A rate of events.

λ ~ Gamma(α, β)
countᵢ ~ Poisson(λ · exposureᵢ)

The posterior is Gamma(α + Σ count, β + Σ exposure): see ``inference/conjugate/gamma.py``.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from conjugant.core.arguments import require
from conjugant.core.lazy import dist, jnp, numpyro
from conjugant.core.types import Data, Missing, Tensor
from conjugant.models.base import Model, Program, groups, observations, of_group
from conjugant.models.counted import CountedRows
from conjugant.models.priors import flat
from conjugant.reading.columns import counts as whole_counts
from conjugant.reading.columns import line_up, per_row, vector

if TYPE_CHECKING:
    from conjugant.inference.posteriors.rate import RatePosterior  # noqa: F401


def poisson_rate(
    counts: Tensor | None,
    exposure: Tensor | None,
    group: Tensor | None,
    weights: Tensor,
    alpha: float,
    beta: float | None,
    n_groups: int | None,
) -> None:
    with groups(n_groups):
        if beta is None:  # the improper limit β = 0, whose density is λ^(α − 1)
            rate = numpyro.sample("rate", flat(positive=True))
            numpyro.factor("rate_prior", (alpha - 1) * jnp.log(rate))
        else:
            rate = numpyro.sample("rate", dist.Gamma(alpha, beta))
    count_events(of_group(rate, group), counts, exposure, weights)


def count_events(
    rate: Tensor, counts: Tensor | None, exposure: Tensor | None, weights: Tensor
) -> None:
    """The observations, given each row's rate."""
    mean = rate
    if exposure is not None:  # a row with no exposure has no events, whatever the rate
        mean = mean * jnp.where(exposure > 0, exposure, 1e-300)
    with observations(weights):
        numpyro.sample("counts", dist.Poisson(mean), obs=counts)


@dataclass(frozen=True, eq=False, repr=False)
class Rate(Model["RatePosterior"]):
    """The ``rate`` of events in each unit of exposure, with a Gamma(``alpha``, ``beta``) prior.

    The prior is worth ``alpha`` events in an exposure of ``beta``. The default is Jeffreys'
    prior, which does not depend on the unit of exposure.

    Examples
    --------
    >>> import conjugant as cj
    >>> cj.exact(cj.Rate(), [3, 0, 4], exposure=[2.0, 0.5, 2.5]).summary().round(2)
          mean    sd   low  high
    rate   1.5  0.55  0.63  2.75
    """

    alpha: float = 0.5
    beta: float = 0.0

    posterior = "conjugant.inference.posteriors.rate:RatePosterior"
    hyperparameters = ("alpha", "beta")

    def __post_init__(self) -> None:
        self._real("alpha", positive=True)
        self._real("beta")
        require(self.beta >= 0, self.beta, "beta", "be at least 0")

    def read(
        self,
        counts: Data = None,
        exposure: Data = None,
        *,
        weights: Data = None,
        by: Data = None,
        missing: Missing = "raise",
        size: int | None = None,
    ) -> CountedRows:
        """Read ``counts`` of events, and the ``exposure`` of each, which is 1 by default."""
        events, exposed = None if counts is None else whole_counts(counts, "counts"), None
        if exposure is not None:
            exposed = vector(exposure, "exposure").allow(lambda e: e >= 0, "be at least 0")
            exposed = per_row(exposed, events, size)
            if events is not None and len(events) == len(exposed):
                none = exposed.values == 0
                events.allow(lambda y: (y == 0) | ~none, "be 0, since its exposure is 0")
        given = {"counts": events, "exposure": exposed}
        return CountedRows.of(line_up(given, weights=weights, by=by, missing=missing, size=size))

    def program(self, rows: CountedRows) -> Program:
        names = "counts", "exposure"
        return rows.bind(poisson_rate, names, alpha=self.alpha, beta=self.beta or None)
