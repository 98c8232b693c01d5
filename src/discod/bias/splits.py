"""Split images between validation, where biases are found and mitigated, and test, which is only reported."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from discod.arrays import Indices, Mask
from discod.bias.classified import Audited
from discod.errors import DiscodError
from discod.inputs.dataset import TEST, TRAIN, VALIDATION, Dataset
from discod.stats.folds import balanced_folds


@dataclass(frozen=True)
class DataSplit:
    names: NDArray[np.str_]  # for each image: train, validation or test
    validation: Indices  # without exact copies
    searched: Indices  # the images in which biases are looked for, without exact copies
    notes: list[str]
    searches_test: bool


def split_data(audited: Audited, generator: np.random.Generator) -> DataSplit:
    given, images = audited.dataset.splits, audited.images
    names, notes = assign_splits(given, images.labels, images.units, generator)
    validation = _each_once(audited.hashes, names == VALIDATION)
    # Only the user's test split is kept from the search. Holding a random half back would let the seed pick the bias.
    searches_test = given is None or TEST not in given or not {TRAIN, VALIDATION} & set(given)
    searched = _each_once(audited.hashes, names != TRAIN) if searches_test else validation
    return DataSplit(names, validation, searched, notes, searches_test)


def require_units_apart(dataset: Dataset) -> None:
    if dataset.units is None or dataset.splits is None or TEST not in dataset.splits:
        return
    learns_from = VALIDATION if VALIDATION in dataset.splits else TRAIN
    seen, tested = (
        {unit for unit, split in zip(dataset.units, dataset.splits, strict=True) if split == side}
        for side in (learns_from, TEST)
    )
    if both := seen & tested:
        raise DiscodError(
            f"The unit {min(both)!r} is in both the {learns_from} and the test split ({len(both)} units are). "
            "Correct the split column, or remove it to get a seeded split."
        )


def related(hashes: Sequence[str], units: Sequence[str] | None) -> Indices:
    """A number for each image, the same for those of one unit and for exact copies. File names play no part."""
    _, contents = np.unique(hashes, return_inverse=True)
    if units is None:
        return contents
    others = np.unique(units, return_inverse=True)[1] + contents.max() + 1
    size = others.max() + 1
    links = sparse.coo_array((np.ones(len(contents)), (contents, others)), shape=(size, size))
    return connected_components(links, directed=False)[1][contents].astype(np.intp)


def assign_splits(
    given: Sequence[str] | None, labels: Indices, units: Indices, generator: np.random.Generator
) -> tuple[NDArray[np.str_], list[str]]:
    """Each image's split, and notes on how it differs from the one given."""
    splits = np.array([TEST] * len(labels) if given is None else given, dtype=f"U{len(VALIDATION)}")
    present, notes = set(splits.tolist()), []
    if present == {TRAIN, TEST}:
        splits[splits == TRAIN] = VALIDATION
        notes.append("There is no validation split, so the training one serves.")
    elif not {VALIDATION, TEST} <= present:
        pool = np.flatnonzero(splits == (VALIDATION if VALIDATION in present else min(present)))
        splits[pool] = np.array([VALIDATION, TEST])[balanced_folds(labels[pool], units[pool], 2, generator)]
        which = "The images" if len(present) == 1 else "The validation images"
        notes.append(f"{which} were split at random between validation and test.")
    if not {VALIDATION, TEST} <= set(splits.tolist()):
        raise DiscodError("The images cannot be split between validation and test: too few are unrelated.")
    if copies := np.isin(units[splits == TEST], units[splits == VALIDATION]).sum():
        notes.append(f"Test images that are copies of validation images flatter the figures ({copies} in all).")
    return splits, notes


def _each_once(hashes: Sequence[str], chosen: Mask) -> Indices:
    """The chosen images without exact copies, in an order that owes nothing to file names or rows."""
    rows = np.flatnonzero(chosen)
    return rows[np.unique(np.array(hashes)[rows], return_index=True)[1]]
