"""The nodes of the quadrature: evenly spaced in u, and ever further apart in the coordinates φ.

    u = steps · index,    z = c sinh(u / c),    φ = centre + root z

Near the mode z is about u, in standard deviations. Further out the spacing grows exponentially, so
that a few nodes reach the end of a heavy tail.
"""

from dataclasses import dataclass

import numpy as np

from conjugant.core.types import Array

#: c: about how many standard deviations from the mode the spacing starts to grow.
STRETCH = 3.0


@dataclass(frozen=True, eq=False)
class Lattice:
    """Shapes (d,), (d, d) and (d,). The root is lower triangular, with a positive diagonal."""

    centre: Array
    root: Array
    steps: Array

    def whitened(self, index: Array) -> Array:
        """z at positions (..., d), which are whole numbers at the nodes."""
        return STRETCH * np.sinh(index * self.steps / STRETCH)

    def points(self, index: Array) -> Array:
        """φ at positions (..., d)."""
        return self.centre + self.whitened(index) @ self.root.T

    def positions(self, points: Array) -> Array:
        """The inverse of :meth:`points`."""
        z = (points - self.centre) @ np.linalg.inv(self.root).T
        return STRETCH * np.arcsinh(z / STRETCH) / self.steps

    def spacing(self, index: Array) -> Array:
        """dz / d index, along each axis."""
        return self.steps * np.cosh(index * self.steps / STRETCH)

    def log_volume(self, index: Array) -> Array:
        """log |dφ / d index|: the volume that a node stands for."""
        return np.log(self.spacing(index) * self.root.diagonal()).sum(axis=-1)
