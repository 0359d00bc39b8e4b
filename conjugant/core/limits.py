"""The limit on the size of any one array."""

from conjugant.core.errors import DataError

#: The most cells that any one table, covariance or set of draws may have (2 GiB of float64).
MAX_CELLS = 2**28


def require_room(cells: float, what: str, remedy: str) -> None:
    """Refuse an array of more than ``MAX_CELLS`` cells, before it is allocated."""
    if cells > MAX_CELLS:
        raise DataError(
            f"{what} would have {int(cells):,} cells, and the limit is {MAX_CELLS:,}. {remedy}."
        )
