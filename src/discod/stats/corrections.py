"""Corrections for testing several things at once."""

import numpy as np


def holm(p_values: list[float]) -> list[float]:
    """P-values adjusted so that the family-wise error rate stays within alpha."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)].tolist()
