"""Ideas to check against a pair, whose answers are known."""

from functools import cache

import numpy as np

from discod.evaluation.answers import ROLES, Pair
from discod.vocabulary.built_in import all_words
from discod.vocabulary.words import EVERYDAY, OBJECT


def absent_ideas(pair: Pair, count: int, generator: np.random.Generator) -> list[str]:
    """Everyday objects at random, which are hardly ever in a photo by chance."""
    drawn = (_everyday_objects()[n] for n in generator.permutation(len(_everyday_objects()))[: 10 * count])
    return [label for label in drawn if not any(pair.is_right(label, role) for role in range(len(ROLES)))][:count]


@cache
def _everyday_objects() -> list[str]:
    return [word.label for word in all_words() if word.kind == OBJECT and word.mark == EVERYDAY]
