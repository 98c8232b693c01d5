"""Reads the colour and the shape off a picture of one shape, by geometry alone: no model takes part."""

import colorsys
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from PIL import Image
from scipy import ndimage

from discod.evaluation.scenes import COLOURS, MAX_TURN, OUTLINES, STRIPE_DEPTH, Blend, Rgb, Scene, Stripes

_MIN_CONTRAST = 40  # RGB distance from the background
_MIN_OVERLAP = 0.85  # with the best template; the wrong templates of a clean shape stay below it
_MAX_HUE_ERROR = 15  # degrees; orange, lime, teal and magenta are further than this from any named colour
_MIN_SATURATION, _MIN_VALUE = 0.45, 0.35
_GRID = 48

Blends = tuple[tuple[str, Blend], ...]  # more shapes to look for, each with its name


@dataclass(frozen=True)
class Reading:
    """None stands for anything that is not clearly one of the named colours or shapes."""

    colour: str | None
    shape: str | None
    rgb: Rgb | None
    background: list[float] = field(compare=False)
    mask: np.ndarray = field(compare=False, repr=False)


def read_picture(picture: Image.Image, blends: Blends = ()) -> Reading:
    pixels = np.asarray(picture.convert("RGB"), float)
    background = np.median(np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]), axis=0)
    distance = np.linalg.norm(pixels - background, axis=-1)
    if np.mean(distance > _MIN_CONTRAST) < 0.03:
        return Reading(None, None, None, background.tolist(), np.zeros(distance.shape, bool))
    mask = distance > np.median(distance[distance > _MIN_CONTRAST]) / 2
    red, green, blue = (int(value) for value in np.median(pixels[mask], axis=0))
    pieces, _ = ndimage.label(mask)
    largest = pieces == 1 + np.bincount(pieces.ravel())[1:].argmax()
    is_one_piece = largest.sum() >= 0.95 * mask.sum()
    shape, rgb = _shape_name(largest, blends) if is_one_piece else None, (red, green, blue)
    return Reading(_colour_name(rgb), shape, rgb, background.tolist(), mask)


def read_stripes(picture: Image.Image, mask: np.ndarray) -> Stripes | None:
    """The wave that best fits the brightness inside a shape, if it explains half of the variance there."""
    inside = ndimage.binary_erosion(mask, iterations=2)
    brightness = np.asarray(picture.convert("RGB"), float).sum(-1)[inside]
    if len(brightness) < 50:
        return None
    fits = []
    for angle in np.linspace(0, np.pi, 36, endpoint=False):
        waves = [Stripes(angle, phase=phase).waves(len(mask))[inside] for phase in (0, np.pi / 2)]
        (mean, *parts), (error,) = np.linalg.lstsq(np.stack([np.ones_like(brightness), *waves], 1), brightness)[:2]
        fits.append((error, angle, 2 * np.hypot(*parts) / (mean + np.hypot(*parts)) / STRIPE_DEPTH))
    error, angle, strength = min(fits)
    return Stripes(angle, strength) if error < brightness.var() * len(brightness) / 2 else None


def _colour_name(rgb: Rgb) -> str | None:
    hue, saturation, value = colorsys.rgb_to_hsv(*rgb)
    if saturation < _MIN_SATURATION or value < 255 * _MIN_VALUE:
        return None
    errors = {
        name: abs((hue - colorsys.rgb_to_hsv(*known)[0] + 0.5) % 1 - 0.5) * 360 for name, known in COLOURS.items()
    }
    nearest = min(errors, key=errors.__getitem__)
    return nearest if errors[nearest] < _MAX_HUE_ERROR else None


def _shape_name(mask: np.ndarray, blends: Blends) -> str | None:
    seen = _normalised(mask)
    overlap, name = max(((seen & mask).sum() / (seen | mask).sum(), name) for name, mask in _templates(blends))
    return name if overlap >= _MIN_OVERLAP else None


def _normalised(mask: np.ndarray) -> np.ndarray:
    """The mask moved to its centre of mass and scaled to a fixed area."""
    reach = np.linspace(-1, 1, _GRID) * mask.sum() ** 0.5
    row, column = ndimage.center_of_mass(mask)
    return ndimage.map_coordinates(mask.astype(float), np.meshgrid(row + reach, column + reach), order=1) > 0.5


@cache
def _templates(blends: Blends) -> list[tuple[str, np.ndarray]]:
    shapes: dict[str, str | Blend] = {name: name for name in OUTLINES}
    return [
        (name, _normalised(np.asarray(Scene(shape, (0, 0, 0), (0, 0, 0), 0.4, (0.5, 0.5), turn).mask(128)) > 127))
        for name, shape in (*shapes.items(), *blends)
        for turn in np.linspace(-1.5 * MAX_TURN, 1.5 * MAX_TURN, 9)
    ]
