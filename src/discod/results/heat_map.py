"""A heat map laid over its picture."""

import numpy as np
from PIL import Image


def overlay(picture: Image.Image, heat: np.ndarray, min_range: float) -> Image.Image:
    """The picture in grey under the heat map in orange. A map whose range is below `min_range` is drawn fainter."""
    strength = (heat - heat.min()) / max(np.ptp(heat), min_range)
    dimmed = picture.convert("L").point(lambda value: 20 + value // 2).convert("RGB")
    orange = Image.new("RGB", picture.size, (255, 150, 20))
    return Image.composite(orange, dimmed, Image.fromarray((strength * 190).astype(np.uint8)))
