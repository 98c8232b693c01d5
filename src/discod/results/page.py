"""What every HTML report is made with."""

import base64
import html
import io
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from discod.inputs.images.decode import UnreadableImage, decode
from discod.inputs.images.find import Source
from discod.inputs.images.packed import is_unchanged
from discod.results.cards import Shot
from discod.results.heat_map import overlay

_THUMBNAIL_SIDE, SMALL_SIDE, _MIN_SIDE = 400, 256, 200


def thumbnail_side(sets: int) -> int:
    """Smaller with many sets, which have many more pictures."""
    return max(_MIN_SIDE, round(_THUMBNAIL_SIDE * (2 / sets) ** 0.5))


@cache
def _environment(package: str) -> Any:
    from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined  # a run that saves nothing needs none

    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("discod.results")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = "{:.0%}".format
    environment.filters["file_name"] = lambda path: Path(path).name if path else "an image in memory"
    environment.filters["next"] = next
    return environment


def render(template: str, package: str = "discod.results", **context: Any) -> bytes:
    page = _environment(package).get_template(template).render(numbers=count(), **context)
    return page.encode(errors="backslashreplace")


def picture_urls(held: Mapping[str, Any], side: int) -> Callable[[Shot], str | None]:
    """Return a function from a shot to its small picture, or to None if its file is not the one that was measured.

    `held` has the images that are in memory, by their hashes.
    """

    @cache
    def url(path: str | None, sha256: str, heat: tuple[float, ...]) -> str | None:
        if sha256 in held:
            return data_url(held[sha256], side, heat)
        return data_url(Path(path), side, heat) if path and is_unchanged(path, sha256) else None

    return lambda shot: url(shot.path, shot.sha256, shot.heat)


def framed(page: bytes) -> str:
    """A page within a notebook, which keeps their styles apart."""
    style = "width: 100%; height: 40rem; border: 0"
    return f'<iframe sandbox title="discod report" style="{style}" srcdoc="{html.escape(page.decode())}"></iframe>'


def data_url(source: Source, side: int = _THUMBNAIL_SIDE, heat: Sequence[float] = ()) -> str | None:
    content = small_jpeg(source, side, heat)
    return None if content is None else "data:image/jpeg;base64," + base64.b64encode(content).decode()


def small_jpeg(source: Source, side: int, heat: Sequence[float] = ()) -> bytes | None:
    """Return a small copy of the image, under a square heat map if one is given, or None if it cannot be read."""
    try:
        picture = decode(source, side)
    except UnreadableImage:
        return None
    picture.thumbnail((side, side))
    if heat:
        picture = overlay(picture, np.reshape(heat, (math.isqrt(len(heat)), -1)))
    file = io.BytesIO()
    picture.info.clear()  # a report gets passed around; the photo's comments and location stay out of it
    picture.save(file, "JPEG", quality=78)
    return file.getvalue()
