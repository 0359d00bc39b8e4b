"""The next word under a language model's posterior: its distribution, and draws of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from conjugant.core.types import Array, Data
from conjugant.inference.distributions.discrete import Categorical
from conjugant.inference.distributions.univariate import Distribution
from conjugant.models.smoothing.prior import Smoothing
from conjugant.reading.text.sentences import as_word
from conjugant.reading.text.tokens import OTHER, START


@dataclass(frozen=True, eq=False, repr=False)
class NextWord(Categorical):
    """A distribution over ``levels``, in which any other word counts as ``<unk>``."""

    codes: Mapping[str, int] = field(kw_only=True)

    def log_prob(self, y: Data) -> Array:
        given = np.asarray(y, dtype=object)
        words = [as_word(word, "y", at) for at, word in np.ndenumerate(given)]
        flat = [-1 if word == START else self.codes.get(word, OTHER) for word in words]
        codes = np.reshape(flat, given.shape)
        return np.where(codes < 0, -np.inf, Distribution.log_prob(self, codes))[()]


def draw(
    smoothing: Smoothing, context: Sequence[int], rng: np.random.Generator, barred: list[int]
) -> int:
    """One word's code, from the posterior predictive; given that it is not ``barred``."""
    code = _by_backing_off(smoothing, context, rng)
    if code not in barred:
        return code
    weights = np.add(*smoothing.row(context))
    weights[barred] = 0
    return _pick(np.cumsum(weights), rng.random())


def _by_backing_off(smoothing: Smoothing, context: Sequence[int], rng: np.random.Generator) -> int:
    """Each level, from the highest order down, gives a word or leaves that to the next."""
    for level in reversed(smoothing.levels):
        if (code := level.draw(context, rng.random())) is not None:
            return code
    return _pick(smoothing.base_cumulative, rng.random())


def _pick(cumulative: Array, uniform: float) -> int:
    return int(cumulative[:-1].searchsorted(uniform * cumulative[-1], side="right"))
