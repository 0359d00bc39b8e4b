"""Choosing among regressions by their evidence under the g-prior, and averaging over them.

=================  ==========================================================================
``evidence.py``    The evidence of a regression from its size and its R², with g integrated out
``terms.py``       Which subsets of a formula's terms are allowed, and their prior
``sweep.py``       The tree of all the subsets, walked in batches
``weighing.py``    The probability of each subset, and what is kept as the sweep passes
``moments.py``     The exact mean and covariance of the weights, summed back up the tree
``thinning.py``    A bounded number of components that stand for a mixture of any number
``components.py``  Those components: a subset each, at one value of g
``averages.py``    The weights and the predictions, averaged over the subsets
``variables.py``   ``select_variables``
``orders.py``      ``select_order``
``forecasts.py``   Forecasts, averaged over the orders
=================  ==========================================================================
"""
