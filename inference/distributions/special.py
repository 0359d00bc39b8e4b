"""Special functions, in forms that keep their digits where the arguments are large.

A log density at counts of 10¹⁵ is a small difference of terms near 10¹⁶. Following Loader (2000),
it is written here as its value at the peak less a deviance, and neither of those is large.
"""

import numpy as np
from scipy import special

from conjugant.core.types import Array, Numbers
from conjugant.inference.distributions.repeats import gammaln

TINY, EPSILON = float(np.finfo(float).tiny), float(np.finfo(float).eps)
#: Moments that do not exist and densities at a boundary are inf or nan by design.
quietly = np.errstate(divide="ignore", invalid="ignore", over="ignore")

#: Below this, a plain difference of log-gammas is right to about 10⁻¹².
SMALL = 1000


@quietly
def stirling_error(x: Numbers) -> Array:
    """log Γ(x) less Stirling's approximation to it."""
    x = np.asarray(x, dtype=float)
    y = 1 / (x * x)
    error = np.asarray((1 / 12 - y * (1 / 360 - y * (1 / 1260 - y * (1 / 1680 - y / 1188)))) / x)
    small = x[x < 15]
    error[x < 15] = gammaln(small) - (small - 0.5) * np.log(small) + small - np.log(2 * np.pi) / 2
    return error


@quietly
def log_rising(a: Numbers, n: Numbers) -> Array:
    """log Γ(a + n) − log Γ(a), which for a whole n is log a (a + 1) … (a + n − 1)."""
    total = np.add(a, n, dtype=float)
    logs = np.asarray(gammaln(total) - gammaln(a))
    if np.any(np.greater_equal(a, SMALL)):  # the maximum of a batch may be nan
        large = np.minimum(a, total) >= SMALL
        a, n, total = (np.broadcast_to(x, logs.shape)[large] for x in (a, n, total))
        leading = (a - 0.5) * np.log1p(n / a) + n * (np.log(total) - 1)
        logs[large] = leading + (stirling_error(total) - stirling_error(a))
    return logs[()]


def log_beta(a: Numbers, b: Numbers) -> Array:
    """log B(a, b), to the last digits of its own size."""
    if np.max(np.add(a, b), initial=0) < 10 * SMALL:
        return gammaln(a) + gammaln(b) - gammaln(np.add(a, b))
    less = np.minimum(a, b)
    return gammaln(less) - log_rising(np.maximum(a, b), less)


@quietly
def deviance(x: Numbers, mean: Numbers, gap: Numbers | None = None) -> Array:
    """x log(x / mean) + mean − x, which is half the deviance of a Poisson count.

    ``gap`` is x − mean, where the caller has it with more digits than that subtraction keeps.
    """
    gap = np.subtract(x, mean, dtype=float) if gap is None else gap
    v = gap / (x + mean)
    w = v * v
    near = gap * v + 2 * v * w * x * (1 / 3 + w * (1 / 5 + w * (1 / 7 + w * (1 / 9 + w / 11))))
    far = np.where(x == 0, 0, x * (np.log(x) - np.log(mean))) - gap
    return np.where(w < 0.003, near, np.where(mean == np.inf, np.inf, far))


@quietly
def log_peak(a: Numbers) -> Array:
    """log(aᵃ e⁻ᵃ / Γ(a)): the greatest log density of the log of a Gamma(a) variable."""
    return np.log(a / (2 * np.pi)) / 2 - stirling_error(a)


@quietly
def log_poisson(k: Numbers, mean: Numbers) -> Array:
    """The log mass of a Poisson count."""
    return np.where(k == 0, 0, log_peak(k) - np.log(k)) - deviance(k, mean)


@quietly
def gamma_tail(a: Numbers, x: Numbers, upper: bool) -> Array:
    """The mass of Gamma(a, 1) below ``x``, or above it.

    SciPy cuts its series short in the tails of a large shape. There this takes two terms of
    Temme's expansion (DLMF 8.12), and the third is under 10⁻¹³ of the tail.
    """
    a, x = np.broadcast_arrays(a, x)
    mass = np.asarray(special.gammaincc(a, x) if upper else special.gammainc(a, x))
    far = (a > 1e5) & (np.abs(x - a) > 4 * np.sqrt(a)) & (np.abs(x - a) < a / 2)
    a, x = a[far], x[far]
    m, exponent = (x - a) / a, deviance(a, x)
    eta = np.sign(m) * np.sqrt(2 * exponent / a)
    series = 1 / m - 1 / eta + (1 / eta**3 - 1 / m**3 - 1 / m**2 - 1 / (12 * m)) / a
    correction = np.exp(-exponent) / np.sqrt(2 * np.pi * a) * series
    side = 1 if upper else -1
    mass[far] = special.ndtr(-side * eta * np.sqrt(a)) + side * correction
    return mass


def beta_deviance(a: Numbers, b: Numbers, x: Numbers, rest: Numbers) -> Array:
    """How far a log(x) + b log(rest) is below its peak, where ``rest`` is 1 − x."""
    gap = a * rest - b * x
    return deviance(a, (a + b) * x, gap) + deviance(b, (a + b) * rest, -gap)


def log_beta_peak(a: Numbers, b: Numbers) -> Array:
    """The greatest log density of the logit of a Beta(a, b) variable."""
    return log_peak(a) + log_peak(b) - log_peak(a + b)


@quietly
def beta_cdf(a: Numbers, b: Numbers, x: Numbers, rest: Numbers) -> Array:
    """The mass of Beta(a, b) below ``x``, where ``rest`` is 1 − x with all its digits."""
    a, b, x, rest = np.broadcast_arrays(a, b, x, rest)
    mass, huge = np.ones(x.shape), (np.minimum(a, b) > 1e6) & (np.minimum(x, rest) > 0)
    if huge.any():
        mass[huge] = _saddlepoint(a[huge], b[huge], x[huge], rest[huge])
    # Rounding in x is magnified by a, and by 1 / rest. Where that shows, work from rest instead.
    high = ~huge & (x > rest) & ((a > 1e5) | (rest < 1e-4))
    low = ~huge & ~high
    mass[low] = special.betainc(a[low], b[low], x[low])
    mass[high] = 1 - special.betainc(b[high], a[high], rest[high])
    lost = high & (mass < 1e-3)  # SciPy's complement is slower, so it is used only where needed
    mass[lost] = special.betaincc(b[lost], a[lost], rest[lost])
    return mass


def _saddlepoint(a: Array, b: Array, x: Array, rest: Array) -> Array:
    """Barndorff-Nielsen's Φ(r + log(u / r) / r), whose relative error is of order min(a, b)^−1.5.

    At huge shapes SciPy's CDF is slow, and where they are equal it is wrong.
    """
    sd = np.sqrt(a / (a + b) * b)
    u = (b * x - a * rest) / sd
    r = np.sign(u) * np.sqrt(2 * beta_deviance(a, b, x, rest))
    return special.ndtr(r + np.where(np.abs(r) < 1e-4, sd * (1 / a - 1 / b) / 3, np.log(u / r) / r))
