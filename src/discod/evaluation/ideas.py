"""Ideas to check against a pair, whose answers are known."""

from functools import cache

import numpy as np

from discod.evaluation.answers import ROLES, Pair
from discod.vocabulary.built_in import all_words, core_words
from discod.vocabulary.words import EVERYDAY, OBJECT, USUAL


def absent_ideas(pair: Pair, count: int, generator: np.random.Generator) -> list[str]:
    """Everyday objects at random, which are hardly ever in a photo by chance."""
    return _absent(_everyday_objects(), pair, count, generator)


def absent_attributes(pair: Pair, count: int, generator: np.random.Generator) -> list[str]:
    return _absent(
        [word.label for word in core_words() if not word.is_subject and word.mark != USUAL], pair, count, generator
    )


def _absent(labels: list[str], pair: Pair, count: int, generator: np.random.Generator) -> list[str]:
    drawn = (labels[n] for n in generator.permutation(len(labels))[: 10 * count])
    return [label for label in drawn if not any(pair.credit(label, role) for role in range(len(ROLES)))][:count]


@cache
def _everyday_objects() -> list[str]:
    return [word.label for word in all_words() if word.kind == OBJECT and word.mark == EVERYDAY]
