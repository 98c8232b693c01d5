"""Split images between validation, where biases are found and mitigated, and test, which is only reported."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from discod.arrays import Indices, Texts
from discod.curation.near_copies import find_copies
from discod.curation.related import clips_of, joined, related_groups
from discod.encoders.embed import with_thumbnails
from discod.errors import DiscodError
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.splits import TEST, TRAIN, VALIDATION
from discod.inputs.table import ImageTable
from discod.stats.folds import balanced_folds

_MAX_RELATED = 0.2  # of a class; a larger group is a kind of image, such as drawn shapes of one colour


@dataclass(frozen=True)
class DataSplit:
    names: NDArray[np.str_]  # for each image: train, validation or test
    notes: list[str]
    is_made: bool  # whether the test split was drawn at random
    distinct: Indices  # without exact copies within a split, in an order that owes nothing to file names or rows

    def rows(self, *names: str) -> Indices:
        return self.distinct[np.isin(self.names[self.distinct], names)]


def split_data(
    given: Texts | None, hashes: Sequence[str], strata: Indices, units: Indices, generator: np.random.Generator
) -> DataSplit:
    names, notes = assign_splits(given, strata, units, generator)
    is_made = given is None or TEST not in given or not {TRAIN, VALIDATION} & set(given)
    return DataSplit(names, notes, is_made, np.unique(np.char.add(hashes, names), return_index=True)[1])


def require_units_apart(dataset: ImageTable) -> None:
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


def related_images(embedded: EmbeddedSet, labels: Indices) -> Indices:
    """Return the `related_groups`, less those that are found by their look and are too large to be one scene."""
    if embedded.units is not None:
        return related_groups(embedded)
    embedded = with_thumbnails(embedded)
    assert embedded.thumbnails is not None
    groups = related_groups(embedded, find_copies(embedded.thumbnails, embedded.hashes).groups)
    is_kind = np.bincount(groups)[groups] > np.maximum(_MAX_RELATED * np.bincount(labels)[labels], 2)
    alone = len(labels) + np.arange(len(labels))
    return joined(np.where(np.isin(groups, groups[is_kind]), alone, groups), clips_of(embedded.pictures))


def assign_splits(
    given: Texts | None, strata: Indices, units: Indices, generator: np.random.Generator
) -> tuple[NDArray[np.str_], list[str]]:
    """Each image's split, and notes on how it differs from the one given."""
    splits = np.array([TEST] * len(strata) if given is None else given, dtype=f"U{len(VALIDATION)}")
    present, notes = set(splits.tolist()), []
    if present == {TRAIN, TEST}:
        splits[splits == TRAIN] = VALIDATION
        notes.append("There is no validation split, so the training one serves.")
    elif not {VALIDATION, TEST} <= present:
        pool = np.flatnonzero(splits == (VALIDATION if VALIDATION in present else min(present)))
        splits[pool] = np.array([VALIDATION, TEST])[balanced_folds(strata[pool], units[pool], 2, generator)]
        which = "The images" if len(present) == 1 else "The validation images"
        notes.append(f"{which} were split at random between validation and test.")
    if not {VALIDATION, TEST} <= set(splits.tolist()):
        raise DiscodError("The images cannot be split between validation and test: too few are unrelated.")
    if copies := np.isin(units[splits == TEST], units[splits == VALIDATION]).sum():
        notes.append(f"Test images that closely resemble validation images may flatter the figures ({copies} in all).")
    return splits, notes
