"""Lay one thumbnail over another, and judge whether they show the same picture."""

from functools import cache
from typing import NamedTuple

import numpy as np

from discod.arrays import Array, Mask, unit

WHOLE = np.array([[[0, 1], [0, 1]]], np.float32)  # a view is [y and x, start and length], in shares of the picture
_COARSE, _COARSE_STEPS, _FINE_STEPS, _MAX_STEP = 24, 3, 3, 0.05
_MIN_COARSE = 0.88  # a correlation
_MIN_DETAIL = 0.1  # a blank picture is a copy of nothing
_MAX_OVERALL, _MAX_LOCAL = 0.018, 0.09  # differences, as shares of the detail
_RIM = 3  # pixels that are left out of the second
_BRIGHTER, _NEAR_WHITE, _CLIPPED_SHARE, _CLIPPED_SLACK = 1.05, 190, 0.05, 4  # clipping destroys detail
_SAME_TONE = 4  # grey levels
_MAX_COLOUR = 8  # levels of chroma, in the worst tenth of the picture


class Match(NamedTuple):
    """Each [pairs], once the pictures are aligned."""

    is_same: Mask  # whether they agree everywhere, in detail and in colour
    correlation: Array  # of their coarse detail
    is_recoloured: Mask  # whether they are alike in outline, and differ in colour


def match(sources: np.ndarray, targets: np.ndarray, views: Array, mirrored: Mask) -> Match:
    """For pairs of thumbnails: whether the target, perhaps mirrored, shows about that view of the source."""
    first, second = sources["grey"].astype(np.float32), _flipped(targets["grey"], mirrored)
    wanted = _sampled(second, WHOLE, _COARSE)
    views = _aligned(first, wanted, views, _COARSE_STEPS)
    inside = _inside(views, _COARSE)
    correlation = _cosines(detail(_sampled(first, views, _COARSE)) * inside, detail(wanted) * inside)
    same = correlation >= _MIN_COARSE
    recoloured = np.zeros_like(same)
    if same.any():
        wanted = _sampled(second[same], WHOLE, first.shape[-1])
        views = _aligned(first[same], wanted, views[same], _FINE_STEPS)
        colours = sources["colour"][same], _flipped(targets["colour"][same], mirrored[same])
        recoloured[same] = ~_colours_agree(*colours, views)
        same[same] = _detail_agrees(first[same], wanted, views)
    return Match(same & ~recoloured, correlation, recoloured)


def unchanged_share(first: np.ndarray, second: np.ndarray) -> Array:
    """Return, for pairs of grey thumbnails as they lie, the share of their textured pixels that agree."""
    first, second = first.astype(np.float32), second.astype(np.float32)
    is_textured = np.minimum(np.abs(detail(first)), np.abs(detail(second))) > _SAME_TONE
    is_textured |= np.abs(first - second) > _SAME_TONE
    is_same = is_textured & (_blurred(np.abs(first - second)) <= _SAME_TONE / 2)
    return is_same.sum((1, 2)) / np.maximum(is_textured.sum((1, 2)), _COARSE**2 / 4)


def plain_correlation(first: np.ndarray, second: np.ndarray) -> Array:
    """Return the correlation of their detail, likewise."""
    return _cosines(detail(first.astype(np.float32)), detail(second.astype(np.float32)))


def detail(planes: Array) -> Array:
    return planes - _blurred(planes)


def _blurred(planes: Array) -> Array:
    return _blur(planes.shape[-1]) @ planes @ _blur(planes.shape[-1]).T


@cache
def _blur(side: int) -> Array:
    weights = np.exp(-0.5 * ((np.arange(side)[:, None] - np.arange(side)) / 2) ** 2).astype(np.float32)
    return weights / weights.sum(1, keepdims=True)


def _flipped(planes: np.ndarray, mirrored: Mask) -> Array:
    return np.where(mirrored.reshape(-1, *[1] * (planes.ndim - 1)), planes[..., ::-1], planes).astype(np.float32)


def _places(count: int) -> Array:
    return (np.arange(count, dtype=np.float32) + 0.5) / count


def _sampled(planes: Array, views: Array, count: int) -> Array:
    """[pairs, count, count]. Gaussian weights blur alike at any offset, as linear interpolation does not."""
    starts, lengths = views[..., :1, None], views[..., 1:, None]
    gaps = (starts + lengths * _places(count)[:, None] - _places(planes.shape[-1])) * (count / lengths)
    weights = np.exp(np.maximum(-gaps * gaps, -30))  # [pairs, y and x, count, side]
    weights /= weights @ np.ones((planes.shape[-1], 1), np.float32)
    return weights[:, 0] @ planes @ weights[:, 1].swapaxes(1, 2)


def _inside(views: Array, count: int) -> Array:
    """[pairs, count, count]: 1 where both pictures have pixels, less a margin."""
    offsets = np.abs(views[..., :1] + views[..., 1:] * _places(count) - 0.5)
    inside = (np.maximum(offsets, np.abs(_places(count) - 0.5)) < 0.5 - 1 / count).astype(np.float32)
    return inside[:, 0, :, None] * inside[:, 1, None, :]


def _aligned(sources: Array, wanted: Array, views: Array, steps: int) -> Array:
    """Lucas and Kanade's method, for a shift and a scale along each axis, and a gain."""
    count, fine = wanted.shape[-1], detail(wanted)
    down, across = np.gradient(fine, 1 / count, axis=(1, 2))
    slopes = np.stack([down, down * _places(count)[:, None], across, across * _places(count), fine], 1)
    solver = _least_squares(slopes, _inside(views, count))
    for _ in range(steps):
        fitted = (solver @ detail(_sampled(sources, views, count)).reshape(len(views), -1, 1))[..., 0]
        shifts = np.clip(fitted[:, :4] / np.maximum(fitted[:, 4:], 0.1), -_MAX_STEP, _MAX_STEP)
        views = views - shifts.reshape(-1, 2, 2) * views[..., 1:]
    return views


def _least_squares(terms: Array, inside: Array) -> Array:
    """[pairs, terms, pixels], which takes a picture to the weights of [pairs, terms, side, side]."""
    rows = (terms * inside[:, None]).reshape(*terms.shape[:2], -1)
    gram = (rows @ rows.swapaxes(1, 2)).astype(np.float64)
    ridge = np.eye(terms.shape[1]) * (1e-5 * gram + 1e-6)  # a flat picture leaves the terms with nothing to fit
    return np.linalg.inv(gram + ridge).astype(np.float32) @ rows


def _detail_agrees(sources: Array, wanted: Array, views: Array) -> Mask:
    """Everywhere, since a crack or another bird is all that sets some photos apart. Brightening clips the tones,
    so it is the darker picture that is given the other's, by a cubic curve."""
    given, inside = _sampled(sources, views, wanted.shape[-1]), _inside(views, wanted.shape[-1])
    is_darker = (given.mean((1, 2)) < wanted.mean((1, 2)))[:, None, None]
    tones, bright = np.where(is_darker, given, wanted) / 128 - 1, np.where(is_darker, wanted, given)
    powers = np.stack([np.ones_like(tones), tones, tones * tones, tones * tones * tones], 1)
    curve = _least_squares(powers, inside) @ bright.reshape(len(bright), -1, 1)
    # The difference is masked before its detail is taken, or what lies beyond a crop's edge would bleed into it.
    errors, fine = detail(((curve[..., None] * powers).sum(1) - bright) * inside) * inside, detail(bright) * inside
    errors, energy = errors * errors, 2 * fine * fine
    usual = energy.mean((1, 2), keepdims=True)
    local = (_blurred(errors) / (_blurred(energy) + usual / 10 + 2))[:, _RIM:-_RIM, _RIM:-_RIM].max((1, 2))
    overall = errors.mean((1, 2)) / (usual.ravel() + 1e-3)
    is_brightened = bright.mean((1, 2)) > _BRIGHTER * (tones.mean((1, 2)) + 1) * 128
    slack = np.where(is_brightened & (np.mean(bright > _NEAR_WHITE, (1, 2)) > _CLIPPED_SHARE), _CLIPPED_SLACK, 1)
    return (overall <= _MAX_OVERALL * slack) & (local <= _MAX_LOCAL * slack) & (usual.ravel() >= _MIN_DETAIL)


def _colours_agree(sources: np.ndarray, targets: Array, views: Array) -> Mask:
    """Brightening deepens or bleaches a colour, and keeps its hue."""
    first, second = (
        np.array([_sampled(planes[:, channel] - np.float32(128), seen, 8) for channel in range(2)])
        for planes, seen in ((sources, views), (targets, WHOLE))
    )
    gaps = np.hypot(*(first - second)) - np.maximum(np.hypot(*first), np.hypot(*second)) / 2
    return np.quantile(gaps, 0.9, axis=(1, 2)) <= _MAX_COLOUR


def _cosines(first: Array, second: Array) -> Array:
    return np.sum(unit(first.reshape(len(first), -1)) * unit(second.reshape(len(first), -1)), 1)
