"""Regressions on subsets of the columns, each at one value of g, as the components of a mixture.

With least squares b and the triangular factor R of a subset's columns, and s = g / (1 + g),

    w · x ~ StudentT(m, s · b · x, scale² = (u + (1 − u)(1 − s)) / m · s |xᵀR⁻¹|²)

All is in the tree's own units, in which the centred columns and y have length 1.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from conjugant.core.limits import require_room
from conjugant.core.types import Array
from conjugant.inference.conjugate.gaussian import update_weights
from conjugant.inference.distributions.triangular import apply, invert_upper
from conjugant.inference.selection.thinning import MOST, Thinning
from conjugant.inference.selection.weighing import Weigher

#: The subsets' inverse factors take about this many cells, or there are FEWEST of them.
CELLS, FEWEST = 2**23, 2**9
BLOCK_CELLS = 2**20


@dataclass(frozen=True, eq=False)
class Components:
    """A bounded number of components, which share fewer subsets.

    Attributes
    ----------
    taken, slopes, inverse
        For each subset, whether it has each column (subsets, p), its b, and its R⁻¹
        (subsets, p, p). Both are 0 in the other columns.
    subset, probability, kept, variance
        For each component, the position of its subset, its weight, s, and (u + (1 − u)(1 − s)) / m.
    df
        m.
    error
        A bound on the standard error of a probability, from the components that are left out.
    """

    taken: Array
    slopes: Array
    inverse: Array
    subset: Array
    probability: Array
    kept: Array
    variance: Array
    df: float
    error: float

    @classmethod
    def of(cls, weigher: Weigher) -> Self:
        tree, evidence = weigher.tree, weigher.evidence
        cells = len(tree.factor) ** 2
        chosen, probabilities, error = weigher.thinned(min(max(CELLS // cells, FEWEST), MOST))
        require_room(len(probabilities) * cells, "The subsets' covariances", "Use fewer columns")
        taken = weigher.subsets.to_columns(weigher.subsets.holds(chosen.subsets))[:, tree.order]

        g, joint = evidence.nodes(chosen.width, chosen.unexplained)
        joint = np.exp(joint - joint.max(axis=1, keepdims=True))
        joint = (joint * (probabilities / probabilities.sum() / joint.sum(axis=1))[:, None]).ravel()
        thin = Thinning(np.sort(joint)[::-1], MOST)
        at, probability = thin(joint)
        subset, node = np.divmod(at, len(g))
        u, g = chosen.unexplained[subset], g[node]
        variance = (u + (1 - u) / (1 + g)) / evidence.rows
        return cls(
            taken,
            *_least_squares(tree.factor, taken),
            subset,
            probability / probability.sum(),
            g / (1 + g),
            variance,
            evidence.rows,
            float(np.hypot(error, thin.error)),
        )

    def line(self, components: Array, X: Array) -> tuple[Array, Array]:
        """s · b · x and s |xᵀR⁻¹|², of shape (components, rows), for the rows x of ``X``."""
        used, subset = np.unique(self.subset[components], return_inverse=True)
        leverage = np.empty((len(used), len(X)))
        for span in _spans(len(used), X.shape[1] * max(X.shape)):
            Z = X @ self.inverse[used[span]]
            leverage[span] = np.einsum("kij,kij->ki", Z, Z)
        s = self.kept[components, None]
        return s * (self.slopes[used] @ X.T)[subset], s * leverage[subset]

    def sample(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draws of the slopes (n, p), and of σ (n, 1)."""
        drawn = rng.choice(len(self.probability), (n, 1), p=self.probability)
        subset, s = self.subset[drawn[:, 0]], self.kept[drawn]
        sigma = np.sqrt(self.variance[drawn] * self.df / rng.chisquare(self.df, (n, 1)))
        z = rng.standard_normal((n, self.slopes.shape[1]))
        for span in _spans(n, self.inverse[0].size):
            z[span] = apply(self.inverse[subset[span]], z[span])
        return s * self.slopes[subset] + sigma * np.sqrt(s) * z, sigma


def _spans(count: int, cells: int) -> list[slice]:
    """Runs that cover ``count`` items, each of which has that many ``cells``."""
    height = BLOCK_CELLS // max(cells, 1) + 1
    return [slice(start, start + height) for start in range(0, count, height)]


def _least_squares(T: Array, taken: Array) -> tuple[Array, Array]:
    """b and R⁻¹ of each subset. The other columns become 0, with a prior that holds them there."""
    count, p = taken.shape
    slopes, inverse = np.zeros((count, p)), np.zeros((count, p, p))
    for span in _spans(count, 2 * T.size) if p else ():
        has = taken[span, None, :]
        data = np.concatenate([T[:, :-1] * has, np.tile(T[:, -1:], (len(has), 1, 1))], axis=-1)
        fit = update_weights(np.zeros((p, 1)), np.eye(p) * ~has, 0, data)
        slopes[span] = fit.mean[..., 0] * taken[span]
        inverse[span] = invert_upper(fit.root) * has.mT
    return slopes, inverse
