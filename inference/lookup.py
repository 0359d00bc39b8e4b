"""Finding parameters by name: a site ``w``, an entry ``w[age]``, or a label ``age``."""

import difflib
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from conjugant.core.arguments import listing, plain
from conjugant.core.errors import DataError
from conjugant.core.types import Array
from conjugant.inference.distributions.univariate import Distribution
from conjugant.inference.labelling import Axes

#: The most labels of one axis that are searched for a misspelt name.
MOST_COMPARED = 20_000


class Part(NamedTuple):
    """Some entries of a site: for each axis one position, or None for all of them."""

    site: str
    at: tuple[int | None, ...]

    def name(self, axes: Axes) -> str:
        """Such as ``w``, ``w[age]`` or ``theta[spam, :]``."""
        if all(i is None for i in self.at):
            return self.site
        labels = zip(axes[self.site].values(), self.at, strict=True)
        return f"{self.site}[{', '.join(':' if i is None else str(x[i]) for x, i in labels)}]"

    def positions(self, axes: Axes) -> tuple[Array | int, ...]:
        """The index that takes this part from an array of the site's shape."""
        labels = zip(axes[self.site].values(), self.at, strict=True)
        whole = iter(np.ix_(*(np.arange(len(x)) for x, i in labels if i is None)))
        return tuple(next(whole) if i is None else i for i in self.at)

    def of(self, marginal: Distribution, axes: Axes) -> Distribution:
        """This part of the site's distribution, with its name and its labels."""
        pairs = zip(axes[self.site].items(), self.at, strict=True)
        kept = {axis: labels for (axis, labels), i in pairs if i is None}
        if len(kept) < len(self.at):
            index = self.positions(axes)
            marginal = marginal._take(*index) if kept else marginal.entry(*map(int, index))
        return marginal._named(self.name(axes), kept)


def find(axes: Axes, name: Hashable) -> list[Part]:
    """Every part that ``name`` may mean, sites first. If there is none, the error suggests some."""
    text = str(plain(name))
    key = plain(name) if isinstance(name, Hashable) else text
    found = [Part(text, (None,) * len(axes[text]))] if text in axes else []
    for site, own in axes.items():
        if own and text.startswith(f"{site}[") and text.endswith("]"):
            found += [Part(site, at) for at in _read(text[len(site) + 1 : -1], [*own.values()])]
    if found and text not in axes:
        return found
    for site, own in axes.items():
        for axis, labels in enumerate(own.values()):
            matches = [i for i, label in enumerate(labels) if str(label) == text or label == key]
            if len(matches) > 1:  # such as 1 and "1"
                matches = [i for i in matches if labels[i] == key]
            before, after = (None,) * axis, (None,) * (len(own) - axis - 1)
            found += [Part(site, (*before, i, *after)) for i in matches]
    if not found:
        raise DataError(
            f"No parameter is named {plain(name)!r}. The nearest names are "
            f"{listing(_nearest(axes, text))}. A name is a site, a row of summary(), or a label "
            "within one."
        )
    return found


def find_one(axes: Axes, name: Hashable, usual: tuple[str, ...] = ("w",)) -> Part:
    """The one part that ``name`` means. A label of several sites means that of a ``usual`` one."""
    found = find(axes, name)
    if found[0].site != name:  # a column's name means its weight, not its effects in groups
        found = [part for part in found if part.site in usual] or found
    if len(found) > 1:
        calls = [
            f"post.marginal({name!r})" if part.name(axes) == name else f"post[{part.name(axes)!r}]"
            for part in found[:6]
        ]
        raise DataError(f"{plain(name)!r} has several meanings: ask for {' or '.join(calls)}.")
    return found[0]


def _read(text: str, axes: list[Sequence[Hashable]]) -> Iterator[tuple[int | None, ...]]:
    """Each way to read ``text`` as a label or a colon for each axis. Labels may hold commas."""
    options: list[tuple[int | None, str]] = [*enumerate(map(str, axes[0]))]
    if all(label != ":" for _, label in options):
        options.append((None, ":"))
    for i, label in options:
        if len(axes) == 1:
            if text == label:
                yield (i,)
        elif text.startswith(f"{label},"):
            rest = text[len(label) + 1 :].removeprefix(" ")
            yield from ((i, *at) for at in _read(rest, axes[1:]))


def _nearest(axes: Axes, text: str) -> list[str]:
    """The sites and labels that are most like ``text``, whatever their case."""
    site, _, inner = text.partition("[")
    wanted = (inner.removesuffix("]") if inner and site in axes else text).casefold()
    labels = (x for own in axes.values() for axis in own.values() for x in axis[:MOST_COMPARED])
    names = {name.casefold(): name for name in map(str, [*axes, *labels])}
    longer = [name for name in names if wanted in name][:3]  # as a factor's levels are
    close = difflib.get_close_matches(wanted, names, 3, cutoff=0.6 if longer else 0)
    return [names[name] for name in dict.fromkeys(longer + close)]
