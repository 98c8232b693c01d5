"""The pairs of sets that the app offers. photos/CREDITS.txt names the photographers."""

import io
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

_PHOTOS = Path(__file__).parent / "photos"
_ANIMALS = ("cat", "dog", "owl", "parrot", "chameleon", "fish", "spaniels")
_LANDSCAPES = ("autumn", "stream", "peaks", "sunset", "dandelions")
# For each set: its photos, and the mode that they are converted to.
EXAMPLES = {
    "Animals, in colour and in grey": ((_ANIMALS, "RGB"), (_ANIMALS, "L")),
    "Animals and landscapes": ((_ANIMALS, "RGB"), (_LANDSCAPES, "RGB")),
    "Landscapes, in colour and in grey": ((_LANDSCAPES, "RGB"), (_LANDSCAPES, "L")),
}


def example_files(names: tuple[str, ...], mode: str) -> Iterator[tuple[str, bytes]]:
    for name in names:
        with Image.open(_PHOTOS / f"{name}.jpg") as photo:
            photo.convert(mode).convert("RGB").save(file := io.BytesIO(), "PNG", compress_level=1)
        yield f"{name}.png", file.getvalue()


def photo_example() -> dict[str, bytes]:
    """Animals and landscapes, for `discod example --photos`."""
    sets = {"a": _ANIMALS, "b": _LANDSCAPES}
    return {f"{side}/{name}.jpg": (_PHOTOS / f"{name}.jpg").read_bytes() for side in sets for name in sets[side]}
