"""Arrays as known linear combinations of columns, each of which is

    g(φ) · x^power

for a function g of the integrated scalars, and one conjugate latent x or none. The coefficients are
the same at every node, so the rows of the data are only passed over once.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from conjugant.core.types import Array
from conjugant.inference.integration.tape import Varying
from conjugant.inference.programs.forms import (
    Affine,
    Finding,
    Form,
    LatentLayout,
    one_per_row,
    require_coefficients,
)

#: Where some columns get their g: from the tape, or from the g (columns, nodes) of earlier ones.
Source: TypeAlias = Varying | Callable[[Array], Array]


def rows_of(matrix: sparse.csr_array) -> Array:
    """The row of each stored entry."""
    return np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))


class Terms(NamedTuple):
    """An array as a sum of terms, with one for each of its entries and each latent in that.

    The term of latent −1 is the offset. ``matrix @ g`` is each term's coefficient at each node.
    """

    entry: Array
    latent: Array
    matrix: sparse.csr_array
    size: int

    def at(self, g: Array) -> Array:
        """The coefficients (terms, nodes)."""
        return self.matrix @ g[: self.matrix.shape[1]]

    def total(self, values: Array, chosen: Array) -> Array:
        """For each entry, the sum of the ``values`` (terms, nodes) of its ``chosen`` terms."""
        entries = np.where(chosen, self.entry, -1)
        return one_per_row(np.ones(len(entries)), entries, self.size).T @ values

    def offset(self, g: Array) -> Array:
        """The part of each entry that has no latent, (entries, nodes)."""
        return self.total(self.at(g), self.latent < 0)


class Columns(LatentLayout):
    """The conjugate latents, then a column of ones, and then as many columns as are needed.

    Attributes
    ----------
    latent, power
        For each column, the position of its x among the first, or −1, and the power of that.
    varies
        Whether its g is other than 1.
    """

    def __init__(self, shapes: Mapping[str, tuple[int, ...]], kinds: Mapping[str, str]) -> None:
        super().__init__(shapes, kinds)
        self.one = self.width
        self.width += 1
        self.latent = np.append(np.arange(self.one), -1)
        self.power = np.append(np.ones(self.one), 0.0)
        self.varies = np.zeros(self.width, bool)
        self.sources: list[tuple[slice, Source]] = []
        self.kind = np.full(self.width, "", "U12")  # the last is that of latent −1
        for site in shapes:
            self.kind[self.columns(site)] = kinds[site]

    def owners(self, columns: Array) -> list[str]:
        return super().owners(self.latent[columns[columns >= 0]])

    def monomial(self, form: Finding) -> None:
        """Powers are columns here."""
        return

    def affine(self, form: Finding) -> Affine | None:
        """The form over all the columns that there are now."""
        if not isinstance(form, Affine):
            return super().affine(form)
        m = form.matrix
        if m.shape[1] == self.width:
            return form
        wider = sparse.csr_array((m.data, m.indices, m.indptr), (m.shape[0], self.width))
        return Affine(wider, form.offset)

    def matrix_of(self, form: Finding) -> sparse.csr_array:
        """The coefficients of each entry, with its offset as that of the column of ones."""
        affine = self.affine(form)
        assert affine
        at = np.where(affine.offset == 0, -1, self.one)
        return affine.matrix + one_per_row(affine.offset, at, self.width)

    def terms(self, matrix: sparse.csr_array) -> Terms:
        keys = rows_of(matrix) * (self.one + 1) + self.latent[matrix.indices] + 1
        keys, term = np.unique(keys, return_inverse=True)
        entry, latent = np.divmod(keys, self.one + 1)
        shape = len(keys), matrix.shape[1]
        coefficients = sparse.csr_array((matrix.data, (term, matrix.indices)), shape)
        return Terms(entry, latent - 1, coefficients, matrix.shape[0])

    def _add(self, source: Source, latent: Array, power: Array, varies: Array) -> Array:
        start, self.width = self.width, self.width + len(latent)
        require_coefficients(4 * self.width)
        self.latent, self.power = np.append(self.latent, latent), np.append(self.power, power)
        self.varies = np.append(self.varies, varies)
        if len(latent):
            self.sources.append((slice(start, self.width), source))
        return np.arange(start, self.width)

    def fresh(self, values: Varying) -> Affine:
        """A new column for each entry of a function of the scalars."""
        n = values.size
        added = self._add(values, np.full(n, -1), np.zeros(n), np.ones(n, bool))
        return self.scaled(1.0, added.reshape(values.shape))

    def product(self, first: Form, second: Form) -> Affine | None:
        """The product of two arrays of one shape, unless it multiplies two latents."""
        a, b = self.matrix_of(first), self.matrix_of(second)
        row = rows_of(a)
        counts = np.diff(b.indptr)[row]
        require_coefficients(counts.sum())
        i = np.arange(a.nnz).repeat(counts)
        j = b.indptr[row[i]] + np.arange(len(i)) - (np.cumsum(counts) - counts)[i]
        pairs = a.indices[i].astype(np.int64) * self.width + b.indices[j]
        pairs, pair = np.unique(pairs, return_inverse=True)
        left, right = np.divmod(pairs, self.width)
        x, y = self.latent[left], self.latent[right]
        if np.any((x >= 0) & (y >= 0) & ((x != y) | ~self._is_positive(x))):
            return None
        made, new = left + right - self.one, (left != self.one) & (right != self.one)
        m, n = left[new], right[new]
        power, varies = self.power[m] + self.power[n], self.varies[m] | self.varies[n]
        made[new] = self._add(lambda g: g[m] * g[n], np.maximum(x, y)[new], power, varies)
        entries = a.data[i] * b.data[j], (row[i], made[pair])
        matrix = sparse.csr_array(entries, (a.shape[0], self.width))
        return Affine(matrix, np.zeros(first.shape))

    def raised(self, form: Affine, exponent: float) -> Affine | None:
        """A power of an array whose entries are each a positive multiple of one column, or 0."""
        m = self.matrix_of(form)
        counts, x = np.diff(m.indptr), self.latent[m.indices]
        if np.any(counts > 1) or (exponent <= 0 and not counts.all()) or np.any(m.data <= 0):
            return None
        if not np.all((x < 0) | self._is_positive(x)):
            return None
        old, which = np.unique(m.indices, return_inverse=True)
        power, varies = self.power[old] * exponent, self.varies[old]
        made = self._add(lambda g: g[old] ** exponent, self.latent[old], power, varies)
        parts = m.data**exponent, made[which], m.indptr
        return Affine(sparse.csr_array(parts, (m.shape[0], self.width)), np.zeros(form.shape))

    def _is_positive(self, latent: Array) -> Array:
        return np.isin(self.kind[latent], ("Gamma", "InverseGamma"))
