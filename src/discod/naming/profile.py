"""Words as rivals for a set of images: which of its kind fits best? `ranking` lists the features."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from discod.arrays import Array
from discod.vocabulary.table import Vocabulary
from discod.vocabulary.words import OBJECT

_OBJECT_TEMPERATURE = 0.012
_ATTRIBUTE_TEMPERATURE = 0.016
_NONE_OF_THESE = 0.03  # the score of the answer that no word fits
_SUBJECT_WORDS = 48
_RIDGE = 0.05


@dataclass(frozen=True)
class Profile:
    scores: Array  # [images, words]
    cosines: Array  # [words] the mean cosine of the images with the word's captions
    choice: Array  # [images, words] probability among the words of its kind
    presence: Array  # [images, words] probability among the words of its kind, with narrower words counted in

    @cached_property
    def mean_score(self) -> Array:
        return self.scores.mean(0)


def profile(images: Array, vocabulary: Vocabulary) -> Profile:
    directions, is_subject = vocabulary.directions, vocabulary.is_subject
    scores = images @ directions.T  # [images, words]
    affinity = scores.mean(0)
    implied = directions @ _subject(images.mean(0), affinity, vocabulary)

    # Only half is taken away within a kind, since lemons imply yellow and are yellow all the same.
    unexplained = scores - np.where(is_subject, 0, implied / 2)
    choice = np.zeros_like(scores)
    for kind, members in vocabulary.rivals.items():
        temperature = _OBJECT_TEMPERATURE if kind == OBJECT else _ATTRIBUTE_TEMPERATURE
        choice[:, members] = _choice(unexplained[:, members], temperature)
    return Profile(scores, vocabulary.embeddings @ images.mean(0), choice, vocabulary.covers.gather(choice))


def subject_choice(scores: Array) -> Array:
    return _choice(scores, _OBJECT_TEMPERATURE)


def _choice(scores: Array, temperature: float) -> Array:
    with_none = np.pad(scores, ((0, 0), (0, 1)), constant_values=_NONE_OF_THESE)
    return softmax(with_none / temperature, axis=-1)[:, :-1]


def _subject(mean: Array, affinity: Array, vocabulary: Vocabulary) -> Array:
    """The part of a set's mean embedding that the names of its likeliest objects span.

    Photos of dresses score high on "floral" whatever their pattern. Taking this part away leaves what is true of
    these dresses in particular. Longer phrases are left out, or "floral dress" would explain a true pattern away.
    """
    objects = np.flatnonzero(vocabulary.is_subject & (vocabulary.is_core | (vocabulary.word_counts == 1)))
    likeliest = objects[np.argsort(-affinity[objects], kind="stable")[:_SUBJECT_WORDS]]
    basis = np.vstack([vocabulary.directions[likeliest], vocabulary.centres[OBJECT]])
    return basis.T @ np.linalg.solve(basis @ basis.T + _RIDGE * np.eye(len(basis), dtype=basis.dtype), basis @ mean)
