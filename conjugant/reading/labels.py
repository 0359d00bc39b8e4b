"""Labels (classes, groups, faces, states) as integer codes into a tuple of levels."""

import unicodedata
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import filterfalse

import numpy as np

from conjugant.core.arguments import listing, plain, refuse
from conjugant.core.errors import DataError
from conjugant.core.types import Array, Data, Levels
from conjugant.reading.arrays import is_blank, is_missing
from conjugant.reading.codes import BYTE, factorize, positions, recoded
from conjugant.reading.frames import declared_levels


class UnknownLabelError(DataError):
    """A label is not among the levels that were declared or fitted."""


def declare(levels: Data, name: str) -> Levels:
    """Levels that the user lists, in the user's order."""
    if isinstance(levels, str) or not isinstance(levels, Iterable):
        raise refuse(name, (), levels, "be a list of labels")
    listed = tuple(map(plain, levels))
    if not listed or len(set(listed)) < len(listed) or any(map(is_missing, listed)):
        raise DataError(f"{name} is [{listing(listed)}]: it must list each label, once.")
    return listed


def _spelling(label: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")


def sort_levels(levels: Iterable[Hashable], name: str) -> Levels:
    """Levels that were found in data, sorted. Two spellings of one word are refused."""
    found: list = list(levels)
    try:
        found.sort()
    except TypeError:
        kinds = list({type(level): level for level in found}.values())
        raise DataError(
            f"{name} mixes types of label, such as {listing(kinds)}: convert them to one type."
        ) from None
    if found and isinstance(found[0], tuple):  # the labels of several columns
        if len(set(map(len, found))) > 1:
            raise DataError(f"{name} has other columns on each side: give both the same.")
        for column in zip(*found, strict=True):
            sort_levels(set(column), name)
    spellings: dict[str, str] = {}
    for level in found if found and isinstance(found[0], str) else ():
        if (other := spellings.setdefault(_spelling(level), level)) != level:
            raise DataError(
                f"{name} has both {other!r} and {level!r}, which differ only in spaces, case, "
                "encoding or a full stop: spell them alike, or declare the column categorical "
                "with both."
            )
    return tuple(found)


def union(first: Levels, second: Levels, name: str) -> Levels:
    """The levels that one reading of both sets of rows would have found."""
    if first == second:
        return first
    known = set(first)
    if known.issuperset(second):
        return first
    return second if known.issubset(second) else sort_levels(known.union(second), name)


def encode(
    values: Data,
    name: str,
    levels: Levels | None = None,
    vet: Callable[[Array, Levels], None] | None = None,
    narrow: bool = False,
) -> tuple[Array, Levels, bool]:
    """Codes (-1 where missing), their levels, and whether those were declared.

    ``levels``, or else a categorical type, declare the levels and their order. Otherwise they are
    the labels present, sorted. ``vet`` sees the result of :func:`factorize` first, and may raise.
    With ``narrow``, the codes of few levels take one byte each.

    Examples
    --------
    >>> encode(["b", "a", None, "b"], "labels")
    (array([ 1,  0, -1,  1]), ('a', 'b'), False)
    """
    codes, found = factorize(values, name)
    if vet:
        vet(codes, found)
    declared = declared_levels(values) if levels is None else levels
    if declared is None:
        numeric = isinstance(values, np.ndarray) and values.dtype.kind in "biuf"
        has_text = not numeric and str in set(map(type, found))
        levels = sort_levels(filterfalse(is_blank, found) if has_text else found, name)
    else:
        levels = declared
    if found != levels:
        place = positions(found, levels)
        unknown = [code for code in np.flatnonzero(place < 0) if not is_blank(found[code])]
        if unknown and (rows := np.flatnonzero(np.isin(codes, unknown))).size:
            label, rule = found[codes[rows[0]]], f"be one of {listing(levels)}"
            raise UnknownLabelError(*refuse(name, rows[:1], label, rule).args)
        codes = recoded(codes, place)
    kind = np.int8 if narrow and len(levels) <= BYTE else np.intp
    return codes.astype(kind, copy=False), levels, declared is not None


def combine(columns: Sequence[Array], sizes: Sequence[int]) -> tuple[Array, Array]:
    """The combinations of several columns of codes, each of which has ``size`` levels.

    It gives each row's combination, and the codes (combinations, columns) of those, sorted. One
    column keeps all its levels; several keep the combinations that occur.

    Examples
    --------
    >>> combine([np.array([1, 0, 1]), np.array([2, 1, 2])], [2, 3])
    (array([1, 0, 1]), array([[0, 1],
           [1, 2]]))
    """
    codes, found = columns[0], np.arange(sizes[0])[:, None]
    for column, size in zip(columns[1:], sizes[1:], strict=True):
        keys, codes = np.unique(codes * size + column, return_inverse=True)
        found = np.column_stack([found[keys // size], keys % size])
    return codes, found
