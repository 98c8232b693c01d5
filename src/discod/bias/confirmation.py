"""Cross-fitting: find a concept on some images, and see whether it marks the mistakes among the others."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.stats import hypergeom

from discod.arrays import Mask
from discod.bias.classified import Classified
from discod.bias.confusions import Clue, Confusion, confusion_of
from discod.bias.groups import split_by
from discod.stats.folds import FOLDS, balanced_folds, held_out
from discod.stats.permutation import LEVEL

LEAST_CONFIRMED = 5  # mistakes that have the concept


@dataclass(frozen=True)
class CrossFit:
    misleads: Mask  # [images]: whether the concept that was found without an image is true of it
    holds: bool


def cross_fit(
    images: Classified,
    is_trusted: Mask,
    confusion: Confusion,
    find: Callable[[Confusion], tuple[Confusion, list[Clue]]],
    generator: np.random.Generator,
) -> CrossFit:
    """`find` is the search for a concept, which is run anew for each fold."""
    truth, taken_for = confusion.truth, confusion.taken_for
    is_counted = is_trusted & (images.labels == truth) & np.isin(images.predictions, [truth, taken_for])
    misleads = np.zeros(len(is_counted), bool)
    for unseen in held_out(balanced_folds(is_counted * (1 + images.wrong), images.units, FOLDS, generator)):
        seen, clues = find(confusion_of(images[is_trusted & ~unseen], truth, taken_for, generator))
        if clues:
            misleads[unseen] = split_by(clues[0], seen).has(images.embeddings[unseen]) != clues[0].absent
    has, wrong = misleads[is_counted], images.wrong[is_counted]
    both = int(np.sum(has & wrong))
    p_value = hypergeom.sf(both - 1, len(has), wrong.sum(), has.sum())  # Fisher's exact test
    return CrossFit(misleads, bool(both >= LEAST_CONFIRMED and p_value <= LEVEL))
