"""A plain backdrop's colour, and black bars, from pixels: encoders confuse the one and overlook the other."""

import colorsys
from bisect import bisect

import numpy as np
from PIL import Image

from discod.inputs.images.pixels import border_of

_SIDE = 48
_SAME_COLOUR = 36  # RGB distance
_MIN_SHARE = 0.8
_MIN_BARS, _BLACK, _MIN_SPREAD = 0.03, 30, 8  # a share of the picture, and two amounts of grey
_HUES = {14: "red", 42: "orange", 68: "yellow", 165: "green", 190: "teal", 255: "blue", 300: "purple", 345: "pink"}


def within_black_bars(picture: Image.Image) -> Image.Image | None:
    """The photo that lies between them, if there are any."""
    grey = np.asarray(picture.convert("L"), np.float32)
    share, (rows, columns) = border_of(grey)
    if share < _MIN_BARS or grey[0, 0] > _BLACK:
        return None
    # A box on a black backdrop is no photo: it leaves much of the rim black, or is flat within its soft edge.
    inside = grey[rows, columns]
    rim = np.concatenate([inside[1], inside[-2], inside[:, 1], inside[:, -2]])
    middle = inside[tuple(slice(side // 8, -(side // 8)) for side in inside.shape)]
    lit = middle[middle > _BLACK]
    if np.mean(rim > _BLACK) <= 0.7 or not lit.size or lit.std() <= _MIN_SPREAD:
        return None
    return Image.fromarray(np.asarray(picture)[rows, columns])


def plain_backdrop(picture: Image.Image) -> str | None:
    """The colour of the top and the sides, if they have just one. The bottom is left out: subjects stand on it."""
    pixels = np.asarray(picture.resize((_SIDE, _SIDE), Image.Resampling.NEAREST), float)
    sides = pixels[: _SIDE * 3 // 4, [0, 1, -2, -1]]
    border = np.concatenate([pixels[:2].reshape(-1, 3), sides.reshape(-1, 3)])
    usual = np.median(border, axis=0)
    is_plain = np.mean(np.linalg.norm(border - usual, axis=1) < _SAME_COLOUR) >= _MIN_SHARE
    return colour_name(*usual) if is_plain else None


def colour_name(red: float, green: float, blue: float) -> str:
    hue, saturation, value = colorsys.rgb_to_hsv(red / 255, green / 255, blue / 255)
    name = [*_HUES.values(), "red"][bisect(list(_HUES), hue * 360)]
    if value < 0.2:
        return "black"
    if saturation < 0.1:
        return "white" if value > 0.82 else "grey"
    if name in ("orange", "yellow") and value < 0.6:
        return "brown"
    if name in ("orange", "yellow") and saturation < 0.35:
        return "beige"
    if name == "red" and saturation < 0.5:
        return "pink" if value > 0.6 else "brown"
    return name
