"""The words that one search chooses among."""

from collections.abc import Sequence

import numpy as np

from discod.arrays import Array, Mask, unit
from discod.naming.profile import subject_choice
from discod.settings import LIKELY
from discod.vocabulary.phrasebook import Phrasebook, thinned
from discod.vocabulary.table import Vocabulary
from discod.vocabulary.words import KINDS_WITH_PEOPLE, OBJECT, OF_THINGS, PERSONAL, WHO

_PLAIN_PEOPLE = frozenset(("person", "man", "woman", "boy", "girl", "baby", "couple", "family", "crowd"))
_SIGN_COSINE = 0.3
_WORDS_FOR_PEOPLE = ("person", "body", "sport", "portrait")
_PEOPLE_SHARE = 0.6  # of the probability of all subjects
_PORTRAIT_MARGIN = 0.015  # in cosine, of "a photo of a man or woman" over "a photo of an object"


def words_for(sets: Sequence[Array], book: Phrasebook) -> Vocabulary:
    """The phrases that fit the sets best, less what must not be volunteered."""
    return sayable(book.shortlist(sets), sets)


def sayable(vocabulary: Vocabulary, sets: Sequence[Array]) -> Vocabulary:
    """Return the vocabulary without what must not be volunteered about these images."""
    withheld = vocabulary.marked(PERSONAL)
    if any(shows_people(thinned(images), vocabulary) for images in sets):
        withheld = withheld | vocabulary.marked(OF_THINGS)
    return vocabulary.excluding(withheld & ~vocabulary.is_users)


def jobs_without_signs(shares: Array, vocabulary: Vocabulary) -> Mask:
    """The jobs that only a face could suggest: no thing or place that goes with them is in half of any set."""
    is_person, is_body = under(("person",), vocabulary), under(("body",), vocabulary)
    is_plain = np.array([not _PLAIN_PEOPLE.isdisjoint(wording) for wording in vocabulary.stem_sets])
    is_job = (vocabulary.of_kind("occupation") | is_person) & ~is_plain & ~vocabulary.marked(WHO) & ~vocabulary.is_users
    is_sign = (vocabulary.of_kind(OBJECT) | vocabulary.of_kind("scene")) & ~is_person & ~is_body & (shares >= LIKELY)
    cosines = unit(vocabulary.directions[is_job]) @ unit(vocabulary.directions[is_sign]).T
    is_job[is_job] = cosines.max(1, initial=0) < _SIGN_COSINE
    return is_job


def shows_people(images: Array, vocabulary: Vocabulary) -> bool:
    """Whether a word said of these images would be taken as said of a person."""
    of_people = under(_WORDS_FOR_PEOPLE, vocabulary) | np.any(list(map(vocabulary.of_kind, KINDS_WITH_PEOPLE)), 0)
    is_subject = vocabulary.is_subject
    share = (subject_choice(images @ vocabulary.directions[is_subject].T) @ of_people[is_subject]).mean()
    lead = images.mean(0) @ (vocabulary.centres["appearance"] - vocabulary.centres[OBJECT])
    return bool(share >= _PEOPLE_SHARE or lead >= _PORTRAIT_MARGIN)


def under(labels: Sequence[str], vocabulary: Vocabulary) -> Mask:
    roots = {vocabulary.positions.get((OBJECT, label)) for label in labels}
    return np.array([not roots.isdisjoint([position, *above]) for position, above in enumerate(vocabulary.ancestors)])
