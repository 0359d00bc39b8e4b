"""A few whole rows of a language model's table, which can be plotted when the table cannot."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from conjugant.core.types import Array, Data
from conjugant.inference.conjugate.dirichlet import Dirichlet
from conjugant.inference.distributions.univariate import Distribution
from conjugant.inference.labelling import Axes, Labelled, as_names
from conjugant.models.smoothing.prior import Smoothing

COMMONEST = 3


@dataclass(frozen=True, eq=False)
class Rows:
    """All that a plot asks of a posterior, for some contexts."""

    labelled: Labelled
    prior: Array

    @classmethod
    def of(cls, smoothing: Smoothing, contexts: list[list[int]]) -> Self:
        """The rows of ``contexts``, or else of the commonest."""
        top = smoothing.top
        contexts = contexts or smoothing.codes_of(top.contexts[np.argsort(-top.totals)[:COMMONEST]])
        named = {smoothing.label(context): context for context in contexts}
        prior, counts = np.array([smoothing.row(c) for c in named.values()]).swapaxes(0, 1)
        axes: Axes = {"theta": {"context": list(named), "word": smoothing.outcomes}}
        return cls(Labelled(Dirichlet("theta", prior + counts), axes), prior)

    def prior_marginals(self) -> dict[str, Distribution]:
        return Dirichlet("theta", self.prior).marginals()


def named_contexts(parameters: Data, width: int) -> list[list[str]]:
    """The context in each of the names ``theta[of the, world]`` and ``of the``."""
    contexts = []
    for name in [] if parameters is None else as_names(parameters):
        if name.startswith("theta["):
            contexts.append(name.removeprefix("theta[").rsplit(", ", 1)[0].split())
        elif name != "theta" and len(name.split()) == width:
            contexts.append(name.split())
    return contexts
