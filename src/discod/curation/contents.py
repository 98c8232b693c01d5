"""What a set holds: a few words that between them cover most of its images."""

import numpy as np

from discod.arrays import Array, Indices
from discod.naming.namer import Namer
from discod.naming.shortlist import words_for
from discod.settings import LIKELY
from discod.vocabulary.phrasebook import thinned

_MAX_WORDS, _MIN_SHARE, _MIN_IMAGES = 12, 0.02, 2
_CLEARLY_SHOWN = 0.75  # the mean chance of the images that are counted


def find_contents(images: Array, namer: Namer) -> list[tuple[str, Indices]]:
    """Each word with its images, the clearest first. A word is taken for the images that it adds."""
    words = words_for([thinned(images)], namer.book)
    words = words.only(np.flatnonzero(words.is_allowed & words.is_subject & ~words.is_broad).tolist())
    chances = namer.judge.chances_of_words(images, words)
    shown, left, found = chances > LIKELY, np.ones(len(images), bool), list[tuple[str, Indices]]()
    is_clear = (chances * shown).sum(0) >= _CLEARLY_SHOWN * shown.sum(0)
    while len(found) < _MAX_WORDS:
        word = int((np.square(chances * shown)[left].sum(0) * is_clear).argmax())
        if not is_clear[word] or shown[left, word].sum() < max(_MIN_IMAGES, _MIN_SHARE * len(images)):
            break
        found.append((words.words[word].label, np.argsort(-chances[:, word], kind="stable")[: shown[:, word].sum()]))
        left &= ~shown[:, word]
    return sorted(found, key=lambda entry: -len(entry[1]))
