"""The posterior of naive Bayes, with a file for each kind of feature."""
