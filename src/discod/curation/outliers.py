"""The images that lie far from all the others."""

import numpy as np

from discod.arrays import Array, Indices, unit
from discod.naming.namer import Namer
from discod.records.comparison import LIKELY

_LEAST_IMAGES, _REFERENCE, _CHUNK = 10, 4000, 1000
_NEIGHBOURS, _NEIGHBOUR_SHARE = (3, 40), 0.06
_LEAST_SCORE = 3.5


def find_outliers(
    embeddings: Array, among: Indices, groups: Indices, generator: np.random.Generator
) -> tuple[Indices, Array]:
    """The oddest first, with their scores. Images of one of `groups` are copies, and do not vouch for each other.

    Strays come in small batches, so an image is measured against more neighbours than a batch has.
    """
    different = among[np.unique(groups[among], return_index=True)[1]]
    if len(different) < _LEAST_IMAGES:
        return among[:0], np.zeros(0)
    known = generator.permutation(different)[:_REFERENCE]
    reference, count = (
        unit(embeddings[known].astype(np.float32)),
        int(np.clip(_NEIGHBOUR_SHARE * len(known), *_NEIGHBOURS)),
    )

    def distances(rows: Indices) -> Array:
        gaps = 1 - unit(embeddings[rows].astype(np.float32)) @ reference.T
        gaps[groups[rows, None] == groups[known]] = 2
        return np.partition(gaps, count - 1, axis=1)[:, count // 2 : count].mean(1)

    values = np.concatenate([distances(among[start : start + _CHUNK]) for start in range(0, len(among), _CHUNK)])
    usual, upper = np.quantile(values, [0.5, 0.84])
    scores = (values - usual) / max(upper - usual, 0.01)
    order = np.argsort(-scores, kind="stable")[: np.sum(scores >= _LEAST_SCORE)]
    return among[order], scores[order]


def word_for(image: Array, others: Array, namer: Namer) -> str | None:
    """`image` is [1, width]."""
    return next((word.label for word in namer.name([image, others]).distinct[0][:1] if word.confidence >= LIKELY), None)
