"""Searching the images of an inspection, and looking through a saved search."""

import uuid
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Body
from fastapi.responses import Response

import discod
from discod.app.paging import Paging
from discod.app.routes.pictures import add_listed_pictures
from discod.app.search_view import Query, SearchView
from discod.app.site import OurSite, at, download, known, page
from discod.errors import DiscodError
from discod.progress import Progress
from discod.results.folder import MATCHES
from discod.results.matches import view as words
from discod.results.records import with_paths

router = APIRouter()
_pictures = APIRouter(prefix="/searches")
add_listed_pictures(
    _pictures,
    lambda site, key: known(site.searches, key).files,
    lambda site, key: query.inspection if (query := known(site.searches, key).query) else None,
)
router.include_router(_pictures)

Text = Annotated[str, Body(max_length=20_000)]


@router.post("/inspections/{key}/searches")
def start(site: OurSite, key: str, text: Text = "", like: Text = "", unlike: Text = "") -> dict[str, str]:
    """`like` and `unlike` list positions among the inspection's files, with spaces between."""
    view, options = known(site.inspections, key), site.models.encoder
    query = Query.parse(key, text, like, unlike)
    liked, unliked = ([at(view.files.paths, n) for n in positions] for positions in (query.like, query.unlike))
    if not (photos := view.searchable_files()):
        raise DiscodError("This inspection has embeddings and no images, so use discod find.")

    def work(progress: Progress) -> str:
        matches = discod.find(
            photos,
            query.text,
            like=liked,
            unlike=unliked,
            encoder=view.found.model.name if view.found.model else options.name,
            device=options.device,
            precision=options.precision,
            progress=progress,
        )
        new_key = uuid.uuid4().hex
        site.searches[new_key] = SearchView(replace(matches, name=view.found.name), view.files, query)
        return f"/searches/{new_key}"

    is_upload = site.folder in view.folder.parents
    return {"job": site.jobs.start(work, site.cache_for_uploads if is_upload else None).id}


@router.get("/searches/{key}")
def explore(site: OurSite, key: str, number: int = 1) -> Response:
    view = known(site.searches, key)
    paging = Paging.of(number, len(view.matches.images))
    return page("search.html", here=f"/searches/{key}", view=view, words=words, paging=paging)


@router.get(f"/searches/{{key}}/{MATCHES}")
def table(site: OurSite, key: str) -> Response:
    matches = with_paths(known(site.searches, key).matches, site.tidy)
    return download(matches._tables(matches)[MATCHES], MATCHES)


@router.get("/searches/{key}/report.html")
def report(site: OurSite, key: str) -> Response:
    return download(known(site.searches, key).matches._report(True), "report.html")
