"""Find the bias behind the mistakes of a classifier, and mend it."""
