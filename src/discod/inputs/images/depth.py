"""Bring images of more than 8 bits to 8. Pillow's `convert` would clip them to white or black."""

import re
from typing import Any

import numpy as np
from PIL import Image, ImageFile

_DEPTHS = [2.0**bits - 1 for bits in (8, 10, 12, 14, 16)]
_OUTLIER_SHARE = 0.001  # of the pixels may lie outside the range, as hot pixels do
_SENTINEL_GAP = 3  # a value this many ranges away from all others marks missing data
_PHOTOMETRIC, _MIN_IS_WHITE = 262, 0  # a TIFF tag and its value
_DEEP_COLOUR = re.compile(r"RGB[AX]?;16[BLN]")


def is_deep_grey(image: Image.Image) -> bool:
    return image.mode == "F" or image.mode.startswith("I")


def eight_bit_grey(image: Image.Image) -> Image.Image:
    values = np.array(image, dtype=np.float32)
    grey = _scaled(values, image.mode == "F")
    if getattr(image, "tag_v2", {}).get(_PHOTOMETRIC) == _MIN_IS_WHITE:  # Pillow inverts only up to 8 bits
        grey = 255 - grey
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)


def is_deep_colour(image: Image.Image) -> bool:
    """Known only until the image is loaded."""
    tiles = getattr(image, "tile", None)
    return bool(tiles and _DEEP_COLOUR.fullmatch(str(_arguments(tiles[0])[0])))


def eight_bit_colour(image: Image.Image, twin: ImageFile.ImageFile) -> Image.Image:
    """Pillow keeps each value's high byte. `twin`, the same file, is read in the other byte order for the low ones."""

    def swapped(tile: Any) -> Any:
        mode, *rest = _arguments(tile)
        mode = mode[:-1] + ("L" if mode.endswith("B") else "B")
        return tile._replace(args=(mode, *rest) if rest else mode)

    twin.tile = list(map(swapped, twin.tile))
    pixels = np.array(image)
    pixels[..., :3] = _scaled(pixels[..., :3] * np.float32(256) + np.asarray(twin)[..., :3], is_float=False)
    return Image.fromarray(pixels)


def eight_bit(values: np.ndarray) -> np.ndarray:
    return _scaled(values.astype(np.float32), values.dtype.kind == "f")


def _arguments(tile: Any) -> tuple[Any, ...]:
    return tile.args if isinstance(tile.args, tuple) and tile.args else (tile.args,)


def _scaled(values: np.ndarray, is_float: bool) -> np.ndarray:
    """By the smallest usual range that holds the data: stretching each picture would hide that it is dark."""
    low, high = _span(values[np.isfinite(values)])
    slack = 0.1 if is_float else 0.0  # resampled float images overshoot their range a little
    ranges = [1.0, *_DEPTHS] if is_float else _DEPTHS
    white = next((top for top in ranges if high <= top * (1 + slack) and low >= -top * slack), None)
    black, white = (0.0, white) if white else (low, max(high, low + 1e-12))
    values = np.nan_to_num(values, nan=black, posinf=white, neginf=black).clip(black, white)
    return np.rint((values - black) * (255 / (white - black))).astype(np.uint8)


def _span(values: np.ndarray) -> tuple[float, float]:
    """The range of the data, taken to include 0, without stray pixels and marks of missing data."""
    if not values.size:
        return 0.0, 0.0
    ends = float(values.min()), float(values.max())
    if (inner := values[(values > ends[0]) & (values < ends[1])]).size:
        low, high = min(float(inner.min()), 0), max(float(inner.max()), 0)
        for end in ends:
            if max(low - end, end - high) > _SENTINEL_GAP * (high - low) and np.mean(values == end) < 0.9:
                values = values[values != end]
    low, high = np.quantile(values, [_OUTLIER_SHARE, 1 - _OUTLIER_SHARE], method="nearest").tolist()
    return min(low, 0.0), max(high, 0.0)
