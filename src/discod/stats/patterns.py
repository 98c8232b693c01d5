"""Whether mistakes are more alike than chance allows."""

import numpy as np
from scipy.stats import rankdata

from discod.arrays import Array, Indices, Mask
from discod.stats.permutation import PERMUTATIONS

_CHUNKS = 8
_LEAST_SPREAD = 1e-6


def chance_of_pattern(
    words: Array, embeddings: Array, wrong: Mask, units: Indices, generator: np.random.Generator
) -> float:
    """A permutation test with two statistics: the word that goes most with the mistakes, and their mean's shift.

    The first notices a rare concept, the second one that no single word holds. The word and the statistic are
    chosen again in every permutation. Images of one unit err together, so where units have several, each unit's
    whole contribution has its sign flipped instead.
    """
    features = np.hstack([embeddings, words])
    rows, observed = features - features.mean(0), (wrong - wrong.mean()).astype(np.float32)
    distinct, units = np.unique(units, return_inverse=True)
    if len(distinct) == len(units):
        shuffled = generator.permuted(np.tile(observed, (PERMUTATIONS, 1)), axis=1)
    else:
        contributions = np.zeros((len(distinct), features.shape[1]), np.float32)
        np.add.at(contributions, units, rows * observed[:, None])
        rows, observed = contributions, np.ones(len(distinct), np.float32)
        shuffled = generator.choice(np.array([-1, 1], np.float32), (PERMUTATIONS, len(distinct)))
    shifts, by_word = np.split(rows, [embeddings.shape[1]], axis=1)
    # Without the common term, words that barely vary would weigh as much as those that are really seen.
    spread = np.linalg.norm(by_word, axis=0)
    by_word = by_word / (spread + np.quantile(spread, 0.9) + _LEAST_SPREAD)

    chunks = np.array_split(np.vstack([observed, shuffled]), _CHUNKS)
    statistics = np.hstack(
        [[np.abs(chunk @ by_word).max(1), np.linalg.norm(chunk @ shifts, axis=1)] for chunk in chunks]
    )
    # Rounded, so that equal outcomes tie whatever order they were summed in.
    extremeness = rankdata(-statistics.round(4), "max", axis=1).min(0)
    return float(np.mean(extremeness <= extremeness[0]))
