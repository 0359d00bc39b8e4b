"""The conjugate updates, each written once.

A prior's ``update(statistics)`` gives the posterior, which is of the prior's own family and can be
updated again, and the log evidence. Any leading axes hold independent problems. A model's file in
``inference/posteriors/`` gathers the statistics from the rows, and calls one of these updates.

Begin with the closed forms. The first three files solve every model of the lectures.

====================  ========================================================================
``dirichlet.py``      Chances: the coin, the die, naive Bayes, language models and networks
``gamma.py``          Rates, and the variance of Gaussian noise
``gaussian.py``       Weights: the Normal mean, the Normal, regression, autoregression, and the
                      Gaussian features of naive Bayes
``wishart.py``        The same with several responses: the multivariate Normal
``line.py``           Predictions and leave-one-out, from the posterior of the weights
``rank.py``           Which weights the rows leave undetermined
``family.py``         What each prior and posterior offers: marginals, a density and draws
====================  ========================================================================

Other models are conjugate only given a few hyperparameters φ, such as the strength of a prior.
Their posterior is a mixture of those updates, one for each value of φ.

====================  ========================================================================
``mixture.py``        That mixture, for any family
``shrinkage.py``      Regression under ``Ridge()`` and ``GPrior()``
``diagonal.py``       Its Gaussian update for every strength at once
``shrunk_line.py``    Its predictions and leave-one-out
``effect.py``         The t-test
====================  ========================================================================

The values of φ and their weights come from one quadrature, which knows nothing of the models.

====================  ========================================================================
``quadrature.py``     The integral over φ, and its error
``peaks.py``          Where the mass is
``lattice.py``        Where nodes may lie
``grid.py``           Which of them are needed, and when to stop
``interpolation.py``  The density between the nodes, for quantiles and draws of φ
====================  ========================================================================
"""
