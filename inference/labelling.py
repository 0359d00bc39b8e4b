"""Names for the entries of sites, and the tables and trees that carry them."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, TypeAlias, TypeVar

import numpy as np

from conjugant.core.errors import DataError
from conjugant.core.lazy import arviz, pd
from conjugant.core.limits import require_room
from conjugant.core.threads import over_rows
from conjugant.core.types import Array, Data, Sites
from conjugant.inference.conjugate.family import Family

if TYPE_CHECKING:
    from xarray import Dataset, DataTree

T = TypeVar("T")
#: For each site, the name and the labels of each of its axes.
Axes: TypeAlias = dict[str, dict[str, Sequence[Hashable]]]
#: About how many numbers one generator draws.
RUN_CELLS = 2**18


def as_names(parameters: Data) -> list[str]:
    """A user's one name of a parameter, or list of them."""
    if isinstance(parameters, Iterable) and not isinstance(parameters, str):
        return [str(name) for name in parameters]
    return [str(parameters)]


def shapes_of(axes: Axes) -> dict[str, tuple[int, ...]]:
    return {site: tuple(map(len, labels.values())) for site, labels in axes.items()}


@dataclass(frozen=True, eq=False)
class Labelled:
    """A joint distribution with names for its axes."""

    family: Family
    axes: Axes

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return shapes_of(self.axes)

    @property
    def size(self) -> int:
        """The number of entries of all the sites."""
        return sum(map(math.prod, self.shapes.values()))

    def labels(self) -> list[str]:
        """ArviZ's label for each entry, such as ``theta[spam, free]``, in flattened order."""
        return [
            f"{site}[{', '.join(entry)}]" if axes else site
            for site, axes in self.axes.items()
            for entry in product(*([str(label) for label in axis] for axis in axes.values()))
        ]

    def label(self, position: int) -> str:
        """One of :meth:`labels`, without making the others."""
        for site, shape in self.shapes.items():
            if position < (size := math.prod(shape)):
                return self.name(site, np.unravel_index(position, shape))
            position -= size
        raise IndexError(position)

    def name(self, site: str, at: Sequence[int | np.integer]) -> str:
        """The label of the entry of ``site`` at the index ``at``."""
        labels = (str(axis[int(i)]) for axis, i in zip(self.axes[site].values(), at, strict=True))
        return f"{site}[{', '.join(labels)}]" if at else site

    def flatten(self, values: Sites) -> Array:
        """The sites side by side, as an array (..., size)."""
        columns = []
        for site, shape in self.shapes.items():
            value = np.asarray(values[site])
            leading = value.shape[: value.ndim - len(shape)]
            columns.append(value.reshape(*leading, math.prod(shape)))
        return np.concatenate(columns, axis=-1)

    def sample(self, n: int, rng: np.random.Generator) -> Sites:
        """``n`` draws. Many are made in threads, in runs that each have their own generator.

        The runs are the same for any number of threads, and so are the draws.
        """
        require_room(n * (size := self.size), "The draws", "Ask for fewer")
        height = max(RUN_CELLS // max(size, 1), min(n // 8, 64), 1)
        if n <= height:
            return self.family.sample(n, rng)
        seeds = rng.integers(2**63, size=(-(-n // height), 2))
        draws = {site: np.empty((n, *shape)) for site, shape in self.shapes.items()}

        def work(first: int, last: int) -> None:
            for run in range(first, last):
                start, own = run * height, np.random.default_rng(seeds[run])
                for site, values in self.family.sample(min(height, n - start), own).items():
                    draws[site][start : start + height] = values

        over_rows(work, len(seeds), 4 * n * size)
        return draws

    def summary(self, prob: float = 0.95) -> "pd.DataFrame":
        marginals = self.family.marginals()
        table = {
            site: np.array([m.mean(), m.sd(), *m.interval(prob)]) for site, m in marginals.items()
        }
        return pd.DataFrame(self.flatten(table).T, self.labels(), ["mean", "sd", "low", "high"])

    def tree(
        self, draws: Sites, attrs: dict[str, str] | None = None, **groups: Sites
    ) -> "DataTree":
        """Draws (chain, draw, ...), and other groups, as an ArviZ DataTree."""
        groups = {"posterior": {site: draws[site] for site in self.axes}} | groups
        data = {name: tree_names(group) for name, group in groups.items() if group}
        dims = tree_names({site: list(tree_names(axes)) for site, axes in self.axes.items()})
        coords = tree_names(
            {k: _index(axis) for axes in self.axes.values() for k, axis in axes.items()}
        )
        tree = arviz("base").from_dict(data, dims=dims, coords=coords, check_conventions=False)
        tree["posterior"].attrs.update(attrs or {})
        return tree

    def arrays(self, dataset: "Dataset") -> Sites:
        """A dataset's variables as arrays, with axes and labels matched by name if possible."""
        sites, arrays = tree_names({site: site for site in self.axes}), {}
        for name, variable in dataset.data_vars.items():
            site = sites.get(str(name), str(name))
            axes = tree_names(self.axes.get(site, {}))
            if not {"chain", "draw"} <= set(variable.dims):
                raise DataError(
                    f"draws[{site!r}] has dimensions {variable.dims}: it needs chain and draw."
                )
            named = tuple(axes) if set(axes) <= set(variable.dims) else ()
            variable = variable.transpose("chain", "draw", *named, ...)
            for dim, labels in zip(variable.dims[2:], axes.values(), strict=False):
                if dim in variable.coords and (dim in axes or variable[dim].dtype.kind not in "iu"):
                    place = {str(label): i for i, label in enumerate(variable[dim].values)}
                    if place.keys() == set(map(str, labels)):
                        variable = variable.isel({dim: [place[str(label)] for label in labels]})
            arrays[site] = variable.values
        return arrays


def tree_names(named: dict[str, T]) -> dict[str, T]:
    """A tree reads "/" in a name as a path, so it gets the division slash instead."""
    return {name.replace("/", "\N{DIVISION SLASH}"): value for name, value in named.items()}


def _index(labels: Sequence[Hashable]) -> list[Hashable]:
    """Labels as a coordinate that netCDF can store: their own type if they share a plain one."""
    kinds = {type(label) for label in labels}
    return list(labels) if kinds in ({int}, {float}, {str}) else [str(label) for label in labels]
