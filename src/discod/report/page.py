"""What every HTML report is made with."""

import base64
import html
import io
from collections.abc import Callable, Mapping
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from discod.inputs.images.decode import UnreadableImage, decode
from discod.inputs.images.find import Source
from discod.inputs.images.packed import is_unchanged, photo_of
from discod.report.text import image_name

_THUMBNAIL_SIDE, _SMALL_SIDE, _LEAST_SIDE = 400, 256, 200


def thumbnail_side(sets: int) -> int:
    """Smaller with many sets, which have many more pictures."""
    return max(_LEAST_SIDE, round(_THUMBNAIL_SIDE * (2 / sets) ** 0.5))


@cache
def _environment(package: str) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("discod.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = "{:.0%}".format
    environment.filters["file_name"] = lambda path: Path(path).name if path else "an image in memory"
    environment.filters["next"] = next
    environment.filters["image_name"] = image_name
    return environment


def render(
    template: str,
    held: Mapping[str, Any] | None = None,
    side: int = _THUMBNAIL_SIDE,
    package: str = "discod.report",
    **context: Any,
) -> bytes:
    """`held` has the images that are in memory, by their hashes. `side` is that of the thumbnails."""

    @cache
    def thumbnail(path: str | None, sha256: str) -> str | None:
        """None if the file is no longer the one that was measured."""
        if held and sha256 in held:
            return data_url(held[sha256], side)
        return data_url(Path(path), side) if path and is_unchanged(path, sha256) else None

    page = _environment(package).get_template(template).render(thumbnail=thumbnail, numbers=count(), **context)
    return page.encode(errors="backslashreplace")


def unchanged_files(hashes: Mapping[str, str]) -> Callable[[str], bool]:
    """Says whether the file at one of these paths is still the one that was measured. A box has its photo's hash."""
    of_photos = {photo_of(path): sha256 for path, sha256 in hashes.items()}
    return lambda path: (
        is_unchanged(photo_of(path), of_photos[photo_of(path)]) or is_unchanged(path, hashes.get(path, ""))
    )


def pictures_of(hashes: Mapping[str, str], held: Mapping[str, Any]) -> Callable[[str], str | None] | None:
    """Gives a small picture by its path, if the file is unchanged. None if there are no files."""
    is_same = unchanged_files(hashes)

    def picture(path: str) -> str | None:
        source = held[path] if path in held else Path(path) if is_same(path) else None
        return None if source is None else data_url(source, _SMALL_SIDE)

    return picture if any(hashes.values()) else None


def framed(page: bytes) -> str:
    """A page within a notebook, which keeps their styles apart."""
    style = "width: 100%; height: 40rem; border: 0"
    return f'<iframe sandbox title="discod report" style="{style}" srcdoc="{html.escape(page.decode())}"></iframe>'


def data_url(source: Source, side: int = _THUMBNAIL_SIDE) -> str | None:
    content = small_jpeg(source, side)
    return None if content is None else "data:image/jpeg;base64," + base64.b64encode(content).decode()


def small_jpeg(source: Source, side: int) -> bytes | None:
    """A small copy of the image, or None if it cannot be read."""
    try:
        picture = decode(source, side)
    except UnreadableImage:
        return None
    picture.thumbnail((side, side))
    file = io.BytesIO()
    picture.info.clear()  # a report gets passed around; the photo's comments and location stay out of it
    picture.save(file, "JPEG", quality=78)
    return file.getvalue()
