"""Find the bias behind the mistakes of a classifier, and mitigate it."""
