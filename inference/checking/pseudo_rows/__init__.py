"""What NUTS runs in a check: the model's program on a few weighted rows.

Those pseudo-rows have the statistics of the real ones, so the posterior is the same, and sampling
takes no longer for more data. Each module registers its models with :func:`surrogate`.
"""

from conjugant.inference.checking.pseudo_rows import (
    gaussian,
    groups,
    mixed,
    naive_bayes,
    network,
    ngram,
    pooling,
)
from conjugant.inference.checking.pseudo_rows.base import Surrogate, on_raw_rows, surrogate

__all__ = [
    "Surrogate",
    "gaussian",
    "groups",
    "mixed",
    "naive_bayes",
    "network",
    "ngram",
    "on_raw_rows",
    "pooling",
    "surrogate",
]
