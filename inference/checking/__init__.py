"""The check of a closed form: Bayes' rule, NUTS and the verdict, and ArviZ's groups for them."""
