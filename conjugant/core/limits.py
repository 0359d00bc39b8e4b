"""The limits on the sizes of arrays."""

from conjugant.core.errors import DataError

#: The most cells that any one table, covariance or set of draws may have (2 GiB of float64).
MAX_CELLS = 2**28
#: A tree keeps each row's log likelihood, which ``loo`` needs, up to this many rows; or for more,
#: while the rows times the draws are within the second limit.
MOST_KEPT_ROWS, MOST_KEPT_CELLS = 2000, 20_000_000


def require_room(cells: float, what: str, remedy: str) -> None:
    """Refuse an array of more than ``MAX_CELLS`` cells, before it is allocated."""
    if cells > MAX_CELLS:
        raise DataError(
            f"{what} would have {int(cells):,} cells, and the limit is {MAX_CELLS:,}. {remedy}."
        )
