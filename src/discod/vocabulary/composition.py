"""New phrases, put together from the words that fit a set best. The encoder then judges them like any others."""

import itertools
from collections.abc import Collection, Iterator

import numpy as np

from discod.arrays import Array
from discod.vocabulary.grammar import with_article
from discod.vocabulary.table import Vocabulary
from discod.vocabulary.words import BROAD, MOST_WORDS, OBJECT, PERSONAL, Word

_ADJECTIVES = ("colour", "pattern", "material", "state")


def compose(images: Array, vocabulary: Vocabulary) -> list[Word]:
    """Verb and object, attribute and noun, and a noun with a thing or in a place."""
    fit = images.mean(0) @ vocabulary.directions.T / vocabulary.lengths
    ranked = [vocabulary.words[n] for n in np.argsort(-fit, kind="stable") if vocabulary.is_allowed[n]]

    def best(kinds: Collection[str]) -> Iterator[Word]:
        return (word for word in ranked if word.kind in kinds and word.mark not in (BROAD, PERSONAL))

    def phrases() -> Iterator[Word]:
        nouns = list(itertools.islice((word for word in best([OBJECT]) if len(word.label.split()) <= 2), 2))
        # A verb that takes an object is known by the article after it.
        openings = (word.label.split() for word in best(["activity"]))
        verbs = dict.fromkeys(words[0] for words in openings if words[1:2] in (["a"], ["an"]))
        for verb, noun in itertools.product(list(verbs)[:2], nouns):
            yield Word(f"{verb} {with_article(noun.label)}", "activity", (verb,))
        for noun in nouns[:1]:
            labels = [f"{word.label} {noun.label}" for word in itertools.islice(best(_ADJECTIVES), 1)]
            labels += [f"{noun.label} with {with_article(word.label)}" for word in nouns[1:]]
            labels += [f"{noun.label} in {with_article(word.label)}" for word in itertools.islice(best(["scene"]), 1)]
            yield from (Word(label, OBJECT, (noun.label,)) for label in labels)

    return [word for word in phrases() if _is_sound(word.label) and word.key not in vocabulary.positions]


def _is_sound(label: str) -> bool:
    words = label.split()
    return len(set(words)) == len(words) <= MOST_WORDS
