"""The check of a closed form: Bayes' rule, NUTS and the verdict."""
