"""What groups of images show, judged by the words that fit them best."""

from functools import cached_property

import numpy as np

from discod.arrays import Array, Mask
from discod.changes.groups import Pool
from discod.curation.traits import BLANK, traits_of
from discod.stats.auc import separation
from discod.vocabulary.table import Vocabulary

_KINDS_OF_FAULT = ("picture", "detail")
_MIN_TO_JUDGE = 9  # fewer images always have some subject in common
_IMAGES_SEEN, _WORDS_FOR_AN_IMAGE = 600, 12
_MIN_SEPARATION, _MIN_SHARE, _MAX_ELSEWHERE, _MAX_LAG = 0.9, 0.6, 0.1, 0.03
# In cosine. The best word for a few images fits them better by chance, so small groups are allowed more.
_MAX_COMMON_LAG, _CHANCE_LAG = 0.019, 0.045


class Subjects:
    def __init__(self, pool: Pool, vocabulary: Vocabulary) -> None:
        self._embeddings, self._levels, self._vocabulary = pool.embeddings, pool.levels, vocabulary

    def trait_of(self, group: Mask, others: Mask, expected: int | None) -> int | None:
        """What the pixels show of a group. A new kind of scene brings its own colours, and is named for the scene."""
        if not group.any() or not (traits := traits_of(self._levels[group], self._levels[others])):
            return None
        if traits[0] != BLANK and group.sum() >= _MIN_TO_JUDGE and self.is_new(group, others):
            return None
        return expected if expected in traits else traits[0]

    def is_new(self, group: Mask, others: Mask) -> bool:
        """Whether one subject fits most of the group nearly best, and hardly any of the other images."""
        cosines = self._cosines[:, self._cosines[group].mean(0).argmax()]
        fits = self._cosines.max(1) - cosines < _MAX_LAG
        is_apart = separation(cosines[group], cosines[others]) >= _MIN_SEPARATION
        return bool(is_apart and fits[group].mean() >= _MIN_SHARE and fits[others].mean() <= _MAX_ELSEWHERE)

    def are_one(self, first: Mask, second: Mask) -> bool:
        """Whether one word fits both groups nearly as well as the best word for each."""
        lags = [cosines.max() - cosines for cosines in (self._cosines[group].mean(0) for group in (first, second))]
        return bool(np.maximum(*lags).min() <= _MAX_COMMON_LAG + _CHANCE_LAG / min(first.sum(), second.sum()))

    @cached_property
    def _cosines(self) -> Array:
        """[images, words], for the subjects that are among the best for some image."""
        is_fault = np.any([self._vocabulary.of_kind(kind) for kind in _KINDS_OF_FAULT], axis=0)
        words = self._vocabulary.embeddings[self._vocabulary.is_subject & ~is_fault]
        seen = self._embeddings[:: -(-len(self._embeddings) // _IMAGES_SEEN)] @ words.T
        best = np.argpartition(seen, -_WORDS_FOR_AN_IMAGE, axis=1)[:, -_WORDS_FOR_AN_IMAGE:]
        return self._embeddings @ words[np.unique(best)].T
