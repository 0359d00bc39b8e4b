"""The die.

θ ~ Dirichlet(α)
rollᵢ ~ Categorical(θ)

The posterior is Dirichlet(α + counts): see ``inference/conjugate/dirichlet.py``.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from conjugant.core.arguments import listing
from conjugant.core.errors import DataError
from conjugant.core.lazy import dist, numpyro
from conjugant.core.limits import require_room
from conjugant.core.types import Array, Data, Levels, Missing, Numbers, Tensor
from conjugant.models.base import Model, Program, groups, observations, of_group
from conjugant.reading.columns import line_up
from conjugant.reading.frames import by_label, refuse_counts
from conjugant.reading.labels import declare
from conjugant.reading.states import states

if TYPE_CHECKING:
    from conjugant.inference.posteriors.die import DiePosterior  # noqa: F401


def die(
    rolls: Tensor | None, group: Tensor | None, weights: Tensor, alpha: Tensor, n_groups: int | None
) -> None:
    with groups(n_groups):
        theta = numpyro.sample("theta", dist.Dirichlet(alpha))
    with observations(weights):
        numpyro.sample("rolls", dist.Categorical(of_group(theta, group)), obs=rolls)


class Rolls(NamedTuple):
    """Codes (rows,) of faces, each with a weight and perhaps the code of its group."""

    rolls: Array | None
    weights: Array
    faces: Levels
    group: Array | None = None
    groups: Levels | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Die(Model["DiePosterior"]):
    """A die whose chances of each face, ``theta``, have a Dirichlet(``alpha``) prior.

    Parameters
    ----------
    alpha
        The pseudo-count of every face, a list in the order of ``faces``, or a dict by face.
    faces
        The faces, in order. By default, a categorical column's levels, or else the labels
        present, sorted. A face that is neither declared nor rolled gets no probability.

    Examples
    --------
    >>> import conjugant as cj
    >>> cj.exact(cj.Die(faces=["win", "draw", "loss"]), ["win", "loss", "win"]).summary().round(2)
                 mean    sd   low  high
    theta[win]   0.50  0.19  0.15  0.85
    theta[draw]  0.17  0.14  0.01  0.52
    theta[loss]  0.33  0.18  0.05  0.72
    """

    alpha: Numbers | Sequence[float] | Mapping[Hashable, float] = 1.0
    faces: Levels | None = None

    posterior = "conjugant.inference.posteriors.die:DiePosterior"
    hyperparameters = ("alpha",)

    def __post_init__(self) -> None:
        if self.faces is not None:
            self._set("faces", declare(self.faces, "faces"))
        if (named := by_label(self.alpha)) is not None:
            faces = self.faces or declare(named, "The keys of alpha")
            if set(named) != set(faces):
                raise DataError(
                    f"alpha has the faces {listing(list(named))}, but faces is "
                    f"[{listing(faces)}]: give one pseudo-count for each face."
                )
            self._set("faces", faces)
            self._set("alpha", [named[face] for face in faces])
        self._real("alpha", positive=True, ndim=1)
        alpha = np.asarray(self.alpha)
        if alpha.ndim and (self.faces is None or len(alpha) != len(self.faces)):
            raise DataError(
                f"alpha has {len(alpha)} values for {len(self.faces or ())} declared faces: "
                "pass faces=[...] with one label for each value."
            )

    def read(
        self,
        rolls: Data = None,
        *,
        weights: Data = None,
        by: Data = None,
        missing: Missing = "raise",
        size: int | None = None,
    ) -> Rolls:
        """Read the label of each roll. For a table of counts, pass the counts as ``weights``."""
        refuse_counts(rolls, "rolls")
        column = None if rolls is None else states(rolls, "rolls", self.faces, "faces")
        sheet = line_up({"rolls": column}, weights=weights, by=by, missing=missing, size=size)
        faces, levels = sheet.levels("rolls") or self.faces or (), sheet.levels("by")
        require_room(len(faces) * len(levels or ()), "The table of groups by faces", "Use fewer")
        return Rolls(sheet.values("rolls"), sheet.weights, faces, sheet.values("by"), levels)

    def program(self, rows: Rolls) -> Program:
        if not rows.faces:
            raise DataError("There are no rolls to find the faces in: pass faces=[...].")
        rolls = None if rows.rolls is None else rows.rolls.astype(int, copy=False)
        alpha = np.full(len(rows.faces), self.alpha)
        return Program(
            die,
            {"rolls": rolls, "group": rows.group, "weights": rows.weights},
            {"alpha": alpha, "n_groups": None if rows.groups is None else len(rows.groups)},
        )
