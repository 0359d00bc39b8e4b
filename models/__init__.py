"""The models. Each file states one in mathematics, and then as a NumPyro program.

=====================  =====================================================================
``coin.py``            A chance of heads. ``die.py`` has several, and ``rate.py`` counts events
``normal_mean.py``     A mean with known noise. ``normal.py`` learns the noise too
``regression.py``      The weights of a line
``autoregression.py``  A regression on the earlier values of a series
``naive_bayes.py``     A class, and features that are independent given it (``features.py``)
``priors.py``          The priors of the Gaussian models, with ``scaled_priors.py``
``base.py``            What every model is
=====================  =====================================================================

Read those first. A program's ``weights`` say how many times each row counts, and are not a
regression's weights ``w``. Its ``group`` has each row's code in ``by=``, or is None. No posterior
is computed here: each file points to its update in ``inference/conjugate/``.
"""
