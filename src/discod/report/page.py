"""What every HTML report is made with."""

import base64
import io
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import ImageOps

from discod.files import is_unchanged
from discod.inputs.decode import UnreadableImage, decode
from discod.report.text import image_name

_THUMBNAIL_SIDE = 200


def render(template: str, **context: Any) -> bytes:
    environment = Environment(
        loader=PackageLoader("discod.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = "{:.0%}".format
    environment.filters["file_name"] = lambda path: Path(path).name if path else "an image in memory"
    environment.filters["image_name"] = image_name
    page = environment.get_template(template).render(thumbnail=cache(_thumbnail), **context)
    return page.encode(errors="backslashreplace")


def _thumbnail(path: str | None, sha256: str) -> str | None:
    """A data URL, or None if the file is no longer the one that was measured."""
    if path is None or not is_unchanged(path, sha256):
        return None
    return data_url(Path(path))


def data_url(path: Path) -> str | None:
    """A small copy of the image, or None if it cannot be read."""
    try:
        picture = ImageOps.contain(decode(path, _THUMBNAIL_SIDE), (_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    except (UnreadableImage, ValueError):  # ValueError: so thin that a side rounds to nothing
        return None
    file = io.BytesIO()
    picture.info.clear()  # a report gets passed around; the photo's comments and location stay out of it
    picture.save(file, "JPEG", quality=78)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
