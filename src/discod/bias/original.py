"""The classifier under audit: a zero-shot model, or the user's model, known by its scores."""

from dataclasses import dataclass

import numpy as np

from discod.arrays import Array
from discod.errors import DiscodError
from discod.settings import Model

_MIN_PROBABILITY = 1e-6  # tables round, and the log of 0 is no use


@dataclass(frozen=True, eq=False)
class ZeroShot:
    model: Model
    class_vectors: Array  # [classes, width]


@dataclass(frozen=True)
class UserScores:
    """How to read the scores of the user's model."""

    columns: list[str]
    are_probabilities: bool

    @classmethod
    def like(cls, columns: list[str], scores: Array) -> "UserScores":
        return cls(columns, not ((scores < 0) | (scores > 1)).any())

    def logits(self, scores: Array) -> Array:
        """[images, classes], from a column for each class or one for the second of two."""
        if not self.are_probabilities:
            return np.hstack([np.zeros_like(scores), scores]) if len(self.columns) == 1 else scores
        if ((scores < 0) | (scores > 1)).any():
            raise DiscodError("The audited scores were probabilities, and some of these lie outside 0 to 1.")
        scores = np.hstack([1 - scores, scores]) if len(self.columns) == 1 else scores
        return np.log(scores + _MIN_PROBABILITY)
