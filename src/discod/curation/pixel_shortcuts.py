"""Shortcuts that need no model: resolution, file type, exposure and the like, and a stamp in one place."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from discod.arrays import Array, Indices, Mask, at_most, unit
from discod.curation.alignment import detail
from discod.curation.marks import Mark
from discod.curation.shortcuts import Tie, TieSearch
from discod.curation.traits import TRAITS, tails
from discod.inputs.images.decode import Header

PIXELS = "pixels"
_MIN_IMAGES = 5
# Foliage is a little noisy and a misty sea a little blurry, so such names need more than their bar.
_MARGINS = np.array([0.5 * (not trait.is_exact) for trait in TRAITS], np.float32)
_WINDOW, _STRIDE = 8, 4  # pixels of a thumbnail
_STAMP_IMAGES, _MAX_CLASSES = 300, 50
_MIN_PATTERN, _MAX_ELSEWHERE, _MAX_REVERSED = 0.3, 0.4, 0.05
_STAMP_COSINES = 0.55, 0.45, 0.35
_PLACES = (("top left", "top", "top right"), ("left", "", "right"), ("bottom left", "bottom", "bottom right"))


def find_pixel_shortcuts(
    search: TieSearch, levels: Array, headers: Sequence[Header], greys: np.ndarray, rows: Indices
) -> list[Tie]:
    """The search's images stand at `rows` of the others."""
    # Of several that mark the same images, the first gives the name.
    types = np.array([header.file_type for header in headers])[rows]
    named = [(TRAITS[trait].label, members) for trait, members in tails(levels[rows] - _MARGINS, _MIN_IMAGES)]
    named += [(f"{name} format", types == name) for name in np.unique(types) if "memory" not in types]
    sizes = np.array([f"{header.width}×{header.height}" for header in headers])[rows]
    values, counts = np.unique(sizes, return_counts=True)
    named += [(f"a resolution of {size}", sizes == size) for size in values[np.argsort(-counts, kind="stable")[:20]]]
    named += _stamps(search, greys, rows)
    shown = np.array([members for _, members in named]).T
    return [
        search.tie(label, Mark(named[column][0], PIXELS, confidence=1.0), shown[:, column], p_value)
        for label, column, p_value in search.run(shown, [name for name, _ in named])
    ]


def _stamps(search: TieSearch, greys: np.ndarray, rows: Indices) -> list[tuple[str, Mask]]:
    """For each class, the window in which its mean pattern differs most from the others', if that is near an edge
    and the patterns differ little elsewhere. Spectacles lie in the middle, and a hat fills many windows."""
    stamps = []
    for label in np.argsort(-np.bincount(search.labels), kind="stable")[:_MAX_CLASSES]:
        own, others = (
            at_most(_STAMP_IMAGES, rows[search.is_seen & ((search.labels == label) == side)]) for side in (True, False)
        )
        if min(len(own), len(others)) < 2 * _MIN_IMAGES:
            continue
        patterns = [_windows(greys[side]).mean(0) for side in (own, others)]
        lengths = np.linalg.norm(patterns[0] - patterns[1], axis=-1)  # [down, across]
        place = np.unravel_index(lengths.argmax(), lengths.shape)
        name = _PLACES[int(place[0] * 3 / (len(lengths) - 0.5))][int(place[1] * 3 / (len(lengths) - 0.5))]
        elsewhere = np.sqrt(max(np.quantile(lengths, 0.75) ** 2 - 1 / len(own) - 1 / len(others), 0))
        if name and lengths[place] >= _MIN_PATTERN and elsewhere <= _MAX_ELSEWHERE * lengths[place]:
            chunks = np.array_split(rows, -(-len(rows) // _STAMP_IMAGES))
            cosines = np.concatenate([_windows(greys[chunk], place) @ unit(patterns[0][place]) for chunk in chunks])
            # A plain edge, such as an outline, is also found with its tones reversed.
            if np.sum(cosines <= -_STAMP_COSINES[0]) <= _MAX_REVERSED * np.sum(cosines >= _STAMP_COSINES[0]):
                stamps += [(f"a stamp or watermark at the {name}", cosines >= cut) for cut in _STAMP_COSINES]
    return stamps


def _windows(greys: np.ndarray, place: tuple[np.intp, ...] = ()) -> Array:
    """[images, down, across, pixels], or one place's: the fine pattern, whatever its strength."""
    fine = detail(detail(greys.astype(np.float32)))
    windows = sliding_window_view(fine, (_WINDOW, _WINDOW), axis=(1, 2))[:, ::_STRIDE, ::_STRIDE]
    windows = windows[:, place[0], place[1]] if place else windows
    values = windows.reshape(*windows.shape[:-2], -1)
    return values / (np.linalg.norm(values, axis=-1, keepdims=True) + _WINDOW)
