"""Whether a part of a site is the function of the conjugate latents that its rule needs."""

from typing import cast

import numpy as np
from scipy import sparse

from conjugant.core.errors import NotConjugateError
from conjugant.core.types import Array, Numbers
from conjugant.inference.integration.columns import Columns, rows_of
from conjugant.inference.programs import matching
from conjugant.inference.programs.tracing import Site


class Obstacle(NotConjugateError):
    """A site that is not conjugate. It stays so unless one of the ``suspects`` is integrated."""

    def __init__(self, site: str, reason: str, suspects: tuple[str, ...]) -> None:
        super().__init__(site, reason, suspects)
        self.site, self.reason, self.suspects = site, reason, suspects

    def __str__(self) -> str:
        return f"at site {self.site!r}, {self.reason}"


def coefficients(site: Site, part: str, *kinds: str) -> sparse.csr_array:
    """Those of each entry of each row, for a part that only latents of these families may enter."""
    columns, form = cast(Columns, site.layout), site.rows(part)
    if kinds:
        matching.require_kinds(site, part, form, *kinds)
    elif columns.sites_of(form):
        site.known(part)  # which says why not
    matrix = columns.matrix_of(form)
    if not np.isfinite(matrix.data).all():
        named = {"residual": "loc", "spread": "scale"}.get(part, part)
        site.require_finite((matrix @ np.zeros(matrix.shape[1])).reshape(form.shape), named)
    return matrix


def require_power(site: Site, part: str, matrix: sparse.csr_array, wanted: Numbers) -> None:
    """To the power ``wanted``, each row must go as a Gamma latent, or 1 / an inverse-gamma."""
    columns = cast(Columns, site.layout)
    wanted = np.broadcast_to(wanted, matrix.shape[0])[rows_of(matrix)]
    latent, power = columns.latent[matrix.indices], columns.power[matrix.indices]
    matching.require_power(site, part, latent, power, wanted)


class Totals:
    """What the likelihood adds to the prior of each conjugate latent, at n nodes.

    ``a`` and ``b`` (latents, n) are successes and failures, or a count and an exposure, and
    ``constant`` (n,) is the rest of the log density.
    """

    def __init__(self, latents: int, n: int) -> None:
        self.a, self.b, self.constant = np.zeros((latents, n)), np.zeros((latents, n)), np.zeros(n)

    def add(self, latent: Array, a: Numbers | None = None, b: Numbers | None = None) -> None:
        """Add to the latents (rows, n), or (rows, 1) if they are the same at each node. Skip −1."""
        if not np.any(latent >= 0):
            return
        size, n = self.a.shape
        cells = ((latent + 1) * n + np.arange(n)).ravel()
        for total, values in ((self.a, a), (self.b, b)):
            if values is not None:
                values = np.broadcast_to(values, (len(latent), n)).ravel()
                total += np.bincount(cells, values, (size + 1) * n).reshape(-1, n)[1:]

    def include(self, other: "Totals") -> None:
        self.a += other.a
        self.b += other.b
        self.constant += other.constant
