"""What every HTML report is made with."""

import base64
import html
import io
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from discod.inputs.decode import UnreadableImage, decode
from discod.inputs.find import Source
from discod.inputs.packed import is_unchanged
from discod.report.text import image_name

_THUMBNAIL_SIDE = 200


def render(template: str, held: Mapping[str, Any] | None = None, **context: Any) -> bytes:
    """`held` has the images that are in memory, by their hashes."""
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

    @cache
    def thumbnail(path: str | None, sha256: str) -> str | None:
        """None if the file is no longer the one that was measured."""
        if held and sha256 in held:
            return data_url(held[sha256])
        return data_url(Path(path)) if path and is_unchanged(path, sha256) else None

    return environment.get_template(template).render(thumbnail=thumbnail, **context).encode(errors="backslashreplace")


def framed(page: bytes) -> str:
    """A page within a notebook, which keeps their styles apart."""
    style = "width: 100%; height: 40rem; border: 0"
    return f'<iframe sandbox title="discod report" style="{style}" srcdoc="{html.escape(page.decode())}"></iframe>'


def data_url(source: Source) -> str | None:
    """A small copy of the image, or None if it cannot be read."""
    try:
        picture = decode(source, _THUMBNAIL_SIDE)
    except UnreadableImage:
        return None
    picture.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    file = io.BytesIO()
    picture.info.clear()  # a report gets passed around; the photo's comments and location stay out of it
    picture.save(file, "JPEG", quality=78)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
