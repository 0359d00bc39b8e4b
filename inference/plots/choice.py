"""Which parameters get a panel."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import special

from conjugant.core.errors import DataError
from conjugant.core.types import Array, Data, Index, Sites
from conjugant.inference.checking.pseudo_rows import surrogate
from conjugant.inference.distributions.univariate import quietly
from conjugant.inference.labelling import Labelled, as_names
from conjugant.inference.lookup import find

if TYPE_CHECKING:
    from conjugant.inference.posterior import Posterior

#: Of a posterior with more parameters than this, only a part is searched, unless some are named.
MOST_SEARCHED = 10**7
#: The most parameters that may be asked for, one by one, in a figure.
MOST_NAMED = 36
#: Draws are ranked by their CDF at these exact quantiles.
PROBES = special.ndtr(np.linspace(-2, 2, 9))


class Entry(NamedTuple):
    """One parameter: its site, its index there, and its name."""

    site: str
    at: tuple[int, ...]
    label: str

    def of(self, draws: Sites) -> Array:
        """Its own draws (chain, draw)."""
        index: Index = (..., *self.at)
        return draws[self.site][index]


class Choice(NamedTuple):
    """The parameters to show and, if some were left out, a sentence that says so."""

    entries: list[Entry]
    note: str = ""


def within_reach(posterior: "Posterior", parameters: Data = None) -> tuple[Labelled, str]:
    """The posterior or, if it is too large to hold, the part that NUTS samples, and a sentence."""
    if parameters is None:
        try:
            size = sum(math.prod(map(len, axes.values())) for axes in posterior.axes.values())
        except DataError:  # there is no room even for the labels
            size = MOST_SEARCHED + 1
        if size > MOST_SEARCHED and (part := surrogate(posterior, 200, np.random.default_rng(0))):
            note = f"The posterior is too large to search. Shown is a part: {part.coverage}."
            return part.target, note if part.coverage else ""
    return posterior._labelled, ""


def clearest(target: Labelled, parameters: Data, most: int) -> Choice:
    """The parameters asked for or, of too many, those that the data pin down best."""
    marginals = target.family.marginals()

    @quietly
    def interest(site: str) -> Array:
        return np.abs(marginals[site].mean()) / marginals[site].sd()

    return _choose(target, parameters, most, interest, "whose mean is the most sd from zero")


def furthest(target: Labelled, draws: Sites, parameters: Data, most: int) -> Choice:
    """The parameters asked for or, of too many, those whose draws' CDF is furthest from exact."""
    marginals = target.family.marginals()

    def interest(site: str) -> Array:
        gaps = [
            np.abs((draws[site] <= x).mean(axis=(0, 1)) - q) / np.sqrt(q * (1 - q))
            for q, x in zip(PROBES, marginals[site].quantile(PROBES), strict=True)
        ]
        return np.where(marginals[site].sd() == 0, 0, np.max(gaps, axis=0))

    return _choose(target, parameters, most, interest, "whose draws stray furthest")


def _choose(
    target: Labelled, parameters: Data, most: int, interest: Callable[[str], Array], rule: str
) -> Choice:
    """The entries that ``parameters`` names or, of too many, the ``most`` of greatest interest.

    ``interest`` scores each entry of a site. Sites share the places equally.
    """
    shapes = target.shapes
    pools: dict[str, Array | None] = dict.fromkeys(shapes)  # None stands for every entry
    if parameters is not None:
        names = as_names(parameters)
        if not 0 < len(names) <= MOST_NAMED:
            raise DataError(f"parameters has {len(names)} names: give from 1 to {MOST_NAMED}.")
        found = [match for name in names for match in _find(target, name)]
        if sum(len(positions) for _, positions in found) <= (most := max(most, len(names))):
            entries = [_entry(target, site, i) for site, positions in found for i in positions]
            return Choice(list(dict.fromkeys(entries)))
        pools = {
            site: np.unique(np.concatenate([at for other, at in found if other == site]))
            for site in dict(found)
        }
    sizes = {s: int(np.prod(shapes[s])) if at is None else len(at) for s, at in pools.items()}
    if not sum(sizes.values()):
        raise DataError("The posterior has no parameters yet: add data with update().")
    entries = []
    for site, places in _share(sizes, most).items():
        pool, best = pools[site], np.arange(places)
        if 0 < places < sizes[site]:
            score = np.nan_to_num(np.broadcast_to(interest(site), shapes[site]).ravel(), nan=0)
            best = np.argpartition(-(score if pool is None else score[pool]), places)[:places]
        entries += [_entry(target, site, i) for i in np.sort(best if pool is None else pool[best])]
    among = sum(sizes.values())
    scope = "in each site, those" if len(sizes) > 1 else "those"
    note = f"Showing {len(entries)} of {among:,} parameters: {scope} {rule}."
    return Choice(entries, note if len(entries) < among else "")


def _share(sizes: dict[str, int], most: int) -> dict[str, int]:
    """Deal ``most`` places round the sites."""
    places = dict.fromkeys(sizes, 0)
    for _ in range(min(most, sum(sizes.values()))):
        places[min((s for s in sizes if places[s] < sizes[s]), key=places.__getitem__)] += 1
    return places


def _entry(target: Labelled, site: str, position: int) -> Entry:
    at = tuple(map(int, np.unravel_index(position, target.shapes[site])))
    return Entry(site, at, target.name(site, at))


def _find(target: Labelled, name: str) -> list[tuple[str, Array]]:
    """The flat positions of a site ``w``, of an entry ``w[age]``, or of all labelled ``age``."""
    found, shapes = find(target.axes, name), target.shapes
    return [
        (part.site, np.ravel(np.ravel_multi_index(part.positions(target.axes), shapes[part.site])))
        for part in (found[:1] if name in shapes else found)
    ]
