"""The Normal sites of a plan. Together they are the factor exp(−|A x − t|² / 2σ²) / Π spreads.

A and t depend on the scalars. σ² is 1, or a conjugate variance, as in ``programs/solution.py``:

    ∫ exp(−|A x − t|² / 2σ²) dx = (2πσ²)^(p/2) / |R| · exp(−|A x̂ − t|² / 2σ²)
"""

from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np
import numpyro.distributions as dist
from scipy import sparse

from conjugant.core.errors import ImproperPosteriorError
from conjugant.core.types import Array
from conjugant.inference.distributions.triangular import LOG_2PI
from conjugant.inference.integration.columns import Columns, rows_of
from conjugant.inference.integration.fronts import Block, Factor, Pattern
from conjugant.inference.integration.matching import Obstacle, Totals, coefficients, require_power
from conjugant.inference.programs.forms import one_per_row
from conjugant.inference.programs.tracing import Site
from conjugant.inference.statistics.moments import triangle

#: Rows with at most this many columns between them are compressed together, whatever their zeros.
FEW_COLUMNS = 32
_BLOCK_CELLS = 2**16


class Rows(NamedTuple):
    """A site's residuals, and the spreads by which they are divided.

    Attributes
    ----------
    residuals, spreads
        Coefficients of the columns, with a row for each residual or each distinct spread.
    spread
        The spread of each residual.
    counts, noise
        For each spread, the number of residuals that it divides, and its conjugate variance or −1.
    """

    residuals: sparse.csr_array
    spreads: sparse.csr_array
    spread: Array
    counts: Array
    noise: Array
    constant: float


def _alike(matrix: sparse.csr_array) -> list[Array]:
    """The rows in groups that have the same columns. A rare collision only merges two groups."""
    labels = np.random.default_rng(0).uniform(1, 2, matrix.shape[1])
    matrix.sort_indices()
    return _groups(np.bincount(rows_of(matrix), labels[matrix.indices], matrix.shape[0]))


def _groups(keys: Array) -> list[Array]:
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


def _compressed(matrix: sparse.csr_array) -> Iterator[sparse.csr_array]:
    """Rows with the same sum of squares at any value of the columns, and no more than they need."""
    used = np.flatnonzero(np.bincount(matrix.indices))
    if len(used) <= FEW_COLUMNS or 4 * matrix.nnz >= matrix.shape[0] * len(used):
        yield _triangle(matrix)
        return
    lengths, short = np.diff(matrix.indptr), np.ones(matrix.shape[0], bool)
    for rows in _alike(matrix):
        if len(rows) > 2 * lengths[rows[0]]:
            short[rows] = False
            yield _triangle(matrix[rows])
    yield matrix[short]


def _triangle(matrix: sparse.csr_array) -> sparse.csr_array:
    used = np.flatnonzero(np.bincount(matrix.indices))
    (n, width), m = matrix.shape, len(used)
    if n <= m or not m:
        return matrix if m else matrix[:0]
    parts = matrix.data, np.searchsorted(used, matrix.indices), matrix.indptr
    narrow, T = sparse.csr_array(parts, (n, m)), np.zeros((m, m))
    for start in range(0, n, height := max(_BLOCK_CELLS // m, 4 * m)):
        T = triangle(T, narrow[start : start + height].toarray())
    i, j = np.nonzero(T)
    return sparse.csr_array((T[i, j], (i, used[j])), (m, width))


def normal_rows(site: Site, columns: Columns) -> Rows:
    residuals, spreads = (
        coefficients(site, "residual", "Normal"),
        coefficients(site, "spread", "Gamma", "InverseGamma"),
    )
    require_power(site, "spread", spreads, -2.0)
    weights = site.weights.repeat(residuals.shape[0] // len(site.kept))
    row, latent = rows_of(spreads), columns.latent[spreads.indices]
    noise = np.full(len(weights), -1)
    noise[row] = latent
    if np.any(noise[row] != latent):
        raise site.refusal("spread", "is a sum, and not a multiple of one latent")

    # Spreads that are known multiples of one column are one spread.
    lengths, first = np.diff(spreads.indptr), np.minimum(spreads.indptr[:-1], spreads.nnz - 1)
    column = np.append(spreads.indices, 0)[first]
    factor = np.where(lengths > 0, np.append(spreads.data, 0.0)[first], 0.0)
    free = (lengths > 1) | (columns.varies[column] & (lengths > 0))
    shape = -1, *site.event
    site.require(
        (free | (factor > 0)).reshape(shape), factor.reshape(shape), "scale", "be positive"
    )
    factor = np.where(lengths > 1, 1.0, np.abs(factor))
    keys = np.where(
        lengths > 1, -1 - np.arange(len(lengths)), 2 * column + (spreads.data[first] < 0)
    )
    _, example, spread = np.unique(keys, return_index=True, return_inverse=True)
    spreads = sparse.diags_array(1 / factor[example]) @ spreads[example]
    residuals.data *= (np.sqrt(weights) / factor).repeat(np.diff(residuals.indptr))
    constant = -float(weights @ (np.log(factor) + LOG_2PI / 2))
    if site.kind is dist.LogNormal:
        constant -= site.weights @ np.log(site.known("value"))

    shared = np.bincount(spread)[spread] > 2
    parts, owners = [residuals[~shared]], [spread[~shared]]
    for rows in _groups(spread[shared]):
        rows = np.flatnonzero(shared)[rows] if not shared.all() else rows
        for part in _compressed(residuals if len(rows) == len(spread) else residuals[rows]):
            parts.append(part)
            owners.append(np.full(part.shape[0], spread[rows[0]]))
    residuals, counts = sparse.vstack(parts, format="csr"), np.bincount(spread, weights)
    return Rows(
        residuals, spreads.tocsr(), np.concatenate(owners), counts, noise[example], constant
    )


class Normals:
    """The rows of all the Normal sites.

    Attributes
    ----------
    latents, noise
        The position of each Normal latent among all the latents, and that of its variance or −1.
    """

    def __init__(self, sites: list[Rows], columns: Columns) -> None:
        def stacked(matrices: list[sparse.csr_array]) -> sparse.csr_array:
            for matrix in matrices:
                matrix.resize(matrix.shape[0], columns.width)
            return sparse.vstack([sparse.csr_array((0, columns.width)), *matrices], format="csr")

        def joined(parts: list[Array], dtype: type) -> Array:
            return np.concatenate([np.zeros(0, dtype), *parts])

        starts = np.cumsum([0, *(len(rows.counts) for rows in sites)])
        self.spreads = stacked([rows.spreads for rows in sites])
        self.spread = joined([rows.spread + s for rows, s in zip(sites, starts, strict=False)], int)
        self.counts = joined([rows.counts for rows in sites], float)
        self.noise_of_spread = joined([rows.noise for rows in sites], int)
        self.constant = sum(rows.constant for rows in sites)
        self.terms = terms = columns.terms(stacked([rows.residuals for rows in sites]))
        self.latents = np.flatnonzero(columns.kind == "Normal")
        self.noise = self._noise(columns)

        p, tied = len(self.latents), terms.latent >= 0
        place = np.where(tied, np.searchsorted(self.latents, terms.latent), p)
        self._squares = one_per_row(np.ones(len(place)), np.where(tied, place, -1), p).T.tocsr()
        if len(unused := self.latents[np.diff(self._squares.indptr) == 0]):
            raise ImproperPosteriorError(
                f"The posterior is improper: {columns.owners(unused)[0]!r} has a flat prior, and "
                "an entry that no observation depends on. Give it a proper prior."
            )
        # Each term's position among the entries, where the target is a last column.
        cells = sparse.csr_array(
            (1 + np.arange(len(place)), (terms.entry, place)), (terms.size, p + 1)
        )
        blocks, free = [], np.diff(cells[:, :p].indptr) == 0
        for rows in _alike(cells[:, :p]):
            if len(rows := rows[~free[rows]]):
                blocks.append(_block(cells, rows))
        self.pattern = Pattern(blocks, p, 1 + len(place))
        self._loose = np.flatnonzero(free[terms.entry])  # the offsets of rows that have no latent
        rows = np.append(self.pattern.residual_rows, terms.entry[self._loose])
        self._noise_of_residual = self.noise_of_spread[self.spread[rows]]

    def _noise(self, columns: Columns) -> Array:
        """The one variance that each latent's rows have."""
        tied = self.terms.latent >= 0
        latent, wanted = (
            self.terms.latent[tied],
            self.noise_of_spread[self.spread[self.terms.entry[tied]]],
        )
        noise = np.full(columns.one, -1)
        noise[latent] = wanted
        if np.any(wrong := noise[latent] != wanted):
            normal = columns.owners(latent[wrong])
            variances = columns.owners(np.append(wanted[wrong], noise[latent[wrong]]))
            reason = (
                f"its prior and what depends on it do not all share the variance {variances[0]!r}"
            )
            raise Obstacle(normal[0], reason, (*variances, *normal))
        return noise[self.latents]

    @property
    def cells(self) -> int:
        return self.pattern.size + self.pattern.work + self.pattern.covariance_size

    def add_to(self, totals: Totals, g: Array) -> Factor:
        """Integrate out the Normal latents at each node."""
        spreads = cast(Array, self.spreads @ g)
        values = self.terms.at(g) / spreads[self.spread[self.terms.entry]]
        values[self.terms.latent < 0] *= -1  # the target is minus the offset
        entries = np.vstack([np.zeros(g.shape[1]), values]).T
        factor = Factor(self.pattern, entries, np.sqrt(self._squares @ values**2).T)
        squares = np.vstack([factor.residuals.T, values[self._loose]]) ** 2 / 2
        totals.add(self.noise_of_spread[:, None], a=self.counts[:, None] / 2)
        totals.add(self.noise[:, None], a=-0.5)
        totals.add(self._noise_of_residual[:, None], b=squares)
        totals.constant += self.constant - self.counts @ np.log(spreads)
        totals.constant += len(self.latents) * LOG_2PI / 2 - np.log(factor.diagonal).sum(axis=1)
        totals.constant -= squares[self._noise_of_residual < 0].sum(axis=0)
        return factor


def _block(cells: sparse.csr_array, rows: Array) -> Block:
    """Some rows of a matrix as a dense block. SciPy's indexing is too slow to start."""
    starts, counts = cells.indptr[rows], cells.indptr[rows + 1] - cells.indptr[rows]
    row = np.arange(len(rows)).repeat(counts)
    at = (starts - np.cumsum(counts) + counts)[row] + np.arange(len(row))
    used = np.union1d(cells.indices[at], [cells.shape[1] - 1])
    dense = np.zeros((len(rows), len(used)), int)
    dense[row, np.searchsorted(used, cells.indices[at])] = cells.data[at]
    return Block(tuple(used[:-1].tolist()), dense, int(rows[0]))
