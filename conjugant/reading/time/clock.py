"""The even grid on which the times of a series fall."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from conjugant.core.errors import DataError
from conjugant.core.types import Array
from conjugant.reading.packed import refuse_packed_dates
from conjugant.reading.time.dates import IN_ORDER
from conjugant.reading.time.scales import DAY, Scale

#: How far, in steps, a fractional time such as 2001.08 may be from its place on the grid.
SLACK = 0.1
#: Unless this share of neighbouring rows are one step apart, the step is in doubt.
LEAST_ADJACENT = 0.25


def common_step(lengths: Array) -> Any:
    """The longest step of which each of some positive ``lengths`` is a multiple."""
    least = lengths.min()
    if lengths.dtype.kind == "i":
        return int(np.gcd.reduce(lengths) if (lengths % least).any() else least)
    shortest = lengths[lengths < 1.3 * least].mean()
    for parts in range(1, 13):
        steps = lengths * (parts / shortest)
        if np.abs(steps - np.round(steps)).max() <= SLACK:
            return float(shortest / parts)
    return float(max(least / 1000, lengths.sum() / 2**60))  # none: no two times are adjacent


def _steps(length: Array, step: Any) -> Array:
    if isinstance(step, int) and np.asarray(length).dtype.kind == "i":
        return length // step
    return np.round(length / step).astype(np.int64)


@dataclass(frozen=True)
class Clock:
    """The times of some rows on one scale, in a summary that joins exactly with the next.

    Attributes
    ----------
    first, last, step
        In ticks. The step is 0 while it is unknown.
    count, length, adjacent
        The number of rows, of steps from first to last, and of neighbours one step apart.
    closest
        The ticks of the two closest rows, for messages.
    declared
        The step that the user gave, or 0.
    """

    scale: Scale
    first: Any
    last: Any
    step: Any
    count: int
    length: int
    adjacent: int
    closest: tuple[Any, ...] = ()
    declared: Any = 0

    @classmethod
    def of_rows(cls, count: int, unit: str = "row") -> Self:
        """The clock of rows that have no times."""
        return cls(Scale(unit), 0, count - 1, 1, count, count - 1, count - 1)

    @classmethod
    def of(cls, scale: Scale, ticks: Array, declared: Any) -> tuple[Self, Array | None]:
        """The clock of rising ``ticks``, and each one's position: None for 0, 1, 2, ..."""
        first, last, n = ticks[0].item(), ticks[-1].item(), len(ticks)
        if n == 1:
            return cls(scale, first, last, declared, 1, 0, 0, (), declared), None
        lengths = np.diff(ticks)
        at = int(lengths.argmin())
        distinct = lengths[:1] if lengths[at] == lengths.max() else lengths
        step = common_step(np.append(distinct, declared) if declared else distinct)
        if len(distinct) == 1 and _steps(distinct[0], step) == 1:
            positions, length, adjacent = None, n - 1, n - 1
        else:
            steps = _steps(lengths, step)
            positions = np.append(0, np.cumsum(steps))
            length, adjacent = int(positions[-1]), int(np.count_nonzero(steps == 1))
        step = step if isinstance(step, int) else (last - first) / length
        closest = tuple(ticks[at : at + 2].tolist())
        return cls(scale, first, last, step, n, length, adjacent, closest, declared), positions

    def then(self, other: Self) -> tuple[Self, int, int]:
        """The clock of these rows and of later ones, and its steps in one step of each side's."""
        between = other.first - self.last
        step = common_step(np.array([s for s in (self.step, between, other.step) if s]))
        mine, join, theirs = (
            max(int(_steps(s, step)), 1) for s in (self.step, between, other.step)
        )
        length = mine * self.length + join + theirs * other.length
        pairs = filter(None, (self.closest, (self.last, other.first), other.closest))
        clock = replace(
            self,
            last=other.last,
            step=step if isinstance(step, int) else (other.last - self.first) / length,
            count=self.count + other.count,
            length=length,
            adjacent=self.adjacent * (mine == 1) + (join == 1) + other.adjacent * (theirs == 1),
            closest=min(pairs, key=lambda pair: pair[1] - pair[0]),
            declared=max(self.declared, other.declared),
        )
        if self.scale.unit == "number" and clock.count <= length:
            some = np.array([clock.first, self.last, other.first, clock.last, *clock.closest])
            refuse_packed_dates(some, clock.count, "The series")
        return clock, mine, theirs

    def beside(self, rows: "Clock", after: bool) -> Self:
        """The clock of undated ``rows`` that come just after these, or just before."""
        first = (
            self.last + self.known_step() if after else self.first - rows.count * self.known_step()
        )
        last = first + rows.length * self.step
        counts: dict[str, Any] = {"count": rows.count, "length": rows.length}
        return replace(self, first=first, last=last, adjacent=rows.adjacent, closest=(), **counts)

    def known_step(self) -> Any:
        if not self.step:
            raise DataError(
                f"The series has the one time {self.scale.show(self.first)}, so its step is "
                "unknown: pass freq=, or add a row with its time."
            )
        return self.step

    def following(self, steps: int) -> Any:
        """The labels of the next ``steps`` times."""
        ticks = self.last + self.known_step() * np.arange(1, steps + 1)
        if ticks.dtype.kind == "f":  # 0.3, not 0.30000000000000004
            ticks = ticks.round(9 - int(np.log10(self.step)))
        return self.scale.labels(ticks)

    @property
    def even(self) -> bool:
        """Whether the step is beyond doubt."""
        if self.declared:
            return abs(self.step - self.declared) <= SLACK * self.declared * isinstance(
                self.step, float
            )
        return not self.count or self.adjacent >= LEAST_ADJACENT * (self.count - 1)

    def require_even(self) -> None:
        if self.even:
            return
        show = self.scale.show
        cause = (
            "they are not all a whole number of steps of freq= apart"
            if self.declared
            else f"only {self.adjacent:,} of {self.count - 1:,} pairs of neighbours are one step "
            "apart on the grid that holds them all"
        )
        closest = " and ".join(map(show, self.closest))
        raise DataError(
            f"The times from {show(self.first)} to {show(self.last)} are not evenly spaced: "
            f"{cause}. The closest are {closest}. Round or resample the times, give the step of a "
            f"series with many gaps as freq=, or {IN_ORDER}."
        )


def likeliest(clocks: Sequence[Clock]) -> int:
    """Which of several clocks of the same rows leaves the fewest gaps. Ties go to the first."""

    def doubt(i: int) -> tuple[bool, bool, int]:
        clock = clocks[i]  # steps of under a day do not follow a zone's changes of clock
        local = clock.scale.unit == "wall" and bool(clock.scale.zone and clock.step % DAY)
        return not clock.even, local, clock.length

    return min(range(len(clocks)), key=doubt) if len(clocks) > 1 else 0
