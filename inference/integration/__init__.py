"""Posteriors for a user's function that is conjugate given a few scalars φ.

The function is traced once (``recording``). ``expansion`` follows it, and puts whatever depends on
φ alone on a ``tape``, while the rest stays linear in products of φ and a latent (``columns``).
``normals`` and ``counts`` match each site to a rule, and the result is a ``plan``, which solves the
conjugate latents at many values of φ at once. ``choice`` finds the fewest scalars that have a plan.
``search`` and ``solving`` integrate over them, and ``certificate`` tests the result by Bayes' rule.
"""

import numpyro  # noqa: F401, before its submodules: see conjugant/core/lazy.py
