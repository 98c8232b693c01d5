"""The words that one search chooses among."""

from collections.abc import Sequence

import numpy as np

from discod.arrays import Array
from discod.naming.profile import subject_choice
from discod.vocabulary.composition import compose
from discod.vocabulary.phrasebook import Phrasebook, thinned
from discod.vocabulary.table import COMPOSED, Vocabulary
from discod.vocabulary.words import OBJECT, OF_THINGS, PERSONAL

_KINDS_WITH_PEOPLE = ("activity", "sport", "occupation", "event")
_WORDS_FOR_PEOPLE = ("person", "body", "sport", "headshot")
_PEOPLE_SHARE = 0.6  # of the probability of all subjects
_PORTRAIT_LEAD = 0.015  # in cosine, of "a photo of a man or woman" over "a photo of an object"


def words_for(sets: Sequence[Array], book: Phrasebook) -> Vocabulary:
    """The phrases that fit the sets best, less what must not be volunteered."""
    vocabulary = book.shortlist(sets)
    withheld = vocabulary.marked(PERSONAL)
    if any(shows_people(thinned(images), vocabulary) for images in sets):
        withheld = withheld | vocabulary.marked(OF_THINGS)
    return vocabulary.excluding(withheld & ~vocabulary.is_users)


def with_composed(vocabulary: Vocabulary, sets: Sequence[Array], book: Phrasebook) -> Vocabulary:
    composed = [word for images in sets for word in compose(images, vocabulary)]
    return book.extended(vocabulary, [word for word in composed if word.key not in book.vocabulary.positions], COMPOSED)


def shows_people(images: Array, vocabulary: Vocabulary) -> bool:
    """Whether a word said of these images would be taken as said of a person."""
    roots = {vocabulary.positions.get((OBJECT, label)) for label in _WORDS_FOR_PEOPLE}
    of_people = [
        word.kind in _KINDS_WITH_PEOPLE or not roots.isdisjoint([position, *vocabulary.ancestors[position]])
        for position, word in enumerate(vocabulary.words)
    ]
    is_subject = vocabulary.is_subject
    share = (subject_choice(images @ vocabulary.directions[is_subject].T) @ np.array(of_people)[is_subject]).mean()
    lead = images.mean(0) @ (vocabulary.centres["appearance"] - vocabulary.centres[OBJECT])
    return bool(share >= _PEOPLE_SHARE or lead >= _PORTRAIT_LEAD)
