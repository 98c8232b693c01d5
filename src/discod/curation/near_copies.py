"""Find the pictures that were saved again, resized, cropped a little, mirrored or brightened. No model is needed.

Coarse outlines propose pairs, and a pair is a copy only if it agrees in detail once it is aligned.
"""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product

import numpy as np

from discod.arrays import Array, Indices, Mask, components, unit
from discod.curation.alignment import WHOLE, are_same
from discod.curation.neighbours import Neighbours
from discod.progress import Progress, counted, silent

# The parts of a picture that a copy may show.
_SPANS = {length: [(start, length) for start in (0, (1 - length) / 2, 1 - length)] for length in (0.9, 0.8)}
_CROPS = [
    *(view for spans in _SPANS.values() for view in product(spans, spans)),
    *(view for span in _SPANS[0.8] for view in (((0, 1), span), (span, (0, 1)))),
]
_VIEWS = np.concatenate([WHOLE, np.array(_CROPS, np.float32)])
_FREQUENCIES, _EMPHASIS = 8, 0.75
_NEIGHBOURS, _OF_A_CROP, _MAX_TRIED, _MIN_COSINE = 6, 3, 10, 0.75
_MAX_COPIES = 8, 30  # different files of one picture: a quarter of the set, within these bounds
_SAME_EMBEDDING = 0.99  # a cosine, where there are no pixels
_BATCH, _MAX_THREADS = 128, 8


@dataclass(frozen=True)
class Copies:
    groups: Indices  # for each image, the first of its copies
    links: Indices  # [pairs, 2]: the copies that were matched directly
    scenes: Indices  # the same, for images so many and so alike that they may come from a fixed camera; -1 for others


def find_copies(thumbnails: np.ndarray, hashes: Sequence[str], progress: Progress = silent) -> Copies:
    firsts, files = np.unique(hashes, return_index=True, return_inverse=True)[1:]
    links = _matches(thumbnails, firsts, np.arange(len(firsts)), progress)
    # The images of a large group are each other's nearest neighbours, so one of each is tried against the other groups.
    while True:
        groups = components(links, len(hashes))[firsts]
        leaders, sizes = np.unique(groups, return_counts=True)
        more = _matches(thumbnails, leaders, np.flatnonzero(sizes >= _OF_A_CROP), silent)
        if not len(more):
            return _grouped(links, firsts[files])
        links = np.vstack([links, more])


def _matches(thumbnails: np.ndarray, images: Indices, queries: Indices, progress: Progress) -> Indices:
    """Return [pairs, 2]: the copies, among `images`, of those at the positions `queries`."""
    if not len(queries):
        return np.zeros((0, 2), np.intp)
    pairs, views, mirrored = _proposals(thumbnails["grey"], images, queries, progress)

    def judged(rows: Indices) -> Mask:
        return are_same(thumbnails[pairs[rows, 0]], thumbnails[pairs[rows, 1]], _VIEWS[views[rows]], mirrored[rows])

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as threads:
        results = threads.map(judged, batches := _batches(len(pairs)))
        same = [next(results) for _ in counted(batches, "Comparing near copies", progress)]
    return pairs[np.concatenate([np.zeros(0, bool), *same])]


def copies_by_embedding(embeddings: Array) -> Copies:
    """For want of pixels. It misses most copies that were changed."""
    found, cosines = Neighbours.of(embeddings, _NEIGHBOURS)
    rows, ranks = np.nonzero(cosines >= _SAME_EMBEDDING)
    return _grouped(np.column_stack([rows, found[rows, ranks]]), np.arange(len(embeddings)))


def _grouped(links: Indices, identical: Indices) -> Copies:
    """`identical` has, for each image, the first with the same bytes."""
    groups, different = components(links, len(identical)), np.unique(identical)
    sizes = np.bincount(groups[different], minlength=len(groups))
    is_one_scene = (sizes > np.clip(len(different) / 4, *_MAX_COPIES))[groups[identical]]
    links = np.vstack([links[~is_one_scene[links[:, 0]]], np.column_stack([identical, np.arange(len(groups))])])
    scenes = np.where(is_one_scene, groups[identical], -1)
    return Copies(components(links, len(groups)), links[links[:, 0] != links[:, 1]], scenes)


def _batches(count: int) -> list[Indices]:
    return [np.arange(start, min(start + _BATCH, count)) for start in range(0, count, _BATCH)]


def _outlines(greys: np.ndarray, views: Array) -> Array:
    """[images, views, frequencies down, frequencies across]: the lowest, with the higher ones given more say."""
    side, steps = greys.shape[1], np.arange(_FREQUENCIES)
    places = ((np.arange(side) + 0.5) / side - views[..., :1]) / views[..., 1:]  # [views, y and x, side]
    inside = np.clip(np.minimum(places, 1 - places) * side * views[..., 1:] + 0.5, 0, 1)[..., None, :]
    waves = np.cos(np.pi * steps[:, None] * places[..., None, :]) * inside
    waves[..., 1:, :] -= waves[..., 1:, :].sum(-1, keepdims=True) * inside / inside.sum(-1, keepdims=True)
    down, across = waves.astype(np.float32).swapaxes(0, 1)
    values = down @ greys[:, None].astype(np.float32) @ across.swapaxes(1, 2)
    return values * np.hypot(steps[:, None], steps).astype(np.float32) ** _EMPHASIS


def _proposals(
    greys: np.ndarray, images: Indices, queries: Indices, progress: Progress
) -> tuple[Indices, Indices, Mask]:
    """Pairs of a source and a target, with the source's view that the target is like and whether it is mirrored."""
    batches, width = _batches(len(images)), _FREQUENCIES**2
    wholes = np.concatenate([_outlines(greys[images[rows]], WHOLE) for rows in batches])
    mirror = np.where(np.arange(_FREQUENCIES) % 2, -1, 1).astype(np.float32)
    index, parts = Neighbours(unit(np.hstack([wholes, wholes * mirror]).reshape(-1, width))), []
    for rows in counted([queries[batch] for batch in _batches(len(queries))], "Looking for near copies", progress):
        outlines = unit(_outlines(greys[images[rows]], _VIEWS).reshape(len(rows), -1, width))
        whole = index.nearest(outlines[:, 0], _NEIGHBOURS)
        cropped = index.nearest(outlines[:, 1:].reshape(-1, width), _OF_A_CROP)
        found, cosines = (np.hstack([a, b.reshape(len(rows), -1)]) for a, b in zip(whole, cropped, strict=True))
        views = np.repeat(range(len(_VIEWS)), [whole[0].shape[1], *[cropped[0].shape[1]] * len(_CROPS)])
        sources, columns = np.nonzero((cosines >= _MIN_COSINE) & (found // 2 != rows[:, None]))
        # Each target with its best view, then each source's best targets.
        order = np.lexsort([-cosines[sources, columns], sources])
        keys = (sources * len(images) + found[sources, columns] // 2)[order]
        order = order[np.sort(np.unique(keys, return_index=True)[1])]
        order = order[np.arange(len(order)) - np.searchsorted(sources[order], sources[order]) < _MAX_TRIED]
        chosen = sources[order], columns[order]
        parts.append((rows[chosen[0]], found[chosen], views[chosen[1]], cosines[chosen]))
    sources, found, views, cosines = map(np.concatenate, zip(*parts, strict=True))
    pairs, order = np.column_stack([sources, found // 2]), np.argsort(-cosines, kind="stable")
    order = order[np.unique(np.sort(pairs[order], axis=1) @ [len(images), 1], return_index=True)[1]]  # each pair once
    return images[pairs[order]], views[order], found[order] % 2 == 1
