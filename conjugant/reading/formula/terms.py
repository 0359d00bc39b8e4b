"""From the values of factors to the columns of terms, dense or sparse.

A term's columns are the products of one column from each of its factors. A factor of labels loses
a column, by its contrasts, wherever earlier terms already span it.
"""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache, reduce
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from formulaic import ModelSpec
from formulaic.errors import FormulaicError
from formulaic.parser.types import Term
from scipy import sparse

from conjugant.core.errors import DataError
from conjugant.core.limits import MAX_CELLS
from conjugant.core.types import Array, Matrix
from conjugant.reading.columns import Column
from conjugant.reading.formula.encoding import TermColumns
from conjugant.reading.formula.expressions import Expression
from conjugant.reading.formula.factors import Categorical, Numeric, require_width
from conjugant.reading.formula.internals import in_order
from conjugant.reading.formula.syntax import Side

#: A design is sparse if it has this many cells and at most this share of them is not zero, or if
#: it would otherwise be too large.
SPARSE_CELLS, SPARSE_SHARE = 2**20, 1 / 16


class SideColumns(NamedTuple):
    """The columns (rows, k) of one side of a formula, without the intercept."""

    values: Matrix
    names: tuple[str, ...]
    terms: tuple[TermColumns, ...]


class _Product(NamedTuple):
    """A constant times some factors, each with whether it loses a column."""

    scale: float
    factors: tuple[tuple[str, bool], ...]


class _Coded(NamedTuple):
    """A factor's columns: either ``numbers``, or for each row the row ``codes`` of ``coding``."""

    names: list[str]
    numbers: Sequence[Array] = ()
    codes: Array = np.zeros(0, dtype=int)
    coding: sparse.csr_array | None = None

    def dense(self) -> Sequence[Array]:
        if self.coding is None:
            return self.numbers
        if len(self.codes) < self.coding.shape[0]:  # a few rows need only a few of many levels
            return list(self.sparse().toarray().T)
        return [column.take(self.codes) for column in self.coding.T.toarray()]

    def sparse(self) -> sparse.csr_array:
        if self.coding is None:
            return sparse.csr_array(np.column_stack(self.numbers).astype(float, copy=False))
        return self.coding[self.codes]

    def stored(self) -> Array | float:
        """How many cells of each row may differ from zero."""
        if self.coding is None:
            return float(len(self.names))
        return np.diff(self.coding.indptr).astype(float)[self.codes]


#: A :class:`_Product` with its factors' columns.
_Block: TypeAlias = tuple[float, list[_Coded]]


@lru_cache(maxsize=256)
def _products(terms: tuple[Term, ...], _: str, spanning: frozenset[str]) -> list[list[_Product]]:
    """The products that make up each term, as Formulaic chooses them for a frame of two rows.

    The columns of the ``spanning`` factors sum to 1. The second argument is the terms as text,
    since to the cache a:b would equal b:a.
    """
    names = {f.expr for term in terms for f in term.factors if f.expr.startswith("f")}
    frame = {name: pd.Categorical([0, 1]) if name in spanning else [0.0, 1.0] for name in names}
    spec = ModelSpec(in_order(terms), output="numpy")
    structure = spec.get_model_matrix(pd.DataFrame(frame, index=[0, 1])).model_spec.structure
    return [
        [
            _Product(part.scale, tuple((f.factor.expr, f.reduced) for f in part.factors))
            for part in term.scoped_terms
            if part.factors
        ]
        for term in structure
    ]


def _code(factor: Expression, value: Categorical | Numeric, reduced: bool) -> _Coded:
    if isinstance(value, Numeric):
        columns = value.reduced if reduced and value.reduced is not None else value.columns
        return _Coded([factor.name + suffix for suffix in columns], list(columns.values()))
    levels = list(value.levels)
    if len(levels) <= reduced:
        return _Coded([])
    try:
        fields = value.contrasts.get_coding_column_names(levels, reduced_rank=reduced)
        coding = value.contrasts.get_coding_matrix(levels, reduced_rank=reduced, sparse=True)
        if coding.shape[0] != len(levels):
            raise ValueError(f"Its contrasts need a row for each of {len(levels)} levels.")
    except (FormulaicError, TypeError, ValueError) as error:
        raise DataError(f"The formula's {factor.text} cannot be evaluated: {error}") from None
    form = value.contrasts.get_factor_format(levels, reduced_rank=reduced)
    names = [form.format(name=factor.name, field=field) for field in fields]
    return _Coded(names, codes=value.codes, coding=sparse.csr_array(coding, dtype=float))


def _crossed(factors: Sequence[Sequence]) -> Iterable[tuple]:
    """Each choice of one entry from every factor. The first factor's varies fastest."""
    return (choice[::-1] for choice in product(*reversed(factors)))


def _row_products(a: sparse.csr_array, b: sparse.csr_array) -> sparse.csr_array:
    """Each column of a times each column of b, in the order of :func:`_crossed`."""
    in_a = np.diff(a.indptr)
    counts = in_a * np.diff(b.indptr)
    starts = np.append(0, np.cumsum(counts))
    row = np.repeat(np.arange(len(counts)), counts)
    j, i = np.divmod(np.arange(len(row)) - starts[row], in_a[row])
    i, j = i + a.indptr[row], j + b.indptr[row]
    cells = a.data[i] * b.data[j], a.indices[i] + a.shape[1] * b.indices[j], starts
    return sparse.csr_array(cells, shape=(len(counts), a.shape[1] * b.shape[1]))


def distinct(names: Iterable[str], taken: Iterable[str] = ()) -> tuple[str, ...]:
    """The names, with underscores after any that would repeat another."""
    seen, result = set(taken), []
    for name in names:
        unique = name
        while unique in seen:
            unique += "_"
        seen.add(unique)
        result.append(unique)
    return tuple(result)


def side_columns(
    side: Side, values: dict[Expression, Categorical | Numeric], rows: int
) -> SideColumns:
    """The columns of every term, from the ``values`` of the factors."""
    value = {key: values[factor] for key, factor in side.factors.items()}
    keys = [[f.expr for f in term.factors if f.expr in value] for term in side.terms]
    titles = [":".join(side.factors[key].name for key in term) for term in keys]
    widths = [math.prod(value[key].width for key in term) for term in keys]
    widest = max(zip(widths, titles, strict=True), default=(0, ""))
    require_width(*widest, cells=0)

    spanning = frozenset(k for k, v in value.items() if isinstance(v, Categorical) or v.reduced)
    products = _products(side.terms, str(side.terms), spanning)
    needed = {factor for term in products for part in term for factor in part.factors}
    coded = {(key, less): _code(side.factors[key], value[key], less) for key, less in needed}
    names: list[str] = []
    blocks, terms = [], []
    for title, term, parts in zip(titles, keys, products, strict=True):
        start = len(names)
        for part in parts:
            factors = [coded[factor] for factor in part.factors]
            if all(factor.names for factor in factors):
                names += map(":".join, _crossed([factor.names for factor in factors]))
                blocks.append((part.scale, factors))
        if term:
            own = [side.factors[key] for key in term]
            variables = tuple(dict.fromkeys(name for factor in own for name in factor.columns))
            factor_names = tuple(factor.name for factor in own)
            terms.append(TermColumns(title, factor_names, variables, start, len(names)))

    stored = _sparse_cells(blocks, rows, len(names))
    require_width(*widest, cells=stored or rows * len(names), total=len(names))
    matrix = _sparse(blocks) if stored else _dense(blocks, rows, len(names))
    column = Column("The formula's column ", matrix, names=distinct(names))
    if (absent := column.absent()) is not None:
        column.refuse_first(absent, "be a number, so the transform's input is out of its range")
    return SideColumns(matrix, distinct(names), tuple(terms))


def _sparse_cells(blocks: list[_Block], rows: int, width: int) -> float | None:
    """How many cells a sparse design would store, or None if a dense one is better."""
    share = SPARSE_SHARE if rows * width <= MAX_CELLS else 1
    if rows * width < SPARSE_CELLS or len(blocks) > share * width:
        return None
    per_row = (math.prod(factor.stored() for factor in factors) for _, factors in blocks)
    stored = sum(np.broadcast_to(count, rows).sum() for count in per_row)
    return max(stored, 1) if stored <= share * rows * width else None


@np.errstate(all="ignore")
def _dense(blocks: list[_Block], rows: int, width: int) -> Array:
    matrix = np.empty((rows, width), order="F")
    columns = iter(matrix.T)
    for scale, factors in blocks:
        for first, *others in _crossed([factor.dense() for factor in factors]):
            column = np.multiply(first, float(scale), out=next(columns), casting="unsafe")
            for other in others:
                np.multiply(column, other, out=column, casting="unsafe")
    return matrix


@np.errstate(all="ignore")
def _sparse(blocks: list[_Block]) -> sparse.csr_array:
    parts = [
        scale * reduce(_row_products, [f.sparse() for f in factors]) for scale, factors in blocks
    ]
    return sparse.hstack(parts, format="csr")
