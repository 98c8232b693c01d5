"""More phrases to search, from what a vision-language model says of the most telling images."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from discod.changes.samples import Samples
from discod.encoders.describer import Describer
from discod.inputs.embedded import EmbeddedSet
from discod.stats.auc import direction_apart
from discod.vocabulary.phrasebook import Phrasebook
from discod.vocabulary.proposals import proposed_phrases
from discod.vocabulary.table import DESCRIBED

_DESCRIBED = 4  # images of each set


def with_descriptions(
    book: Phrasebook, sets: Sequence[EmbeddedSet], samples: Samples, describer: Describer
) -> Phrasebook:
    proposals = []
    for position, (images, sample) in enumerate(zip(sets, samples.sets, strict=True)):
        unlikeness = sample.embeddings @ direction_apart(samples.embeddings, position)
        telling = sample.positions[np.argsort(-unlikeness, kind="stable")[:_DESCRIBED]]
        proposals += proposed_phrases(describer.describe([images.pictures[n] for n in telling], book.progress))
    return replace(book, vocabulary=book.extended(book.vocabulary, proposals, DESCRIBED))
