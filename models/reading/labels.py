"""Labels (classes, groups, faces, states) as integer codes into a tuple of levels."""

import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from conjugant.models.errors import DataError
from conjugant.models.lazy import pd
from conjugant.models.reading.arrays import as_array, listing, plain, refuse
from conjugant.models.reading.frames import declared_levels, is_tabular
from conjugant.models.types import Array, Levels


class UnknownLabelError(DataError):
    """A label is not among the levels that were declared or fitted."""


def declare(levels: Iterable[Any], name: str) -> Levels:
    """Levels that the user lists, in the user's order."""
    if isinstance(levels, str) or not isinstance(levels, Iterable):
        raise refuse(name, (), levels, "be a list of labels")
    listed = tuple(map(plain, levels))
    if not listed or len(set(listed)) < len(listed) or any(pd.isna(list(listed))):
        raise DataError(f"{name} is [{listing(listed)}]: it must list each label, once.")
    return listed


def _spelling(label: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")


def sort_levels(levels: Iterable[Any], name: str) -> Levels:
    """Levels that were found in data, sorted. Two spellings of one word are refused."""
    found = list(levels)
    try:
        found.sort()
    except TypeError:
        kinds = list({type(level): level for level in found}.values())
        raise DataError(
            f"{name} mixes types of label, such as {listing(kinds)}: convert them to one type."
        ) from None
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
    known = set(first)
    if known.issuperset(second):
        return first
    return second if known.issubset(second) else sort_levels(known.union(second), name)


def positions(levels: Iterable[Any], among: Levels) -> Array:
    """Where each of ``levels`` stands ``among`` others, or -1."""
    place = {level: i for i, level in enumerate(among)}
    return np.array([place.get(level, -1) for level in levels], dtype=np.intp)


def factorize(values: Any, name: str) -> tuple[Array, Levels]:
    """Codes of shape (rows,), with -1 where a label is missing, and the distinct labels."""
    if declared_levels(values) is not None and hasattr(values, "cat") and hasattr(values, "iloc"):
        return values.cat.codes.to_numpy(), tuple(values.cat.categories.to_list())
    if hasattr(values, "to_arrow"):
        values = values.to_arrow()
    if hasattr(values, "dictionary_encode"):
        if hasattr(values.type, "index_type"):  # a dictionary may list labels that no row has
            values = values.cast(values.type.value_type)
        values = pd.arrays.ArrowExtensionArray(values)
    elif not is_tabular(values):
        listed = isinstance(values, list | tuple)  # NumPy would turn [1, "a"] into two strings
        array = np.array(values, dtype=object) if listed else as_array(values, name)
        if array.ndim > 2 or array.shape[1:] not in ((), (1,)):
            raise DataError(f"{name} has shape {array.shape}: it must be one label for each row.")
        values = array.reshape(-1)
    try:
        codes, distinct = pd.factorize(values)
    except TypeError:
        raise DataError(f"{name} must be one label for each row, such as a string.") from None
    return codes, tuple(map(plain, distinct) if distinct.dtype.kind in "OM" else distinct.tolist())


def encode(
    values: Any,
    name: str,
    levels: Levels | None = None,
    vet: Callable[[Array, Levels], None] | None = None,
) -> tuple[Array, Levels, bool]:
    """Codes (-1 where missing), their levels, and whether those were declared.

    ``levels``, or else a categorical type, declare the levels and their order. Otherwise they are
    the labels present, sorted. ``vet`` sees the result of :func:`factorize` first, and may raise.

    Examples
    --------
    >>> encode(["b", "a", None, "b"], "labels")
    (array([ 1,  0, -1,  1]), ('a', 'b'), False)
    """
    codes, found = factorize(values, name)
    if vet:
        vet(codes, found)
    declared = declared_levels(values) if levels is None else levels
    if declared is not None:
        levels = declared
    else:  # an empty cell of a text column is a missing value
        levels = sort_levels((x for x in found if not isinstance(x, str) or x.strip()), name)
    place = positions(found, levels)
    for code in np.flatnonzero(place < 0):
        label, rows = found[code], np.flatnonzero(codes == code)
        if rows.size and not (isinstance(label, str) and not label.strip()):
            raise UnknownLabelError(
                *refuse(name, rows[:1], label, f"be one of {listing(levels)}").args
            )
    return np.append(place, -1)[codes], levels, declared is not None
