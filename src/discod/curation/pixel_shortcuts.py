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
_LEAST_IMAGES = 5
_WINDOW, _STRIDE = 8, 4  # pixels of a miniature
_STAMP_IMAGES, _MOST_CLASSES = 300, 50
_LEAST_COHERENCE, _MOST_ELSEWHERE, _STAMP_COSINE = 0.35, 0.4, 0.55
_PLACES = (("top left", "top", "top right"), ("left", "", "right"), ("bottom left", "bottom", "bottom right"))


def find_pixel_shortcuts(
    search: TieSearch, levels: Array, headers: Sequence[Header], greys: np.ndarray, rows: Indices
) -> list[Tie]:
    """The search's images stand at `rows` of the others."""
    # Of several that mark the same images, the first gives the name.
    types = np.array([header.file_type for header in headers])[rows]
    named = [(TRAITS[trait].label, members) for trait, members in tails(levels[rows], _LEAST_IMAGES)]
    named += [(f"{name} format", types == name) for name in np.unique(types) if name != "memory"]
    sizes = np.array([f"{header.width}×{header.height}" for header in headers])[rows]
    values, counts = np.unique(sizes, return_counts=True)
    named += [(f"a resolution of {size}", sizes == size) for size in values[np.argsort(-counts, kind="stable")[:20]]]
    named += _stamps(search, greys, rows)
    shown = np.array([members for _, members in named]).T
    return [
        search.tie(label, Mark(named[column][0], PIXELS, confidence=1.0), shown[:, column], p_value)
        for label, column, p_value in search.run(shown)
    ]


def _stamps(search: TieSearch, greys: np.ndarray, rows: Indices) -> list[tuple[str, Mask]]:
    """For each class, the window near an edge in which its pictures agree most, if they agree little elsewhere."""
    stamps = []
    for label in np.argsort(-np.bincount(search.labels), kind="stable")[:_MOST_CLASSES]:
        own = at_most(_STAMP_IMAGES, rows[search.is_seen & (search.labels == label)])
        if len(own) < 2 * _LEAST_IMAGES:
            continue
        patches = _windows(greys[own])
        coherence = np.linalg.norm(patches.mean(0), axis=-1)  # [down, across]
        thirds = np.arange(len(coherence)) * 3 // (len(coherence) - 0.5)
        places = np.array(_PLACES)[np.ix_(thirds.astype(int), thirds.astype(int))]
        place = np.unravel_index((coherence * (places != "")).argmax(), coherence.shape)
        elsewhere = np.sqrt(max(np.quantile(coherence, 0.75) ** 2 - 1 / len(own), 0))
        if coherence[place] >= _LEAST_COHERENCE and elsewhere <= _MOST_ELSEWHERE * coherence[place]:
            stamp = unit(patches[:, *place].mean(0))
            chunks = np.array_split(rows, -(-len(rows) // _STAMP_IMAGES))
            cosines = np.concatenate([_windows(greys[chunk], place) @ stamp for chunk in chunks])
            stamps.append((f"a stamp or watermark at the {places[place]}", cosines >= _STAMP_COSINE))
    return stamps


def _windows(greys: np.ndarray, place: tuple[np.intp, ...] = ()) -> Array:
    """[images, down, across, pixels], or one place's: the fine pattern, whatever its strength."""
    fine = detail(detail(greys.astype(np.float32)))
    windows = sliding_window_view(fine, (_WINDOW, _WINDOW), axis=(1, 2))[:, ::_STRIDE, ::_STRIDE][:, *place]
    values = windows.reshape(*windows.shape[:-2], -1)
    return values / (np.linalg.norm(values, axis=-1, keepdims=True) + _WINDOW)
