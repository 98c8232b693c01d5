"""Cross-validation folds that keep related images together."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from discod.arrays import Array, Indices

FOLDS = 5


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


def deal(strata: Indices, units: Indices, parts: int, generator: np.random.Generator) -> Indices:
    """Each image's part. Units stay whole; the largest go first, each to the part that has least of its strata."""
    _, units = np.unique(units, return_inverse=True)
    holdings = sparse.csr_array((np.ones(len(units)), (units, strata)))  # [units, strata]
    shares = 1 / np.maximum(np.bincount(strata), 1)
    filled, chosen = np.zeros((parts, holdings.shape[1])), np.zeros(holdings.shape[0], np.intp)
    shuffled = generator.permutation(len(chosen))
    for unit in shuffled[np.argsort(-np.bincount(units)[shuffled], kind="stable")]:
        own = slice(holdings.indptr[unit], holdings.indptr[unit + 1])
        held, amounts = holdings.indices[own], holdings.data[own] * shares[holdings.indices[own]]
        chosen[unit] = np.argmin(filled[:, held] @ amounts)
        filled[chosen[unit], held] += amounts
    return chosen[units]
