"""A log density as a function of the latents, in the shapes that conjugate families have."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from conjugant.core.types import Array, Numbers


class Residuals(NamedTuple):
    """One site's factor exp(−(matrix @ x − target)² / 2σ²), in each row.

    ``noise`` is the column of each row's variance σ², or of its precision: −1 where σ is 1.
    """

    site: str
    matrix: sparse.csr_array
    target: Array
    noise: Array


class Scatter(NamedTuple):
    """One site's factor |Σ|^(−power/2) Π exp(−(y − a μ)ᵀ Σ⁻¹ (y − a μ) / 2).

    ``root`` is a triangular factor of the rows [a y]. ``mean`` is μ's site: None if every a is 0.
    """

    site: str
    covariance: str
    mean: str | None
    power: float
    root: Array


@dataclass(eq=False)
class LogDensity:
    """A prior, or a likelihood. Bayes' rule adds the two.

    Attributes
    ----------
    a, b
        For each column, the statistics that update its prior: successes and failures, or a count
        and an exposure. A Dirichlet has the counts ``a`` alone.
    priors
        The parameters of each latent site that is not Normal: (a, b), (α,) or (ν, the root of Ψ).
    residuals, scatters
        The Normal factors.
    constant
        The rest of the log density.
    magnitude, slack
        The size of the numbers that were summed, and any error known in NumPyro's own density.
    uses
        For each latent site, the sites that depend on it, in words.
    """

    a: Array
    b: Array
    priors: dict[str, tuple[Array, ...]] = field(default_factory=dict)
    residuals: list[Residuals] = field(default_factory=list)
    scatters: list[Scatter] = field(default_factory=list)
    constant: float = 0.0
    magnitude: float = 0.0
    slack: float = 0.0
    uses: dict[str, dict[str, str]] = field(default_factory=dict)

    @classmethod
    def empty(cls, width: int) -> Self:
        return cls(np.zeros(width), np.zeros(width))

    @classmethod
    def total(cls, width: int, parts: Iterable["LogDensity"]) -> Self:
        total = cls.empty(width)
        for part in parts:
            total.a += part.a
            total.b += part.b
            total.priors |= part.priors
            total.residuals += part.residuals
            total.scatters += part.scatters
            total.constant += part.constant
            total.magnitude += part.magnitude
            total.slack += part.slack
            for latent, uses in part.uses.items():
                total.uses.setdefault(latent, {}).update(uses)
        return total

    def add(self, columns: Array, a: Numbers = 0.0, b: Numbers = 0.0) -> None:
        """Add to the parameters of ``columns``, which may repeat. Column −1 is skipped."""
        columns, a, b = np.broadcast_arrays(columns, a, b)
        latent = columns >= 0
        np.add.at(self.a, columns[latent], a[latent].astype(float))
        np.add.at(self.b, columns[latent], b[latent].astype(float))

    def add_constant(self, values: Numbers) -> None:
        self.constant += float(np.sum(values))
        self.magnitude += float(np.sum(np.abs(values)))

    def same_as(self, other: "LogDensity") -> bool:
        """Whether two densities are one, to rounding."""

        def arrays(terms: LogDensity) -> list[Numbers]:
            found: list[Numbers] = [terms.a, terms.b, terms.constant]
            found += [parameter for prior in terms.priors.values() for parameter in prior]
            for _, matrix, *rest in terms.residuals:
                found += [matrix.indptr, matrix.indices, matrix.data, *rest]
            return found + [
                part for scatter in terms.scatters for part in (scatter.power, scatter.root)
            ]

        mine, theirs = arrays(self), arrays(other)
        return len(mine) == len(theirs) and all(map(_close, mine, theirs))


def _close(a: Numbers, b: Numbers) -> bool:
    return np.shape(a) == np.shape(b) and np.allclose(a, b, rtol=1e-13, atol=0)
