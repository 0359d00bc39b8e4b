"""The even grid on which the times of a series fall."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from conjugant.core.errors import DataError
from conjugant.core.lazy import pd
from conjugant.core.types import Array
from conjugant.reading.time.dates import IN_ORDER
from conjugant.reading.time.scales import DAY, Scale

#: How far, in steps, a fractional time such as 2001.08 may be from its place on the grid.
SLACK = 0.1
#: A guessed step is in doubt if several times with no row cost this share of the rows or the span.
SEVERAL, COSTLY = 3, 0.1


def common_step(lengths: Array) -> tuple[float, Array]:
    """The longest step of which some ``lengths`` are multiples, and the steps in each of them."""
    positive = lengths if lengths.all() else lengths[lengths > 0]
    least = positive.min()
    if lengths.dtype.kind == "i":
        step = least if least == positive.max() else np.gcd.reduce(positive)
        return int(step), lengths // step
    shortest = positive[positive < 1.3 * least].mean()
    # The last step is a stand-in for times with none, and is so short that they are refused.
    for step in (*shortest / np.arange(1, 13), max(least / 1000, lengths.sum() / 2**60)):
        if np.abs(lengths / step - (steps := np.round(lengths / step))).max() <= SLACK:
            break
    return float(step), steps.astype(np.int64)


@dataclass(frozen=True)
class Clock:
    """The times of some rows on one scale, in a summary that joins exactly with the next.

    Attributes
    ----------
    step, declared
        In ticks of the scale: the step, or 0 while it is unknown; and the user's, or 0.
    count, length, adjacent
        The number of rows, of steps from first to last, and of neighbours one step apart.
    """

    scale: Scale
    first: float
    last: float
    step: float
    count: int
    length: int
    adjacent: int
    declared: float = 0

    def __str__(self) -> str:
        return f"{self.scale.show(self.first)} to {self.scale.show(self.last)}"

    @classmethod
    def of_rows(cls, count: int, unit: str = "row") -> Self:
        """The clock of rows that have no times."""
        return cls(Scale(unit), 0, count - 1, 1, count, count - 1, count - 1)

    @classmethod
    def of(cls, scale: Scale, times: Array, declared: float) -> tuple[Self, Array | None] | None:
        """The clock of rising ``times`` if they fit, and their positions: None for 0, 1, 2, ..."""
        first, last, n = times[0].item(), times[-1].item(), len(times)
        if (ticks := scale.ticks(times)) is None:
            return None
        if n == 1:
            return cls(scale, first, last, declared, 1, 0, 0, declared), None
        lengths = np.diff(ticks)
        step, steps = common_step(np.append(lengths, declared) if declared else lengths)
        steps = steps[: n - 1]
        length, adjacent = int(steps.sum()), int(np.count_nonzero(steps == 1))
        step = step if isinstance(step, int) else (last - first) / length
        positions = None if adjacent == length else np.append(0, np.cumsum(steps))
        return cls(scale, first, last, step, n, length, adjacent, declared), positions

    def then(self, other: Self) -> tuple[Self, int, int] | None:
        """The clock of these rows and of later ones if they fit, and its steps in each side's."""
        ends = np.array([self.last, other.first])
        if self.last >= other.first or (ticks := self.scale.ticks(ends)) is None:
            return None
        step, steps = common_step(np.array([self.step, ticks[1] - ticks[0], other.step]))
        mine, join, theirs = np.maximum(steps, 1).tolist()
        length = mine * self.length + join + theirs * other.length
        clock = replace(
            other,
            first=self.first,
            step=step if isinstance(step, int) else (other.last - self.first) / length,
            count=self.count + other.count,
            length=length,
            adjacent=self.adjacent * (mine == 1) + (join == 1) + other.adjacent * (theirs == 1),
            declared=max(self.declared, other.declared),
        )
        return clock, mine, theirs

    def beside(self, rows: "Clock", after: bool) -> Self:
        """The clock of undated ``rows`` that come just after these, or just before."""
        start = self.length + 1 if after else -rows.count
        ends = replace(self, first=self.time_at(start), last=self.time_at(start + rows.length))
        return replace(ends, count=rows.count, length=rows.length, adjacent=rows.adjacent)

    def time_at(self, position: int) -> float:
        """The time that is so many steps after the first."""
        if not self.step:
            raise DataError(
                f"The series has the one time {self.scale.show(self.first)}, so its step is "
                "unknown: pass freq=, or add a row with its time."
            )
        return self.scale.after(self.last, (position - self.length) * self.step)

    def following(self, steps: int) -> "pd.Index":
        """The labels of the next ``steps`` times."""
        times = np.array([self.time_at(self.length + 1 + step) for step in range(steps)])
        if times.dtype.kind == "f":  # so that a label is 0.3, not 0.30000000000000004
            times = times.round(9 - int(np.log10(self.step)))
        return self.scale.labels(times)

    def labels_at(self, positions: Array) -> "pd.Index":
        """The labels of the times that are so many steps after the first."""
        if self.scale.unit == "calendar":
            times = np.array([self.scale.after(self.first, at * self.step) for at in positions])
        else:
            times = self.first + positions * self.step
        if times.dtype.kind == "f" and self.step:  # so that a label is 0.3, not 0.30000000000000004
            times = times.round(9 - int(np.log10(self.step)))
        return self.scale.labels(times)

    def require_step(self, lags: tuple[int, ...]) -> None:
        """Refuse times that are off a declared step, and a guessed step that would cost much."""
        show, absent = self.scale.show, self.length + 1 - self.count
        slack = SLACK * self.declared if isinstance(self.step, float) else 0
        if self.declared and abs(self.step - self.declared) > slack:
            raise DataError(
                f"The times from {self} are not all a whole number of steps of freq= apart. Round "
                f"or resample them, or {IN_ORDER}."
            )
        # An absent time costs a row for each lag, and a run of them at most the longest lag.
        lost = min(absent * len(lags), (self.count - 1 - self.adjacent) * max(lags, default=0))
        cost = max(lost / max(self.count, 1), absent / max(self.length + 1, 1))
        if not self.declared and absent >= SEVERAL and cost > COSTLY:
            raise DataError(
                f"The times from {self} are not evenly spaced. If {show(self.time_at(1))} is one "
                f"step after the first, {absent:,} times have no row, which costs up to "
                f"{min(lost, self.count):,} of the {self.count:,} rows their lags. If those are "
                "gaps, confirm the step with freq=. If not, pass a freq= that skips them, such as "
                f"pandas.offsets.CustomBusinessDay(weekmask=..., holidays=...), or {IN_ORDER}. "
                "Convert dates written as numbers with pandas.to_datetime(format=...)."
            )


def likeliest(clocks: Sequence[Clock]) -> int:
    """Which of several clocks of the same rows leaves the fewest gaps. Ties go to the first."""

    def length(clock: Clock) -> float:
        # Steps of under a day seldom follow a zone's changes of clock, so UTC has the advantage.
        local = clock.scale.unit == "wall" and clock.scale.zone and clock.step % DAY
        return clock.length * (1.5 if local else 1)

    return min(range(len(clocks)), key=lambda i: length(clocks[i]))
