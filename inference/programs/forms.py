"""What an array is as a function of the latents.

A NumPy array is known. The rest are :class:`Affine`, :class:`Monomial` or :class:`Opaque`. The
first two are exact descriptions, valid at every value of the latents, and anything that neither
can describe is opaque.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self, TypeAlias, TypeGuard, TypeVar, cast

import numpy as np
from scipy import sparse

from conjugant.core.errors import DataError
from conjugant.core.types import Array, Numbers, Sites

if TYPE_CHECKING:
    from typing_extensions import TypeIs

#: The most coefficients that tie one array to the latents: rows × latents in a regression.
MOST_COEFFICIENTS = 2**26


def require_coefficients(count: float) -> None:
    if count > MOST_COEFFICIENTS:
        raise DataError(
            f"The program ties its rows to its latents by {int(count):,} coefficients, and the "
            f"limit is {MOST_COEFFICIENTS:,}. Index by group, as in theta[group], in place of a "
            "product with an indicator matrix, or use a built-in model."
        )


class Dependent:
    """An array that depends on the latents."""


@dataclass(frozen=True, eq=False)
class Affine(Dependent):
    """``matrix @ x + offset``, for x all the latents side by side. ``offset`` has the shape."""

    matrix: sparse.csr_array
    offset: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.offset.shape

    @property
    def terms(self) -> Array:
        """The number of latents in each entry."""
        return np.diff(self.matrix.indptr).reshape(self.shape)

    def take(self, positions: Array) -> Self:
        """The entries at flat ``positions``, in the shape of those."""
        flat = positions.ravel()
        require_coefficients((self.matrix.indptr[flat + 1] - self.matrix.indptr[flat]).sum())
        return type(self)(self.matrix[flat], self.offset.ravel()[flat].reshape(positions.shape))

    def at(self, x: Array) -> Array:
        """The values (n, *shape) for n values (n, width) of the latents."""
        return (self.matrix @ x.T).T.reshape(len(x), *self.shape) + self.offset

    def times(self, factor: Numbers) -> Self:
        """The product with a known array that broadcasts to this shape."""
        factor, matrix = np.broadcast_to(factor, self.shape), self.matrix.copy()
        matrix.data *= np.repeat(factor.ravel(), self.terms.ravel())
        matrix.eliminate_zeros()
        return type(self)(matrix, np.asarray(self.offset * factor))

    def plus(self, other: "Affine") -> Self:
        return type(self)(self.matrix + other.matrix, np.asarray(self.offset + other.offset))

    def through(self, operator: sparse.csr_array, shape: tuple[int, ...]) -> Self:
        """A linear map of the flattened entries."""
        reach = self.terms.ravel()[operator.indices].sum()
        require_coefficients(min(reach, operator.shape[0] * self.matrix.shape[1]))
        return type(self)(operator @ self.matrix, (operator @ self.offset.ravel()).reshape(shape))

    def single(self) -> tuple[Array, Array]:
        """Each entry's first latent and its coefficient: −1 and 0 where there is none."""
        first = np.where(self.terms > 0, self.matrix.indptr[:-1].reshape(self.shape), -1)
        columns, values = np.append(self.matrix.indices, [-1]), np.append(self.matrix.data, [0.0])
        return columns[first], values[first]


@dataclass(frozen=True, eq=False)
class Monomial(Dependent):
    """``factor * x[column] ** power`` in each entry, of positive latents. Column −1 is known."""

    factor: Array
    column: Array
    power: Array

    @classmethod
    def of(cls, factor: Array, column: Array, power: Array) -> Self:
        known = (factor == 0) | (power == 0) | (column < 0)
        return cls(*np.broadcast_arrays(factor, np.where(known, -1, column), power * ~known))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.factor.shape

    def take(self, positions: Array) -> Self:
        parts = self.factor, self.column, self.power
        return type(self)(*(np.asarray(part.ravel()[positions]) for part in parts))

    def at(self, x: Array) -> Array:
        """The values (n, *shape) for n values (n, width) of the latents."""
        return self.factor * x[:, self.column] ** self.power


@dataclass(frozen=True, eq=False)
class Opaque(Dependent):
    """Anything else. ``reason`` is a predicate, such as "passes 'mu' through exp"."""

    reason: str
    sites: tuple[str, ...]


#: An exact description of an array.
Form: TypeAlias = Array | Affine | Monomial
#: What the interpreter finds for an array.
Finding: TypeAlias = Form | Opaque
F = TypeVar("F", bound=Form)


def is_known(form: Finding) -> "TypeIs[Array]":
    return not isinstance(form, Dependent)


def all_known(forms: Sequence[Finding]) -> TypeGuard[Sequence[Array]]:
    return all(map(is_known, forms))


def take(form: F, positions: Array) -> F:
    """The entries at flat ``positions``, in the shape of those."""
    return cast(F, np.asarray(form.ravel()[positions]) if is_known(form) else form.take(positions))


def broadcast(form: F, shape: tuple[int, ...]) -> F:
    if form.shape == shape:
        return form
    if is_known(form):
        return cast(F, np.broadcast_to(form, shape))
    require_coefficients(math.prod(shape))
    return take(form, np.broadcast_to(positions_of(form.shape), shape))


def positions_of(shape: tuple[int, ...]) -> Array:
    return np.arange(math.prod(shape)).reshape(shape)


def one_per_row(values: Array, columns: Array, width: int) -> sparse.csr_array:
    """The matrix with ``values`` at ``columns``, and an empty row for each column of −1."""
    kept = columns.ravel() >= 0
    parts = values.ravel()[kept], columns.ravel()[kept], np.append([0], np.cumsum(kept))
    return sparse.csr_array(parts, shape=(kept.size, width))


class LatentLayout:
    """The latents side by side, as the columns of one vector x.

    Attributes
    ----------
    shapes, kinds
        For each latent site, its shape and the family of its prior. A covariance takes twice its
        size in columns: its own entries, and then those of its Cholesky factor.
    """

    def __init__(self, shapes: Mapping[str, tuple[int, ...]], kinds: Mapping[str, str]) -> None:
        self.shapes, self.kinds = dict(shapes), dict(kinds)
        self.sites = list(shapes)
        sizes = [math.prod(shapes[s]) * (2 if kinds[s] == "InverseWishart" else 1) for s in shapes]
        self._starts = np.cumsum([0, *sizes])
        self._start = dict(zip(shapes, self._starts, strict=False))
        self.width = int(self._starts[-1])

    def of_kind(self, *kinds: str) -> list[str]:
        return [site for site in self.sites if self.kinds[site] in kinds]

    def columns(self, site: str) -> Array:
        """The column of each entry of a site."""
        return self._start[site] + positions_of(self.shapes[site])

    def factor_columns(self, site: str) -> Array:
        """The columns of a covariance's Cholesky factor: −1 above the diagonal."""
        columns = self.columns(site)
        return np.where(np.tri(len(columns), dtype=bool), columns + columns.size, -1)

    def owners(self, columns: Array) -> list[str]:
        """The sites that have any of ``columns``."""
        found = np.searchsorted(self._starts, columns[columns >= 0], side="right") - 1
        return [self.sites[i] for i in np.flatnonzero(np.bincount(found))]

    def sites_of(self, *forms: Finding) -> tuple[str, ...]:
        """The latent sites that any of ``forms`` depends on."""
        found: list[str] = []
        for form in forms:
            if isinstance(form, Opaque):
                found += form.sites
            elif isinstance(form, Affine | Monomial):
                found += self.owners(
                    form.matrix.indices if isinstance(form, Affine) else form.column
                )
        return tuple(dict.fromkeys(found))

    def arbitrary_point(self) -> Sites:
        """A possible value of each latent, of moderate size, and with no two entries alike."""
        rng, point = np.random.default_rng(0), {}
        for site, shape in self.shapes.items():
            value = rng.uniform(0.1, 0.9, shape)
            if self.kinds[site] == "Dirichlet":
                value /= value.sum(axis=-1, keepdims=True)
            elif self.kinds[site] == "InverseWishart":
                value = value @ value.T + np.eye(len(value))
            point[site] = value
        return point

    def side_by_side(self, draws: Sites) -> Array:
        """Draws (n, ...) of each site, as the rows of a matrix (n, width)."""
        parts = []
        for site in self.sites:
            parts.append(draws[site])
            if self.kinds[site] == "InverseWishart":
                parts.append(np.linalg.cholesky(draws[site]))
        return np.hstack([part.reshape(len(part), math.prod(part.shape[1:])) for part in parts])

    def scaled(self, factor: Numbers, columns: Array) -> Affine:
        """``factor * x[columns]``, which is 0 where the column is −1."""
        matrix = one_per_row(np.broadcast_to(factor, columns.shape), columns, self.width)
        return Affine(matrix, np.zeros(columns.shape))

    def value(self, site: str) -> Affine:
        """A latent site itself. The two halves of a covariance are the same latents."""
        columns = np.asarray(self.columns(site))
        symmetric = self.kinds[site] == "InverseWishart"
        return self.scaled(1.0, np.maximum(columns, columns.T) if symmetric else columns)

    def affine(self, form: Finding) -> Affine | None:
        """The same function as an Affine, if it is one."""
        if isinstance(form, Affine):
            return form
        if is_known(form):
            return Affine(sparse.csr_array((form.size, self.width)), np.asarray(form, float))
        if isinstance(form, Opaque) or np.any((form.power != 1) & (form.column >= 0)):
            return None
        matrix = one_per_row(form.factor, form.column, self.width)
        return Affine(matrix, np.where(form.column < 0, form.factor, 0.0))

    def constant(self, form: Finding) -> Array:
        """The value of a form in which no latent is left."""
        if is_known(form):
            return form
        assert not isinstance(form, Opaque)  # which always has a latent
        return form.offset if isinstance(form, Affine) else form.factor

    def monomial(self, form: Finding) -> Monomial | None:
        """The same function as a Monomial, if it is one."""
        if isinstance(form, Monomial):
            return form
        if is_known(form):
            return Monomial.of(np.asarray(form, float), np.array(-1), np.array(0.0))
        if isinstance(form, Opaque) or np.any(form.terms > 1):
            return None
        column, factor = form.single()
        positive = all(self.kinds[s] in ("Gamma", "InverseGamma") for s in self.sites_of(form))
        if not positive or np.any((column >= 0) & (np.abs(form.offset) > 0)):
            return None
        return Monomial.of(factor + form.offset, column, np.array(1.0))

    def joined(self, forms: Sequence[Finding]) -> Affine | Monomial | None:
        """The entries of all of ``forms`` as one flat form, if one kind holds them all."""
        affine = [a for a in map(self.affine, forms) if a]
        if len(affine) == len(forms):
            matrix = sparse.vstack([a.matrix for a in affine], format="csr")
            return Affine(matrix, np.concatenate([a.offset.ravel() for a in affine]))
        parts = [(m.factor, m.column, m.power) for m in map(self.monomial, forms) if m]
        if len(parts) < len(forms):
            return None
        return Monomial(*(np.concatenate(part, axis=None) for part in zip(*parts, strict=True)))
