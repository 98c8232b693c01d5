"""More phrases to search, from what a vision-language model says of the most distinctive images."""

from collections.abc import Sequence

import numpy as np

from discod.arrays import Array
from discod.encoders.describer import Describer
from discod.inputs.embedded import Picture
from discod.stats.auc import direction_apart
from discod.vocabulary.phrasebook import Phrasebook
from discod.vocabulary.proposals import proposed_phrases

_DESCRIBED = 4  # images of each set


def with_descriptions(
    book: Phrasebook, sets: Sequence[Array], pictures: Sequence[Sequence[Picture]], describer: Describer
) -> Phrasebook:
    """`pictures` has one for each row of `sets`."""
    proposals = []
    for position, images in enumerate(sets):
        most = np.argsort(-images @ direction_apart(sets, position), kind="stable")[:_DESCRIBED]
        proposals += proposed_phrases(describer.describe([pictures[position][n] for n in most], book.progress))
    return book.with_words(proposals)
