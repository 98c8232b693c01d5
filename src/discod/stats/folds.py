"""Cross-validation folds that keep related images together."""

from collections.abc import Iterator, Sequence

import numpy as np

from discod.arrays import Array, Indices, Mask

FOLDS = 5


def folds(
    sets: Sequence[np.ndarray], generator: np.random.Generator, units: Sequence[Indices] | None = None
) -> Iterator[tuple[list[np.ndarray], list[np.ndarray]]]:
    """The images to choose on and the images to test on, in turn. None if a set has a single image or unit."""
    count = min(FOLDS, *(len(np.unique(set_units)) for set_units in units or ()), *map(len, sets))
    if units is None:
        assigned = [generator.permutation(len(rows)) % count for rows in sets]
    else:
        fold_of = np.full(1 + max(set_units.max() for set_units in units), -1)
        for set_units in units:
            new = generator.permutation(np.unique(set_units[fold_of[set_units] < 0]))
            fold_of[new] = np.arange(len(new)) % count
        assigned = [fold_of[set_units] for set_units in units]
    for fold in range(count):
        if all(0 < np.sum(set_folds == fold) < len(set_folds) for set_folds in assigned):
            yield (
                [rows[set_folds != fold] for rows, set_folds in zip(sets, assigned, strict=True)],
                [rows[set_folds == fold] for rows, set_folds in zip(sets, assigned, strict=True)],
            )


def balanced_folds(
    strata: Indices, units: Indices, count: int, generator: np.random.Generator, sizes: Array | None = None
) -> Indices:
    """Each image's fold. Units stay whole; the largest go first, each to the fold that has least of its strata.

    Folds of unequal `sizes` are filled by Sainte-Laguë's method.
    """
    from scipy import sparse  # slow to import, and `compare` does without

    _, units = np.unique(units, return_inverse=True)
    holdings = sparse.csr_array((np.ones(len(units)), (units, strata)))  # [units, strata]
    shares = 1 / np.maximum(np.bincount(strata), 1)
    filled, chosen = np.zeros((count, holdings.shape[1])), np.zeros(holdings.shape[0], np.intp)
    shuffled = generator.permutation(len(chosen))
    for unit in shuffled[np.argsort(-np.bincount(units)[shuffled], kind="stable")]:
        span = slice(holdings.indptr[unit], holdings.indptr[unit + 1])
        held, amounts = holdings.indices[span], holdings.data[span] * shares[holdings.indices[span]]
        loads = filled[:, held] @ amounts
        chosen[unit] = np.argmin(loads if sizes is None else (loads + amounts @ amounts / 2) / sizes)
        filled[chosen[unit], held] += amounts
    return chosen[units]


def held_out(folds: Indices) -> list[Mask]:
    """The images of each fold; none if all are in one, which leaves nothing to learn from."""
    return [folds == fold for fold in np.unique(folds)] if len(np.unique(folds)) > 1 else []
