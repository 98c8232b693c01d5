"""Find the images that are no independent evidence: copies, bursts, and frames of one clip."""

import numpy as np

from discod.arrays import Array, Indices, unit
from discod.inputs.images.pixels import histograms, thumbnails

# Embeddings alone cannot tell another frame of a clip from another photo of the same kind, so colours get a say.
_MOST_DISTANCE = 0.2  # 1 - the embeddings' cosine
_MOST_JOINT_DISTANCE = 0.002  # that, times 1 - the likeness of the colours or of the thumbnails
_LEAST_DISTANCE = 0.02  # or a model that sees all images as alike would overrule the pixels
_MOST_DISTANCE_WITHOUT_PIXELS = 0.03


def related_groups(embeddings: Array, pixels: Array | None) -> Indices:
    """For each image, the first image of its group. Likeness chains, as it does along a clip."""
    distances = 1 - embeddings @ embeddings.T
    if pixels is None:
        return _components(distances <= _MOST_DISTANCE_WITHOUT_PIXELS)
    colours, looks = histograms(pixels), unit(thumbnails(pixels) - thumbnails(pixels).mean(1, keepdims=True))
    unlike = 1 - np.maximum(colours @ colours.T, looks @ looks.T)
    joint = np.maximum(distances, _LEAST_DISTANCE) * unlike
    return _components((distances <= _MOST_DISTANCE) & (joint <= _MOST_JOINT_DISTANCE))


def _components(linked: np.ndarray) -> Indices:
    """Importing SciPy's graphs would take longer than a whole cached run."""
    groups = np.full(len(linked), -1)
    for first in range(len(linked)):
        reached = np.array([first] if groups[first] < 0 else [], np.intp)
        while len(reached):
            groups[reached] = first
            reached = np.flatnonzero(linked[reached].any(0) & (groups < 0))
    return groups
