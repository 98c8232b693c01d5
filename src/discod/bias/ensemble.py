"""The one form that every classifier of an audit is stored and applied in. See docs/formats.md."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from discod.arrays import Array, unit
from discod.bias.groups import ConceptSplit, sides_of


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Up to three classifiers, summed, with the effect of an image's found group removed. Unused ones are zero."""

    splits: Sequence[ConceptSplit]
    shifts: Array  # [1 + splits, width]: the embedding of any image, then what each concept adds
    original: Array  # []: the weight of the original scores
    kinds: Array  # [kinds, width]
    membership: Array  # [kinds, classes]
    linear: Array  # [classes, width]
    offsets: Array  # [1 + splits, classes]
    is_cropped: bool = False  # the groups are always found on the whole image

    @classmethod
    def empty(cls, splits: Sequence[ConceptSplit], width: int, classes: int) -> "Ensemble":
        rows = 1 + len(splits)
        shapes = (rows, width), (), (1, width), (1, classes), (classes, width), (rows, classes)
        return cls(splits, *map(np.zeros, shapes))  # type: ignore[arg-type]

    def scores(self, embeddings: Array, original: Array, crops: Array | None = None) -> Array:
        """[images, classes]"""
        design = design_of(self.splits, embeddings)
        neutral = unit((crops if self.is_cropped and crops is not None else embeddings) - design @ self.shifts)
        by_kind = softmax(neutral @ self.kinds.T, axis=-1) @ self.membership
        by_original = self.original * original if self.original else 0  # an image may have no scores
        return by_original + by_kind + neutral @ self.linear.T + design @ self.offsets


def design_of(splits: Sequence[ConceptSplit], embeddings: Array) -> Array:
    """[images, 1 + splits]"""
    return np.pad(sides_of(splits, embeddings), ((0, 0), (1, 0)), constant_values=1)
