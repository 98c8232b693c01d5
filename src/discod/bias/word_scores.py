"""Score the core words as what sets some images of a class apart from others of the same class."""

from collections.abc import Sequence

import numpy as np

from discod.arrays import Array
from discod.naming.profile import Profile, profile
from discod.naming.ranking import COSINE_SCALE, LENGTH_SCALE, effect_size, log_scaled
from discod.vocabulary.table import Vocabulary

# Mistakes and correct images are much alike, so how far a word moves between them counts for more than in `compare`.
_EFFECT_WEIGHT = 1.25


def word_scores(contrasts: Sequence[tuple[Array, Array]], vocabulary: Vocabulary) -> Array:
    """[2, words]: each word's score as the distinct concept of the first sets, then of the second sets."""

    def both_ways(images: Array, others: Array) -> list[Array]:
        first, second = profile(images, vocabulary), profile(others, vocabulary)
        return [_score(first, second, vocabulary), _score(second, first, vocabulary)]

    information = [1 / (1 / len(images) + 1 / len(others)) for images, others in contrasts]
    return np.average([both_ways(*sides) for sides in contrasts], 0, information)


def _score(inside: Profile, outside: Profile, vocabulary: Vocabulary) -> Array:
    """The weights come from a conditional logistic regression on the core words and the tidy pairs."""
    effect = effect_size(inside, outside)
    return (
        3.7 * log_scaled(inside.presence.mean(0))
        + 4.8 * log_scaled(inside.presence).mean(0)
        + 3.7 * COSINE_SCALE * inside.surplus
        - 2.5 * log_scaled(outside.presence.mean(0))
        - 2.6 * COSINE_SCALE * outside.surplus
        + 4.2 * np.tanh(effect)
        + _EFFECT_WEIGHT * effect
        - 4.7 * LENGTH_SCALE * vocabulary.lengths
        + 0.7 * vocabulary.is_subject
        - 5.8 * vocabulary.is_broad
    )
