"""The images that lie far from all the others."""

import numpy as np

from discod.arrays import Array, Indices, unit
from discod.naming.namer import Namer
from discod.settings import LIKELY

_MIN_IMAGES, _REFERENCE, _CHUNK = 10, 3000, 500
_TEXT_WEIGHT = 0.6
_FRINGE, _TO_THE_FRINGE = 0.15, 0.15  # the share of a class that vouches for no image; and of neighbours, to find it
_NEIGHBOURS, _NEIGHBOUR_SHARE = (3, 30), 0.03
MIN_SCORE, _MIN_SPREAD = 2.5, 0.03
_SURE = 0.8  # the probability that an image shows its word


def outlier_scores(
    embeddings: Array,
    usual: Indices,
    labels: Indices,
    copies: Indices,
    generator: np.random.Generator,
    namer: Namer | None = None,
) -> Array:
    """Return [images]: how far each lies from its neighbours among the `usual` ones, in their standard deviations.

    Copies, and a small cluster of outliers, do not count as each other's neighbours.
    """

    def features(rows: Indices) -> Array:
        """What an image is of counts beside how it looks, or an odd view would outrank another kind of thing."""
        images = unit(embeddings[rows].astype(np.float32))
        return (
            unit(np.hstack([images, _TEXT_WEIGHT * namer.presence.extractor.mean_text_embeddings(images)]))
            if namer
            else images
        )

    different = usual[np.unique(copies[usual], return_index=True)[1]]
    if len(different) < _MIN_IMAGES:
        return np.zeros(len(embeddings))
    known = generator.permutation(different)[:_REFERENCE]
    reference = np.concatenate(list(map(features, _chunks(known))))
    ranked = np.sort(1 - reference @ reference.T)[:, 1 : 2 + int(_TO_THE_FRINGE * len(known))]
    remoteness, is_core = ranked[:, ranked.shape[1] // 2 :].mean(1), np.zeros(len(known), bool)
    for members in (labels[known] == label for label in np.unique(labels[known])):
        is_core[members] = remoteness[members] <= np.quantile(remoteness[members], 1 - _FRINGE)
    known, reference = known[is_core], reference[is_core]
    most, sizes = (
        np.clip(int(_NEIGHBOUR_SHARE * len(known)), *_NEIGHBOURS),
        np.bincount(labels[known] + 1, minlength=labels.max() + 2),
    )

    def distances(rows: Indices) -> Array:
        gaps = np.where(copies[rows, None] == copies[known], 2, 1 - features(rows) @ reference.T)
        counts = np.clip(sizes[labels[rows] + 1] // 2, _NEIGHBOURS[0], most)  # a small class is no cluster of outliers
        return np.sort(np.partition(gaps, most)[:, :most]).cumsum(1)[np.arange(len(rows)), counts - 1] / counts

    values = np.concatenate(list(map(distances, _chunks(np.arange(len(embeddings))))))
    middle, upper = np.quantile(values[usual], [0.5, 0.84])
    return (values - middle) / max(upper - middle, _MIN_SPREAD)


def _chunks(rows: Indices) -> list[Indices]:
    return np.array_split(rows, -(-len(rows) // _CHUNK))


def word_for(image: Array, others: Array, namer: Namer) -> str | None:
    """`image` is [1, width]. One image is little to name by, so the word must also be clearly seen in it alone."""
    for word in namer.name([image, others]).distinct[0][:1]:
        predicted = namer.predictions([image, others], [word.label])[0]
        if word.confidence >= LIKELY and predicted.probabilities[0][0] >= _SURE and predicted.coverage[1] < 1 - _SURE:
            return word.label
    return None
