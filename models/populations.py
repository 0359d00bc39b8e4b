"""What the models of a population of groups share.

A Beta or Gamma population with a shape α near 0 has nearly all its groups close to zero, and a few
far above. With J groups and α below about 1/J, those few need not be among the J at all, so no data
could limit the population's mean μ: given α, its posterior falls only as μ^(−Jα − ½). The priors
therefore keep α above 3/J, where μ has a mean and a variance. For rates, that is τ < μ √(J/3).

The prior of τ is a half-Cauchy x that is squeezed under this greatest τ, and not cut off there. So
the weight of more skewed populations goes to the most skewed that are allowed:

    1/τ² = 1/x² + (0.99 / the greatest τ)²,   for every x that leaves τ below the greatest
"""

from functools import cache
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from conjugant.core.errors import DataError
from conjugant.core.lazy import dist, jnp
from conjugant.core.types import Tensor
from conjugant.models.counted import CountedRows
from conjugant.reading.arrays import is_traced

if TYPE_CHECKING:
    import jax
    from jax.typing import ArrayLike
    from numpyro.distributions import Distribution

T = TypeVar("T", bound=Tensor)
#: Just short of 1, where the density would be infinite at the greatest τ.
SQUEEZE = 0.99
MOST_GROUPS = 10**6


def least_shape(groups: int) -> float:
    """The least α, where so many groups have data."""
    return 3 / max(groups, 2)


def least_shape_for(rows: CountedRows) -> float:
    counted = np.ones(len(rows.weights), dtype=bool)
    for column in rows.weights, rows.exposure:
        if column is not None and not is_traced(column):
            counted &= np.asarray(column) > 0
    return least_shape(len(np.unique(np.asarray(rows.group)[counted])))


def greatest_sd_of_chances(scale: T, least_shape: float) -> T:
    """The τ at which the lesser shape of the Beta is about the least. ``scale`` is μ (1 − μ)."""
    return scale / (scale + least_shape * (1 - 2 * scale)) ** 0.5  # type: ignore[return-value]


def half_cauchy_under(greatest: "ArrayLike", scale: "ArrayLike") -> "Distribution":
    """The prior of τ."""
    return _squeezed()(greatest, scale)


@cache
def _squeezed() -> type:
    class SqueezedCauchy(dist.Distribution):
        pytree_data_fields = "greatest", "scale"

        def __init__(self, greatest: Tensor, scale: Tensor) -> None:
            self.greatest, self.scale = greatest, scale
            super().__init__(jnp.shape(greatest))

        @property
        def support(self) -> dist.constraints.Constraint:
            return dist.constraints.interval(0.0, self.greatest)

        def _before(self) -> "Distribution":
            high = self.greatest / np.sqrt(1 - SQUEEZE**2)
            return dist.TruncatedCauchy(0.0, self.scale, low=0.0, high=high)

        def sample(self, key: "jax.Array", sample_shape: tuple[int, ...] = ()) -> Tensor:  # type: ignore[override]
            x = self._before().sample(key, sample_shape)
            return x / jnp.hypot(1, SQUEEZE * x / self.greatest)

        def log_prob(self, value: Tensor) -> Tensor:  # type: ignore[override]
            room = 1 - (SQUEEZE * value / self.greatest) ** 2
            return self._before().log_prob(value / jnp.sqrt(room)) - 1.5 * jnp.log(room)

    return SqueezedCauchy


def require_few_enough(groups: int) -> None:
    if groups > MOST_GROUPS:
        raise DataError(
            f"There are {groups:,} groups, and at most {MOST_GROUPS:,} can be pooled. Fit them in "
            "several parts: each will learn nearly the same population."
        )


def grouped(rows: CountedRows) -> CountedRows:
    """The same rows, which must have groups."""
    if rows.groups is not None:
        require_few_enough(len(rows.groups))
        return rows
    if len(rows.weights):
        raise DataError(
            "by is not given, so there are no groups to pool: pass by=labels or, if each row is a "
            f"group, by=range({len(rows.weights)})."
        )
    return rows._replace(group=np.zeros(0, dtype=int), groups=())
