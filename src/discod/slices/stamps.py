"""Slices for a stamp or a watermark in one place."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from discod.arrays import Array, Indices, at_most, unit
from discod.curation.alignment import detail
from discod.slices.slice import PIXELS, Slice, Source

_MIN_IMAGES = 20  # of a class, and of the others
_WINDOW, _STRIDE = 8, 4  # pixels of a thumbnail
_STAMP_IMAGES, _MAX_CLASSES = 300, 50
_MIN_PATTERN, _MAX_ELSEWHERE, _MAX_REVERSED = 0.3, 0.4, 0.05
_STAMP_COSINES = 0.55, 0.45, 0.35
_PLACES = (("top left", "top", "top right"), ("left", "", "right"), ("bottom left", "bottom", "bottom right"))


def by_stamps(greys: np.ndarray, rows: Indices, labels: Indices, halves: Indices) -> list[Slice]:
    """Return the images with a stamp, where a class's mean fine pattern differs in one window near an edge alone.

    Spectacles lie in the middle, and a hat fills many windows. The labels lead to a stamp's pattern, so each of the two
    `halves` is judged by the other's. `rows` are the images' places among the thumbnails.
    """
    stamps = []
    for label in np.argsort(-np.bincount(labels), kind="stable")[:_MAX_CLASSES]:
        own, others = (at_most(_STAMP_IMAGES, np.flatnonzero((labels == label) == side)) for side in (True, False))
        if min(len(own), len(others)) < _MIN_IMAGES or not np.ptp(halves[own]):
            continue
        windows = _windows(greys[rows[own]])
        lengths = np.linalg.norm(windows.mean(0) - _windows(greys[rows[others]]).mean(0), axis=-1)  # [down, across]
        place = np.unravel_index(lengths.argmax(), lengths.shape)
        name = _PLACES[int(place[0] * 3 / (len(lengths) - 0.5))][int(place[1] * 3 / (len(lengths) - 0.5))]
        elsewhere = np.sqrt(max(np.quantile(lengths, 0.75) ** 2 - 1 / len(own) - 1 / len(others), 0))
        if not name or lengths[place] < _MIN_PATTERN or elsewhere > _MAX_ELSEWHERE * lengths[place]:
            continue
        patterns = unit(np.array([windows[halves[own] != half, *place].mean(0) for half in (0, 1)]))
        chunks = np.array_split(np.arange(len(rows)), -(-len(rows) // _STAMP_IMAGES))
        cosines = np.concatenate([np.sum(_windows(greys[rows[n]], place) * patterns[halves[n]], 1) for n in chunks])
        # A plain edge, such as an outline, is also found with its tones reversed.
        if np.sum(cosines <= -_STAMP_COSINES[0]) <= _MAX_REVERSED * np.sum(cosines >= _STAMP_COSINES[0]):
            word = f"a stamp or watermark at the {name}"
            stamps += [Slice(Source.PIXELS, word, PIXELS, cosines >= cut) for cut in _STAMP_COSINES]
    return stamps


def _windows(greys: np.ndarray, place: tuple[np.intp, ...] = ()) -> Array:
    """[images, down, across, pixels], or one place's: the fine pattern, whatever its strength."""
    fine = detail(detail(greys.astype(np.float32)))
    windows = sliding_window_view(fine, (_WINDOW, _WINDOW), axis=(1, 2))[:, ::_STRIDE, ::_STRIDE]
    windows = windows[:, place[0], place[1]] if place else windows
    values = windows.reshape(*windows.shape[:-2], -1)
    return values / (np.linalg.norm(values, axis=-1, keepdims=True) + _WINDOW)
