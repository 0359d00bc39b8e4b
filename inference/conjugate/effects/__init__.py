"""The effects of groups in a linear model, and the integral over their covariances.

====================  ====================================================================
``covariances.py``    Coordinates φ for the sds and the correlations, and their prior
``reduction.py``      The rows, split once into those between and those within the groups
``elimination.py``    Given φ, the effects are eliminated, which leaves a linear regression
``conditional.py``    The distribution of all the effects given φ
``integrand.py``      The density of φ, and how it is integrated
``family.py``         The posterior, with φ integrated out
====================  ====================================================================
"""
