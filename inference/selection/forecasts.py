"""One forecast from those of several models, each with its probability."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from conjugant.core.types import Array
from conjugant.inference.distributions.continuous import StudentT
from conjugant.inference.distributions.mixture import Mixture
from conjugant.inference.distributions.univariate import Distribution
from conjugant.inference.posteriors.autoregression.forecast import Forecast, Simulator


@dataclass(frozen=True, eq=False)
class _Either:
    """Each path draws its model first."""

    models: Sequence[Simulator]
    probabilities: Array

    def paths(self, n: int, rng: np.random.Generator) -> Array:
        each = [model.paths(count, rng) for model, count in self._counts(n, rng)]
        return rng.permutation(np.concatenate(each))

    def given_parameters(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        each = [model.given_parameters(count, rng) for model, count in self._counts(n, rng)]
        means, sds = np.concatenate(each, axis=1)
        return means, sds

    def _counts(self, n: int, rng: np.random.Generator) -> list[tuple[Simulator, int]]:
        counts = zip(self.models, rng.multinomial(n, self.probabilities), strict=True)
        return [(model, count) for model, count in counts if count or not n]


def averaged(parts: Sequence[Forecast], probabilities: Array) -> Forecast:
    """The steps that are exact in every part are a mixture of all their Student-t components."""
    steps = np.arange(min(part.exact.shape[0] for part in parts))
    log_weights, parameters = [], []
    for part, probability in zip(parts, probabilities, strict=True):
        own, components = _components(part.exact, steps)
        assert isinstance(components, StudentT)
        log_weights.append(np.log(probability) + own)
        parameters.append(np.broadcast_arrays(components.df, components.loc, components.scale))
    return Forecast(
        Mixture(np.concatenate(log_weights), StudentT(*np.concatenate(parameters, axis=1))),
        _Either([part.recursion for part in parts], probabilities),
        np.min([part.moments for part in parts], axis=0),
        parts[0].draws,
        parts[0].seed,
        labels=parts[0].labels,
        name=parts[0].name,
    )


def _components(exact: Distribution, steps: Array) -> tuple[Array, Distribution]:
    """The log weight of each value of g, and the distributions (values, steps) given those."""
    if not isinstance(exact, Mixture):
        return np.zeros(1), exact._take(steps[None])
    nodes = np.arange(len(exact.log_weights))
    return exact.log_weights, exact.components._take(nodes[:, None], steps)
