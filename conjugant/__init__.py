"""Exact Bayesian inference for conjugate models, checked against NUTS.

The public names are listed in ``__init__.pyi``, and each is imported on first use.

Examples
--------
>>> import conjugant as cj
>>> float(cj.exact(cj.Coin(), 2, trials=10).mean()["theta"])
0.25
"""

import lazy_loader

from conjugant.core import forks as _forks  # noqa: F401, it must see every fork from now on

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
