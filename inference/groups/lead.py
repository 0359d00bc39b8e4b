"""The lead of one face of a die over another.

For (θ₁, θ₂, the rest) ~ Dirichlet(a, b, c), the two faces' total and its split are independent:

    θ₁ − θ₂ = y (2x − 1),    x = θ₁ / (θ₁ + θ₂) ~ Beta(a, b),    y = θ₁ + θ₂ ~ Beta(a + b, c)
    P(θ₁ − θ₂ ≤ d) = E[F_x((1 + d / y) / 2)]
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from conjugant.core.types import Array, Numbers
from conjugant.inference.distributions.continuous import Beta
from conjugant.inference.groups.contrast import Contrast


@dataclass(frozen=True, eq=False, repr=False)
class Lead(Contrast):
    """y (2x − 1). Positions are logits. With no other faces, c is 0 and y is 1."""

    x: Beta
    y: Beta

    @classmethod
    def of(cls, a: float, b: float, c: float) -> Self:
        return cls(Beta(a, b), Beta(a + b, c))

    @property
    def support(self) -> tuple[float, float]:
        return -1.0, 1.0

    def _compare(self, x: Array, y: Array) -> Array:
        return y * (2 * x - 1)

    def _x_at(self, t: Array, d: float) -> Array:
        ratio = d / special.expit(t) if d else np.zeros_like(t)
        return 2 * np.arctanh(np.clip(ratio, -1, 1))

    def _y_at(self, t: Array, d: float) -> Array:
        return special.logit(d / np.tanh(t / 2))

    def _slope(self, t: Array) -> tuple[Numbers, Numbers]:
        return 1.0, -np.log(2) - special.log_expit(t)

    def _rule(self, d: float) -> tuple[Array, Array, Array]:
        if self.y.b:
            return super()._rule(d)
        t = np.array([np.inf])
        return t, np.ones(1), self._x_at(t, d)

    def _mean(self) -> Numbers:
        return (self.x.a - self.x.b) / (self.y.a + self.y.b)

    def _sd(self) -> Numbers:
        # Var = (4ab + (a + b) c) / (n² (n + 1)),  where n = a + b + c
        n = self.y.a + self.y.b
        return np.sqrt((4 * self.x.a * self.x.b + self.y.a * self.y.b) / (n + 1)) / n

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        total = self.y._sample(rng, size) if self.y.b else np.ones(size)
        return self._compare(self.x._sample(rng, size), total)
