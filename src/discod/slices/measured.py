"""Slices that need no model: pixel statistics, file headers, the user's columns, and the geometry of boxes."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from discod.arrays import Array, Indices, Mask, Texts
from discod.curation.pixel_statistics import PIXEL_STATISTICS, tails
from discod.inputs.detections import Boxes
from discod.inputs.images.decode import Header
from discod.inputs.numbers import numbers_in
from discod.inputs.text import canonical, is_missing, mapped, plain
from discod.slices.slice import COLUMN, MIN_MEMBERS, PIXELS, Slice, Source

_MAX_VALUES = 30  # of a column, or sizes of a file: the commonest
_QUANTILES = (0.1, 0.25, 0.5)
# A model's own outputs go with its mistakes and its loss, and explain neither.
_OUTPUT = re.compile(
    r"\b(pred\w*|scores?|prob\w*|logits?|conf|confidence|loss|errors?|residual|correct|margin|entropy)\b"
)
_SMALL, _LARGE = (0.003, 0.01, 0.03), 0.25  # shares of a photo's area
_AT_THE_EDGE = 0.01  # of the photo's side
_COVERED = 0.5  # of a box's area, by another box


def by_pixels(levels: Array) -> list[Slice]:
    """Return the images with most of each statistic, at several cuts. `levels` is [rows, statistics]."""
    return [
        Slice(
            Source.EXACT_PIXELS if PIXEL_STATISTICS[statistic].is_exact else Source.PIXELS,
            PIXEL_STATISTICS[statistic].label,
            PIXELS,
            members,
        )
        for statistic, members in tails(levels, MIN_MEMBERS)
    ]


def by_headers(headers: Sequence[Header]) -> list[Slice]:
    """Return the files of each type and of each common size, which tell where an image came from."""
    types = np.array([f"{header.file_type} format" for header in headers])
    sizes = np.array([f"a resolution of {header.width}×{header.height}" for header in headers])
    columns = [sizes] if "memory format" in types else [types, sizes]
    return [
        Slice(Source.PIXELS, str(value), PIXELS, values == value) for values in columns for value in _commonest(values)
    ]


def by_columns(columns: Mapping[str, Texts], levels: Indices) -> list[Slice]:
    """Return the rows with each common value of a column, or with its low and its high numbers.

    A column that says no more than the variable does is left out. That can only remove tests, so the rest stay valid.
    """
    slices = []
    for name, values in columns.items():
        if not _OUTPUT.search(plain(name)) and not restates(values, levels):
            slices += [Slice(Source.COLUMN, label, COLUMN, members) for label, members in _parts(name, values)]
    return slices


def restates(values: Texts, levels: Indices) -> bool:
    """Return whether a column gives every row's level away, as an id, a date or another name for the class does."""
    values, levels = values[levels >= 0], levels[levels >= 0]
    numbers = numbers_in(values)
    if numbers is None:
        forms = np.unique(mapped(values, canonical).astype(str), return_inverse=True)[1]
        return len(np.unique([forms, levels], axis=1)[0]) == len(np.unique(forms))
    known = ~np.isnan(numbers)
    in_order = levels[known][np.lexsort([levels[known], numbers[known]])]
    is_split = len(np.unique([numbers[known], levels[known]], axis=1)[0]) > len(np.unique(numbers[known]))
    return bool(not is_split and np.count_nonzero(np.diff(in_order)) < len(np.unique(in_order)))


def _parts(name: str, values: Texts) -> Iterator[tuple[str, Mask]]:
    numbers = numbers_in(values)
    if numbers is None or len(np.unique(numbers)) <= 2 * len(_QUANTILES):
        forms = mapped(values, lambda value: "" if is_missing(value) else canonical(value)).astype(str)
        for form in _commonest(forms):
            members = forms == form
            yield f"{name} = {min(values[members])}" if form else f"{name} = (empty)", members
    if numbers is None or len(np.unique(numbers)) <= 2:
        return
    known = numbers[~np.isnan(numbers)]
    for cut in np.unique(np.quantile(known, _QUANTILES, method="lower")):
        yield f"{name} ≤ {min(values[numbers == cut])}", numbers <= cut
    for cut in np.unique(np.quantile(known, 1 - np.array(_QUANTILES), method="higher")):
        yield f"{name} ≥ {min(values[numbers == cut])}", numbers >= cut


def _commonest(values: np.ndarray) -> np.ndarray:
    different, counts = np.unique(values, return_counts=True)
    return different[np.argsort(-counts, kind="stable")[: min(_MAX_VALUES, np.sum(counts >= MIN_MEMBERS))]]


def by_geometry(boxes: Boxes, photos: Indices) -> list[Slice]:
    """Return the boxes of each size, position and class."""
    low, high = boxes.edges[:, :2] / boxes.sizes, boxes.edges[:, 2:] / boxes.sizes
    area, middle = (high - low).prod(1), (low + high) / 2
    parts = [("small", "size", area < most, f"under {most * 100:g}% of the photo") for most in _SMALL] + [
        ("large", "size", area > _LARGE, f"over {_LARGE:.0%} of the photo"),
        ("at the edge", "position", np.minimum(low, 1 - high).min(1) < _AT_THE_EDGE, "touching the photo's border"),
        ("high up", "position", middle[:, 1] < 1 / 3, "in the top third"),
        ("low down", "position", middle[:, 1] > 2 / 3, "in the bottom third"),
        ("on the left", "position", middle[:, 0] < 1 / 3, "in the left third"),
        ("on the right", "position", middle[:, 0] > 2 / 3, "in the right third"),
        ("overlapping", "position", _are_covered(boxes, photos), "half inside a found box of their class"),
    ]
    categories = np.array(boxes.categories)
    return [Slice(Source.BOX, label, kind, members, also=(meaning,)) for label, kind, members, meaning in parts] + [
        Slice(Source.BOX, str(name), "class", categories == name) for name in np.unique(categories)
    ]


def _are_covered(boxes: Boxes, photos: Indices) -> Mask:
    covered, categories = np.zeros(len(photos), bool), np.unique(boxes.categories, return_inverse=True)[1]
    keys = photos * (categories.max() + 1) + categories
    order, is_found = np.argsort(keys, kind="stable"), boxes.is_true & boxes.is_detected
    for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        for row in rows:
            own, others = boxes.edges[row], boxes.edges[rows[(rows != row) & is_found[rows]]]
            shared = (np.minimum(own[2:], others[:, 2:]) - np.maximum(own[:2], others[:, :2])).clip(0).prod(1)
            covered[row] = np.any(shared > _COVERED * (own[2:] - own[:2]).prod())
    return covered
