"""NumPyro's Beta and Gamma, by their mean and sd, with densities that survive a tiny sd.

As a population's sd falls to 0 its shapes pass 10¹⁵, and the usual log density is lost in rounding:
it is a small difference of log-gammas. These write it as its peak less a fall, and both are small.
"""

from functools import cache
from typing import TYPE_CHECKING

from conjugant.core.lazy import dist, jnp
from conjugant.core.types import Tensor

if TYPE_CHECKING:
    from jax.typing import ArrayLike
    from numpyro.distributions import Distribution


def beta_with(mean: "ArrayLike", sd: "ArrayLike") -> "Distribution":
    size = mean * (1 - mean) / sd**2 - 1  # the population is worth this many flips
    return _families()[0](mean * size, (1 - mean) * size)


def gamma_with(mean: "ArrayLike", sd: "ArrayLike") -> "Distribution":
    shape = (mean / sd) ** 2  # the population is worth this many events
    return _families()[1](shape, shape / mean)


def log_peak(a: Tensor) -> Tensor:
    """log(aᵃ e⁻ᵃ / Γ(a)), by Stirling's series where a is large."""
    from jax.scipy.special import gammaln

    small, large = jnp.minimum(a, 100), jnp.maximum(a, 100)
    series = jnp.log(large / (2 * jnp.pi)) / 2 - (1 / 12 - (1 / large) ** 2 / 360) / large
    return jnp.where(a < 100, small * jnp.log(small) - small - gammaln(small), series)


def _fall(a: Tensor, ratio: Tensor) -> Tensor:
    """a (ratio − 1 − log ratio), by its series where those terms cancel."""
    u = jnp.clip(ratio - 1, -0.01, 0.01)
    series = u * u * (1 / 2 - u * (1 / 3 - u * (1 / 4 - u * (1 / 5 - u * (1 / 6 - u / 7)))))
    return a * jnp.where(jnp.abs(u) < 0.01, series, ratio - 1 - jnp.log(ratio))


@cache
def _families() -> tuple[type, type]:
    class Beta(dist.Beta):
        def log_prob(self, value: Tensor) -> Tensor:  # type: ignore[override]
            a, b = jnp.asarray(self.concentration1), jnp.asarray(self.concentration0)
            fall = _fall(a, value * ((a + b) / a)) + _fall(b, (1 - value) * ((a + b) / b))
            return log_peak(a) + log_peak(b) - log_peak(a + b) - fall - jnp.log(value * (1 - value))

    class Gamma(dist.Gamma):
        def log_prob(self, value: Tensor) -> Tensor:  # type: ignore[override]
            a = jnp.asarray(self.concentration)
            return log_peak(a) - _fall(a, value * (self.rate / a)) - jnp.log(value)

    return Beta, Gamma
