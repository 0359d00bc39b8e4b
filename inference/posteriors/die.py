"""The posterior of a die.

θ | data ~ Dirichlet(α + counts)
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from conjugant.core.arguments import listing, refuse
from conjugant.core.errors import DataError, ImproperPosteriorError
from conjugant.core.lazy import pd
from conjugant.core.types import Data, Levels, Sites
from conjugant.inference.conjugate.dirichlet import Dirichlet, lump, proportions
from conjugant.inference.conjugate.family import Update
from conjugant.inference.distributions.discrete import Categorical
from conjugant.inference.distributions.gamma import Gamma
from conjugant.inference.distributions.stacked import Stacked
from conjugant.inference.distributions.univariate import Distribution
from conjugant.inference.groups.contrast import Lift
from conjugant.inference.groups.lead import Lead
from conjugant.inference.labelling import Axes
from conjugant.inference.posteriors.coin import CoinPosterior
from conjugant.inference.posteriors.grouped import GroupedPosterior
from conjugant.inference.statistics.counts import Counts
from conjugant.inference.statistics.crosstabs import crosstabs
from conjugant.inference.statistics.totals import Totals
from conjugant.models.base import observed
from conjugant.models.coin import Coin
from conjugant.models.die import Die, Rolls
from conjugant.reading.arrays import probability
from conjugant.reading.frames import by_label


@dataclass(frozen=True, eq=False, repr=False)
class DiePosterior(GroupedPosterior[Dirichlet]):
    """Its statistics are the counts (..., faces)."""

    model: Die
    stats: Counts

    @classmethod
    def statistics(cls, model: Die, rows: Rolls) -> Counts:
        axes: dict[str, Levels] = {} if rows.groups is None else {"by": rows.groups}
        axes["rolls"] = rows.faces
        codes = {} if rows.group is None else {"by": rows.group}
        codes["rolls"] = observed(rows.rolls, rows.weights, "rolls")
        sizes = {name: len(levels) for name, levels in axes.items()}
        return Counts(crosstabs(codes, sizes, [tuple(axes)], rows.weights)[0], {**axes})

    @property
    def faces(self) -> Levels:
        """The faces, in the order of the last axis of ``theta``."""
        return self.stats.axes["rolls"] or ()

    @cached_property
    def prior(self) -> Dirichlet:
        if not self.faces:
            raise ImproperPosteriorError("There are no faces yet: add data, or pass faces=.")
        return Dirichlet("theta", np.full(len(self.faces), self.model.alpha))

    def condition(self, prior: Dirichlet, stats: Counts) -> Update[Dirichlet]:
        return prior.update(stats.values)

    @property
    def axes(self) -> Axes:
        return {"theta": self._group_axis | {"face": self.faces}}

    def with_prior(self, prior: object) -> Self:
        """The posterior under another ``cj.Die(alpha)``. It may name the faces, in any order."""
        if not isinstance(prior, Die) or prior.faces == self.model.faces:
            return super().with_prior(prior)
        faces = prior.faces or self.faces
        if set(faces) != set(self.faces):
            raise DataError(
                f"prior has the faces {listing(faces)}, but this fit has {listing(self.faces)}: "
                "give a pseudo-count for each of those, or fit it to the rows."
            )
        alpha = dict(zip(faces, np.full(len(faces), prior.alpha), strict=True))
        return replace(self, model=Die(alpha, self.faces))

    def mle(self) -> Sites:
        return {"theta": proportions(self.stats.values)}

    def predict(self) -> Categorical:
        """The next roll, of each group if there are groups."""
        logs = np.log(proportions(self.family.alpha))
        return self._predicted(Categorical(logs, levels=self.faces), "face", self.groups)

    def face(self, face: Hashable) -> CoinPosterior:
        """The posterior of one face's chance: a coin, with that face as heads.

        It has the comparisons of groups, such as ``difference`` and ``lift``.
        """
        if not isinstance(face, Hashable) or face not in self.faces:
            raise refuse("face", (), face, f"be one of {listing(self.faces)}")
        if len(self.faces) == 1:
            raise DataError(f"{face!r} is the only face, so its chance is 1: pass faces=[...].")
        kept = np.array([self.faces.index(face)])
        heads, tails = np.moveaxis(lump(self.stats.values, kept), -1, 0)
        coin = Coin(*lump(self.prior.alpha, kept))
        return CoinPosterior(coin, Totals.of_outcomes(heads, tails, self.groups))

    def difference(self, group: Hashable, baseline: Hashable) -> Distribution:
        """The lead θ[group] − θ[baseline] of one face over another, in each group if there are any.

        Examples
        --------
        >>> import conjugant as cj
        >>> poll = cj.exact(cj.Die(), ["Ada", "Bo", "neither"], weights=[480, 440, 80])
        >>> poll.difference("Ada", "Bo")
        <theta[Ada] − theta[Bo]: mean 0.03988, sd 0.03023, 95% interval -0.01943 to 0.09905>
        """
        return self._of_faces(group, baseline, Lead.of, "difference")

    def lift(self, group: Hashable, baseline: Hashable) -> Distribution:
        """θ[group] / θ[baseline] − 1 for two faces, whose ratio is that of two Gammas."""

        def lift(a: float, b: float, _: float) -> Distribution:
            return Lift(Gamma(a, 1.0), Gamma(b, 1.0))

        return self._of_faces(group, baseline, lift, "lift")

    def _of_faces(
        self,
        face: Hashable,
        baseline: Hashable,
        compare: Callable[[float, float, float], Distribution],
        kind: str,
    ) -> Distribution:
        """``compare`` of the Dirichlet's parameters for the two faces and for all the others."""
        pair = face, baseline
        if all(isinstance(label, Hashable) and label in (self.groups or ()) for label in pair):
            raise DataError(
                f"{face!r} and {baseline!r} are groups: to compare them, choose one of the faces "
                f"{listing(self.faces)} first, with post.face(label). To compare faces that have "
                "the same labels as groups, rename the groups."
            )
        for argument, label in zip(("group", "baseline"), pair, strict=True):
            if not isinstance(label, Hashable) or label not in self.faces:
                raise refuse(argument, (), label, f"be one of the faces {listing(self.faces)}")
        if face == baseline:
            raise DataError(f"group and baseline are both {face!r}: name two different faces.")
        alpha, kept = np.atleast_2d(self.family.alpha), [self.faces.index(x) for x in pair]
        rest = np.delete(alpha, kept, axis=1).sum(axis=1)
        each = tuple(map(compare, *alpha[:, kept].T, rest))
        whole = each[0] if self.groups is None else Stacked(each, (len(each),))
        return self._compared(whole, kind, face, baseline)

    def parameter(self) -> Distribution:
        raise DataError(
            f"A die has a chance for each of {listing(self.faces)}: choose one first, with "
            "post.face(label)."
        )

    def best(self, face: Hashable = None, *, minimize: bool = False) -> "pd.DataFrame":
        """For each group, ``p_best`` and ``expected_loss`` in its chance of ``face``."""
        return self.face(face).best(minimize=minimize)

    def log_bayes_factor(self, null: Data) -> "float | pd.Series":
        """log p(data) − log p(data | θ = ``null``), a list or a dict of each face's chance."""
        if (named := by_label(null)) is not None:
            if set(named) != set(self.faces):
                raise refuse("null", (), named, f"have the faces {listing(self.faces)}")
            null = [named[face] for face in self.faces]
        theta = probability(null, "null")
        if theta.shape != (len(self.faces),) or abs(theta.sum() - 1) > 1e-9:
            raise refuse("null", (), null, f"be {len(self.faces)} chances that sum to one")
        at_null = special.xlogy(self.stats.values, theta).sum(axis=-1)
        return self._by_group(self._fit.log_evidence - at_null)
