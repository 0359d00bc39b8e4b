"""Arrays of one-dimensional distributions: the marginals of posteriors, and predictives."""

import copy
import math
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import special

from conjugant.core.arguments import whole
from conjugant.core.errors import DataError
from conjugant.core.lazy import pd
from conjugant.core.limits import require_room
from conjugant.core.types import Array, Data, Levels, Numbers, Seed
from conjugant.inference.distributions.links import Link, link_for
from conjugant.inference.distributions.repeats import distinct
from conjugant.inference.distributions.roots import invert
from conjugant.inference.distributions.special import EPSILON, TINY, quietly
from conjugant.inference.distributions.tables import (
    Dimensions,
    as_text,
    both_ends,
    index_over,
    with_labels,
)
from conjugant.reading.arrays import floats, probability
from conjugant.reading.frames import require_aligned

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["EPSILON", "TINY", "Distribution", "EntryOf", "generator_of", "quietly"]

#: Draws within this many steps of the floats from an upper bound are taken to have rounded to it.
BRINK = 16


def generator_of(draws: Array) -> np.random.Generator:
    """Random numbers that are the same for the same draws, and unrelated for any others."""
    return np.random.default_rng(zlib.crc32(draws.tobytes()))


#: Up to this many entries, a repr takes its numbers from a summary of them all.
MOST_SUMMARISED = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Distribution(ABC):
    """Independent views of each entry of an array: every method works entry by entry.

    A continuous family needs only the five abstract methods and its ``support``. Its quantiles are
    then roots of its CDF, and its groups can be compared. It should also give ``_sf``, to keep the
    digits of small upper tails, and ``mode`` unless it is symmetric.

    Attributes
    ----------
    labels
        What the entries of the first axis stand for, such as the dates of a forecast.
    name, axes
        What it is the distribution of, and the name and the labels of each axis, where known.
    kind
        "predictive", "posterior", "difference", "lift" or "contrast", for the words of a plot.
    inputs
        For predictions, ``inputs()`` gives the columns that they were made at, by name.
    joint
        Where the entries depend on one another, as predictions that share parameters do:
        ``joint(n, rng)`` gives n draws of them all together, and ``sample`` uses it.
    """

    labels: "Levels | pd.Index | None" = field(default=None, kw_only=True)
    name: Hashable = field(default=None, kw_only=True)
    axes: Mapping[str, Sequence[Hashable]] | None = field(default=None, kw_only=True)
    kind: str = field(default="predictive", kw_only=True)
    inputs: Callable[[], Mapping[Hashable, Data]] | None = field(default=None, kw_only=True)
    joint: Callable[[int, np.random.Generator], Array] | None = field(default=None, kw_only=True)

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast(*self._parameters().values()).shape

    @property
    def support(self) -> tuple[float, float]:
        return -np.inf, np.inf

    @property
    def discrete(self) -> bool:
        """Whether it is known to take whole values alone, as a discrete latent does."""
        return False

    def __repr__(self) -> str:
        kind, values = type(self).__name__, self._parameters()
        if self.shape:
            size = math.prod(self.shape)
            table = as_text(self._summary_of(both_ends(size)), size) if size else ""
            return f"<{self._heading()}>\n{table}".rstrip()
        if all(np.ndim(v) == 0 and np.asarray(v).dtype.kind in "iuf" for v in values.values()):
            return f"{kind}({', '.join(f'{k}={float(v):.6g}' for k, v in values.items())})"
        mean, sd, median, low, high = self._summary_columns(0.95).values()
        centre = f"mean {mean:.4g}, sd {sd:.4g}" if np.isfinite(sd) else f"median {median:.4g}"
        return f"<{self.name or kind}: {centre}, 95% interval {low:.4g} to {high:.4g}>"

    def _heading(self) -> str:
        named = "" if self.name is None else f"{self.name}: "
        return f"{named}{type(self).__name__} of shape {self.shape}"

    def summary(self, prob: float = 0.95) -> "pd.DataFrame":
        """Each entry's ``mean``, ``sd``, ``median`` and interval from ``low`` to ``high``.

        The index has the entries' labels, so ``frame.join(summary, on=column)`` matches them.
        """
        columns = {name: np.ravel(x) for name, x in self._summary_columns(prob).items()}
        return pd.DataFrame(columns, self._index())

    def label(self, values: Data) -> "Array | pd.Series | pd.DataFrame":
        """A result of this distribution, such as ``sf(0)``, as a Series over its labels.

        One with a further axis, such as several quantiles or draws, gets a column for each.
        """
        return with_labels(values, self._dimensions(), self.name)

    def _summary_columns(self, prob: float) -> dict[str, Array]:
        tail = (1 - float(probability(prob, "prob"))) / 2
        median, low, high = self.quantile([0.5, tail, 1 - tail])
        return {"mean": self.mean(), "sd": self.sd(), "median": median, "low": low, "high": high}

    def _summary_of(self, positions: Array) -> "pd.DataFrame":
        """Some rows of the summary, at a cost that does not grow with the others."""
        if math.prod(self.shape) <= MOST_SUMMARISED:
            return self.summary().iloc[positions]
        at = np.unravel_index(positions, self.shape)
        rows = pd.concat([self.entry(*index).summary() for index in zip(*at, strict=True)])
        levels = [index_over([axis])[i] for axis, i in zip(self._dimensions(), at, strict=True)]
        return rows.set_axis(levels[0] if len(at) == 1 else pd.MultiIndex.from_arrays(levels))

    def _named(
        self,
        name: Hashable,
        axes: Mapping[str, Sequence[Hashable]] | None = None,
        kind: str = "posterior",
    ) -> Self:
        """A copy with a name, and perhaps labelled axes. It keeps what this one has worked out."""
        named = copy.copy(self)
        vars(named).update(name=name, kind=kind)
        if axes:
            vars(named).update(axes=axes, labels=tuple(next(iter(axes.values()))))
        return named

    def _dimensions(self) -> Dimensions:
        if self.axes:
            return list(self.axes.items())
        dimensions: list[tuple[Hashable, Sequence[Hashable]]] = [
            (None, range(size)) for size in self.shape
        ]
        if self.shape and self.labels is not None:
            dimensions[0] = None, self.labels
        return dimensions

    def _first_axis(self) -> Hashable:
        """Its name, if it has one."""
        return index_over(self._dimensions()[:1]).name

    def _index(self) -> "pd.Index":
        if self.shape:
            return index_over(self._dimensions())
        return pd.Index(["value" if self.name is None else self.name], tupleize_cols=False)

    @quietly
    def mean(self) -> Array:
        """The means. One that does not exist is inf or nan."""
        return self._full(self._mean())

    @quietly
    def sd(self) -> Array:
        """The standard deviations. One that does not exist is inf or nan."""
        return self._full(self._sd())

    @quietly
    def quantile(self, q: Data) -> Array:
        """The quantiles, of shape ``np.shape(q) + self.shape``."""
        q = probability(q, "q")
        values = self._quantile(q.reshape(q.shape + (1,) * len(self.shape)))
        return self._full(values, q.shape)

    def interval(self, prob: float = 0.95) -> tuple[Array, Array]:
        """The equal-tailed interval that holds ``prob``, as (low, high)."""
        tail = (1 - float(probability(prob, "prob"))) / 2
        low, high = self.quantile([tail, 1 - tail])
        return low, high

    @quietly
    def log_prob(self, y: Data) -> Array:
        """The log density, or log mass, at ``y``, whose last axes are ``self.shape``."""
        y = self._values(y)
        logs, (low, high) = self._log_prob(y), self.support
        if (low, high) != (-np.inf, np.inf):
            logs = np.where((y < low) | (y > high), -np.inf, logs)
        return logs[()]

    @quietly
    def cdf(self, y: Data) -> Array:
        """The probability of a value at or below ``y``."""
        return self._cdf(np.clip(self._values(y), *self.support))[()]

    @quietly
    def sf(self, y: Data) -> Array:
        """The probability of a value above ``y``, accurate where it is tiny."""
        return self._sf(np.clip(self._values(y), *self.support))[()]

    @quietly
    def sample(self, n: int, seed: Seed = None) -> Array:
        """``n`` draws, of shape ``(n, *self.shape)``."""
        size = (whole(n, "n"), *self.shape)
        require_room(math.prod(size), "The draws", "Ask for fewer")
        rng = np.random.default_rng(seed)
        return self.joint(n, rng) if self.joint else self._sample(rng, size)

    @quietly
    def scores(self, x: Array) -> Array:
        """Φ⁻¹(F(x)) for draws (n, *shape): standard normal if they have this distribution."""
        low, high = self.support
        inner = np.clip(x, low + 2 * TINY, high * (1 - BRINK * EPSILON / 2))
        below = self._cdf(inner)
        above = 1 - below if below.max(initial=0) < 1 - 1e-9 else self._sf(inner)
        if np.any(inner != x):  # a draw rounded to the boundary stands for all the mass there
            within = generator_of(x).uniform(size=x.shape)
            below, above = (
                np.where(x < inner, below * within, np.where(x > inner, 1 - above * within, below)),
                np.where(x > inner, above * within, np.where(x < inner, 1 - below * within, above)),
            )
        z = special.ndtri(np.minimum(below, above)) * np.where(below < above, 1, -1)
        if not np.isfinite(z).all():  # past the range of float64, keep distinct draws distinct
            rank = x.argsort(axis=0).argsort(axis=0) / len(x)
            z = np.where(np.isfinite(z), z, 40 * np.sign(z) + rank)
        return z

    def mode(self) -> Array:
        """The points of greatest density."""
        return self.quantile(0.5)  # right for a symmetric distribution; the others override it

    def entry(self, *index: int) -> "Distribution":
        """The distribution of one entry, at a cost that does not grow with the others.

        The index is of any array that this one broadcasts to.
        """
        shape = self.shape
        if len(index) < len(shape):
            raise DataError(f"The index is {index}: it must have {len(shape)} positions.")
        own = zip(index[len(index) - len(shape) :], shape, strict=True)
        return self._take(*(0 if size == 1 else i for i, size in own))

    def _take(self, *index: Array | int) -> "Distribution":
        """The distribution of the entries at some positions along each axis."""
        if not self._is_elementwise:
            return EntryOf(self, index)
        shape, parameters = self.shape, self._parameters()
        chosen: dict = {name: np.broadcast_to(x, shape)[index] for name, x in parameters.items()}
        return replace(self, **chosen, labels=None, axes=None, inputs=None, joint=None)

    def _distinct(self) -> tuple[Array, Array]:
        """For a vector, the position of each distinct entry, and which of those each equals."""
        if not self._is_elementwise:
            return np.arange(self.shape[0]), np.arange(self.shape[0])
        return distinct(*np.broadcast_arrays(*self._parameters().values()))

    # Comparisons of groups see a continuous distribution through the methods from here to `_minus`.
    # The defaults serve any. A family overrides them where it can keep more digits.

    @property
    def _link(self) -> Link:
        """The map from values to positions t on the whole real line."""
        return link_for(*self.support)

    def _line_cdf(self, t: Array) -> Array:
        return self._cdf(np.clip(self._link.from_line(t), *self.support))

    def _line_sf(self, t: Array) -> Array:
        return self._sf(np.clip(self._link.from_line(t), *self.support))

    def _line_log_prob(self, t: Array) -> Array:
        x, (low, high) = self._link.from_line(t), self.support
        return np.where(
            (low < x) & (x < high), self._log_prob(x) + self._link.log_slope(t), -np.inf
        )

    def _line_bulk(self) -> tuple[Array, Array]:
        """A rough centre and scale of each entry's mass on the line."""
        low, middle, high = self._link.to_line(self.quantile([0.16, 0.5, 0.84]))
        return middle, (high - low) / 2

    def _centred(self) -> tuple[Numbers, "Distribution"]:
        """A location, and the distribution of the distance from it."""
        return 0.0, self

    def _minus(self, other: Self) -> "Distribution | None":
        """The difference from an independent member of the family, if it has a closed form."""
        return None

    def plot(self, x: Data = None, data: Data = None) -> "Figure":
        """The median with 50% and 95% bands or, for one distribution, its density or masses.

        Parameters
        ----------
        x
            A number, date or group name for each entry. By default, a regression's one input
            that varies, or else :attr:`labels`.
        data
            Observations to draw as well: a Series, an (x, y) pair, or bare values.
        """
        from conjugant.inference.plots.predictive import plot_predictive

        return plot_predictive(self, x, data)

    def _parameters(self) -> dict[str, Numbers]:
        return {f.name: getattr(self, f.name) for f in fields(self) if not f.kw_only}

    @property
    def _is_elementwise(self) -> bool:
        """Whether each parameter has a value for each entry. If not, the class gives its shape."""
        return type(self).shape is Distribution.shape

    def _values(self, y: Data) -> Array:
        require_aligned(y, self.labels, "y")
        y, shape = floats(y, "y"), self.shape
        if len(shape) == 1 and shape != (1,) and y.shape == (*shape, 1):
            return y[:, 0]  # a column, which must not broadcast to a square
        if y.shape[-len(shape) :] != shape and any(
            a != b and 1 not in (a, b) for a, b in zip(y.shape[::-1], shape[::-1], strict=False)
        ):
            raise DataError(f"y has shape {y.shape}: it must have shape {shape}.")
        return y

    def _full(self, values: Numbers, leading: tuple[int, ...] = ()) -> Array:
        full = np.empty(leading + self.shape)
        full[...] = values
        return full[()]

    def _sf(self, x: Array) -> Array:
        return 1 - self._cdf(x)

    def _quantile(self, q: Array) -> Array:
        return invert(self._cdf, q, *self._bulk(), self.support)

    def _bulk(self) -> tuple[Array, Array]:
        """A rough centre and scale of each entry's mass, where the search for a root starts."""
        return self.mean(), self.sd()

    @abstractmethod
    def _mean(self) -> Numbers: ...
    @abstractmethod
    def _sd(self) -> Numbers: ...
    @abstractmethod
    def _cdf(self, x: Array) -> Array: ...
    @abstractmethod
    def _log_prob(self, x: Array) -> Array: ...
    @abstractmethod
    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array: ...


@dataclass(frozen=True, eq=False, repr=False)
class EntryOf(Distribution):
    """Some entries of a distribution that can only be worked out as a whole."""

    of: Distribution
    at: tuple[Array | int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast(*self.at).shape if self.at else ()

    @property
    def support(self) -> tuple[float, float]:
        return self.of.support

    def _pick(self, values: Numbers, leading: tuple[int, ...] = ()) -> Array:
        every: Array = np.broadcast_to(values, leading + self.of.shape)
        return every[(..., *self.at)]

    def _each(self, method: Callable[[Array], Array], x: Array) -> Array:
        x = np.asarray(x).reshape((1,) * (len(self.shape) - np.ndim(x)) + np.shape(x))
        leading = x.shape[: x.ndim - len(self.shape)]
        if x.size == math.prod(leading):  # the same values for every entry
            return self._pick(method(x.reshape(leading + (1,) * len(self.at))), leading)
        every = np.full(leading + self.of.shape, x.flat[0])
        every[(..., *self.at)] = x
        return self._pick(method(every), leading)

    def _mean(self) -> Numbers:
        return self._pick(self.of._mean())

    def _sd(self) -> Numbers:
        return self._pick(self.of._sd())

    def _quantile(self, q: Array) -> Array:
        return self._each(self.of._quantile, q)

    def _cdf(self, x: Array) -> Array:
        return self._each(self.of._cdf, x)

    def _sf(self, x: Array) -> Array:
        return self._each(self.of._sf, x)

    def _log_prob(self, x: Array) -> Array:
        return self._each(self.of._log_prob, x)

    def _sample(self, rng: np.random.Generator, size: tuple[int, ...]) -> Array:
        leading = size[: len(size) - len(self.shape)]
        return self._pick(self.of._sample(rng, leading + self.of.shape), leading)
