"""The coin.

θ ~ Beta(α, β)
flipᵢ ~ Bernoulli(θ),  or  headsᵢ ~ Binomial(trialsᵢ, θ)
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from conjugant.models.base import Model, Program, groups, observations, of_group
from conjugant.models.errors import DataError
from conjugant.models.lazy import dist, numpyro
from conjugant.models.reading.columns import Column, counts, line_up, vector
from conjugant.models.types import Array, Levels, Missing


def coin(
    heads: Array | None,
    trials: Array | None,
    group: Array | None,
    weights: Array,
    alpha: float,
    beta: float,
    n_groups: int | None,
) -> None:
    with groups(n_groups):
        theta = numpyro.sample("theta", dist.Beta(alpha, beta))
    chance = of_group(theta, group)
    with observations(weights):
        if trials is None:
            numpyro.sample("flips", dist.Bernoulli(chance), obs=heads)
        else:
            numpyro.sample("heads", dist.Binomial(trials.astype(int), chance), obs=heads)


class Flips(NamedTuple):
    """Heads (rows,) out of trials (rows,), which are None for single flips."""

    heads: Array | None
    trials: Array | None
    weights: Array
    group: Array | None = None
    groups: Levels | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Coin(Model):
    """A coin whose chance of heads, ``theta``, has a Beta(``alpha``, ``beta``) prior.

    Examples
    --------
    >>> import conjugant as cj
    >>> float(cj.exact(cj.Coin(10, 10), 2, trials=10).mean()["theta"])
    0.4
    """

    alpha: float = 1.0
    beta: float = 1.0

    def __post_init__(self) -> None:
        self._real("alpha", positive=True)
        self._real("beta", positive=True)

    def read(
        self,
        flips: Any = None,
        trials: Any = None,
        *,
        heads: Any = None,
        weights: Any = None,
        by: Any = None,
        missing: Missing = "raise",
        size: int | None = None,
    ) -> Flips:
        """Read ``flips`` of 0 or 1, or counts of ``heads`` out of ``trials``."""
        if flips is not None and heads is not None:
            raise DataError("Both flips and heads are given: give one of them.")
        heads = flips if heads is None else heads
        outcomes = totals = None
        if trials is not None:
            outcomes = None if heads is None else counts(heads, "heads")
            totals = counts(trials, "trials")
            if np.ndim(trials) == 0:
                rows = (size or 1) if outcomes is None else len(outcomes)
                totals = Column("trials", np.broadcast_to(totals.values, rows))
            if outcomes is not None and len(outcomes) == len(totals):
                outcomes.allow(lambda h: ~(h > totals.values), "not exceed its number of trials")
        elif heads is not None:
            rule = "be 0 or 1 (for a count of heads, pass trials=)"
            outcomes = vector(heads, "flips").allow(lambda x: (x == 0) | (x == 1), rule)
        sheet = line_up(
            {"heads": outcomes, "trials": totals},
            weights=weights,
            by=by,
            missing=missing,
            size=size,
        )
        return Flips(
            sheet.values("heads"),
            sheet.values("trials"),
            sheet.weights,
            sheet.values("by"),
            sheet.levels("by"),
        )

    def program(self, rows: Flips) -> Program:
        n_groups = None if rows.groups is None else len(rows.groups)
        return Program(
            coin,
            {
                "heads": rows.heads,
                "trials": rows.trials,
                "group": rows.group,
                "weights": rows.weights,
            },
            {"alpha": self.alpha, "beta": self.beta, "n_groups": n_groups},
        )
