"""What the posteriors that take ``by=`` share: one independent posterior for each group."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from conjugant.inference.posterior import Posterior, Surrogate, representative
from conjugant.models.types import Array, Levels


@dataclass(frozen=True, eq=False, repr=False)
class GroupedPosterior(Posterior):
    """With groups, every site has a first axis named ``group``."""

    @property
    @abstractmethod
    def groups(self) -> Levels | None:
        """The labels of ``by=``, or None."""

    @property
    @abstractmethod
    def sizes(self) -> Array:
        """The number of observations, of shape () or (groups,)."""

    @abstractmethod
    def of_groups(self, chosen: Array) -> Self:
        """The posterior of the groups at the positions ``chosen``."""

    @abstractmethod
    def pseudo_rows(self) -> Any:
        """A few weighted rows for each group, with the statistics of the real ones."""

    @property
    def n(self) -> float:
        return float(np.sum(self.sizes))

    @property
    def group_axis(self) -> dict[str, Sequence[Any]]:
        return {} if self.groups is None else {"group": self.groups}

    def group_codes(self, each: int) -> Array | None:
        """The group of each pseudo-row, where a group has ``each`` in a row."""
        return None if self.groups is None else np.repeat(np.arange(len(self.groups)), each)

    def surrogate(self, most: int, rng: np.random.Generator) -> Surrogate:
        part, coverage = self, ""
        if self.groups is not None and (size := self.labelled.size) > most:
            chosen = representative(self.sizes, most * len(self.groups) // size, rng)
            part = self.of_groups(chosen)
            coverage = (
                f"{len(chosen):,} of {len(self.groups):,} groups, with the smallest and largest"
            )
        return Surrogate(self.model.program(part.pseudo_rows()), part.labelled, coverage)
