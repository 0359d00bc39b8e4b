"""The states of a discrete variable: one byte a row where there are few of them."""

from dataclasses import replace

import numpy as np

from conjugant.core.arguments import refuse
from conjugant.core.errors import DataError
from conjugant.core.types import Array, Data, Levels
from conjugant.reading.arrays import is_number, is_quantity
from conjugant.reading.columns import Column, labels

#: A column with more distinct fractions than this holds measurements, not states.
MOST_FRACTIONS = 50


def states(values: Data, name: str, levels: Levels | None, keyword: str) -> Column:
    """One state for each row, as :func:`labels` reads it. ``keyword`` is what declares them."""
    column = labels(values, name, levels, narrow=True)
    return discrete(column, f"or list the labels in {keyword}=")


def discrete(column: Column, declare: str) -> Column:
    """Refuse undeclared states that are measurements, or numbers with a stray cell of text."""
    found = () if column.declared else column.levels or ()
    if found and isinstance(found[-1], float):
        return _of_real_numbers(column, np.array(found, dtype=float), declare)
    sample = found[:: len(found) // 9 + 1]
    if found and isinstance(found[0], str) and any(map(is_quantity, sample)):
        text = [code for code, level in enumerate(found) if not is_number(level)]
        if text and 2 * sum(map(is_quantity, found)) > len(found):
            row = np.argmax(np.isin(column.values, text))
            rule = f"be a number, as most of the column is. Mend it, {declare}"
            raise refuse(column.name, [row], found[column.values[row]], rule)
    return column


def _of_real_numbers(column: Column, levels: Array, declare: str) -> Column:
    fractions = np.count_nonzero(np.modf(levels)[0])
    if fractions > MOST_FRACTIONS:
        raise DataError(
            f"{column.name} has {len(levels):,} distinct real numbers, so it is not discrete: "
            f"bin it, as with pandas.cut, {declare}."
        )
    for code in np.flatnonzero(np.isinf(levels)):
        raise refuse(column.name, [np.argmax(column.values == code)], levels[code], "be finite")
    if not fractions and column.values.min() < 0:  # integers, which a gap turned into floats
        return replace(column, levels=tuple(map(int, levels)))
    return column
