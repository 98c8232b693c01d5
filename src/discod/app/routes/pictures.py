"""Images on their way to the browser. Each is encoded anew, so no file is ever served as it is."""

from pathlib import Path

from fastapi import HTTPException
from fastapi.responses import Response

from discod.inputs.images.find import Source
from discod.inputs.images.packed import is_unchanged
from discod.report.page import small_jpeg

SMALL, LARGE = 256, 1280


def picture(source: Source, side: int) -> Response:
    if (content := small_jpeg(source, side)) is None:
        raise HTTPException(404, "This image cannot be read.")
    return Response(content, media_type="image/jpeg")


def unchanged(path: str | None, sha256: str) -> Path:
    if not path or not is_unchanged(path, sha256):
        raise HTTPException(404, "This image is missing, or has changed since the run.")
    return Path(path)
