"""How far the found differences can be trusted. All functions take scores or embeddings, one row an image."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from discod.concepts import Verdict
from discod.encoders.protocol import Array

LEVEL = 0.05
PERMUTATIONS = 1999
FOLDS = 5


def separation(own: Array, others: Array) -> float:
    """AUC: the chance that an image of the set scores above an image of the others, with ties as half."""
    ranked = np.sort(others)
    beaten = np.searchsorted(ranked, own, "left") + np.searchsorted(ranked, own, "right")
    return float(beaten.mean() / (2 * len(others)))


def own_and_others(sets: Sequence[Array], own: int) -> tuple[Array, Array]:
    return sets[own], np.concatenate([rows for position, rows in enumerate(sets) if position != own])


def separation_along(direction: Array, sets: Sequence[Array], own: int) -> float:
    return separation(*own_and_others([images @ direction for images in sets], own))


def permutation_p_value(scores: Sequence[Array], generator: np.random.Generator) -> float | None:
    """Test whether any column of [images, words] scores tells the sets apart.

    The statistic is the largest share of a word's variance that the sets explain. The best word is chosen again
    for every reshuffle, so trying thousands of words buys no false alarms. None if the sets are too small for
    any outcome to reach the level.
    """
    sizes = [len(rows) for rows in scores]
    if min(sizes) < 2 or _distinct_partitions(sizes) * LEVEL < 1:
        return None
    pooled = np.concatenate(scores).astype(np.float64)
    # The floor keeps rounding error in a constant column from passing for a difference.
    pooled = (pooled - pooled.mean(0)) / np.maximum(pooled.std(0), 1e-5)
    labels = np.repeat(np.arange(len(sizes)), sizes)

    def statistic(labellings: NDArray[np.intp]) -> Array:  # [labellings, images] to [labellings]
        between = sum(((labellings == position) @ pooled) ** 2 / size for position, size in enumerate(sizes))
        return np.max(between, axis=1)

    if len(sizes) == 2 and math.comb(len(labels), sizes[0]) <= PERMUTATIONS:
        choices = itertools.combinations(range(len(labels)), sizes[1])
        labellings = np.array([np.isin(np.arange(len(labels)), choice) for choice in choices], dtype=np.intp)
    else:
        labellings = np.vstack([labels, generator.permuted(np.tile(labels, (PERMUTATIONS, 1)), axis=1)])
    shuffled = np.concatenate([statistic(chunk) for chunk in np.array_split(labellings, 8)])
    return float(np.mean(shuffled >= statistic(labels[None])[0] - 1e-9))


def verdict(p_value: float | None) -> Verdict:
    if p_value is None:
        return "too_few_images"
    return "different" if p_value <= LEVEL else "no_difference_found"


def folds(sets: Sequence[Array], generator: np.random.Generator) -> Iterator[tuple[list[Array], list[Array]]]:
    """The images to choose on and the images to judge on, in turn. None if a set has a single image."""
    count = min(FOLDS, *map(len, sets))
    assigned = [generator.permutation(len(rows)) % count for rows in sets]
    for fold in range(count if count > 1 else 0):
        yield (
            [rows[part != fold] for rows, part in zip(sets, assigned, strict=True)],
            [rows[part == fold] for rows, part in zip(sets, assigned, strict=True)],
        )


def _distinct_partitions(sizes: list[int]) -> int:
    """Ways to deal the images into sets of these sizes; swapping equal sets changes no statistic."""
    dealings = math.prod(math.comb(total, size) for total, size in zip(itertools.accumulate(sizes), sizes, strict=True))
    return min(dealings // math.prod(math.factorial(sizes.count(size)) for size in set(sizes)), PERMUTATIONS)
