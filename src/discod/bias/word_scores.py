"""Score the core words as what sets some images of a class apart from others of the same class."""

from collections.abc import Sequence

import numpy as np

from discod.arrays import Array
from discod.naming.profile import Profile, profile
from discod.naming.sighting import COSINE_SCALE
from discod.vocabulary.table import Vocabulary

# Mistakes and correct images are much alike, so how far a word moves between them counts for more than in `compare`.
_EFFECT_WEIGHT = 1.25
_LENGTH_SCALE = 3
_LEAST_SPREAD = 0.005  # of scores within a set; one image alone has none


def word_scores(contrasts: Sequence[tuple[Array, Array]], vocabulary: Vocabulary) -> Array:
    """[2, words]: each word's score as the distinct concept of the first sets, then of the second sets."""

    def both_ways(images: Array, others: Array) -> list[Array]:
        first, second = profile(images, vocabulary), profile(others, vocabulary)
        return [_score(first, second, vocabulary), _score(second, first, vocabulary)]

    information = [1 / (1 / len(images) + 1 / len(others)) for images, others in contrasts]
    return np.average([both_ways(*sides) for sides in contrasts], 0, information)


def _score(inside: Profile, outside: Profile, vocabulary: Vocabulary) -> Array:
    """The weights come from a conditional logistic regression on the core words and the tidy pairs."""
    spread = np.sqrt((inside.variance + outside.variance) / 2 + _LEAST_SPREAD**2)
    effect = (inside.mean_score - outside.mean_score) / spread
    return (
        3.7 * _log(inside.presence.mean(0))
        + 4.8 * _log(inside.presence).mean(0)
        + 3.7 * COSINE_SCALE * inside.surplus
        - 2.5 * _log(outside.presence.mean(0))
        - 2.6 * COSINE_SCALE * outside.surplus
        + 4.2 * np.tanh(effect)
        + _EFFECT_WEIGHT * effect
        - 4.7 * _LENGTH_SCALE * vocabulary.lengths
        + 0.7 * vocabulary.is_subject
        - 5.8 * vocabulary.is_broad
    )


def _log(probability: Array) -> Array:
    return np.log(probability + 0.003) / 3
