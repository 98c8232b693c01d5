"""How far the found differences can be trusted. All functions take scores or embeddings, one row an image."""

from collections.abc import Iterator, Sequence

import numpy as np

from discod.concepts import Verdict
from discod.discovery.reshuffles import Design, Indices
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


def permutation_p_value(
    scores: Sequence[Array], generator: np.random.Generator, units: Sequence[Indices] | None = None
) -> float | None:
    """Test whether any column of [images, words] scores tells the sets apart.

    The statistic is the largest share of a word's variance that the sets explain. The best word is chosen again
    for every reshuffle, so trying thousands of words buys no false alarms. None if the sets are too small for
    any outcome to reach the level. With `units`, each unit's mean in each set stands for its images.
    """
    design = Design.of([len(rows) for rows in scores], units)
    sizes = np.bincount(design.labels)
    if min(sizes) < 2 or design.outcomes(PERMUTATIONS) * LEVEL < 1:
        return None
    pooled = np.zeros((len(design.labels), scores[0].shape[1]))
    np.add.at(pooled, design.blocks, np.concatenate(scores).astype(np.float64))
    pooled /= np.bincount(design.blocks)[:, None]
    for pool in design.pools:  # a unit that lies in several sets is compared with itself
        pooled[pool] -= pooled[pool].mean(0)
    pooled /= np.maximum(pooled.std(0), 1e-5)  # the floor keeps rounding error from passing for a difference

    def statistic(labellings: Indices) -> Array:  # [labellings, blocks] to [labellings]
        between = sum(((labellings == position) @ pooled) ** 2 / size for position, size in enumerate(sizes))
        return np.max(between, axis=1)

    labellings = design.labellings(PERMUTATIONS, generator)
    shuffled = np.concatenate([statistic(chunk) for chunk in np.array_split(labellings, 8)])
    return float(np.mean(shuffled >= statistic(design.labels[None])[0] - 1e-9))


def verdict(p_value: float | None) -> Verdict:
    if p_value is None:
        return "too_few_images"
    return "different" if p_value <= LEVEL else "no_difference_found"


def folds(
    sets: Sequence[Array], generator: np.random.Generator, units: Sequence[Indices] | None = None
) -> Iterator[tuple[list[Array], list[Array]]]:
    """The images to choose on and the images to judge on, in turn. None if a set has a single image or unit."""
    count = min(FOLDS, *(len(np.unique(own)) for own in units or ()), *map(len, sets))
    if units is None:
        assigned = [generator.permutation(len(rows)) % count for rows in sets]
    else:
        fold_of = np.full(1 + max(own.max() for own in units), -1)
        for own in units:
            new = generator.permutation(np.unique(own[fold_of[own] < 0]))
            fold_of[new] = np.arange(len(new)) % count
        assigned = [fold_of[own] for own in units]
    for fold in range(count):
        if all(0 < np.sum(part == fold) < len(part) for part in assigned):
            yield (
                [rows[part != fold] for rows, part in zip(sets, assigned, strict=True)],
                [rows[part == fold] for rows, part in zip(sets, assigned, strict=True)],
            )
