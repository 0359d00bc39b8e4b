"""Another sampler's output, as a user holds it: a dict of arrays, or an ArviZ tree."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from conjugant.core.arguments import listing, require
from conjugant.core.errors import DataError
from conjugant.core.types import Array, Data, Sites
from conjugant.inference.labelling import Labelled
from conjugant.inference.posterior import read_sites
from conjugant.reading.arrays import floats

#: The entries that weigh the draws, unless the model has a site of that name.
WEIGHTS, LOG_WEIGHTS = ("weights", "weight"), ("log_weights", "log_weight")


class Draws(NamedTuple):
    """Sites (chain, draw, ...), the number of divergences, and any weights (chain, draw)."""

    sites: Sites
    divergences: int
    weights: Array | None


def read_draws(target: Labelled, draws: Data, log_weights: Data = None) -> Draws:
    entries = _entries(target, draws)
    sites = read_sites(entries, target.shapes, "draws", "chain, draw")
    assert isinstance(entries, Mapping)
    given = {
        f"draws[{name!r}]": (entries[name], name in LOG_WEIGHTS)
        for name in WEIGHTS + LOG_WEIGHTS
        if name in entries and name not in sites
    }
    if log_weights is not None:
        given["log_weights"] = log_weights, True
    if len(given) > 1:
        raise DataError(f"The draws are weighed by each of {listing(list(given))}: give only one.")
    weights = None
    for name, (values, in_logs) in given.items():
        weights = _weights(values, name, in_logs, next(iter(sites.values())).shape[:2])
    return Draws(sites, int(np.sum(np.asarray(entries.get("diverging", False)))), weights)


def _entries(target: Labelled, draws: Data) -> Data:
    """A tree or a dataset as a dict of arrays. Anything else is left as it is."""
    posterior = getattr(draws, "posterior", draws)
    if not hasattr(posterior, "data_vars"):
        return draws
    stats = getattr(getattr(draws, "sample_stats", None), "data_vars", {})
    wanted = [name for name in ("diverging", *WEIGHTS, *LOG_WEIGHTS) if name in stats]
    order = {"missing_dims": "ignore"}
    others = {name: stats[name].transpose("chain", "draw", ..., **order).values for name in wanted}
    return others | target.arrays(posterior)  # type: ignore[arg-type]


def _weights(values: Data, name: str, in_logs: bool, shape: tuple[int, ...]) -> Array:
    """Weights of which the largest is 1."""
    weights = floats(values, name)
    if weights.shape != shape:
        raise DataError(
            f"{name} has shape {weights.shape}: it must have shape {shape}, with one weight for "
            "each chain and draw."
        )
    require(weights < np.inf, weights, name, "be finite" + (", or -inf" if in_logs else ""))
    if not in_logs:
        require(weights >= 0, weights, name, "be at least 0 (pass logs as log_weights)")
    if (largest := weights.max(initial=-np.inf)) == (-np.inf if in_logs else 0):
        raise DataError(f"{name} gives every draw a weight of 0: at least one must have more.")
    return np.exp(weights - largest) if in_logs else weights / largest
