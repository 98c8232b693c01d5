"""Decode any image to the upright 8-bit RGB picture that a person would see."""

import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO

import pillow_heif
from PIL import ExifTags, Image, PngImagePlugin, TiffImagePlugin, UnidentifiedImageError

from discod.inputs.images.depth import eight_bit_colour, eight_bit_grey, is_deep_colour, is_deep_grey
from discod.inputs.images.find import Source
from discod.inputs.images.packed import Box, open_file, split_crop, split_frame
from discod.inputs.images.scientific import needs_tifffile, open_scientific
from discod.inputs.images.video import is_video, read_frame, time_recorded

pillow_heif.register_heif_opener()
# Pillow refuses a PNG whose colour profile or text passes 1 MB, and lacks big-endian 16-bit min-is-white TIFF.
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, PngImagePlugin.MAX_TEXT_MEMORY)
TiffImagePlugin.OPEN_INFO.setdefault((TiffImagePlugin.MM, 0, (1,), 1, (16,), ()), ("I;16B", "I;16B"))

MAX_PIXELS = 175_000_000  # just under the size at which Pillow itself refuses
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_QUARTER_TURNS = {5, 6, 7, 8}
# The best first. The last is that of the latest edit.
_TIME_TAGS = ExifTags.Base.DateTimeOriginal, ExifTags.Base.DateTimeDigitized, ExifTags.Base.DateTime
# What Pillow raises on damaged data and oddly typed tags.
_DAMAGE = (
    OSError,
    ValueError,
    SyntaxError,
    EOFError,
    RuntimeError,
    TypeError,
    AttributeError,
    LookupError,
    struct.error,
)


class UnreadableImage(Exception):
    """One image cannot be used; the message says why."""


@dataclass(frozen=True, slots=True)
class Header:
    width: int  # as seen upright
    height: int
    file_type: str


def read_header(source: Source) -> Header:
    source, box = _whole_and_box(source)
    frame = split_frame(source) if isinstance(source, Path) else None
    with _opened(Path(f"{frame[0]}#t=0") if frame else source) as image:
        width, height = box[2:] if box else image.size
        # Pillow decodes a whole PNG to look for EXIF after its pixels, so ask only where the header had some.
        if not box and "exif" in image.info and _orientation(image) in _QUARTER_TURNS:
            width, height = height, width
        # Phones write JPEGs with extra frames, which Pillow calls MPO.
        return Header(
            width, height, "JPEG" if image.format == "MPO" else image.format or ("video" if frame else "memory")
        )


def decode(source: Source, at_least: int | None = None) -> Image.Image:
    """The picture in RGB. With `at_least`, a large one is shrunk early, keeping that many pixels on each side."""
    source, box = _whole_and_box(source)
    with _opened(source) as image:
        if at_least and image is not source and not box:
            image.draft(None, (at_least, at_least))
        picture = _eight_bit(image, source)
        # Pillow's `exif_transpose` writes the tags out again, and fails on any that is oddly typed.
        turn = _UPRIGHT.get(_orientation(image))
        picture = picture.copy() if turn is None else picture.transpose(turn)
        if box:
            left, top, width, height = box
            if left >= picture.width or top >= picture.height:
                raise UnreadableImage("the box lies outside the image")
            picture = picture.crop((left, top, min(left + width, picture.width), min(top + height, picture.height)))
        if picture.has_transparency_data:
            cutout = picture.convert("RGBA")
            picture = Image.new("RGB", picture.size, "white")
            picture.paste(cutout, mask=cutout)
        elif picture.mode != "RGB":
            picture = picture.convert("RGB")
        picture.info.clear()  # its orientation is spent
        factor = min(picture.size) // at_least if at_least else 1
        return picture.reduce(factor) if factor > 1 else picture


def jpeg_step(source: Source) -> float | None:
    """The mean quantisation step of a JPEG's brightness, which rises as its quality falls."""
    if isinstance(source, Path) and split_frame(source):
        return None
    with suppress(UnreadableImage), _opened(_whole_and_box(source)[0]) as image:
        if table := getattr(image, "quantization", {}).get(0):
            return sum(table) / len(table)
    return None


def orientation_of(source: Source) -> int:
    """The EXIF tag, which is 1 for a photo that is stored upright."""
    with suppress(UnreadableImage), _opened(source) as image:
        return _orientation(image) if "exif" in image.info or image.format == "TIFF" else 1
    return 1


def time_taken(source: Source) -> str:
    """Return the local time at which a photo or a video was taken, as its file states it, or nothing."""
    source = _whole_and_box(source)[0]
    with suppress(UnreadableImage, *_DAMAGE):
        if isinstance(source, Path) and is_video(video := (split_frame(source) or [source])[0]):
            return time_recorded(video)
        with _opened(source) as image:
            exif = image.getexif()
            tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
            return next(filter(_is_time, (str(tags.get(tag, ""))[:19] for tag in _TIME_TAGS)), "")
    return ""


def _is_time(text: str) -> bool:
    """A camera whose clock was never set writes zeros or blanks."""
    try:
        return bool(datetime.fromisoformat(text.replace(":", "-", 2) if text[4:5] == ":" else text))
    except ValueError:
        return False


def _whole_and_box(source: Source) -> tuple[Source, Box | None]:
    return split_crop(source) if isinstance(source, Path) else (source, None)


def _orientation(image: Image.Image) -> int:
    with suppress(*_DAMAGE), warnings.catch_warnings(action="ignore"):
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    return 1


def _eight_bit(image: Image.Image, source: Source) -> Image.Image:
    if image is not source and is_deep_colour(image):
        with _opened(source) as twin:
            return eight_bit_colour(image, twin)
    image.load()  # which turns a TIFF upright, and drops its tag
    return eight_bit_grey(image) if is_deep_grey(image) else image


@contextmanager
def _opened(source: Source) -> Iterator[Any]:
    try:
        if isinstance(source, Image.Image):
            yield _within_limit(source)
            return
        if isinstance(source, Path) and (frame := split_frame(source)):
            yield _within_limit(read_frame(*frame))
            return
        with open_file(source) if isinstance(source, Path) else io.BytesIO(source) as file, warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            with _image_in(file) as image:
                yield _within_limit(image)
    except Image.DecompressionBombError as error:
        raise UnreadableImage(f"larger than the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except UnidentifiedImageError as error:
        raise UnreadableImage("empty, or not an image format that can be read") from error
    except _DAMAGE as error:
        raise UnreadableImage(" ".join(str(getattr(error, "strerror", None) or error).split())) from error


def _image_in(file: BinaryIO) -> Image.Image:
    Image.init()
    with suppress(UnidentifiedImageError):
        # Pillow hands EPS to Ghostscript, which would run the file as a program. The usual formats go first.
        image = Image.open(file, formats=["JPEG", "PNG", *(name for name in Image.ID if name != "EPS")])
        if not needs_tifffile(image):
            return image
    return open_scientific(file, MAX_PIXELS)


def _within_limit(image: Image.Image) -> Image.Image:
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    if not image.width * image.height:
        raise UnreadableImage("it has no pixels")
    return image


def describe_source(source: Source) -> str:
    return path_of(source) or "an image in memory"


def path_of(source: Source) -> str | None:
    return str(source) if isinstance(source, Path) else None
