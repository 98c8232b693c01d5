"""A heat map laid over its picture."""

import numpy as np
from PIL import Image


def overlay(picture: Image.Image, heat: np.ndarray, least_range: float) -> Image.Image:
    """The picture in grey under an orange glow. A map that spans less than `least_range` glows the less for it."""
    strength = (heat - heat.min()) / max(np.ptp(heat), least_range)
    dimmed = picture.convert("L").point(lambda value: 20 + value // 2).convert("RGB")
    glow = Image.new("RGB", picture.size, (255, 150, 20))
    return Image.composite(glow, dimmed, Image.fromarray((strength * 190).astype(np.uint8)))
