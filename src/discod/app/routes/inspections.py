"""Inspecting a dropped data set, looking through an inspection, and choosing among its copies."""

import uuid
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Body
from fastapi.responses import Response

import discod
from discod.app.inspection_view import OF_COPIES, InspectionView
from discod.app.paging import Paging
from discod.app.routes.pictures import add_listed_pictures
from discod.app.site import OurSite, at, download, known, page
from discod.progress import Progress
from discod.results.folder import CLEAN
from discod.results.inspection import view as words
from discod.results.records import with_paths
from discod.results.reviews import REVIEW

router = APIRouter(prefix="/inspections")
add_listed_pictures(router, lambda site, key: known(site.inspections, key).files, lambda _, key: key)


@router.get("")
def first_page() -> Response:
    return page("inspect.html")


@router.post("")
def start(site: OurSite, uploads: Annotated[str, Body()], name: Annotated[str, Body(max_length=300)]) -> dict[str, str]:
    data, encoder, key = known(site.sets, uploads).as_data_set(), site.models.encoder, uuid.uuid4().hex

    def work(progress: Progress) -> str:
        found = discod.inspect(
            data, encoder=encoder.name, device=encoder.device, precision=encoder.precision, progress=progress
        )
        found = replace(found, name=name, notes=list(map(site.tidy, found.notes)))
        site.inspections[key] = InspectionView(found, site.sets[uploads].folder)
        return f"/inspections/{key}"

    return {"job": site.jobs.start(work, site.cache_for_uploads).id}


@router.get("/{key}")
def explore(site: OurSite, key: str, focus: int = 0, number: int = 1) -> Response:
    view = known(site.inspections, key)
    finding = view.cards[focus % len(view.cards)] if view.cards else None
    groups = finding.galleries[0].groups if finding else []
    return page(
        "inspection_app.html",
        here=f"/inspections/{key}",
        view=view,
        words=words,
        focus=focus,
        finding=finding,
        groups=groups,
        is_of_copies=finding is not None and finding.id.startswith(OF_COPIES),
        decisions=view.decisions(),
        dropped={image.path for image in view.found.images if not image.is_kept},
        is_saved=site.folder not in view.folder.parents,
        paging=Paging.of(number, len(groups)),
    )


@router.post("/{key}/copies/{position}")
def decide(site: OurSite, key: str, position: int, decision: Annotated[str | None, Body(embed=True)] = None) -> None:
    view = known(site.inspections, key)
    at(range(len(view.questions)), position)
    view.review.record(position, decision)


@router.get(f"/{{key}}/{REVIEW}")
def review(site: OurSite, key: str) -> Response:
    return download(known(site.inspections, key).review.sheet(), REVIEW)


@router.get(f"/{{key}}/{CLEAN}")
def clean(site: OurSite, key: str) -> Response:
    return download(with_paths(known(site.inspections, key).as_decided(), site.tidy)._clean_sheet(), CLEAN)


@router.get("/{key}/report.html")
def report(site: OurSite, key: str) -> Response:
    return download(known(site.inspections, key).found._report(True), "report.html")
