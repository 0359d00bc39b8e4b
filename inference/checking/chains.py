"""What a sampler's output is worth, and whether that is enough for a verdict."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from conjugant.core.types import Array
from conjugant.inference.checking.mixing import (
    LEAST_LENGTH,
    MANY_CHAINS,
    Mixing,
    follows_neighbour,
    in_step,
    mixing,
    twins,
)
from conjugant.inference.checking.normality import Batches
from conjugant.inference.checking.repeats import Copies
from conjugant.inference.checking.weights import MOST_SHAPE, effective_size, tail_shape

MOST_R_HAT = 1.05
LEAST_EFFECTIVE_DRAWS = 400
#: A batch is worth at least this many independent draws, so that batches are all but independent.
BATCH_DRAWS = 20
MOST_BATCHES = 256
#: With fewer effective draws than this, the tail of the weights cannot be fitted.
LEAST_FITTED = 100
#: The weight at the edge of the draws is the largest of this many.
OUTERMOST = 10


@dataclass(frozen=True, eq=False)
class Chains:
    """Draws of k free parameters, with the chains end to end.

    Attributes
    ----------
    shape
        The number of chains, and of draws in each.
    values, scores
        Both (n, k). A value is nan where rounding alone could have repeated it.
    weights
        Shape (n,). They sum to 1.
    name
        The label of each of the k.
    """

    shape: tuple[int, int]
    values: Array
    scores: Array
    weights: Array
    copies: Copies
    name: Callable[[int], str]

    def _by_chain(self, values: Array) -> Array:
        return values.reshape(*self.shape, -1)

    @property
    def _many(self) -> bool:
        return self.shape[0] >= MANY_CHAINS

    @property
    def _resampled(self) -> bool:
        return self.copies.scattered > 1.1

    @cached_property
    def _mixing(self) -> Mixing:
        """The worse of the scores' and of their distances' from the mean, each with its weight."""
        if not self._many and self.shape[1] < LEAST_LENGTH:
            return Mixing(*np.full((2, self.scores.shape[1]), np.inf))
        offsets = self.scores - self.weights @ self.scores
        distances = np.abs(offsets) - self.weights @ np.abs(offsets)
        a, b = (mixing(self._by_chain(self.weights[:, None] * x)) for x in (offsets, distances))
        return Mixing(*np.maximum(a, b))

    @property
    def _time(self) -> float:
        return max(float(self._mixing.time.max()), 1)

    @cached_property
    def _masses(self) -> Array:
        """The weight of each distinct draw, with all of its copies."""
        masses = np.bincount(self.copies.original, self.weights)
        return masses[masses > 0]

    @cached_property
    def effective(self) -> float:
        """The fewest effective draws that any parameter has."""
        return effective_size(self.weights) / self._time / self.copies.scattered

    def dependence(self) -> str:
        """A sentence about chains that are not independent, or nothing."""
        if self._many and follows_neighbour(self._by_chain(self.scores)):
            return (
                f"Each of the {self.shape[0]:,} chains is correlated with the next. Are the axes "
                "swapped? They must be (chain, draw). If they are, give each chain its own seed."
            )
        pair = twins(self._by_chain(self.values))
        if not pair and not self._many and self._mixing.r_hat.max() <= MOST_R_HAT:
            pair = in_step(self._by_chain(self.scores), self._time)
        if pair:
            return (
                f"Chains {pair[0]} and {pair[1]} move together, so they count as one: check the "
                "seeds, and give each chain its own."
            )
        return ""

    def degeneracy(self) -> str:
        """A sentence about weights that could make right draws look grossly wrong, or nothing."""
        if np.ptp(self.weights) == 0:
            return self._unreached() if self._resampled else ""
        size = effective_size(self.weights)
        return (
            _uneven(size) if size < LEAST_FITTED else _heavy_tail(self.weights) or self._unreached()
        )

    def _unreached(self) -> str:
        """Whether the weights rise towards a tail that is too large to leave out, and has no draws.

        The largest weights that were drawn then understate those that were not.
        """
        masses = np.bincount(self.copies.original, self.weights, len(self.weights))
        z, masses = self.scores[masses > 0], masses[masses > 0]
        size, bias = effective_size(masses), np.zeros(z.shape[1])
        for side in (z, -z):
            outermost = np.argsort(side, axis=0)[:OUTERMOST]
            edge = side.min(axis=0)
            rising = masses[outermost].max(axis=0) * size > 3
            # What the draws beyond the edge would have added to the mean square.
            bias += np.where(rising, special.ndtr(edge) * (edge**2 + 1), 0)
        if bias.max() < 3 * np.sqrt(2 / size):
            return ""
        return (
            f"The weights rise towards a tail of {self.name(int(np.argmax(bias)))} that the draws "
            "do not reach, so it is too heavy to tell: use a proposal with heavier tails."
        )

    def trouble(self) -> str:
        """A sentence about why the draws are worth too little for a verdict, or nothing."""
        (chains, length), (r_hat, time) = self.shape, self._mixing
        need = f"and a verdict needs {LEAST_EFFECTIVE_DRAWS}"
        if chains * length < LEAST_EFFECTIVE_DRAWS:
            return f"{chains} × {length} draws are too few: run longer chains."
        if (size := effective_size(self.weights)) < LEAST_EFFECTIVE_DRAWS - 1e-6:
            return _uneven(size)
        stuck = self._stuck() | np.isinf(r_hat)
        if stuck.any() or r_hat.max() > MOST_R_HAT:
            name = self.name(int(np.argmax(stuck if stuck.any() else r_hat)))
            how = "a chain is stuck" if stuck.any() else f"R-hat is {r_hat.max():.3g}"
            return (
                f"The chains have not mixed: for {name}, {how}. Mend the sampler, or run it longer."
            )
        if self.effective < LEAST_EFFECTIVE_DRAWS:
            if self.copies.scattered > self._time:
                return (
                    f"The draws repeat so often that they are worth {self.effective:.0f}, {need}: "
                    "use more particles, or pass them with log_weights= before they are resampled."
                )
            name = self.name(int(np.argmax(time)))
            return f"{name} has {self.effective:.0f} effective draws, {need}: run longer chains."
        return _heavy_tail(self._masses) if self._resampled else ""

    def _stuck(self) -> Array:
        """For each parameter, whether a chain never moves, though it had time to."""
        values = self._by_chain(self.values)
        moves = np.count_nonzero(values[:, 1:] != values[:, :-1], axis=1)
        usual = np.median(moves, axis=0)
        all_still = (usual == 0) & (self.shape[1] >= LEAST_LENGTH)
        return all_still | ((moves.min(axis=0) == 0) & (usual >= 100))

    def batches(self) -> tuple[Array, Batches]:
        """An order of the draws, and its batches: runs of draws or, of many chains, whole chains.

        Copies go into one batch, and so count once.
        """
        n, count = len(self.weights), min(int(self.effective / BATCH_DRAWS), MOST_BATCHES)
        unit = self.shape[1] if self._many else 1
        labels = self.copies.original // unit * min(count, n // unit) // (n // unit)
        order = np.argsort(labels, kind="stable")
        # A sampler may reach the far tails more slowly than the bulk, or in few heavy draws.
        remote = self.effective * self._time / (2 * self._time - 1)
        if (heaviest := self._masses.max()) > 1.5 / n:
            remote = min(remote, 1 / (2 * heaviest))
        return order, Batches(labels[order], self.weights[order], self.effective, remote)


def _uneven(size: float) -> str:
    return (
        f"The weights are so uneven that they leave {size:.0f} effective draws, and a verdict "
        f"needs {LEAST_EFFECTIVE_DRAWS}: use more draws, or a proposal closer to the posterior."
    )


def _heavy_tail(weights: Array) -> str:
    if (shape := tail_shape(weights)) <= MOST_SHAPE:
        return ""
    return (
        f"The weights' tail is too heavy to tell (its Pareto shape is {shape:.2f}, and the limit "
        f"is {MOST_SHAPE}): use a proposal with heavier tails."
    )
