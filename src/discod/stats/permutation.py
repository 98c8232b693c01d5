"""The permutation test of whether sets differ."""

from collections.abc import Sequence

import numpy as np

from discod.arrays import Array, Indices
from discod.stats.design import Design

ALPHA = 0.05
PERMUTATIONS = 1999


def permutation_p_value(
    scores: Sequence[Array],
    generator: np.random.Generator,
    units: Sequence[Indices] | None = None,
    count: int = PERMUTATIONS,
) -> float | None:
    """Test whether any column of [images, words] scores tells the sets apart.

    The statistic is the largest share of a word's variance that the sets explain. The best word is chosen again
    for every permutation, so trying thousands of words buys no false alarms. None if the sets are too small for
    any outcome to reach the level. With `units`, each unit's mean in each set stands for its images.
    """
    design = Design.of([len(rows) for rows in scores], units)
    sizes = np.bincount(design.labels)
    if not can_reach_alpha(design):
        return None
    pooled = np.zeros((len(design.labels), scores[0].shape[1]))
    np.add.at(pooled, design.blocks, np.concatenate(scores).astype(np.float64))
    pooled /= np.bincount(design.blocks)[:, None]
    for pool in design.pools:  # a unit that lies in several sets is compared with itself
        pooled[pool] -= pooled[pool].mean(0)
    pooled /= np.maximum(pooled.std(0), 1e-5)  # the floor keeps rounding error from passing for a difference
    rows = pooled.astype(np.float32)

    def statistic(labellings: Indices) -> Array:  # [labellings, blocks] to [labellings]
        between = sum(((labellings == position) @ rows) ** 2 / int(size) for position, size in enumerate(sizes))
        return np.max(between, axis=1)

    labellings = design.labellings(count, generator)
    shuffled = np.concatenate([statistic(chunk) for chunk in np.array_split(labellings, 8)])
    return float(np.mean(shuffled >= statistic(design.labels[None])[0] * (1 - 1e-4) - 1e-6))


def can_reach_alpha(design: Design) -> bool:
    return bool(np.bincount(design.labels).min() >= 2 and design.outcomes(PERMUTATIONS) * ALPHA >= 1)
