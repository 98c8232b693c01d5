"""Permutation tests, AUC, corrections, folds and intervals: arrays in, numbers out."""
