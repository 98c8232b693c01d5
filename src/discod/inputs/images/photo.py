"""One picture in and one picture out, for the commands that work on a single photo."""

import io
import os
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from discod.errors import DiscodError
from discod.files import require_free_file, write_atomically, writing_to
from discod.inputs.images.decode import UnreadableImage, decode

MAX_SIDE = 2048  # twice the largest diffusion model's; a larger picture would hold no more detail


def read_photo(photo: str | os.PathLike[str] | Image.Image, side: int | None = MAX_SIDE) -> tuple[Image.Image, str]:
    """The upright picture, no longer than `side`, and its name."""
    source = photo if isinstance(photo, Image.Image) else Path(photo).expanduser()
    name = source.name if isinstance(source, Path) else "an image in memory"
    try:
        picture = decode(source).copy()
    except UnreadableImage as error:
        raise DiscodError(f"Cannot read {name}: {error}") from error
    if side:
        picture.thumbnail((side, side), Image.Resampling.LANCZOS)
    return picture, name


def free_image_file(output: str | os.PathLike[str], overwrite: bool, photo: object) -> Path:
    path = Path(output).expanduser()
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg", ".webp"):
        raise DiscodError(f"The output must be a .png, .jpg or .webp file, not {path}.")
    require_free_file(path, overwrite, [photo])
    return path


def write_strip(path: Path, pictures: Sequence[Image.Image]) -> None:
    width, height = pictures[0].size
    strip, file = Image.new("RGB", (width * len(pictures), height)), io.BytesIO()
    for place, picture in enumerate(pictures):
        strip.paste(picture, (place * width, 0))
    if path.suffix.lower() == ".webp":
        strip.thumbnail((16383, 16383))  # the format's limit
    strip.save(file, Image.registered_extensions()[path.suffix.lower()], quality=95)
    with writing_to(path.parent):
        write_atomically(path, file.getvalue())
