"""A heat map laid over its picture."""

import numpy as np
from PIL import Image

from discod.arrays import Array


def enlarged(heat: Array, size: tuple[int, int]) -> Array:
    """Return a coarse map at this width and height."""
    return np.array(Image.fromarray(heat.astype(np.float32)).resize(size, Image.Resampling.BILINEAR))


def overlay(picture: Image.Image, heat: Array) -> Image.Image:
    """Return the picture in grey under the heat map in orange. The heat runs from 0 to 1, at any resolution."""
    dimmed = picture.convert("L").point(lambda value: 20 + value // 2).convert("RGB")
    orange = Image.new("RGB", picture.size, (255, 150, 20))
    strength = enlarged(heat, picture.size).clip(0, 1) * 190
    return Image.composite(orange, dimmed, Image.fromarray(strength.astype(np.uint8)))
