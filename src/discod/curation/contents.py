"""What a set holds: a few words that between them cover most of its images."""

import numpy as np

from discod.arrays import Array, Indices
from discod.inputs.embedded import Regions
from discod.naming.namer import Namer
from discod.naming.presence import can_count
from discod.naming.shortlist import words_for
from discod.settings import LIKELY
from discod.vocabulary.phrasebook import thinned

_MAX_WORDS, _MIN_SHARE, _MIN_IMAGES = 12, 0.02, 2
_CLEARLY_SHOWN = 0.75  # the mean probability of the images that are counted


def find_contents(images: Array, regions: Regions | None, namer: Namer) -> list[tuple[str, Indices]]:
    """Each word with its images, the clearest first. A word is taken for the images that it adds.

    Words are chosen by what the images are about, and then counted wherever they are seen.
    """
    words = words_for([thinned(images)], namer.book)
    words = words.only(np.flatnonzero(words.is_allowed & words.is_subject & ~words.is_broad).tolist())
    probabilities = namer.presence.probabilities_of_words(images, words)
    shown, left, labels = probabilities > LIKELY, np.ones(len(images), bool), list[str]()
    is_clear = (probabilities * shown).sum(0) >= _CLEARLY_SHOWN * shown.sum(0)
    while len(labels) < _MAX_WORDS:
        word = int((np.square(probabilities * shown)[left].sum(0) * is_clear).argmax())
        if not is_clear[word] or shown[left, word].sum() < max(_MIN_IMAGES, _MIN_SHARE * len(images)):
            break
        labels.append(words.words[word].label)
        left &= ~shown[:, word]
    counted = zip(labels, namer.presence.probabilities(images, namer.book.ideas(labels), regions).T, strict=True)
    found = [
        (label, np.argsort(-own, kind="stable")[: np.sum(own > LIKELY)])
        for label, own in counted
        if can_count(own) and own.max() > LIKELY
    ]
    return sorted(found, key=lambda entry: -len(entry[1]))
