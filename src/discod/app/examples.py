"""The pairs of sets that the app offers. photos/CREDITS.txt names the photographers."""

import io
from collections.abc import Iterator, Mapping
from pathlib import Path

from PIL import Image

_PHOTOS = Path(__file__).parent / "photos"
_ANIMALS = ("cat", "dog", "owl", "parrot", "chameleon", "fish", "spaniels")
_LANDSCAPES = ("autumn", "stream", "peaks", "sunset", "dandelions")
_FIRST = {"pets": (("cat", "dog", "spaniels"), "L"), "landscapes": (("autumn", "peaks", "stream", "sunset"), "L")}
# By each set's name: its photos, and the mode that they are converted to.
EXAMPLES: dict[str, Mapping[str, tuple[tuple[str, ...], str]]] = {
    "Pets and landscapes, in grey": _FIRST,
    "Animals, in colour and in grey": {"originals": (_ANIMALS, "RGB"), "copies": (_ANIMALS, "L")},
    "Animals and landscapes": {"animals": (_ANIMALS, "RGB"), "landscapes": (_LANDSCAPES, "RGB")},
}


def example_files(names: tuple[str, ...], mode: str) -> Iterator[tuple[str, bytes]]:
    for name in names:
        with Image.open(_PHOTOS / f"{name}.jpg") as photo:
            photo.convert(mode).convert("RGB").save(file := io.BytesIO(), "PNG", compress_level=1)
        yield f"{name}.png", file.getvalue()


def photo_example() -> dict[str, bytes]:
    """Return the first example's files by their paths, for `discod example --photos`."""
    return {f"{name}/{file}": content for name, own in _FIRST.items() for file, content in example_files(*own)}
