"""Images that a program holds: PIL images, NumPy arrays, torch tensors, and the bytes of files."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image

from discod.errors import DiscodError

Held = Image.Image | bytes | memoryview

_CHANNELS = (1, 3, 4)
_OVERSHOOT = 0.1  # resampled float images pass their range a little


def is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) or hasattr(value, "detach")


def as_numpy(value: Any) -> np.ndarray:
    if isinstance(value, np.ndarray):
        return value
    tensor = value.detach().cpu()
    return (tensor.float() if tensor.is_floating_point() else tensor).numpy()  # NumPy has no bfloat16


def is_held(value: object) -> bool:
    return isinstance(value, Held | bytearray) or is_array(value)


def held_images(value: Any, origin: str) -> Iterator[Held]:
    """The image that `value` is, or the images of a batch."""
    if not is_array(value):
        yield bytes(value) if isinstance(value, bytearray) else value
        return
    pixels = as_numpy(value)
    if pixels.ndim not in (2, 3, 4) or pixels.dtype.kind not in "buif" or not pixels.size:
        raise DiscodError(f"{origin} holds {pixels.dtype} of shape {pixels.shape}, which is no image and no batch.")
    is_single = pixels.ndim == 2 or (pixels.ndim == 3 and not {len(pixels), pixels.shape[2]}.isdisjoint(_CHANNELS))
    white = _white(pixels, origin)
    for image in [pixels] if is_single else pixels:
        yield _picture(image, white, origin)


def _white(pixels: np.ndarray, origin: str) -> float:
    """The smallest usual range that holds the values."""
    if pixels.dtype == np.uint8:
        return 255
    low, high = float(pixels.min()), float(pixels.max())
    tops = (255, 1023, 4095, 16383, 65535) if pixels.dtype.kind in "ui" else (1, 255, 4095, 65535)
    slack = _OVERSHOOT * (pixels.dtype.kind == "f")
    white = next((top for top in tops if high <= top * (1 + slack)), None)
    if white is None or not low >= -slack * min(white, max(high, 1)):
        raise DiscodError(
            f"{origin} holds pixels from {low:.3g} to {high:.3g}. Give 0 to 1 or 0 to 255, and undo any normalisation."
        )
    return white


def _picture(pixels: np.ndarray, white: float, origin: str) -> Image.Image:
    if pixels.ndim == 3 and pixels.shape[2] not in _CHANNELS:
        if len(pixels) not in _CHANNELS:
            raise DiscodError(f"{origin} holds an image of shape {pixels.shape}; it needs 1, 3 or 4 channels.")
        pixels = pixels.transpose(1, 2, 0)  # torch puts the channels first
    if pixels.dtype != np.uint8:
        pixels = np.rint(pixels.astype(np.float32) * (255 / white)).clip(0, 255).astype(np.uint8)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
