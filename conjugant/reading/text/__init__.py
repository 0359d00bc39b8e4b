"""From documents and sentences to counts of words and n-grams."""
