"""The conjugate updates, each written once.

A prior's ``update(statistics)`` gives the posterior, which is of the prior's own family and can be
updated again, and the log evidence. Any leading axes hold independent problems.

====================  ====================================================================
``dirichlet.py``      Chances: the coin, the die, naive Bayes, language models and networks
``gamma.py``          Rates, and the variance of Gaussian noise
``gaussian.py``       Weights: the Normal mean, the Normal, regression and autoregression
``wishart.py``        The same with several responses: the multivariate Normal
``mixture.py``        Any of those given a few hyperparameters, which ``quadrature.py`` takes
====================  ====================================================================
"""
