"""Decode any image to the upright 8-bit RGB picture that a person would see."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from discod.errors import DiscodError
from discod.inputs.find import FoundSet, Source

pillow_heif.register_heif_opener()

MAX_PIXELS = 175_000_000  # just under the size at which Pillow itself refuses
_QUARTER_TURNS = {5, 6, 7, 8}


class UnreadableImage(Exception):
    """One image cannot be used; the message says why."""


@dataclass(frozen=True, slots=True)
class Header:
    width: int  # as seen upright
    height: int
    file_type: str


def read_header(source: Source) -> Header:
    with _opened(source) as image:
        width, height = image.size
        # Pillow decodes a whole PNG to look for EXIF after its pixels, so ask only where the header had some.
        if "exif" in image.info and image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS:
            width, height = height, width
        # Phones write JPEGs with extra frames, which Pillow calls MPO.
        return Header(width, height, "JPEG" if image.format == "MPO" else image.format or "memory")


def decode(source: Source, at_least: int | None = None) -> Image.Image:
    """The picture in RGB. With `at_least`, a large one is shrunk early, keeping that many pixels on each side."""
    with _opened(source) as image:
        if at_least and image is not source:
            image.draft(None, (at_least, at_least))
        picture = _eight_bit(ImageOps.exif_transpose(image))
        if picture.has_transparency_data:
            cutout = picture.convert("RGBA")
            picture = Image.new("RGB", picture.size, "white")
            picture.paste(cutout, mask=cutout)
        elif picture.mode != "RGB":
            picture = picture.convert("RGB")
        factor = min(picture.size) // at_least if at_least else 1
        return picture.reduce(factor) if factor > 1 else picture


def _eight_bit(image: Image.Image) -> Image.Image:
    """Scale deep grey images, which Pillow's `convert` would clip to white or black."""
    if image.mode != "F" and not image.mode.startswith("I"):
        return image
    values = np.array(image, dtype=np.float32)
    finite = np.isfinite(values)
    low, high = float(values.min(initial=0, where=finite)), float(values.max(initial=0, where=finite))
    # The smallest usual range that holds the data: stretching each picture would hide that it is dark.
    depths = [2.0**bits - 1 for bits in (8, 10, 12, 14, 16)]
    ranges = [1.0, *depths] if image.mode == "F" else depths
    # Resampled float images overshoot their range a little.
    slack = 0.1 if image.mode == "F" else 0.0
    white = next((top for top in ranges if high <= top * (1 + slack) and low >= -top * slack), None)
    black, white = (0.0, white) if white else (low, max(high, low + 1e-12))
    hidden = values == image.info["transparency"] if "transparency" in image.info else None
    values = np.nan_to_num(values, copy=False, nan=black, posinf=white, neginf=black)
    grey = np.rint((values - black) * (255 / (white - black))).clip(0, 255).astype(np.uint8)
    if hidden is not None:
        grey[hidden] = 255
    return Image.fromarray(grey)


@contextmanager
def _opened(source: Source) -> Iterator[Image.Image]:
    try:
        if isinstance(source, Image.Image):
            yield _within_limit(source)
            return
        if not source.is_file():
            raise UnreadableImage("not a file")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            # Pillow hands EPS to Ghostscript, which would run the file as a program.
            Image.init()
            with Image.open(source, formats=[name for name in Image.ID if name != "EPS"]) as image:
                yield _within_limit(image)
    except Image.DecompressionBombError as error:
        raise UnreadableImage(f"larger than the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except UnidentifiedImageError as error:
        raise UnreadableImage("empty, or not an image format that can be read") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise UnreadableImage(" ".join(str(error).split())) from error


def _within_limit(image: Image.Image) -> Image.Image:
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    if not image.width * image.height:
        raise UnreadableImage("it has no pixels")
    return image


def require_readable(found: FoundSet) -> None:
    """Fail now, before a model is fetched, if not one image of the set decodes."""
    for source in found.sources:
        try:
            decode(source, at_least=64)
            return
        except UnreadableImage as error:
            last = f"{describe_source(source)}: {error}"
    raise DiscodError(f"No readable image in {found.origin} ({last}).")


def describe_source(source: Source) -> str:
    return "an image in memory" if isinstance(source, Image.Image) else str(source)
