"""Exact posteriors for a user's own NumPyro function.

``tracing`` records the function as a jaxpr, and ``interpreter`` works out what each parameter of
each site is as a function of the latents (``forms``). ``rules`` says which of those are conjugate,
``analysis`` adds up their terms, and ``solution`` reads the posterior off the totals. Bayes' rule
then certifies the result against the function itself.
"""

import numpyro  # noqa: F401, before its submodules: see conjugant/core/lazy.py
