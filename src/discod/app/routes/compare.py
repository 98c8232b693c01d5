"""The first page: uploads, examples, and the jobs that compare them."""

import uuid
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse, Response

import discod
from discod.app.examples import EXAMPLES, example_files
from discod.app.routes.pictures import SMALL, picture
from discod.app.run_view import RunView
from discod.app.site import OurSite, Site, at, known, page
from discod.app.uploads import MAX_FILE_BYTES
from discod.errors import DiscodError
from discod.files import writing_to
from discod.progress import Progress
from discod.settings import MAX_SETS, set_letter

router = APIRouter()


@router.get("/")
def home(site: OurSite) -> Response:
    return RedirectResponse(site.home) if site.home else compare_page(site)


@router.get("/compare")
def compare_page(site: OurSite, sets: str = "") -> Response:
    return page("compare.html", **sets_form(site, sets.split(",")[:MAX_SETS]))


def sets_form(site: Site, keys: Sequence[str | None]) -> dict[str, Any]:
    return {"examples": EXAMPLES, "max_sets": MAX_SETS, "sets": list(map(site.described, keys))}


@router.post("/sets")
def new_set(site: OurSite) -> dict[str, Any] | None:
    return site.described(site.new_set())


@router.put("/sets/{key}/files")
async def add_file(
    site: OurSite,
    key: str,
    name: str,
    request: Request,
    unread: bool = False,
    source: Annotated[str, Query(max_length=300)] = "",
) -> dict[str, Any]:
    """With `unread` the file is only stored, as an inspection takes tables, copies and damaged files too.

    `source` is the name of the folder or the archive that was dropped.
    """
    uploads, size = known(site.sets, key), 0
    uploads.name, uploads.is_example = uploads.name or source, False
    with (
        writing_to(Path("the app's temporary folder")),
        (path := uploads.place_for(name, not unread)).open("wb") as file,
    ):
        async for chunk in request.stream():
            if (size := size + len(chunk)) > MAX_FILE_BYTES:
                path.unlink()
                raise DiscodError(f"{path.name} is over {MAX_FILE_BYTES // 10**9} GB, the limit for one file.")
            file.write(chunk)
    refused = [] if unread else await run_in_threadpool(uploads.add, path)
    return {"count": len(uploads.images), "name": uploads.name, "refused": refused}


@router.get("/sets/{key}")
def reading(site: OurSite, key: str) -> tuple[int, int]:
    return known(site.sets, key).reading


@router.get("/sets/{key}/{position}.jpg")
def uploaded(site: OurSite, key: str, position: int) -> Response:
    return picture(at(known(site.sets, key).images, position), SMALL)


@router.post("/examples")
def example(site: OurSite, title: Annotated[str, Body(embed=True)]) -> list[dict[str, Any] | None]:
    made = []
    for set_name, (names, mode) in known(EXAMPLES, title).items():
        uploads = site.sets[key := site.new_set()]
        uploads.name, uploads.is_example = set_name, True
        for name, content in example_files(names, mode):
            (path := uploads.place_for(name)).write_bytes(content)
            uploads.add(path)
        made.append(site.described(key))
    return made


@router.post("/compare")
def start(site: OurSite, sets: Annotated[list[str | None], Body(embed=True, max_length=MAX_SETS)]) -> dict[str, str]:
    # In the order of their names, since files arrive in any order.
    files = [sorted(known(site.sets, key).images) if key else [] for key in sets]
    own = [site.sets[key].name if key else "" for key in sets]
    letters = [set_letter(position).upper() for position in range(len(sets))]
    names = [
        name if name and own.count(name) == 1 and name not in letters else f"{name} {letter}".strip()
        for name, letter in zip(own, letters, strict=True)
    ]
    named = {name: images for name, images in zip(names, files, strict=True) if images}
    sizes = [(key, len(images)) if key else None for key, images in zip(sets, files, strict=True)]
    if len(named) < 2:
        raise DiscodError("Add images to two sets or more, or choose an example.")

    def work(progress: Progress) -> str:
        """Each result has its own address, so no page mixes two."""
        encoder, key = site.models.encoder, uuid.uuid4().hex
        result = discod.compare(
            named, encoder=encoder.name, device=encoder.device, precision=encoder.precision, progress=progress
        )
        result = replace(result, notes=list(map(site.for_the_page, result.notes)))
        result.save(site.folder / key)
        site.runs[key] = RunView(result, site.folder / key, sizes)
        return f"/runs/{key}"

    return {"job": site.jobs.start(work, site.cache_for_uploads).id}


@router.get("/jobs/{key}")
def job(site: OurSite, key: str) -> dict[str, Any]:
    return asdict(known(site.jobs.by_id, key))


@router.delete("/jobs/{key}")
def cancel(site: OurSite, key: str) -> None:
    known(site.jobs.by_id, key).is_cancelled = True
