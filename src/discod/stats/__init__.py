"""Tests, AUC, corrections and folds: arrays in, numbers out."""
