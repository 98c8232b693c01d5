"""Images on their way to the browser. Each is encoded anew, so no file is ever served as it is."""

from collections.abc import Callable
from pathlib import Path

from fastapi import APIRouter, HTTPException
from fastapi.responses import Response

from discod.app.listed_files import ListedFiles
from discod.app.search_view import Query
from discod.app.site import OurSite, Site, at, page
from discod.inputs.images.find import Source
from discod.inputs.images.packed import is_unchanged
from discod.results.page import small_jpeg

SMALL, LARGE = 256, 1280
_GONE = "This image is missing, or has changed since the run."


def picture(source: Source, side: int) -> Response:
    if (content := small_jpeg(source, side)) is None:
        raise HTTPException(404, "This image cannot be read.")
    return Response(content, media_type="image/jpeg")


def unchanged(path: str | None, sha256: str) -> Path:
    if not path or not is_unchanged(path, sha256):
        raise HTTPException(404, _GONE)
    return Path(path)


def add_listed_pictures(
    router: APIRouter,
    files_of: Callable[[Site, str], ListedFiles],
    inspection_of: Callable[[Site, str], str | None] = lambda *_: None,
) -> None:
    """`inspection_of` gives the key of the inspection in which to search for more pictures like one."""

    @router.get("/{key}/images/{position}")
    def enlarged(site: OurSite, key: str, position: int) -> Response:
        files, source = files_of(site, key), f"{router.prefix}/{key}/pictures/{position}?large=1"
        name, inspection = files.name_of(at(files.paths, position)), inspection_of(site, key)
        alike = Query(inspection, "", (position,)) if inspection else None
        return page("enlarged.html", name=name, caption="", source=source, heat=None, alike=alike)

    @router.get("/{key}/pictures/{position}")
    def image(site: OurSite, key: str, position: int, large: bool = False) -> Response:
        files = files_of(site, key)
        if (file := files.file(at(files.paths, position))) is None:
            raise HTTPException(404, _GONE)
        return picture(file, LARGE if large else SMALL)
