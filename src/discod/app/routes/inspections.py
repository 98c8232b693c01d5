"""Inspecting a dropped data set, looking through an inspection, and deciding what stays."""

import shutil
import tempfile
import uuid
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Body
from fastapi.responses import FileResponse, Response
from starlette.background import BackgroundTask

import discod
from discod.api.clean import clean_inspected
from discod.app.inspection_view import DECIDED, OF_COPIES, InspectionView
from discod.app.paging import Paging
from discod.app.routes.pictures import add_listed_pictures
from discod.app.site import OurSite, download, known, page
from discod.encoders.cache import keeping_images_in
from discod.progress import Progress
from discod.results.folder import CLEAN
from discod.results.inspection import view as words
from discod.results.inspection.result import save_decided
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
    site.sets[uploads].name = name

    def work(progress: Progress) -> str:
        found = discod.inspect(
            data, encoder=encoder.name, device=encoder.device, precision=encoder.precision, progress=progress
        )
        found = replace(found, name=name, notes=list(map(site.for_the_page, found.notes)))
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
        is_decided=finding is not None and finding.id.startswith(DECIDED),
        made=view.choices.made(),
        is_saved=site.folder not in view.folder.parents,
        paging=Paging.of(number, len(groups)),
    )


@router.post("/{key}/rows/{row}")
def decide(
    site: OurSite,
    key: str,
    row: str,
    decision: Annotated[str | None, Body()] = None,
    label: Annotated[str, Body()] = "",
) -> dict[str, str]:
    view = known(site.inspections, key)
    view.choices.record(known(view.choices.review.positions, row), decision, label)
    if site.folder not in view.folder.parents:
        save_decided(view.choices)
    return {"warning": view.warnings()}


@router.get(f"/{{key}}/{REVIEW}")
def review(site: OurSite, key: str) -> Response:
    return download(known(site.inspections, key).choices.review.sheet(), REVIEW)


@router.get("/{key}/cleaned.zip")
def cleaned(site: OurSite, key: str) -> Response:
    view, scratch = known(site.inspections, key), Path(tempfile.mkdtemp(dir=site.folder))
    with keeping_images_in(site.cache_for_uploads if site.folder in view.folder.parents else None):
        clean_inspected(view.found, view.folder, scratch / "cleaned", device=site.models.encoder.device)
    archive = shutil.make_archive(str(scratch / "cleaned"), "zip", scratch, "cleaned")
    return FileResponse(archive, filename="cleaned.zip", background=BackgroundTask(shutil.rmtree, scratch))


@router.get(f"/{{key}}/{CLEAN}")
def clean(site: OurSite, key: str) -> Response:
    return download(with_paths(known(site.inspections, key).choices.applied(), site.tidy)._clean_sheet(), CLEAN)


@router.get("/{key}/report.html")
def report(site: OurSite, key: str) -> Response:
    return download(known(site.inspections, key).found._report(True), "report.html")
