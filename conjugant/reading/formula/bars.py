"""lme4's bars, such as ``(1 + x | g)``: effects of the columns on the left, for each group of g."""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate, combinations, pairwise
from typing import NamedTuple

import numpy as np

from conjugant.core.errors import DataError
from conjugant.core.limits import require_room
from conjugant.core.types import Array, Data, Levels, Missing
from conjugant.reading.arrays import dense
from conjugant.reading.formula.design import Matrices, read_parts
from conjugant.reading.formula.encoding import Encoding
from conjugant.reading.formula.syntax import Side, has_bar, parse, parse_side, tokens_of
from conjugant.reading.formula.terms import SideColumns, distinct
from conjugant.reading.weighting import Weighting

EXAMPLE = "'y ~ x + (1 + x | g)'"


class Bar(NamedTuple):
    """The effects of ``side`` for each combination of the labels in the columns ``by``."""

    side: Side
    by: tuple[str, ...]
    correlated: bool


@dataclass(frozen=True)
class Grouping:
    """A grouping factor, with the effects that all of its bars give to each group.

    Attributes
    ----------
    by
        The columns of labels whose combinations are the groups.
    names, columns
        The name of each effect, and the position of the column that it multiplies in [1, slopes].
    blocks
        The sizes of the runs of effects that are correlated. Different runs are independent.
    """

    by: tuple[str, ...]
    names: tuple[str, ...] = ()
    columns: tuple[int, ...] = ()
    blocks: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        return ":".join(self.by)

    @property
    def spans(self) -> list[slice]:
        """The effects of each block."""
        return [slice(*ends) for ends in pairwise(accumulate(self.blocks, initial=0))]

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The positions of the effects that have a correlation."""
        return [pair for s in self.spans for pair in combinations(range(s.start, s.stop), 2)]

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shapes of the sites of its sds and correlations. One number needs no axis."""
        counts = {f"sd_{self.name}": len(self.names), f"corr_{self.name}": len(self.pairs)}
        return {site: (n,) if n > 1 else () for site, n in counts.items() if n}


class GroupedRows(NamedTuple):
    """The rows of a formula with bars.

    Attributes
    ----------
    fixed
        The response, and the columns outside the bars.
    slopes
        The columns (rows, k) that are inside any bar, without the constant.
    codes, levels
        For each column of group labels, each row's position among the labels, and the labels.
    """

    fixed: Matrices
    slopes: Array
    codes: dict[str, Array]
    levels: dict[str, Levels]
    groupings: tuple[Grouping, ...]


@lru_cache(maxsize=256)
def split(formula: str) -> tuple[str, tuple[Bar, ...]]:
    """The formula without its bars, and the bars. ``(1 | a/b)`` is two: for a, and for a:b."""
    tokens, bars = tokens_of(formula), []
    depths = list(accumulate((t in ("(", "{")) - (t in (")", "}")) for t in tokens))
    start, plain = 0, ""
    for stop in (at + 1 for at, depth in enumerate(depths) if depth == 0):
        part, before, after = tokens[start:stop], plain.rstrip(), "".join(tokens[stop:]).strip()
        signs = [i for i, t in enumerate(part) if t == "|" and depths[start + i] == 1]
        is_term = part[0] == "(" and "~" in before and before[-1] in "~+" and after[:1] in "+-"
        if is_term and signs and signs[1:] in ([], [signs[0] + 1]):
            left, right = "".join(part[1 : signs[0]]), "".join(part[signs[-1] + 1 : -1])
            bars += _bars(left, right, correlated=len(signs) == 1)
            plain = f"{before} 1" if before[-1] == "~" else before[:-1]
        else:
            plain += "".join(part)
        start = stop
    fixed = (plain + "".join(tokens[start:])).strip()
    if has_bar(fixed):
        raise DataError(
            f"formula is {formula!r}: each bar must be in brackets of its own, and added to the "
            f"other terms, as in {EXAMPLE}."
        )
    parse(fixed, True, ("x",))
    if not bars:
        raise DataError(
            f"formula is {formula!r}, which has no bar: name the groups, as in {EXAMPLE}, or use "
            "cj.LinearRegression."
        )
    return fixed, tuple(bars)


def _bars(left: str, right: str, correlated: bool) -> list[Bar]:
    side, groups = parse_side(left), parse_side(right)
    named = {
        key: (factor.parts[0] if factor.function == "C" and factor.parts else factor).column
        for key, factor in groups.factors.items()
    }
    if not left.strip() or not side.terms or "." in tokens_of(left):
        raise DataError(
            f"In ({left}|{right}), name the effects before the bar: 1, columns or both."
        )
    if not named or None in named.values() or groups.faults:
        raise DataError(
            f"In ({left}|{right}), the groups must be columns, as in g, a:b or a/b. Compute any "
            "other labels as a column first."
        )
    each = (tuple(str(named[f.expr]) for f in t.factors) for t in groups.terms if t != "1")
    return [Bar(side, by, correlated) for by in each]


def read_bars(
    formula: str,
    data: Data,
    *,
    weights: Weighting,
    missing: Missing,
    like: Encoding | None,
    response: bool,
) -> GroupedRows:
    """The columns of a formula with bars. Its groups need not be those that ``like`` was fit to."""
    text, bars = split(formula)
    by = tuple(dict.fromkeys(name for bar in bars for name in bar.by))
    options = {"weights": weights, "missing": missing, "like": like, "response": response}
    fixed, inside, groups = read_parts(text, True, data, [bar.side for bar in bars], by, **options)  # type: ignore[arg-type]
    names = list(dict.fromkeys(name for side in inside for name in side.names))
    require_room(len(fixed.weights) * len(names), "The columns in bars", "Use cj.stream")
    slopes = np.empty((len(fixed.weights), len(names)), order="F")
    for side in inside:
        slopes[:, [names.index(name) for name in side.names]] = dense(side.values)
    codes = {name: column.values for name, column in groups.items()}
    levels = {name: column.levels or () for name, column in groups.items()}
    return GroupedRows(fixed, slopes, codes, levels, _groupings(bars, inside, names))


def _groupings(
    bars: tuple[Bar, ...], inside: list[SideColumns], slopes: list[str]
) -> tuple[Grouping, ...]:
    found: dict[frozenset[str], Grouping] = {}
    titles = (*distinct(["intercept"], slopes), *slopes)
    for bar, side in zip(bars, inside, strict=True):
        own = found.get(frozenset(bar.by), Grouping(bar.by))
        new = [0] if bar.side.intercept else []
        new += [1 + slopes.index(name) for name in side.names]
        if twice := [titles[j] for j in new if j in own.columns]:
            raise DataError(
                f"The formula gives each {own.name} the effect {twice[0]!r} twice: keep it in one "
                "bar. A bar has an intercept unless it begins with 0 +, as in (0 + x | g)."
            )
        columns = (*own.columns, *new)
        blocks = (len(new),) if bar.correlated and new else (1,) * len(new)
        names = tuple(titles[j] for j in columns)
        found[frozenset(bar.by)] = replace(
            own, names=names, columns=columns, blocks=own.blocks + blocks
        )
    if empty := [own.name for own in found.values() if not own.columns]:
        raise DataError(f"The bar for {empty[0]} has no columns in these rows: declare its levels.")
    return tuple(found.values())
