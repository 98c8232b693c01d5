"""Find the pictures that are copies of each other, or neighbouring frames.

Coarse outlines and the backbone's neighbours propose pairs, and the pixels decide once a pair is aligned.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from discod.arrays import Array, Indices, Mask, at_most, components, unit
from discod.curation.alignment import WHOLE, Match, match, plain_correlation, unchanged_share
from discod.curation.neighbours import Graph, Neighbours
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
_MAX_CROPPED = 5000  # images; in more, crops are left to the backbone's neighbours if there are any
_MIN_UNCROPPED_COSINE = 0.93
# For pairs that do not agree everywhere. These were chosen on CIFAR-100 and ../shared: see docs/benchmarks.md.
_MIN_CORRELATION, _MIN_UNCHANGED = 0.93, 0.25  # of an edit to the whole picture; and of one that is pasted on
_MAX_RATIO, _STANDING_OUT = 0.95, 0.3  # of a pair's distance to its radius in the graph
_FIXED_CAMERA = 0.5  # the correlation of an image with its furthest neighbours
_MAX_STEP = 0.5  # the distance from a frame to the next, as a share of that between any two of its clip
_MIN_TRAVEL = 0.25  # that last distance, between pictures of unit length


@dataclass(frozen=True)
class Copies:
    groups: Indices  # for each image, the first of its copies
    links: Indices  # [pairs, 2]: the copies that were matched directly
    # The same as `groups`, for images so many and so alike that they are no copies of one picture; -1 for others.
    clips: Indices  # if they change little by little
    scenes: Indices  # if they do not, as a fixed camera's photos may
    near: Indices  # [pairs, 2]: one picture, but for an edit that changes a part of it, or for a moment's movement

    @cached_property
    def related(self) -> Indices:
        """For each image, the first that any chain of copies, edits and frames joins it to."""
        images = np.arange(len(self.groups))
        of_clips = np.column_stack([images, self.clips])[self.clips >= 0]
        return components(np.vstack([np.column_stack([images, self.groups]), of_clips, self.near]), len(images))


@dataclass(frozen=True)
class _Proposals:
    """Each [pairs], but for `pairs`: the target, perhaps mirrored, may show a view of the source, perhaps turned."""

    pairs: Indices  # [pairs, source and target]
    views: Indices
    turns: Indices  # quarters
    mirrored: Mask


def find_copies(
    thumbnails: np.ndarray, hashes: Sequence[str], progress: Progress = silent, graph: Graph | None = None
) -> Copies:
    """Without the backbone's `graph`, only the copies that agree everywhere are found."""
    firsts, files = np.unique(hashes, return_index=True, return_inverse=True)[1:]
    has_crops = graph is None or len(firsts) <= _MAX_CROPPED

    def same_among(images: Indices, queries: Indices, progress: Progress) -> Indices:
        if not len(queries):
            return np.zeros((0, 2), np.intp)
        proposals = _by_outline(thumbnails["grey"], images, queries, has_crops, progress)
        return proposals.pairs[_matched(thumbnails, proposals, progress).is_same]

    links, near = same_among(firsts, np.arange(len(firsts)), progress), np.zeros((0, 2), np.intp)
    if graph:
        same, near = _by_neighbours(thumbnails, graph, firsts, files, progress)
        links = np.vstack([links, same])
    # The images of a large group are each other's nearest neighbours, so one of each is tried against the other groups.
    while True:
        leaders, sizes = np.unique(components(links, len(hashes))[firsts], return_counts=True)
        if not len(more := same_among(leaders, np.flatnonzero(sizes >= _OF_A_CROP), silent)):
            break
        links = np.vstack([links, more])
    copies = _grouped(links, firsts[files], thumbnails["grey"])
    is_new = (np.diff(copies.groups[near])[:, 0] != 0) & (copies.scenes[near] < 0).all(1)
    return replace(copies, near=near[is_new])


def _by_neighbours(
    thumbnails: np.ndarray, graph: Graph, firsts: Indices, files: Indices, progress: Progress
) -> tuple[Indices, Indices]:
    """Return [pairs, 2] twice: the neighbours that agree everywhere, and those that are one picture all the same.

    `files` numbers each image by its hash, and `firsts` has an image of each. That number orders a pair.
    """
    greys, (pairs, ratios) = thumbnails["grey"], graph.pairs(_NEIGHBOURS)
    is_tried = (ratios <= _MAX_RATIO) & (files[pairs[:, 0]] != files[pairs[:, 1]])
    pairs, ratios = firsts[np.sort(files[pairs[is_tried]], axis=1)], ratios[is_tried]

    def of_pairs(measure: Callable[[np.ndarray, np.ndarray], Array], pairs: Indices) -> Array:
        return np.concatenate([np.zeros(0), *(measure(*greys[pairs[rows].T]) for rows in _batches(len(pairs)))])

    is_pasted = of_pairs(unchanged_share, pairs) >= _MIN_UNCHANGED
    proposals, cosines = _best_views(greys, pairs, progress)
    is_same, is_near, tried = np.zeros(len(pairs), bool), is_pasted, cosines >= _MIN_COSINE
    found = _matched(thumbnails, _Proposals(*(values[tried] for values in vars(proposals).values())), progress)
    is_same[tried] = found.is_same
    stands_out = ratios <= _STANDING_OUT
    # Plain things, such as bottle caps from above, have one outline and differ in colour.
    is_near[tried] |= (found.correlation >= _MIN_CORRELATION) & (~found.is_recoloured | stands_out[tried])

    # All of a fixed camera's photos agree nearly as well as frames do, so there a pair must also stand out.
    ends = pairs[is_near].ravel()
    furthest = [np.column_stack([ends, others]) for others in graph.neighbours[ends, -3:].T]
    usual = np.median([of_pairs(plain_correlation, far) for far in furthest], axis=0) if len(ends) else np.zeros(0)
    is_near[is_near] = (usual.reshape(-1, 2).max(1) < _FIXED_CAMERA) | stands_out[is_near]
    return pairs[is_same], pairs[is_near]


def copies_by_embedding(embeddings: Array, graph: Graph) -> Copies:
    """For want of pixels. It misses most copies that were changed."""
    rows, ranks = np.nonzero(graph.distances[:, :_NEIGHBOURS] <= 1 - _SAME_EMBEDDING)
    return _grouped(np.column_stack([rows, graph.neighbours[rows, ranks]]), np.arange(len(embeddings)), embeddings)


def _matched(thumbnails: np.ndarray, proposals: _Proposals, progress: Progress) -> Match:
    def judged(rows: Indices) -> Match:
        sources, targets = (thumbnails[images] for images in proposals.pairs[rows].T)
        for turn in range(1, 4):
            for name in ("grey", "colour"):
                is_turned = proposals.turns[rows] == turn
                sources[name][is_turned] = np.rot90(sources[name][is_turned], turn, (-2, -1))
        return match(sources, targets, _VIEWS[proposals.views[rows]], proposals.mirrored[rows])

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as threads:
        results = threads.map(judged, batches := _batches(len(proposals.pairs)))
        found = [next(results) for _ in counted(batches, "Comparing near copies", progress)]
    return Match(
        *map(np.concatenate, zip(Match(np.zeros(0, bool), np.zeros(0), np.zeros(0, bool)), *found, strict=True))
    )


def _grouped(links: Indices, identical: Indices, features: np.ndarray) -> Copies:
    """`identical` has, for each image, the first with the same bytes."""
    groups, different = components(links, len(identical)), np.unique(identical)
    sizes = np.bincount(groups[different], minlength=len(groups))
    large = np.flatnonzero(sizes > np.clip(len(different) / 4, *_MAX_COPIES))
    is_large = np.isin(groups[identical], large)
    moving = [group for group in large if _is_a_clip(features, different[groups[different] == group])]
    is_clip = np.isin(groups[identical], moving)
    clips, scenes = (np.where(side, groups[identical], -1) for side in (is_clip, is_large & ~is_clip))
    links = np.vstack([links[~is_large[links[:, 0]]], np.column_stack([identical, np.arange(len(groups))])])
    return Copies(components(links, len(groups)), links[links[:, 0] != links[:, 1]], clips, scenes, links[:0])


def _is_a_clip(features: np.ndarray, members: Indices) -> bool:
    """Return whether the picture changes much, and by small steps. A fixed camera's stays as it is."""
    rows = features[members[:_MAX_CROPPED]].reshape(len(members[:_MAX_CROPPED]), -1).astype(np.float32)
    rows = unit(rows - rows.mean(1, keepdims=True))
    rows -= rows.mean(0)  # or the small differences would be lost in rounding
    lengths, some = np.sum(rows**2, axis=1), at_most(_BATCH, np.arange(len(rows)))
    distances = np.sort(np.sqrt(np.maximum(lengths[some, None] + lengths - 2 * rows[some] @ rows.T, 0)), axis=1)
    step, usual = np.median(distances[:, 1]), np.median(distances)
    return bool(step < _MAX_STEP * usual and usual >= _MIN_TRAVEL)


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


def _with_mirrored(greys: np.ndarray) -> Array:
    """Return [images, plain and mirrored, width]: unit outlines of the whole pictures."""
    wholes = _outlines(greys, WHOLE)
    mirror = np.where(np.arange(_FREQUENCIES) % 2, -1, 1).astype(np.float32)
    return unit(np.hstack([wholes, wholes * mirror]).reshape(len(greys), 2, -1))


def _best_views(greys: np.ndarray, pairs: Indices, progress: Progress) -> tuple[_Proposals, Array]:
    """Return each pair in the order, and with the view, in which its outlines agree best; and their cosine then."""
    best, highest = [np.zeros(0, np.intp)], [np.zeros(0)]
    for rows in counted(_batches(len(pairs)), "Aligning neighbours", progress):
        both = greys[pairs[rows].ravel()]
        views = unit(_outlines(both, _VIEWS).reshape(len(rows), 2, len(_VIEWS), -1))
        cosines = views @ _with_mirrored(both).reshape(len(rows), 2, 2, -1)[:, ::-1].swapaxes(2, 3)
        best.append(cosines.reshape(len(rows), -1).argmax(1))
        highest.append(cosines.max((1, 2, 3)))
    is_swapped, chosen, mirrored = np.unravel_index(np.concatenate(best), (2, len(_VIEWS), 2))
    ordered = np.where(is_swapped[:, None], pairs[:, ::-1], pairs)
    return _Proposals(ordered, chosen, np.zeros_like(chosen), mirrored == 1), np.concatenate(highest)


def _by_outline(
    greys: np.ndarray, images: Indices, queries: Indices, has_crops: bool, progress: Progress
) -> _Proposals:
    """Return the likeliest twins, among `images`, of those at the positions `queries`."""
    width, crops = _FREQUENCIES**2, _VIEWS[1:] if has_crops else _VIEWS[:0]
    wholes = np.concatenate([_with_mirrored(greys[images[rows]]) for rows in _batches(len(images))])
    index, parts = Neighbours(wholes.reshape(-1, width)), []
    # The ways in which a source is tried: whole, in three turns, and in each crop.
    turn_of, view_of = np.pad(np.arange(4), (0, len(crops))), np.pad(np.arange(len(crops)) + 1, (4, 0))
    for rows in counted([queries[batch] for batch in _batches(len(queries))], "Looking for near copies", progress):
        own = greys[images[rows]]
        others = [*(_outlines(np.rot90(own, turn, (1, 2)), WHOLE) for turn in range(1, 4)), _outlines(own, crops)]
        plain = index.nearest(wholes[rows, 0], _NEIGHBOURS)
        changed = index.nearest(unit(np.hstack(others).reshape(-1, width)), _OF_A_CROP)
        found, cosines = (np.hstack([a, b.reshape(len(rows), -1)]) for a, b in zip(plain, changed, strict=True))
        ways = np.repeat(range(len(turn_of)), [plain[0].shape[1], *[changed[0].shape[1]] * (len(turn_of) - 1)])
        least = _MIN_COSINE if has_crops else _MIN_UNCROPPED_COSINE
        sources, columns = np.nonzero((cosines >= least) & (found // 2 != rows[:, None]))
        # Each target with its best way, then each source's best targets.
        order = np.lexsort([-cosines[sources, columns], sources])
        keys = (sources * len(images) + found[sources, columns] // 2)[order]
        order = order[np.sort(np.unique(keys, return_index=True)[1])]
        order = order[np.arange(len(order)) - np.searchsorted(sources[order], sources[order]) < _MAX_TRIED]
        chosen = sources[order], columns[order]
        parts.append((rows[chosen[0]], found[chosen], ways[chosen[1]], cosines[chosen]))
    sources, found, ways, cosines = map(np.concatenate, zip(*parts, strict=True))
    pairs, order = np.column_stack([sources, found // 2]), np.argsort(-cosines, kind="stable")
    order = order[np.unique(np.sort(pairs[order], axis=1) @ [len(images), 1], return_index=True)[1]]  # each pair once
    return _Proposals(images[pairs[order]], view_of[ways[order]], turn_of[ways[order]], found[order] % 2 == 1)
