"""Find the images that are no independent evidence: near copies, and the frames of a clip or a burst."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from discod.arrays import Array, Indices, Texts, at_most, components, unit
from discod.curation.neighbours import Neighbours
from discod.encoders.embed import with_thumbnails
from discod.inputs.embedded import EmbeddedSet, Picture
from discod.inputs.images.packed import split_frame
from discod.inputs.images.pixels import histograms, layouts

# Embeddings alone cannot tell another frame of a clip from another photo of the same kind, so colours get a say.
_MAX_DISTANCE = 0.2  # 1 - the embeddings' cosine
_MAX_JOINT_DISTANCE = 0.002  # that, times 1 - the likeness of the colours or of the layouts
_MIN_DISTANCE = 0.02  # or a model that sees all images as alike would overrule the pixels
_MAX_DISTANCE_WITHOUT_PIXELS = 0.03
_TIMES_CLOSER, _MAX_LAYOUT_GAP = 30, 0.1
_NEIGHBOURS, _SAMPLE = 10, 60


def related_groups(images: EmbeddedSet, copies: Indices | None = None) -> Indices:
    """Return a number for each image, which it shares with those that are no independent evidence.

    Those are its exact copies, its near `copies` if they are given, the frames of its video, and the images of its
    unit. Where the user gave no units, images that look like frames of one clip stand in for them.
    """
    if images.units is not None:
        first: Sequence[str] | Indices = list(images.units)
    elif images.embeddings.shape[1]:
        first = _frames_of_clips(images.embeddings, with_thumbnails(images).pixels)
    else:
        first = np.arange(len(images.embeddings))
    return joined(first, images.hashes or None, copies, clips_of(images.pictures))


def _frames_of_clips(embeddings: Array, pixels: Array | None) -> Indices:
    """For each image, the first image of its clip. Likeness chains, as it does along a clip."""
    found, _ = Neighbours.of(embeddings, _NEIGHBOURS)
    pairs = np.column_stack([np.arange(len(found)).repeat(found.shape[1]), found.ravel()])
    chunks = np.array_split(pairs, len(pairs) // 10_000 + 1)
    gaps = np.concatenate([_gaps(embeddings, pixels, chunk) for chunk in chunks])
    # All scans look alike, so frames must also be far more alike than this set's images usually are.
    usual = float(np.quantile(_gaps(embeddings, pixels, _some_pairs(len(embeddings))), 0.75))
    return components(pairs[gaps <= min(1, usual / (_TIMES_CLOSER if pixels is not None else 2))], len(embeddings))


def clips_of(pictures: Sequence[Picture]) -> list[str] | None:
    """For `joined`: the video of each frame. None if there is no frame."""
    videos = [split_frame(p.source) if isinstance(p.source, Path) else None for p in pictures]
    return [str(video[0] if video else place) for place, video in enumerate(videos)] if any(videos) else None


def is_one_scene(embeddings: Array, pixels: Array | None) -> bool:
    """Whether most pairs of the images are as alike as frames, and have the same layout, as from a fixed camera."""
    pairs = _some_pairs(len(embeddings))
    is_alike = _gaps(embeddings, pixels, pairs) <= 1
    if pixels is not None:
        is_alike &= _unlikeness(_layouts(pixels[pairs.T.ravel()])) <= _MAX_LAYOUT_GAP
    return len(embeddings) > 2 and bool(is_alike.mean() > 0.5)


def _some_pairs(count: int) -> Indices:
    some = at_most(_SAMPLE, np.arange(count))
    return some[np.column_stack(np.triu_indices(len(some), count > 1))]


def _unlikeness(rows: Array) -> Array:
    """Of the first half's rows with the second's."""
    first, second = np.split(unit(rows), 2)
    return 1 - np.sum(first * second, 1)


def _layouts(pixels: Array) -> Array:
    return layouts(pixels) - layouts(pixels).mean(1, keepdims=True)


def _gaps(embeddings: Array, pixels: Array | None, pairs: Indices) -> Array:
    """For each pair; up to 1, they look like frames of a clip."""
    distances = _unlikeness(embeddings[both := pairs.T.ravel()])
    if pixels is None:
        return distances / _MAX_DISTANCE_WITHOUT_PIXELS
    unlike = np.minimum(_unlikeness(histograms(pixels[both])), _unlikeness(_layouts(pixels[both])))
    joint = np.maximum(distances, _MIN_DISTANCE) * unlike
    return np.maximum(distances / _MAX_DISTANCE, joint / _MAX_JOINT_DISTANCE)


def joined(first: Sequence[str] | Indices, *others: Sequence[str] | Indices | Texts | None) -> Indices:
    """A number for each image, the same within any group of any grouping. It follows the order of the first's names."""
    names = np.unique(first, return_inverse=True)[1]
    links = [np.zeros((0, 2), np.intp)]
    for groups in (groups for groups in others if groups is not None):
        leaders, members = np.unique(groups, return_index=True, return_inverse=True)[1:]
        links.append(np.column_stack([names, names[leaders[members]]]))
    return np.unique(components(np.vstack(links), len(names))[names], return_inverse=True)[1]
