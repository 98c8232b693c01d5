"""What groups of images show, judged by the words that fit them best."""

import numpy as np

from discod.arrays import Array, Mask
from discod.stats.auc import separation
from discod.vocabulary.table import Vocabulary

_KINDS_OF_FAULT = ("picture", "detail")
_LEAST_SEPARATION, _LEAST_SHARE, _LAG = 0.9, 0.6, 0.03
_MOST_COMMON_LAG = 0.02


class Subjects:
    def __init__(self, embeddings: Array, vocabulary: Vocabulary) -> None:
        is_fault = np.any([vocabulary.of_kind(kind) for kind in _KINDS_OF_FAULT], axis=0)
        self._embeddings, self._words = embeddings, vocabulary.embeddings
        self._is_subject = vocabulary.is_subject & ~is_fault

    def is_new(self, group: Mask, others: Mask) -> bool:
        """Whether one subject fits most of the group nearly best, and hardly any of the other images."""
        word = self._words[self._cosines(group).argmax()]
        inside = self._embeddings[group][:100]
        lags = (inside @ self._words.T).max(1, where=self._is_subject, initial=-1) - inside @ word
        apart = separation(inside @ word, self._embeddings[others] @ word)
        return bool(np.mean(lags < _LAG) >= _LEAST_SHARE and apart >= _LEAST_SEPARATION)

    def are_one(self, first: Mask, second: Mask) -> bool:
        """Whether one word fits both groups nearly as well as the best word for each."""
        lags = [cosines.max() - cosines for cosines in map(self._cosines, (first, second))]
        return bool(np.maximum(*lags).min() <= _MOST_COMMON_LAG)

    def _cosines(self, group: Mask) -> Array:
        return np.where(self._is_subject, self._words @ self._embeddings[group].mean(0), -1)
