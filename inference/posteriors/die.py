"""The posterior of a die.

θ | data ~ Dirichlet(α + counts)
p(data) = B(α + counts) / B(α)
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from conjugant.core.arguments import listing, refuse
from conjugant.core.errors import DataError, ImproperPosteriorError
from conjugant.core.lazy import pd
from conjugant.core.types import Array, Levels, Sites
from conjugant.inference.conjugate.dirichlet import Dirichlet, log_beta, lump, proportions
from conjugant.inference.distributions.discrete import Categorical
from conjugant.inference.distributions.univariate import Distribution
from conjugant.inference.labelling import Axes
from conjugant.inference.posterior import Surrogate, observed, representative
from conjugant.inference.posteriors.coin import CoinPosterior
from conjugant.inference.posteriors.grouped import GroupedPosterior
from conjugant.inference.statistics.counts import Counts
from conjugant.inference.statistics.crosstabs import crosstabs
from conjugant.models.coin import Coin
from conjugant.models.die import Die, Rolls
from conjugant.reading.arrays import probability
from conjugant.reading.frames import index_of
from conjugant.reading.graph import unused


def some_faces(
    faces: Levels, counts: Array, most: int, rng: np.random.Generator
) -> tuple[Array, Levels]:
    """The positions to keep for :func:`lump` to leave about ``most`` cells, and their labels."""
    if len(faces) <= max(most, 3):
        return np.arange(len(faces)), faces
    kept = representative(counts, most - 1, rng)
    labels = [faces[k] for k in kept]
    return kept, (*labels, unused("others", set(map(str, labels))))


@dataclass(frozen=True, eq=False, repr=False)
class DiePosterior(GroupedPosterior):
    """Its statistics are the counts (..., faces)."""

    model: Die
    stats: Counts

    @classmethod
    def statistics(cls, model: Die, rows: Rolls) -> Counts:
        axes: dict[str, Any] = {} if rows.groups is None else {"by": rows.groups}
        axes["rolls"] = rows.faces
        codes: Any = {"by": rows.group, "rolls": observed(rows.rolls, rows.weights, "rolls")}
        sizes: Any = {name: len(levels) for name, levels in axes.items()}
        return Counts(crosstabs(codes, sizes, [tuple(axes)], rows.weights)[0], axes)

    @property
    def faces(self) -> Levels:
        """The faces, in the order of the last axis of ``theta``."""
        return self.stats.axes["rolls"] or ()

    @cached_property
    def prior(self) -> Dirichlet:
        if not self.faces:
            raise ImproperPosteriorError("There are no faces yet: add data, or pass faces=.")
        return Dirichlet("theta", self.model.alpha * np.ones(len(self.faces)))

    @cached_property
    def family(self) -> Dirichlet:
        return Dirichlet("theta", self.prior.alpha + self.stats.values)

    def prior_marginals(self) -> dict[str, Distribution]:
        alpha = np.broadcast_to(self.prior.alpha, self.stats.values.shape)
        return Dirichlet("theta", alpha).marginals()

    def log_marginal(self) -> float:
        return np.sum(log_beta(self.family.alpha) - log_beta(self.prior.alpha))

    def fingerprint(self) -> dict[Any, Any]:
        """What the posteriors of the same rolls share, however they are grouped."""
        totals = np.atleast_2d(self.stats.values).sum(axis=0)
        return {("face", face): n for face, n in zip(self.faces, totals, strict=True) if n}

    def mle(self) -> Sites:
        return {"theta": proportions(self.stats.values)}

    def predict(self) -> Categorical:
        """The next roll, of each group if there are groups."""
        logs = np.log(proportions(self.family.alpha))
        return Categorical(logs, levels=self.faces, labels=self.groups)

    def face(self, face: Hashable) -> CoinPosterior:
        """The posterior of one face's chance: a coin, with that face as heads.

        It has the comparisons of groups, such as ``difference`` and ``lift``.
        """
        if not isinstance(face, Hashable) or face not in self.faces:
            raise refuse("face", (), face, f"be one of {listing(self.faces)}")
        if len(self.faces) == 1:
            raise DataError(f"{face!r} is the only face, so its chance is 1: pass faces=[...].")
        kept = np.array([self.faces.index(face)])
        totals = np.zeros((*self.stats.values.shape[:-1], 3))
        totals[..., :2] = lump(self.stats.values, kept)
        by = {} if self.groups is None else {"by": self.groups}
        coin = Coin(*lump(self.prior.alpha, kept))
        return CoinPosterior(coin, Counts(totals, {**by, "total": None}))

    def parameter(self) -> Distribution:
        raise DataError(
            f"A die has a chance for each of {listing(self.faces)}: choose one first, with "
            "post.face(label)."
        )

    def best(self, face: Hashable = None, *, minimize: bool = False) -> "pd.DataFrame":
        """For each group, ``p_best`` and ``expected_loss`` in its chance of ``face``."""
        return self.face(face).best(minimize=minimize)

    def log_bayes_factor(self, null: Any) -> Any:
        """log p(data) − log p(data | θ = ``null``), a list or a dict of each face's chance."""
        if isinstance(null, Mapping) or index_of(null) is not None:
            if set(null.keys()) != set(self.faces):
                raise refuse("null", (), dict(null), f"have the faces {listing(self.faces)}")
            null = [null[face] for face in self.faces]
        theta = probability(null, "null")
        if theta.shape != (len(self.faces),) or abs(theta.sum() - 1) > 1e-9:
            raise refuse("null", (), null, f"be {len(self.faces)} chances that sum to one")
        free = log_beta(self.family.alpha) - log_beta(self.prior.alpha)
        return self.by_group(free - special.xlogy(self.stats.values, theta).sum(axis=-1))

    @property
    def axes(self) -> Axes:
        return {"theta": self.group_axis | {"face": self.faces}}

    @property
    def groups(self) -> Levels | None:
        return self.stats.axes.get("by")

    @property
    def sizes(self) -> Array:
        return self.stats.values.sum(axis=-1)

    def of_groups(self, chosen: Array) -> Self:
        return replace(self, stats=self.stats.take(chosen))

    def pseudo_rows(self) -> Rolls:
        weights = self.stats.values.reshape(-1)
        rolls = np.arange(len(weights)) % len(self.faces)
        return Rolls(rolls, weights, self.faces, self.group_codes(len(self.faces)), self.groups)

    def surrogate(self, most: int, rng: np.random.Generator) -> Surrogate:
        """A row for each face, weighted by its count. A wide die has most of its faces lumped."""
        part, notes, alpha = self, [], self.prior.alpha
        if self.groups is not None and self.labelled.size > most:
            part = self.of_groups(representative(self.sizes, most // len(alpha), rng))
            if len(part.sizes) < len(self.sizes):
                notes.append(
                    f"{len(part.sizes):,} of {len(self.sizes):,} groups, "
                    "with the smallest and largest"
                )
        totals = part.stats.values.reshape(-1, len(alpha)).sum(axis=0)
        kept, faces = some_faces(self.faces, totals, most // np.size(part.sizes), rng)
        if len(kept) < len(alpha):
            notes.append(
                f"{len(kept):,} of {len(alpha):,} faces, with the rarest and commonest, "
                "and the sum of the others"
            )
            counts = Counts(lump(part.stats.values, kept), part.stats.axes | {"rolls": faces})
            part = type(self)(Die(lump(alpha, kept), faces), counts)
        return Surrogate(part.model.program(part.pseudo_rows()), part.labelled, "; ".join(notes))
