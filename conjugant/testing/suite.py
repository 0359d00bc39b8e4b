"""The suite of targets, from easy to hard."""

from collections.abc import Callable

import numpy as np

from conjugant import datasets
from conjugant.core.arguments import listing, refuse
from conjugant.core.types import Data
from conjugant.inference.posterior import posterior_of
from conjugant.models.base import Model
from conjugant.models.coin import Coin
from conjugant.models.die import Die
from conjugant.models.multivariate_normal import MultivariateNormal, NormalInverseWishart
from conjugant.models.normal import Normal
from conjugant.models.priors import NormalInverseGamma
from conjugant.models.rate import Rate
from conjugant.models.regression import LinearRegression
from conjugant.testing import programs
from conjugant.testing.target import Answer, Target

SIZES = ["bill_length", "bill_depth", "flipper"]


def _fit(model: Model, *data: Data, **options: Data) -> Answer:
    post = posterior_of(model, rows := model.read(*data, **options))
    return Answer(model.program(rows), post._labelled, float(post.log_evidence()), post)


def _penguins(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Three sizes of each of some penguins in cm, less their means, and its mass in kg."""
    some = datasets.penguins().dropna().head(rows)
    sizes = some[SIZES].to_numpy(float) / 10
    return sizes - sizes.mean(axis=0), some["mass"].to_numpy(float) / 1000


def _line(X: np.ndarray, y: np.ndarray, precision: Data = 0.01) -> Answer:
    prior = NormalInverseGamma(mean=0, precision=np.asarray(precision))
    return _fit(LinearRegression(prior=prior, sigma=0.5), X, y)


def normal() -> Answer:
    return _line(*_penguins(20))


def mean_and_variance() -> Answer:
    return _fit(Normal(NormalInverseGamma(mean=4, shape=2, scale=0.5)), _penguins(10)[1])


def regression() -> Answer:
    prior = NormalInverseGamma(mean=0, precision=0.01, shape=2, scale=0.5)
    return _fit(LinearRegression(prior=prior), *_penguins(20))


def skewed() -> Answer:
    return _fit(Rate(1, 1), [0, 0, 0])


def near_a_bound() -> Answer:
    return _fit(Coin(), 999, trials=1000)


def simplex() -> Answer:
    return _fit(Die(1, faces=(1, 2, 3, 4, 5, 6)), [1, 1, 1, 1, 1, 2, 2, 2, 3, 5, 5, 6])


def correlated() -> Answer:
    sizes, mass = _penguins(20)
    return _line(sizes[:, 2:] + 19, mass, 1e-4)


def badly_scaled() -> Answer:
    (sizes, mass), units = _penguins(20), np.array([1e-3, 1, 1e3])
    return _line(sizes * units, mass, 0.01 * np.append(1, units**2))


def covariance() -> Answer:
    return _fit(MultivariateNormal(NormalInverseWishart(mean=0, scale=0.1)), _penguins(15)[0])


def many_dimensions() -> Answer:
    counts = np.round(datasets.sunspots().to_numpy()[:200] / 5)
    return _fit(Rate(2, 0.2), counts, by=np.arange(200))


SUITE: dict[str, tuple[str, Callable[[], Answer]]] = {
    "normal": ("four Gaussian weights of a regression with known noise", normal),
    "mean-and-variance": ("a mean and a log variance, from 10 rows", mean_and_variance),
    "regression": ("four weights and a log variance, from 20 rows", regression),
    "near-a-bound": ("the logit of a chance, after 999 heads in 1,000", near_a_bound),
    "skewed": ("the log of a rate, after no events", skewed),
    "simplex": ("the chances of a die's six faces, after 12 rolls", simplex),
    "covariance": ("a mean and a 3 × 3 covariance matrix, from 15 rows", covariance),
    "correlated": ("an intercept and a slope whose correlation is −0.999", correlated),
    "badly-scaled": ("four weights whose scales span six powers of ten", badly_scaled),
    "many-dimensions": ("the logs of 200 rates, from one count each", many_dimensions),
    "heavy-tails": ("five Student's t variables with 3 degrees of freedom", programs.heavy_tails),
    "two-modes": ("a mean with unequal modes that are 9 sd apart", programs.two_modes),
    "eight-schools": ("a hierarchy in centred form, which is a funnel", programs.eight_schools),
    "neals-funnel": ("nine normals whose log variance has an sd of 3", programs.neals_funnel),
}


def targets(*names: str) -> list[Target]:
    """Posteriors with known answers, from easy to hard: all of them, or those that are named.

    Nothing is fitted or compiled until a target is used.

    Examples
    --------
    >>> import conjugant as cj
    >>> (target,) = cj.testing.targets("simplex")
    >>> target.dimension, target.judge(target.sample(4000, seed=0)).verdict
    (5, 'agree')
    """
    for i, name in enumerate(names):
        if not isinstance(name, str) or name not in SUITE:
            raise refuse("names", (i,), name, f"be one of {listing(list(SUITE), len(SUITE))}")
    return [Target(name, SUITE[name][0], _solve=SUITE[name][1]) for name in names or SUITE]
