"""Whether mistakes go with a score more than chance allows."""

import numpy as np

from discod.bias.dataset import Indices, Mask
from discod.discovery.evidence import PERMUTATIONS
from discod.encoders.protocol import Array

_CHUNKS = 8
_LEAST_SPREAD = 1e-6


def chance_of_pattern(features: Array, wrong: Mask, units: Indices, generator: np.random.Generator) -> float:
    """The p-value for the column of [images, features] that goes most with the mistakes, in either direction.

    The best column is chosen again in every reshuffle. Images of one unit err together, so where units have
    several, each unit's whole contribution has its sign flipped instead.
    """
    centred = features - features.mean(0)
    residuals = (wrong - wrong.mean()).astype(np.float32)
    distinct, units = np.unique(units, return_inverse=True)
    if len(distinct) == len(units):
        rows, observed = centred, residuals
        shuffled = generator.permuted(np.tile(residuals, (PERMUTATIONS, 1)), axis=1)
    else:
        rows, observed = np.zeros((len(distinct), features.shape[1]), np.float32), np.ones(len(distinct), np.float32)
        np.add.at(rows, units, centred * residuals[:, None])
        shuffled = generator.choice(np.float32([-1, 1]), (PERMUTATIONS, len(distinct)))
    # Without the common term, words that barely vary would weigh as much as those that are really seen.
    spread = np.linalg.norm(rows, axis=0)
    rows = rows / (spread + np.quantile(spread, 0.9) + _LEAST_SPREAD)
    chunks = np.array_split(np.vstack([observed, shuffled]), _CHUNKS)
    statistics = np.concatenate([np.abs(chunk @ rows).max(1) for chunk in chunks])
    return float(np.mean(statistics >= statistics[0] * (1 - 1e-5)))


def holm(p_values: list[float]) -> list[float]:
    """P-values adjusted so that the chance of any false claim among them stays within the level."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)].tolist()
