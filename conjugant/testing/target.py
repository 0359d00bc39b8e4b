"""A posterior with a known answer, as a density of one unconstrained vector."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from conjugant.core.arguments import require, whole
from conjugant.core.errors import DataError
from conjugant.core.types import Array, Data, Seed, Sites, Tensor
from conjugant.inference.check import report_on
from conjugant.inference.checking.report import Report
from conjugant.inference.labelling import Labelled
from conjugant.inference.posterior import Posterior
from conjugant.models.base import Program
from conjugant.reading.arrays import floats

if TYPE_CHECKING:
    from conjugant.testing.density import Density


class Answer(NamedTuple):
    """A program, and the exact distribution and log evidence that belong to it."""

    program: Program
    exact: Labelled
    log_evidence: float
    posterior: Posterior | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Target:
    """One of :func:`targets`. Its parameters are a vector x, which ranges over all real values.

    The methods that take x also take an array (..., dimension) of them.

    Attributes
    ----------
    name, description
        What it is, and what makes it hard.
    """

    name: str
    description: str
    _solve: Callable[[], Answer] = field(kw_only=True)

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Callable[..., "Target"], tuple]:
        return _rebuilt, (self.name, self.description, self._solve)  # without the compiled code

    @cached_property
    def _answer(self) -> Answer:
        return self._solve()

    @cached_property
    def _density(self) -> "Density":
        from conjugant.testing.density import Density

        return Density(self._answer.program, self._answer.exact)

    @property
    def dimension(self) -> int:
        """The length of x."""
        return self._density.dimension

    def log_evidence(self) -> float:
        """The log of the integral of exp(log_density(x)) over all x."""
        return self._answer.log_evidence

    def log_density(self, x: Tensor) -> Tensor:
        """log prior + log likelihood + log Jacobian, for JAX, in its current precision."""
        return self._density.log_density(self._shaped(x))

    def gradient(self, x: Tensor) -> Tensor:
        """The gradient of :meth:`log_density`, for JAX."""
        return self._density.gradient(self._shaped(x))

    def numpy_log_density(self, x: Data) -> Array:
        """:meth:`log_density` from NumPy to NumPy, always in float64."""
        return self._density.in_numpy(self.log_density, floats(x, "x"))

    def numpy_gradient(self, x: Data) -> Array:
        """:meth:`gradient` from NumPy to NumPy, always in float64."""
        return self._density.in_numpy(self.gradient, floats(x, "x"))

    def sample(self, n: int, seed: Seed = None) -> Array:
        """``n`` exact and independent draws of x."""
        draws = self._answer.exact.sample(whole(n, "n", 1), np.random.default_rng(seed))
        return self._density.unconstrain(draws)

    def starts(self, chains: int = 4, seed: Seed = 0) -> Array:
        """Starting points (chains, dimension), twice as widely spread as the posterior."""
        draws = self.sample(max(whole(chains, "chains", 1), 100), seed)
        return 2 * draws[:chains] - np.median(draws, axis=0)

    def constrain(self, x: Data) -> Sites:
        """The values of the sites that x stands for."""
        return self._density.constrain(self._shaped(floats(x, "x")))

    def judge(
        self,
        draws: Data,
        *,
        log_weights: Data = None,
        diverging: Data = False,
        false_alarm: float = 0.001,
    ) -> Report:
        """The verdict of :func:`conjugant.agreement` on draws of x, (chain, draw, dimension).

        One chain or one set of particles may be (draw, dimension), with ``log_weights`` (draw,).
        ``diverging`` marks or counts the divergent transitions.
        """
        x = floats(draws, "draws")
        if x.ndim not in (2, 3) or x.shape[-1] != self.dimension:
            raise DataError(
                f"draws has shape {x.shape}: it must have shape (chain, draw, {self.dimension})."
            )
        require(np.isfinite(x), x, "draws", "be finite")
        if x.ndim == 2:
            x = x[None]
            log_weights = None if log_weights is None else floats(log_weights, "log_weights")[None]
        # A value so far out that it overflows is a fault of the sampler, and not of the call.
        sites = {site: np.clip(v, -1e150, 1e150) for site, v in self.constrain(x).items()}
        entries, answer = sites | {"diverging": diverging}, self._answer
        return report_on(answer.posterior, answer.exact, "", entries, log_weights, false_alarm)

    def _shaped(self, x: Tensor) -> Tensor:
        if np.shape(x)[-1:] != (self.dimension,):
            raise DataError(f"x has shape {np.shape(x)}: its last axis must be {self.dimension}.")
        return x


def _rebuilt(name: str, description: str, solve: Callable[[], Answer]) -> Target:
    return Target(name, description, _solve=solve)
