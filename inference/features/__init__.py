"""The posterior of each kind of feature in naive Bayes."""
